"""Every core query is a documented property, and its C type is what the drivers answer with."""

import ast
import functools
import importlib
import inspect
import itertools
import pkgutil
import re

import pytest
from paths import ROOT

import pyocl as cl
from pyocl import _core
from pyocl._core.base.handle import call
from pyocl._core.base.info import Info
from pyocl.raw import ffi, lib

HEADER = ROOT / "cl_headers" / "types.h"
CONSTANTS = {name: getattr(lib, name) for name in re.findall(r"#define (\w+)", HEADER.read_text())}
QUERY = re.compile(
    r"CL_(PLATFORM|DEVICE|DRIVER|CONTEXT|QUEUE|MEM|IMAGE|PIPE|SAMPLER|PROGRAM|KERNEL|EVENT"
    r"|PROFILING)_"
)
# These share the queries' prefixes and range of numbers, but are answers or settings.
NO_QUERY = re.compile(
    r"CL_(CONTEXT_(PLATFORM|INTEROP_USER_SYNC)|DEVICE_PARTITION_(EQUALLY|BY_\w+)|MEM_OBJECT_\w+"
    r"|KERNEL_ARG_(ADDRESS|ACCESS)_(?!QUALIFIER)\w+|KERNEL_EXEC_INFO_\w+"
    r"|SAMPLER_(MIP_FILTER_MODE|LOD_\w+))"
)
# These take an input, or fill memory of the caller's, so a method or a table of its own asks them.
ASKED_BY_CODE = re.compile(r"CL_(KERNEL_ARG_\w+|KERNEL_\w*SUB_GROUP_\w+|PROGRAM_BINARIES)")
MODULES = [
    importlib.import_module(module.name)
    for module in pkgutil.walk_packages(_core.__path__, f"{_core.__name__}.")
    if not module.ispkg
]
CLASSES = {
    cls
    for module in MODULES
    for _, cls in inspect.getmembers(module, inspect.isclass)
    if any(isinstance(value, Info) for value in vars(cls).values())
}
# A public class names the package as its module, so inspect cannot find its source.
CLASS_BODIES = {
    node.name: node.body
    for module in MODULES
    for node in ast.parse(inspect.getsource(module)).body
    if isinstance(node, ast.ClassDef)
}
SOURCE = "kernel void k(global int *a) { a[0] = 5; }"


def queries_of(cls):
    return dict(inspect.getmembers(cls, lambda value: isinstance(value, Info)))


def test_every_core_query_is_declared():
    core = {
        name: code
        for name, code in CONSTANTS.items()
        if QUERY.match(name) and 0x900 <= code < 0x2100 and not name.endswith("_KHR")
        if not NO_QUERY.fullmatch(name) and not re.match(r"CL_MEM_(SVM|KERNEL)", name)
    }
    assert len(core) > 200
    declared = {info.code for cls in CLASSES for info in queries_of(cls).values()}
    source = "".join(map(inspect.getsource, MODULES))
    asked = {name for name in core if ASKED_BY_CODE.fullmatch(name) and f"lib.{name}" in source}
    assert [name for name, code in core.items() if code not in declared and name not in asked] == []


def test_every_wrapped_device_extension_query_is_declared():
    declared = {info.code for info in queries_of(cl.Device).values()}
    pattern = re.compile(r"CL_(DEVICE|DRIVER)_(?!COMMAND_BUFFER)\w+_(KHR|NV|AMD)")
    names = [name for name in CONSTANTS if pattern.fullmatch(name)]
    assert names
    assert [name for name in names if CONSTANTS[name] not in declared] == []


@pytest.mark.parametrize("cls", sorted(CLASSES, key=str), ids=lambda cls: cls.__name__)
def test_each_query_is_documented_and_declared_once(cls):
    body = CLASS_BODIES[cls.__name__]
    documented = {
        ast.unparse(first.targets[0] if isinstance(first, ast.Assign) else first.target)
        for first, second in itertools.pairwise(body)
        if isinstance(first, ast.Assign | ast.AnnAssign) and isinstance(second, ast.Expr)
    }
    public = {name for name in queries_of(cls) if name in vars(cls) and name[0] != "_"}
    assert public - documented == set()
    codes = [info.code for info in queries_of(cls).values()]
    assert len(codes) == len(set(codes))


@functools.cache
def program():
    return cl.Program(SOURCE)


def finished_launch():
    queue = cl.Queue(profiling=True)
    event = program().k(cl.Buffer(4), global_size=1, queue=queue)
    event.wait()
    return event


OWNERS = {
    "Platform": lambda: cl.current_queue().device.platform,
    "Device": lambda: cl.current_queue().device,
    "Context": lambda: cl.current_queue().context,
    "Queue": cl.Queue,
    "DeviceQueue": lambda: cl.DeviceQueue(cl.Context(cl.current_queue().device), default=True),
    "Buffer": lambda: cl.Buffer(64),
    "Image": lambda: cl.Image((2, 3, 4), "float32"),
    "Sampler": cl.Sampler,
    "Pipe": lambda: cl.Pipe("int32", 4),
    "Event": finished_launch,
    "Program": program,
    "BuildInfo": lambda: program().build_info(),
    "Kernel": lambda: program().k,
    "WorkGroupInfo": lambda: program().k.work_group_info(),
    "SubGroupInfo": lambda: program().k.sub_group_info(),
}
# PoCL and NVIDIA answer these in 4 bytes, which is harmless: answers are read into zeroed memory.
KNOWN_TOO_SHORT = {
    "device_enqueue_capabilities": ("cl_bitfield", 4),
    "global_variable_total_size": ("size_t", 4),
}


def test_every_class_with_queries_has_an_owner_here():
    def names(cls):
        return {cls.__name__}.union(*map(names, cls.__subclasses__()))

    assert [cls for cls in CLASSES if not names(cls) & set(OWNERS)] == []


@pytest.mark.parametrize("kind", OWNERS)
def test_sizes_are_those_that_the_driver_reports(kind):
    try:
        owner = OWNERS[kind]()
    except cl.UnsupportedError as error:
        pytest.skip(str(error))
    wrong, answered = {}, 0
    for name, info in queries_of(type(owner)).items():
        try:
            getattr(owner, name)
        except cl.UnsupportedError as error:
            assert info.needs in str(error)
            continue
        reported, decoder = ffi.new("size_t *"), info.decoder
        call(*info.query(owner), 0, None, reported)
        size, answered = ffi.sizeof(decoder.ctype) * decoder.count, answered + 1
        if reported[0] % size if decoder.array else reported[0] != size:
            wrong[name] = (decoder.ctype, reported[0])
    assert answered
    assert wrong.items() <= KNOWN_TOO_SHORT.items()


def test_an_extension_query_needs_its_extension(device):
    for name, info in queries_of(cl.Device).items():
        if (info.needs or "").startswith("cl_") and info.needs not in device.extensions:
            with pytest.raises(cl.UnsupportedError, match=info.needs):
                getattr(device, name)

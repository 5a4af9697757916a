"""The ways to make a program other than building one source, each with the checks it needs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from pyocl._core.base.checks import host_source
from pyocl._core.base.handle import call, create, expect, invoke, shared
from pyocl._core.base.status import check
from pyocl._core.compiler import binary_formats, spirv
from pyocl._core.compiler.building import explaining_failure, options_for
from pyocl._core.compiler.source import ARGUMENT_INFO
from pyocl._core.devices.context import Context, member_device, quirks_of, require_same_context
from pyocl._core.devices.device import Device, platform_of, require_feature
from pyocl._core.devices.discovery import parse_version
from pyocl._core.devices.platform import has_version
from pyocl._native import ffi, lib
from pyocl.errors import ArgumentError, BuildError, InvalidBinary, InvalidValue, UnsupportedError

if TYPE_CHECKING:
    from pyocl._core.kernels.program import Program


def source_pointer(context: Context, text: str) -> Any:
    encoded = ffi.new("char[]", text.encode(errors="replace"))
    return create(lib.clCreateProgramWithSource, context, 1, [encoded], None)


def newest_language_option(context: Context) -> str:
    """The option for the latest OpenCL C that every device compiles."""
    if all(parse_version(device.version) >= (3, 0) for device in context._devices):
        return "-cl-std=CL3.0"
    has_version_2 = all("OpenCL C 2" in device.opencl_c_version for device in context._devices)
    return "-cl-std=CL2.0" if has_version_2 else ""


def compile_object(program: Program, options: str) -> None:
    options = options_for(program._context, options)
    with explaining_failure(program, "compile"):
        call(lib.clCompileProgram, program, 0, None, options.encode(), 0, None, None, None, None)


def linked(cls: type[Program], programs: Iterable[Program], options: str) -> Program:
    given = programs if isinstance(programs, Iterable) else [programs]
    inputs = [shared(expect(each, cls, "each of programs")) for each in given]
    if not inputs:
        raise InvalidValue("there is nothing to link; pass programs from Program.compile")
    context = inputs[0]._context
    for index, each in enumerate(inputs):
        require_same_context(context, each._context, "the first", f"program {index}")
        if not each._is_linkable:
            raise ArgumentError(
                f"program {index} is neither a compiled object nor a library; make it with "
                "Program.compile, or with Program.link(..., library=True)"
            )
    devices = [device for device in inputs[0]._targets if all(device in p._targets for p in inputs)]
    if not devices:
        raise ArgumentError("the programs have no device in common; load them for the same ones")
    options = options_for(context, options)
    if quirks_of(context).links_without_argument_info:
        options += f" {ARGUMENT_INFO}"
    chosen = [] if devices == context._devices else devices
    # A failed link may still return a program, which holds the log.
    status = ffi.new("cl_int *")
    settings = len(chosen), chosen, options.encode()
    pointer = invoke(lib.clLinkProgram, context, *settings, len(inputs), inputs, None, None, status)
    if not pointer:
        try:
            check(status[0] or lib.CL_LINK_PROGRAM_FAILURE, lib.clLinkProgram)
        except BuildError as error:
            error.args = (
                f"the program did not link with options {options!r}, and the driver kept no log; "
                "check that each function is defined exactly once",
            )
            raise
    program = _adopt(cls, pointer, context, devices)
    with explaining_failure(program, "link"):
        check(status[0], lib.clLinkProgram)
    program._inputs = tuple(part for each in inputs for part in each._inputs or (each,))
    return program


def from_binaries(
    cls: type[Program], context: Context, devices: Iterable[Device] | None, binaries: Any
) -> Program:
    chosen = _members(context, devices)
    given = binaries if isinstance(binaries, list | tuple) else [binaries]
    blobs = [host_source(each, "a binary").tobytes() for each in given]
    if len(blobs) != len(chosen):
        raise InvalidValue(
            f"there are {len(blobs)} binaries for {len(chosen)} devices; pass one for each, or "
            "name theirs in devices="
        )
    for device, blob in zip(chosen, blobs, strict=True):
        if binary_formats.is_cut_short(blob):
            raise InvalidBinary(
                f"the binary for {device.name} is cut short, at {len(blob)} bytes; build from "
                "source again"
            )
        if not blob.startswith(quirks_of(context).binary_starts):
            raise InvalidBinary(
                f"the binary for {device.name} was not made by {platform_of(device).name}; build "
                "from source on this driver, or give SPIR-V to Program.from_il"
            )
    return _adopt(cls, binary_pointer(context, chosen, blobs), context, chosen)


def binary_pointer(context: Context, devices: list[Device], blobs: list[bytes]) -> Any:
    sizes = [len(blob) for blob in blobs]
    blocks = [ffi.from_buffer("unsigned char[]", blob) for blob in blobs]
    return create(
        lib.clCreateProgramWithBinary, context, len(devices), devices, sizes, blocks, None
    )


def from_il(
    cls: type[Program], context: Context, data: Any, constants: Mapping[int, object] | None
) -> Program:
    module = spirv.Module(host_source(data, "the module").tobytes())
    if not isinstance(constants, Mapping | None):
        raise ArgumentError(f"constants must map specialization IDs to numbers, not {constants!r}")
    packed = {number: module.pack(number, value) for number, value in (constants or {}).items()}
    for device in context._devices:
        known = device.il_version.split() if has_version(platform_of(device), 2, 1) else []
        others = f" (it has {', '.join(sorted(known))})" if known else ""
        require_feature(device, module.version in known, module.version + others)
    pointer = create(lib.clCreateProgramWithIL, context, module.data, len(module.data))
    program = _adopt(cls, pointer, context, context._devices)
    with explaining_failure(program, "build"):
        for number, value in packed.items():
            call(lib.clSetProgramSpecializationConstant, program, int(number), len(value), value)
    return program


def from_builtin_kernels(
    cls: type[Program], context: Context, devices: Iterable[Device] | None, names: Iterable[str]
) -> Program:
    chosen = _members(context, devices)
    wanted = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not wanted or not all(isinstance(name, str) for name in wanted):
        raise ArgumentError(f"names must be one or more of device.built_in_kernels, not {names!r}")
    for device in chosen:
        if missing := [name for name in wanted if name not in device.built_in_kernels]:
            raise UnsupportedError(
                f"{device.name} has no built-in kernel {missing[0]!r}; "
                f"it has: {', '.join(device.built_in_kernels) or 'none'}"
            )
    listed = ";".join(dict.fromkeys(wanted)).encode()
    pointer = create(lib.clCreateProgramWithBuiltInKernels, context, len(chosen), chosen, listed)
    return _adopt(cls, pointer, context, chosen)


def _members(context: Context, devices: Iterable[Device] | None) -> list[Device]:
    if devices is None:
        return context._devices
    given = devices if isinstance(devices, Iterable) else [devices]
    members = [shared(member_device(context, expect(each, Device, "a device"))) for each in given]
    if not members or len(set(members)) != len(members):
        raise InvalidValue("devices must name one or more of context.devices, each once")
    return members


def _adopt(cls: type[Program], pointer: Any, context: Context, devices: list[Device]) -> Program:
    return cls._adopt(pointer, cls._state_type(context=shared(context), source="", devices=devices))

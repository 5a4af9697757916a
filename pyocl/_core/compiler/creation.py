"""The ways to make a program, each with the checks it needs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from pyocl._core.base import (
    call,
    check,
    create,
    expect,
    host_source,
    invoke,
    shared,
    state_of,
    wrap_created,
)
from pyocl._core.compiler import binary_formats, cache_entries, debugging, diagnostics, spirv
from pyocl._core.compiler.building import (
    apply_werror,
    build_executable,
    explaining_failure,
    options_for,
    origins_of,
    require_sound_compiler,
    timed_build,
)
from pyocl._core.compiler.probe_source import Survey
from pyocl._core.compiler.program_state import (
    ProgramState,
    devices_for,
    is_linkable,
    target_devices,
)
from pyocl._core.compiler.source import (
    ARGUMENT_INFO,
    Options,
    Source,
    option_words,
    with_filler_arguments,
)
from pyocl._core.devices import (
    Context,
    Device,
    context_of,
    devices_of,
    has_version,
    member_device,
    parse_version,
    platform_of,
    quirks_of,
    require_feature,
    require_same_context,
)
from pyocl._native import ffi, lib
from pyocl.errors import (
    ArgumentError,
    BuildError,
    Error,
    InvalidBinary,
    InvalidValue,
    UnsupportedError,
)

if TYPE_CHECKING:
    from pyocl._core.kernels import Program


def from_source(
    cls: type[Program], context: Context, unit: Source, original: str, notify: bool = False
) -> Program:
    """Load ``unit`` from the cache, or compile it. ``original`` is what `Program.source` gives."""

    def load_or_compile(unit: Source) -> Program:
        key = cache_entries.key_for(context, unit)
        entry = cache_entries.load(key) if key else None
        if program := entry and loaded(cls, context, unit, original, key, *entry):
            return program
        survey = Survey(unit) if unit.expansion else None
        known = {"source": original, "cache_key": key, "survey": survey}
        if survey and survey.probe:
            program = attempted(cls, context, unit, survey.probe.text, "", notify, **known)
        program = program or compiled(cls, context, unit, unit.text, "", notify, **known)
        apply_werror(program, unit.options, unit.is_object)
        if key:
            cache_entries.store(key, program)
        return program

    with timed_build() as built:
        built.append(with_includes_settled(context, unit, load_or_compile))
    [program] = built
    if unit.origins and "-w" not in unit.options.split():  # some drivers ignore -w
        logs = (program.build_info(device).log for device in devices_of(program))
        diagnostics.warn_about(logs, origins_of(program))
    return program


def with_includes_settled(
    context: Context, unit: Source, build: Callable[[Source], Program]
) -> Program:
    """Repeat ``build`` for as long as it fails only to say which file to include."""
    require_sound_compiler(context)
    while True:
        adapted = unit = cache_entries.with_known_includes(context, unit)
        if quirks_of(context).needs_an_argument:
            adapted = unit._replace(text=with_filler_arguments(unit.text))
        if quirks_of(context).needs_the_source and debugging.is_on():
            adapted = debugging.labelled(adapted)
        try:
            return build(adapted)
        except BuildError as error:
            if (answered := unit.answered(error.log)) is None:
                raise
            cache_entries.store_question(context, unit, error.log)
            unit = answered


def loaded(
    cls: type[Program],
    context: Context,
    unit: Source,
    original: str,
    key: str | None,
    cached: cache_entries.CachedBuild,
    binaries: list[bytes],
) -> Program | None:
    """The program of a cache entry, or None if the driver no longer takes its binary."""
    devices = devices_for(context, unit)
    if len(binaries) == len(devices):
        with contextlib.suppress(Error):
            known = {"source": original, "unit": unit, "cache_key": key, "cached": cached}
            pointer = binary_pointer(context, devices, binaries)
            program = _wrap(cls, pointer, context, devices, **known)
            build_executable(program, unit.options)
            return program
    return None


def compiled(
    cls: type[Program],
    context: Context,
    unit: Source,
    text: str,
    option: str = "",
    notify: bool = False,
    **known: Any,
) -> Program:
    """Give the compiler ``text``, which stands for the unit's, and one more option."""
    devices, options = devices_for(context, unit), f"{unit.options} {option}".rstrip()
    program = _wrap(cls, source_pointer(context, text), context, devices, unit=unit, **known)
    if unit.is_object:
        encoded = options_for(context, options).encode()
        with explaining_failure(program, "compile"):
            call(lib.clCompileProgram, program, 0, None, encoded, 0, None, None, None, None)
    else:
        build_executable(program, options, notify, devices * (unit.only_for is not None))
    return program


def attempted(
    cls: type[Program], context: Context, unit: Source, *how: Any, **known: Any
) -> Program | None:
    """`compiled`, or None on failure: what was added may be at fault, and must not show."""
    try:
        return compiled(cls, context, unit, *how, **known)
    except BuildError as error:
        if unit.answered(error.log):
            raise
    return None


def source_pointer(context: Context, text: str) -> Any:
    encoded = ffi.new("char[]", text.encode(errors="replace"))
    return create(lib.clCreateProgramWithSource, context, 1, [encoded], None)


def newest_language_option(context: Context) -> str:
    """The option for the latest OpenCL C that every device compiles."""
    if all(parse_version(device.version) >= (3, 0) for device in devices_of(context)):
        return "-cl-std=CL3.0"
    has_version_2 = all("OpenCL C 2" in device.opencl_c_version for device in devices_of(context))
    return "-cl-std=CL2.0" if has_version_2 else ""


def linked(cls: type[Program], programs: Iterable[Program], options: str) -> Program:
    with timed_build() as built:
        built.append(_link(cls, programs, options))
    return built[0]


def _link(cls: type[Program], programs: Iterable[Program], options: str) -> Program:
    given = programs if isinstance(programs, Iterable) else [programs]
    inputs = [shared(expect(each, cls, "each of programs")) for each in given]
    if not inputs:
        raise InvalidValue("there is nothing to link; pass programs from Program.compile")
    context = context_of(inputs[0])
    for index, each in enumerate(inputs):
        require_same_context(context, context_of(each), "the first", f"program {index}")
        if not is_linkable(each):
            raise ArgumentError(
                f"program {index} is neither a compiled object nor a library; make it with "
                "Program.compile, or with Program.link(..., library=True)"
            )
    targets = [target_devices(each) for each in inputs]
    devices = [device for device in targets[0] if all(device in each for each in targets)]
    if not devices:
        raise ArgumentError("the programs have no device in common; load them for the same ones")
    options = options_for(context, options)
    if quirks_of(context).links_without_argument_info:
        options += f" {ARGUMENT_INFO}"
    chosen = [] if devices == devices_of(context) else devices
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
    program = _wrap(cls, pointer, context, devices)
    with explaining_failure(program, "link"):
        check(status[0], lib.clLinkProgram)
    objects = (part for each in inputs for part in state_of(each).inputs or (each,))
    state_of(program).inputs = tuple(objects)
    return program


def from_binaries(
    cls: type[Program],
    context: Context,
    devices: Iterable[Device] | None,
    binaries: Any,
    options: Options,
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
    with timed_build() as built:
        program = _wrap(cls, binary_pointer(context, chosen, blobs), context, chosen)
        if not is_linkable(program):  # an object or a library stays one, for `link`
            build_executable(program, " ".join([*option_words(options), ARGUMENT_INFO]))
        built.append(program)
    return program


def binary_pointer(context: Context, devices: list[Device], blobs: list[bytes]) -> Any:
    sizes = [len(blob) for blob in blobs]
    blocks = [ffi.from_buffer("unsigned char[]", blob) for blob in blobs]
    return create(
        lib.clCreateProgramWithBinary, context, len(devices), devices, sizes, blocks, None
    )


def from_il(
    cls: type[Program],
    context: Context,
    data: Any,
    constants: Mapping[int, object] | None,
    options: Options,
) -> Program:
    module = spirv.Module(host_source(data, "the module").tobytes())
    if not isinstance(constants, Mapping | None):
        raise ArgumentError(f"constants must map specialization IDs to numbers, not {constants!r}")
    packed = {number: module.pack(number, value) for number, value in (constants or {}).items()}
    for device in devices_of(context):
        known = device.il_version.split() if has_version(platform_of(device), 2, 1) else []
        others = f" (it has {', '.join(sorted(known))})" if known else ""
        require_feature(device, module.version in known, module.version + others)
    pointer = create(lib.clCreateProgramWithIL, context, module.data, len(module.data))
    program = _wrap(cls, pointer, context, devices_of(context), is_from_il=True)
    with explaining_failure(program, "build"):
        for number, value in packed.items():
            call(lib.clSetProgramSpecializationConstant, program, int(number), len(value), value)
    with timed_build() as built:
        build_executable(program, " ".join([*option_words(options), ARGUMENT_INFO]))
        built.append(program)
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
    program = _wrap(cls, pointer, context, chosen)
    if quirks_of(context).builds_built_in_kernels:
        build_executable(program, "")
    return program


def _members(context: Context, devices: Iterable[Device] | None) -> list[Device]:
    if devices is None:
        return devices_of(context)
    given = devices if isinstance(devices, Iterable) else [devices]
    members = [shared(member_device(context, expect(each, Device, "a device"))) for each in given]
    if not members or len(set(members)) != len(members):
        raise InvalidValue("devices must name one or more of context.devices, each once")
    return members


def _wrap(
    cls: type[Program], pointer: Any, context: Context, devices: list[Device], **known: Any
) -> Program:
    state = ProgramState(context=shared(context), devices=devices, **{"source": "", **known})
    return wrap_created(cls, pointer, state)

"""Programs: OpenCL C, built for the devices of a context."""

from __future__ import annotations

import os
import weakref
from collections.abc import Mapping
from typing import Any

from .._native import ffi, lib
from ..constants import BinaryType, BuildStatus
from ..errors import BuildError, InvalidProgramExecutable
from . import probe, quirks
from . import source as sources
from .context import Context
from .current import resolve_context
from .device import Device
from .handle import Handle, Kind, Shared, State, call, create, fetch_list, remembered
from .info import (
    NAMES,
    SIZE,
    SIZES,
    TEXT,
    UINT,
    VERBATIM,
    Info,
    Kept,
    handle,
    handles,
    member,
)
from .kernel import Kernel, KernelTable
from .signature import CType
from .source import Defines, Folders, Options, Source


class BuildInfo:
    """How a program's build went on one device."""

    status = Info(lib.CL_PROGRAM_BUILD_STATUS, member(BuildStatus, "cl_int"))
    """Whether the build succeeded."""
    options = Info(lib.CL_PROGRAM_BUILD_OPTIONS, TEXT)
    """The options that the compiler was given."""
    log = Info(lib.CL_PROGRAM_BUILD_LOG, TEXT)
    """What the compiler said."""
    binary_type = Info(lib.CL_PROGRAM_BINARY_TYPE, member(BinaryType))
    """Whether the result is an object, a library or an executable."""
    global_variable_total_size = Info(
        lib.CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE, SIZE, needs="OpenCL 2.0"
    )
    """The bytes that program-scope variables take."""

    def __init__(self, program: Program, device: Device) -> None:
        self._query = (lib.clGetProgramBuildInfo, program._share(), device._share())


class Program(Handle):
    """OpenCL C source, built now for every device of ``context``.

    ``defines`` maps macro names to numbers or text. A failed build raises `BuildError`.
    """

    _kind = Kind("cl_program", lib.clGetProgramInfo, lib.clRetainProgram, lib.clReleaseProgram)
    _parents = ("_context",)
    _unit: Shared[Source | None] = Shared(lambda: None)
    _types: Shared[dict[str, CType]] = Shared(dict)

    context = Info(lib.CL_PROGRAM_CONTEXT, handle(lambda: Context))
    """The context that the program belongs to."""
    devices = Info(lib.CL_PROGRAM_DEVICES, handles(lambda: Device))
    """The devices that it is for."""
    num_devices = Info(lib.CL_PROGRAM_NUM_DEVICES, UINT)
    """How many devices it is for."""
    source = Info(lib.CL_PROGRAM_SOURCE, VERBATIM)
    """The source as it was given; empty for a program from elsewhere."""
    binary_sizes = Info(lib.CL_PROGRAM_BINARY_SIZES, SIZES, changes=True)
    """The size of each device's binary, in bytes."""
    num_kernels = Info(lib.CL_PROGRAM_NUM_KERNELS, SIZE, changes=True)
    """How many kernels it has."""
    kernel_names = Info(lib.CL_PROGRAM_KERNEL_NAMES, NAMES, changes=True)
    """The driver's names for its kernels."""
    reference_count = Info(lib.CL_PROGRAM_REFERENCE_COUNT, UINT, changes=True)
    """The driver's count of references, for hunting leaks."""
    _context = Kept(context)
    _devices = Kept(devices)

    def __init__(
        self,
        source: str,
        options: Options = (),
        defines: Defines | None = None,
        include_dirs: Folders = (),
        *,
        context: Context | None = None,
    ) -> None:
        unit = sources.prepare(source, "<source>", options, defines, include_dirs)
        self._build(resolve_context(context), unit, source)

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        options: Options = (),
        defines: Defines | None = None,
        include_dirs: Folders = (),
        *,
        context: Context | None = None,
    ) -> Program:
        """Build a ``.cl`` file."""
        from pathlib import Path

        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
        unit = sources.prepare(text, os.fspath(path), options, defines, include_dirs)
        program = cls.__new__(cls)
        program._build(resolve_context(context), unit, text)
        return program

    def _build(self, context: Context, unit: Source, original: str) -> None:
        if context._quirks.needs_an_argument:
            unit = unit._replace(text=quirks.with_filler_arguments(unit.text))
        text = ffi.new("char[]", unit.text.encode(errors="replace"))
        pointer = create(lib.clCreateProgramWithSource, context, 1, [text], None)
        self._own(
            pointer, State(context=context._share(), source=original, devices=context._devices)
        )
        self._unit = unit
        try:
            call(lib.clBuildProgram, self, 0, None, unit.options.encode(), None, None)
        except BuildError as error:
            explained = self._explain(error)
            self.release()
            raise explained from None

    def _explain(self, error: BuildError) -> BuildError:
        infos = {device: self.build_info(device) for device in self.devices}
        logs = {device: info.log for device, info in infos.items()}
        statuses = {device: info.status for device, info in infos.items()}
        parts = [
            f"on {device.name} ({statuses[device].name}):\n{log or error}"
            for device, log in logs.items()
        ]
        explained = type(error)("the program did not build " + "\n".join(parts))
        explained.log = "\n".join(dict.fromkeys(logs.values()))
        explained.logs, explained.statuses, explained.function = logs, statuses, error.function
        return explained

    @property
    def _text(self) -> str:
        """All the source that the compiler saw, as far as it is known."""
        return self._unit.text if self._unit else self.source

    def _extended(self, text: str) -> Program | None:
        """This program with more source at its end, or None if its source is unknown."""
        unit = self._unit
        if unit is None and self.source:
            unit = Source(self.source, self.build_info().options)
        if unit is None:
            return None
        extended = Program.__new__(Program)
        extended._build(self._context, unit._replace(text=f"{unit.text}\n{text}"), "")
        return extended

    @property
    def _targets(self) -> list[Device]:
        """The context's devices that can run it. Some drivers list a sub-device's parent."""
        listed = self._devices
        return [
            device
            for device in self._context._devices
            if any(relative in listed for relative in device._lineage())
        ]

    def _resolve_types(self, names: list[str]) -> Mapping[str, CType]:
        """The program's types, ``names`` among them. Each costs a question to the compiler once."""
        self._types.update(probe.resolve(self, [name for name in names if name not in self._types]))
        return self._types

    @remembered
    def kernels(self) -> Mapping[str, Kernel]:
        """The program's kernels by name. ``program.NAME`` is short for ``kernels["NAME"]``."""
        try:
            pointers = fetch_list("cl_kernel", lib.clCreateKernelsInProgram, self)
        except InvalidProgramExecutable as error:
            error.args = ("this program is not built, so it has no kernels; build or link it",)
            raise
        return KernelTable(self, Kernel._adopt_new(pointers))

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("__") or name in Handle.__slots__ or name == "kernels":
            raise AttributeError(name)
        if name not in self.kernels:
            known = ", ".join(sorted(self.kernels)) or "none"
            raise AttributeError(f"the program has no kernel {name!r}; it has: {known}")
        kernel = vars(self)[name] = self.kernels[name]
        kernel._cached_in = weakref.ref(self)
        return kernel

    @property
    def binaries(self) -> list[bytes]:
        """What the driver built, for each of `devices`."""
        blocks: list[Any] = [ffi.new("unsigned char[]", size) for size in self.binary_sizes]
        table = ffi.new("unsigned char *[]", blocks)
        call(lib.clGetProgramInfo, self, lib.CL_PROGRAM_BINARIES, ffi.sizeof(table), table, None)
        return [bytes(ffi.buffer(block)) for block in blocks]

    def build_info(self, device: Device | None = None) -> BuildInfo:
        """The status, options and log of the build for a device, by default the first."""
        return BuildInfo(self, self._context._member(device or self._targets[0]))

    def _summary(self) -> str:
        return self._context._summary()

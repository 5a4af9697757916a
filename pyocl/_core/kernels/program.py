"""Programs: OpenCL C, built for the devices of a context."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pyocl._core.arguments import build_declarations, declared_in
from pyocl._core.base import (
    BOOL,
    BYTES,
    NAMES,
    SIZE,
    SIZES,
    UINT,
    VERBATIM,
    Handle,
    Info,
    Kept,
    Kind,
    call,
    handle_to,
    handles_to,
    reference_of,
    remembered,
    shared,
    state_of,
)
from pyocl._core.compiler import (
    BuildInfo,
    Defines,
    Folders,
    Options,
    ProgramState,
    building,
    creation,
    is_linkable,
    library,
    probe_source,
    source as sources,
    source_files,
    target_devices,
)
from pyocl._core.devices import (
    Context,
    Device,
    devices_of,
    lineage,
    member_device,
    refuse_context_first,
)
from pyocl._core.kernels.kernel import Kernel, KernelTable
from pyocl._core.memory import pressure
from pyocl._core.queues import Queue, resolve_context
from pyocl._native import ffi, lib

if TYPE_CHECKING:
    from concurrent.futures import Future

    from typing_extensions import Buffer as BytesLike, Self


class _DeviceCount(Info[int]):
    def ask(self, owner: Program) -> int:
        return len(owner._devices)  # some drivers count sub-devices as their one parent


class _BinarySizes(Info[tuple[int, ...]]):
    def ask(self, owner: Program) -> tuple[int, ...]:
        sizes = super().ask(owner)
        return tuple(sizes[place] for place in owner._places(len(sizes)))


class _KernelNames(Info[tuple[str, ...]]):
    def ask(self, owner: Program) -> tuple[str, ...]:
        return tuple(name for name in super().ask(owner) if not probe_source.is_probe(name))


class _KernelCount(Info[int]):
    def ask(self, owner: Program) -> int:
        return super().ask(owner) and len(owner.kernel_names)  # without the type probe


class Program(Handle):
    """OpenCL C source, built now for every device of ``context``.

    ``defines`` maps macro names to numbers or text. A failed build raises `BuildError`.
    """

    _kind = Kind("cl_program", lib.clGetProgramInfo, lib.clRetainProgram, lib.clReleaseProgram)
    _state_type = ProgramState
    _parents = ("_context",)

    context = Info(lib.CL_PROGRAM_CONTEXT, handle_to(lambda: Context))
    """The context that the program belongs to."""
    devices = Info(lib.CL_PROGRAM_DEVICES, handles_to(lambda: Device))
    """The devices that it is for."""
    num_devices = _DeviceCount(lib.CL_PROGRAM_NUM_DEVICES, UINT)
    """How many devices it is for."""
    source = Info(lib.CL_PROGRAM_SOURCE, VERBATIM)
    """The source as it was given; empty for a program from elsewhere."""
    il = Info(lib.CL_PROGRAM_IL, BYTES, needs="OpenCL 2.1")
    """The SPIR-V module that it was made from; empty for any other program."""
    scope_global_ctors_present = Info(
        lib.CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT, BOOL, changes=True, needs="OpenCL 2.2"
    )
    """Whether constructors of program-scope variables run before its first kernel."""
    scope_global_dtors_present = Info(
        lib.CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT, BOOL, changes=True, needs="OpenCL 2.2"
    )
    """Whether destructors of program-scope variables run when it is released."""
    binary_sizes = _BinarySizes(lib.CL_PROGRAM_BINARY_SIZES, SIZES, changes=True)
    """The size of each device's binary, in bytes."""
    num_kernels = _KernelCount(lib.CL_PROGRAM_NUM_KERNELS, SIZE, changes=True)
    """How many kernels it has."""
    kernel_names = _KernelNames(lib.CL_PROGRAM_KERNEL_NAMES, NAMES, changes=True)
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
        refuse_context_first(source, "Program(source, context={})")
        build = _builder(Program, sources.in_memory(source), source, options, defines, include_dirs)
        self._reference = reference_of(build(resolve_context(context)))

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        options: Options = (),
        defines: Defines | None = None,
        include_dirs: Folders = (),
        *,
        preamble: str = "",
        context: Context | None = None,
    ) -> Program:
        """Build a ``.cl`` file, after ``preamble``, such as the declaration of a `Struct`."""
        file = source_files.read(os.fsdecode(path))
        build = _builder(cls, file, file.text, options, defines, include_dirs, preamble)
        return build(resolve_context(context))

    @classmethod
    def in_background(
        cls,
        source: str,
        options: Options = (),
        defines: Defines | None = None,
        include_dirs: Folders = (),
        *,
        context: Context | None = None,
    ) -> Future[Program]:
        """Start a build and return at once. The future gives the program, or its `BuildError`."""
        build = _builder(cls, sources.in_memory(source), source, options, defines, include_dirs)
        home = shared(resolve_context(context))
        return building.start_build(lambda: build(home, notify=True))

    @classmethod
    def compile(
        cls,
        source: str,
        options: Options = (),
        defines: Defines | None = None,
        include_dirs: Folders = (),
        *,
        headers: Mapping[str, str] | None = None,
        context: Context | None = None,
    ) -> Program:
        """Compile source to an object for `link`. ``headers`` maps include names to source."""
        unit = sources.prepare(sources.in_memory(source), options, defines, include_dirs, headers)
        unit = unit._replace(is_object=True)
        return creation.from_source(cls, resolve_context(context), unit, source)

    @classmethod
    def link(
        cls,
        programs: Iterable[Program],
        options: Options = (),
        *,
        library: bool = False,
        declarations: str | None = None,
    ) -> Program:
        """Link compiled objects and libraries into a program that runs, or into a ``library``."""
        words = [*sources.option_words(options), *(["-create-library"] if library else [])]
        return creation.linked(cls, programs, " ".join(words))._declare(declarations)

    @classmethod
    def from_binaries(
        cls,
        binaries: Sequence[BytesLike] | BytesLike,
        options: Options = (),
        *,
        devices: Iterable[Device] | None = None,
        declarations: str | None = None,
        context: Context | None = None,
    ) -> Program:
        """Load `binaries`: one for each of ``devices``, by default those of the context.

        ``declarations`` is OpenCL C with the kernels' prototypes and the types that they use.
        """
        program = creation.from_binaries(cls, resolve_context(context), devices, binaries, options)
        return program._declare(declarations)

    @classmethod
    def from_il(
        cls,
        module: BytesLike,
        options: Options = (),
        *,
        constants: Mapping[int, object] | None = None,
        declarations: str | None = None,
        context: Context | None = None,
    ) -> Program:
        """Build a SPIR-V module. ``constants`` maps specialization IDs to numbers."""
        program = creation.from_il(cls, resolve_context(context), module, constants, options)
        return program._declare(declarations)

    @classmethod
    def from_builtin_kernels(
        cls,
        names: Iterable[str] | str,
        *,
        devices: Iterable[Device] | None = None,
        declarations: str | None = None,
        context: Context | None = None,
    ) -> Program:
        """A program of kernels that ``devices`` list in `Device.built_in_kernels`."""
        program = creation.from_builtin_kernels(cls, resolve_context(context), devices, names)
        return program._declare(declarations)

    @classmethod
    def from_int_ptr(cls, pointer: int, *, declarations: str | None = None) -> Self:
        """Wrap a handle from another library, with a reference of our own."""
        return super().from_int_ptr(pointer)._declare(declarations)

    def _declare(self, declarations: str | None) -> Self:
        """Take the user's signatures, and compare them with the kernels at once."""
        if declarations is not None:
            stub = build_declarations(self, declarations)
            if not is_linkable(self):
                for kernel in self.kernels.values():
                    declared_in(stub, kernel)
            state_of(self).declarations = stub
        return self

    def _places(self, count: int) -> list[int]:
        """For each of `devices`, its place in an answer that has ``count`` entries."""
        if count == len(self._devices):
            return list(range(count))
        if (unit := state_of(self).unit) and unit.only_for is not None:
            sizes = SIZES.fetch(lib.clGetProgramInfo, self, lib.CL_PROGRAM_BINARY_SIZES)
            return [sizes.index(max(sizes))]  # the other devices have no binary
        # Some drivers give sub-devices one entry between them, under their parent or the first.
        roots = list(dict.fromkeys(lineage(device)[-1] for device in self._devices))
        return [roots.index(lineage(device)[-1]) for device in self._devices]

    @remembered
    def kernels(self) -> Mapping[str, Kernel]:
        """The program's kernels by name. ``program.NAME`` is short for ``kernels["NAME"]``."""
        return KernelTable(self)

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("__") or name in Handle.__slots__ or name == "kernels":
            raise AttributeError(name)
        if name not in self.kernels:
            known = ", ".join(sorted(self.kernels)) or "none"
            hint = ". Program(source, options) builds it at once" if name == "build" else ""
            raise AttributeError(f"the program has no kernel {name!r}; it has: {known}{hint}")
        kernel = vars(self)[name] = self.kernels[name]
        kernel._cached_in = weakref.ref(self)
        return kernel

    @property
    def binaries(self) -> list[bytes]:
        """What the driver built, for each of `devices`."""
        pressure.require_room_for_binaries(self._context)
        sizes = SIZES.fetch(lib.clGetProgramInfo, self, lib.CL_PROGRAM_BINARY_SIZES)
        blocks: list[Any] = [ffi.new("unsigned char[]", size) for size in sizes]
        table = ffi.new("unsigned char *[]", blocks)
        call(lib.clGetProgramInfo, self, lib.CL_PROGRAM_BINARIES, ffi.sizeof(table), table, None)
        return [bytes(ffi.buffer(blocks[place])) for place in self._places(len(sizes))]

    def build_info(self, device: Device | None = None) -> BuildInfo:
        """The status, options and log of the build for a device, by default the first."""
        return BuildInfo(self, member_device(self._context, device or target_devices(self)[0]))

    def _summary(self) -> str:
        return "on " + ", ".join(repr(device.name) for device in devices_of(self._context))


def _builder(
    cls: type[Program],
    file: source_files.File,
    text: str,
    options: Options,
    defines: Defines | None,
    folders: Folders,
    preamble: str = "",
) -> Callable[..., Program]:
    """Prepare source now, for a program that `Kernel.tune` can build again with other macros."""
    # The caller may change a list later, and an iterator serves once.
    options = list(options) if isinstance(options, list | Iterator) else options
    folders = list(folders) if isinstance(folders, list | Iterator) else folders
    unit = sources.prepare(file, options, defines, folders, preamble=preamble)
    macros = dict(defines or {})

    def prepare(others: Defines) -> sources.Source:
        return sources.prepare(file, options, {**macros, **others}, folders, preamble=preamble)

    def build(context: Context, notify: bool = False) -> Program:
        program = creation.from_source(cls, context, unit, text, notify=notify)
        state_of(program).prepare = prepare
        return program

    return build


def library_program(request: library.Request, queue: Queue) -> Program:
    """Build what was written for the queue's device, which an unlike one may not compile."""
    devices = devices_of(context := queue.context)
    are_unlike = len({(device.name, device.driver_version) for device in devices}) > 1
    only_for = devices.index(queue.device) if are_unlike else None
    return library.built(Program, context, request, only_for)


# Each class hands out objects of the other, and only this module can import both.
Kernel._program_class = Program

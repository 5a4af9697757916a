"""Programs: OpenCL C, built for the devices of a context."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pyocl._core.base.handle import (
    UNASKED,
    Handle,
    HandleState,
    Kind,
    Shared,
    call,
    fetch_list,
    remembered,
    shared,
)
from pyocl._core.base.info import (
    BOOL,
    BYTES,
    NAMES,
    SIZE,
    SIZES,
    UINT,
    VERBATIM,
    Info,
    Kept,
    handle,
    handles,
)
from pyocl._core.compiler import building, cache_entries, creation, debugging, diagnostics, includes
from pyocl._core.compiler import source as sources
from pyocl._core.compiler.building import BuildInfo
from pyocl._core.compiler.signature import CType
from pyocl._core.compiler.source import Defines, Folders, Options, Source
from pyocl._core.devices.context import Context, member_device, quirks_of, refuse_context_first
from pyocl._core.devices.device import Device, lineage
from pyocl._core.kernels.declarations import declared_in, with_empty_bodies
from pyocl._core.kernels.kernel import Kernel, KernelTable, simulated_kernel
from pyocl._core.queues.current import resolve_context
from pyocl._core.queues.profiling import timed_build
from pyocl._native import ffi, lib
from pyocl.constants import BinaryType
from pyocl.errors import BuildError, Error, InvalidProgramExecutable

if TYPE_CHECKING:
    from concurrent.futures import Future

    from typing_extensions import Buffer as BytesLike
    from typing_extensions import Self

    from pyocl._core.compiler.cache_entries import Saved

_LINKABLE = (BinaryType.COMPILED_OBJECT, BinaryType.LIBRARY)


class _DeviceCount(Info[int]):
    def ask(self, owner: Program) -> int:
        return len(owner._devices)  # some drivers count sub-devices as their one parent


class _BinarySizes(Info[tuple[int, ...]]):
    def ask(self, owner: Program) -> tuple[int, ...]:
        sizes = super().ask(owner)
        return tuple(sizes[place] for place in owner._places(len(sizes)))


@dataclass(eq=False, repr=False, kw_only=True)
class ProgramState(HandleState):
    context: Context = UNASKED
    devices: list[Device] = UNASKED
    source: str = UNASKED
    type_checks: dict[str, Any] = field(default_factory=dict)
    """What has been found out about the types of its pipes and images."""


class Program(Handle):
    """OpenCL C source, built now for every device of ``context``.

    ``defines`` maps macro names to numbers or text. A failed build raises `BuildError`.
    """

    _kind = Kind("cl_program", lib.clGetProgramInfo, lib.clRetainProgram, lib.clReleaseProgram)
    _state_type = ProgramState
    _parents = ("_context",)
    _unit: Shared[Source | None] = Shared(lambda: None)
    _cache_key: Shared[str | None] = Shared(lambda: None)
    _saved: Shared[Saved | None] = Shared(lambda: None)
    """For a program from the cache, what the driver told of its build from source."""
    _types: Shared[dict[str, CType]] = Shared(dict)
    _stub: Shared[Program | None] = Shared(lambda: None)
    """The user's declarations, built."""
    _inputs: Shared[tuple[Program, ...]] = Shared(tuple)
    """What it was linked from, with libraries taken apart."""
    _is_from_il = Shared(lambda: False)
    _peers: tuple[Program, ...] = ()
    """What this wrapper of a compiled object is linked with, to ask about its types."""

    context = Info(lib.CL_PROGRAM_CONTEXT, handle(lambda: Context))
    """The context that the program belongs to."""
    devices = Info(lib.CL_PROGRAM_DEVICES, handles(lambda: Device))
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
        refuse_context_first(source, "Program(source, context={})")
        unit = sources.prepare(sources.in_memory(source), options, defines, include_dirs)
        self._build(resolve_context(context), unit, source)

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
        file = includes.read(os.fsdecode(path))
        unit = sources.prepare(file, options, defines, include_dirs, preamble=preamble)
        program = cls.__new__(cls)
        program._build(resolve_context(context), unit, file.text)
        return program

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
        unit = sources.prepare(sources.in_memory(source), options, defines, include_dirs)
        program, home = cls.__new__(cls), shared(resolve_context(context))
        return building.start_build(
            program, lambda: program._build(home, unit, source, notify=True)
        )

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
        program = cls.__new__(cls)
        program._build(resolve_context(context), unit._replace(is_object=True), source)
        return program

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
        with timed_build() as note:
            program = note(creation.linked(cls, programs, " ".join(words)))
        return program._declare(declarations)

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
        home = resolve_context(context)
        with timed_build() as note:
            program = creation.from_binaries(cls, home, devices, binaries)
            # An object or a library stays one, for `link`.
            if not program._is_linkable:
                program._finish(" ".join([*sources.option_words(options), sources.ARGUMENT_INFO]))
            note(program)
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
        program = creation.from_il(cls, resolve_context(context), module, constants)
        program._is_from_il = True
        with timed_build() as note:
            program._finish(" ".join([*sources.option_words(options), sources.ARGUMENT_INFO]))
            note(program)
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
        if quirks_of(program).builds_built_in_kernels:
            program._finish("")
        return program._declare(declarations)

    @classmethod
    def from_int_ptr(cls, pointer: int, *, declarations: str | None = None) -> Self:
        """Wrap a handle from another library, with a reference of our own."""
        return super().from_int_ptr(pointer)._declare(declarations)

    def _build(self, context: Context, unit: Source, original: str, notify: bool = False) -> None:
        with timed_build() as note:
            while True:
                try:
                    self._load_or_compile(context, unit, original, notify)
                    break
                except BuildError as error:
                    if (answered := unit.answered(error.log)) is None:
                        raise
                    unit = answered
            note(self)
        if unit.origins and "-w" not in unit.options.split():  # some drivers ignore -w
            diagnostics.warn_about(self._logs(), unit.origins)

    def _logs(self) -> list[str]:
        if saved := self._saved:
            return [build["log"] for build in saved.builds]
        return [self.build_info(device).log for device in self._devices]

    def _load_or_compile(self, context: Context, unit: Source, original: str, notify: bool) -> None:
        if quirks_of(context).needs_an_argument:
            unit = unit._replace(text=sources.with_filler_arguments(unit.text))
        if quirks_of(context).needs_the_source and debugging.is_on():
            unit = debugging.labelled(unit)
        building.require_sound_compiler(context)
        key = cache_entries.key_for(context, unit)

        def own(pointer: Any, saved: Saved | None) -> None:
            state = ProgramState(context=shared(context), source=original, devices=context._devices)
            vars(state).update(_unit=unit, _cache_key=key, _saved=saved)
            self._own(pointer, state)

        entry = cache_entries.load(key) if key else None
        if entry and len(entry[1]) == len(context._devices):
            saved, binaries = entry
            try:
                own(creation.binary_pointer(context, context._devices, binaries), saved)
                self._finish(unit.options)
                return
            except Error:  # the driver no longer takes its binary, so it gets the source
                pass
        own(creation.source_pointer(context, unit.text), None)
        if unit.is_object:
            creation.compile_object(self, unit.options)
        else:
            self._finish(unit.options, notify)
        if key:
            cache_entries.store(key, self)

    def _finish(self, options: str, notify: bool = False) -> None:
        options = building.options_for(self._context, options)
        with building.explaining_failure(self, "build"):
            if notify:
                building.build_until_notified(self, options)
            else:
                call(lib.clBuildProgram, self, 0, None, options.encode(), None, None)

    def _stub_of(self, declarations: str) -> Program:
        # The newest language, so that pipes and queues can be declared.
        options = [creation.newest_language_option(self._context), "-w"]
        file = sources.in_memory(with_empty_bodies(declarations), "<declarations>")
        unit = sources.prepare(file, options)
        stub = Program.__new__(Program)
        stub._build(self._context, unit, "")
        return stub

    def _declare(self, declarations: str | None) -> Self:
        """Take the user's signatures, and compare them with the kernels at once."""
        if declarations is not None:
            stub = self._stub_of(declarations)
            if not self._is_linkable:
                for kernel in self.kernels.values():
                    declared_in(stub, kernel)
            self._stub = stub
        return self

    @property
    def _text(self) -> str:
        """All the source that the compiler saw, as far as it is known."""
        return self.source if self._unit is None else self._unit.text

    def _places(self, count: int) -> list[int]:
        """For each of `devices`, its place in an answer that has ``count`` entries."""
        if count == len(self._devices):
            return list(range(count))
        # Some drivers give sub-devices one entry between them, under their parent or the first.
        roots = list(dict.fromkeys(lineage(device)[-1] for device in self._devices))
        return [roots.index(lineage(device)[-1]) for device in self._devices]

    def _index_of(self, device: Device) -> int:
        """The place in `devices` of a device, or of its nearest parent there."""
        listed = self._devices
        return next(listed.index(each) for each in lineage(device) if each in listed)

    @property
    def _is_linkable(self) -> bool:
        """Whether it is an object or a library, which a program from the cache never is."""
        return not self._saved and self.build_info().binary_type in _LINKABLE

    @property
    def _targets(self) -> list[Device]:
        """The context's devices that can run it. Some drivers list a sub-device's parent."""
        listed = self._devices
        return [
            device
            for device in self._context._devices
            if any(relative in listed for relative in lineage(device))
        ]

    @remembered
    def kernels(self) -> Mapping[str, Kernel]:
        """The program's kernels by name. ``program.NAME`` is short for ``kernels["NAME"]``."""
        return KernelTable(self, self._new_kernels())

    def _new_kernels(self) -> list[Kernel]:
        try:
            if self._is_linkable:
                raise InvalidProgramExecutable
            if quirks_of(self).lists_broken_kernels:
                return [simulated_kernel(self, name) for name in self.kernel_names]
            pointers = fetch_list("cl_kernel", lib.clCreateKernelsInProgram, self)
        except InvalidProgramExecutable as error:
            error.args = ("this program is not built, so it has no kernels; build or link it",)
            raise
        return Kernel._adopt_new(pointers)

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
        sizes = SIZES.fetch(lib.clGetProgramInfo, self, lib.CL_PROGRAM_BINARY_SIZES)
        blocks: list[Any] = [ffi.new("unsigned char[]", size) for size in sizes]
        table = ffi.new("unsigned char *[]", blocks)
        call(lib.clGetProgramInfo, self, lib.CL_PROGRAM_BINARIES, ffi.sizeof(table), table, None)
        return [bytes(ffi.buffer(blocks[place])) for place in self._places(len(sizes))]

    def build_info(self, device: Device | None = None) -> BuildInfo:
        """The status, options and log of the build for a device, by default the first."""
        return BuildInfo(self, member_device(self._context, device or self._targets[0]))

    def _summary(self) -> str:
        return self._context._summary()

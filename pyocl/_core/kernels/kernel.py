"""Kernels: the functions of a program."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, overload

from pyocl._core.arguments import arguments_of, build_declarations, declared_in
from pyocl._core.base import (
    SIZE,
    TEXT,
    THREE_SIZES,
    UINT,
    ULONG,
    UNASKED,
    Decoder,
    Handle,
    HandleState,
    Info,
    Kept,
    Kind,
    call,
    create,
    expect,
    fetch_list,
    handle_to,
    reference_of,
    remembered,
    shared,
    state_of,
    wrap_all_created,
)
from pyocl._core.compiler import (
    FILLER_ARGUMENT,
    ArgumentInfo,
    cached_kernel,
    compiled_text,
    creation,
    device_index,
    is_linkable,
    probe_source,
    target_devices,
)
from pyocl._core.devices import (
    Context,
    Device,
    context_of,
    devices_of,
    has_version,
    member_device,
    platform_of,
    quirks,
    quirks_of,
    require_same_context,
)
from pyocl._core.kernels import launch, tuning
from pyocl._core.kernels.geometry import Range, Size
from pyocl._core.kernels.plan import Plan
from pyocl._core.kernels.sub_groups import SubGroupInfo
from pyocl._core.memory import SVM, require_svm
from pyocl._core.queues import Event, Queue, WaitFor
from pyocl._native import ffi, lib
from pyocl.constants import SVMCapability
from pyocl.errors import (
    ArgumentError,
    InvalidKernelName,
    InvalidOperation,
    InvalidProgramExecutable,
    KernelArgInfoNotAvailable,
    UnsupportedError,
)

if TYPE_CHECKING:
    from typing_extensions import Self

    from pyocl._core.kernels.program import Program

_NAME = Decoder("char", lambda text: quirks.kernel_name(TEXT.convert(text)), array=True)


class _Attributes(Info[str]):
    def ask(self, owner: Kernel) -> str:
        if cached := cached_kernel(owner):
            return cached.attributes
        return "" if quirks_of(owner._program).garbles_attributes else super().ask(owner)


class _ArgumentCount(Info[int]):
    def ask(self, owner: Kernel) -> int:
        count = super().ask(owner)
        if count == 1 and quirks_of(owner._program).needs_an_argument and has_filler(owner):
            call(lib.clSetKernelArg, owner, 0, 4, bytes(4))
            return 0
        return count


def has_filler(kernel: Kernel) -> bool:
    if cached := cached_kernel(kernel):
        return not cached.arguments
    try:
        name = TEXT.fetch(lib.clGetKernelArgInfo, kernel, 0, lib.CL_KERNEL_ARG_NAME)
    except KernelArgInfoNotAvailable:
        return False
    return name == FILLER_ARGUMENT


class _PreferredMultiple(Info[int]):
    def ask(self, owner: WorkGroupInfo) -> int:
        _, kernel, device = owner._query
        if cached := cached_kernel(kernel):
            return cached.size_multiples[device_index(kernel._program, device)]
        return super().ask(owner)


class WorkGroupInfo:
    """What a kernel needs and allows on one device."""

    size = Info(lib.CL_KERNEL_WORK_GROUP_SIZE, SIZE)
    """The most work-items in a work-group."""
    compile_size = Info(lib.CL_KERNEL_COMPILE_WORK_GROUP_SIZE, THREE_SIZES)
    """The size from ``reqd_work_group_size``, or zeros."""
    preferred_size_multiple = _PreferredMultiple(
        lib.CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, SIZE
    )
    """Work-groups run best at multiples of this size."""
    local_mem_size = Info(lib.CL_KERNEL_LOCAL_MEM_SIZE, ULONG)
    """The bytes of local memory per work-group, with those of the last launch's arguments."""
    private_mem_size = Info(lib.CL_KERNEL_PRIVATE_MEM_SIZE, ULONG)
    """The bytes of private memory per work-item."""
    global_work_size = Info(
        lib.CL_KERNEL_GLOBAL_WORK_SIZE, THREE_SIZES, needs="a built-in kernel or a custom device"
    )
    """The largest global size."""

    def __init__(self, kernel: Kernel, device: Device) -> None:
        self._query = (lib.clGetKernelWorkGroupInfo, shared(kernel), shared(device))


@dataclass(eq=False, repr=False, kw_only=True)
class KernelState(HandleState):
    program: Program = UNASKED
    plan: Plan | None = None
    """Made at the first launch."""
    lock: threading.Lock = field(default_factory=threading.Lock)
    """Held while the plan is made, and to change what it depends on."""
    is_exclusive: bool = False
    """Whether no other library can have set its arguments, so that unchanged ones are skipped."""
    declarations: Program | None = None
    """The user's declarations for this kernel alone, built as an empty kernel."""
    svm_variants: dict[tuple[int, ...], Kernel] = field(default_factory=dict)
    """Clones, by the positions of their SVM arguments. See `Quirks.remembers_svm_arguments`."""
    reaches_host_memory: bool = False
    reaches: tuple[Any, ...] = ()
    """The SVM that it reaches through pointers, from `Kernel.with_svm`."""


class Kernel(Handle):
    """One function of a program. Calling it checks the arguments and enqueues it.

    ``kernel(*args, global_size, local_size=None, offset=None, queue=None, wait_for=())`` returns
    an `Event`. ``groups=`` counts work-groups, in place of ``global_size``. Arguments may also go
    by name. Any number of threads may call one kernel.
    """

    _kind = Kind("cl_kernel", lib.clGetKernelInfo, lib.clRetainKernel, lib.clReleaseKernel)
    _state_type = KernelState
    _parents = ("_program",)
    _program_class: ClassVar[type[Program]]
    _cached_in: Callable[[], Program | None] | None = None
    """The program that hands this wrapper out as an attribute."""

    name = Info(lib.CL_KERNEL_FUNCTION_NAME, _NAME)
    """The function's name."""
    attributes = _Attributes(lib.CL_KERNEL_ATTRIBUTES, TEXT)
    """Its ``__attribute__`` qualifiers, where the driver reports them."""
    num_args = _ArgumentCount(lib.CL_KERNEL_NUM_ARGS, UINT)
    """How many arguments it takes."""
    context = Info(lib.CL_KERNEL_CONTEXT, handle_to(lambda: Context))
    """The context that it belongs to."""
    program = Info(lib.CL_KERNEL_PROGRAM, handle_to(lambda: Kernel._program_class))
    """The program that it is part of."""
    reference_count = Info(lib.CL_KERNEL_REFERENCE_COUNT, UINT, changes=True)
    """The driver's count of references, for hunting leaks."""
    _program = Kept(program)

    def __init__(self) -> None:
        raise TypeError("kernels come from a program: program.kernels maps names to them")

    if TYPE_CHECKING:

        def __call__(
            self,
            *args: object,
            global_size: Size | None = None,
            local_size: Size | None = None,
            offset: Size | None = None,
            queue: Queue | None = None,
            wait_for: WaitFor = (),
            **named: object,
        ) -> Event: ...

    else:
        # Reaches the generated function without a Python frame in between.
        __call__ = property(attrgetter("_launcher"))

    def bind(
        self,
        /,
        *args: object,
        global_size: Size | None = None,
        local_size: Size | None = None,
        offset: Size | None = None,
        queue: Queue | None = None,
        wait_for: WaitFor = (),
        **named: object,
    ) -> Callable[[], None]:
        """Check a launch now, and return a function that enqueues it each time it is called.

        That makes no event; ``queue.marker()`` gives one.
        """
        first = launch.Prepared(self, args, named, Range(global_size, local_size, offset), queue)
        return launch.bound_launcher(self, first, wait_for)

    @overload
    def tune(
        self, /, *args: object, defines: Mapping[str, Iterable[Any]], **named: Any
    ) -> tuning.Tuned: ...
    @overload
    def tune(self, /, *args: object, **named: Any) -> int | tuple[int, ...] | None: ...
    def tune(
        self,
        /,
        *args: object,
        global_size: Size | None = None,
        local_size: Size | None = None,
        offset: Size | None = None,
        queue: Queue | None = None,
        wait_for: WaitFor = (),
        candidates: Iterable[Size | None] | None = None,
        max_seconds: float = 5.0,
        **named: object,
    ) -> tuning.Tuned | int | tuple[int, ...] | None:
        """Time this launch at several local sizes, and return the fastest for ``local_size=``.

        This waits, and leaves the arguments' contents as they were. An argument that depends on
        the local size is a function of it: ``lambda size: pyocl.local(size)``. ``local_size`` is
        one that is known to work, and ``candidates`` replace the default list. None stands for
        the driver's own choice. No run starts after ``max_seconds``.

        ``defines`` lists values for macros, as in ``{"TILE": [8, 16]}``. The program is then
        built for each combination, and the result is a `Tuned`.
        """
        groups, rest = self._plan.take_keyword("groups", args, named)
        defines, rest = self._plan.take_keyword("defines", args, rest)
        sizes = Range(global_size, local_size, offset, groups)
        request = tuning.Request(self._plan.in_order(args, rest), sizes, candidates)
        kernels = (
            [(self, None)]
            if defines is None
            else tuning.variants(self, defines, self._with_defines)
        )
        best = tuning.tune(self.name, kernels, request, queue, wait_for, max_seconds)
        return best.local_size if defines is None else best

    def _with_defines(self, defines: Mapping[str, Any]) -> Kernel:
        """This kernel, from its program built again with other values of some macros."""
        program, state = self._program, state_of(self)
        prepare = state_of(program).prepare
        if prepare is None:
            raise InvalidOperation(
                f"{self.name}() cannot be tuned over defines, because its program is not built "
                "from source by pyocl; make it with Program(source) or Program.from_file"
            )
        unit = prepare(defines)
        built = creation.from_source(type(program), context_of(program), unit, program.source)
        state_of(built).prepare = lambda others: prepare({**defines, **others})
        kernel = built.kernels[self.name]
        kernel._set_exec_info(state.reaches, state.reaches_host_memory)
        return kernel

    @remembered
    def args(self) -> tuple[ArgumentInfo, ...]:
        """The name, type and qualifiers of each argument."""
        return arguments_of(self)

    def work_group_info(self, device: Device | None = None) -> WorkGroupInfo:
        """The kernel's limits and needs on a device, by default its program's first."""
        return WorkGroupInfo(self, self._device_or_first(device))

    def sub_group_info(self, device: Device | None = None) -> SubGroupInfo:
        """The kernel's sub-groups on a device, by default its program's first."""
        return SubGroupInfo(self, self._device_or_first(device))

    def _device_or_first(self, device: Device | None) -> Device:
        return member_device(context_of(self._program), device or target_devices(self._program)[0])

    def clone(self) -> Kernel:
        """Another kernel for the same function, whose launches never wait for this one's."""
        state, platform = state_of(self), platform_of(devices_of(self._program)[0])
        with state.lock:
            # After a launch the driver would copy arguments that may have been freed since.
            if state.plan is None and has_version(platform, 2, 1):
                pointer = create(lib.clCloneKernel, self)
            else:
                pointer = _create_kernel(self._program, self.name)
        [clone] = _wrap_new([pointer])
        state_of(clone).declarations = state.declarations
        clone._set_exec_info(state.reaches, state.reaches_host_memory)
        return clone

    def with_svm(self, *reached: SVM, system: bool = False) -> Kernel:
        """A copy that may follow pointers into ``reached``, or with ``system`` into any memory."""
        context = context_of(self._program)
        needed = SVMCapability.FINE_GRAIN_SYSTEM if system else SVMCapability.COARSE_GRAIN_BUFFER
        require_svm(context, needed)
        for svm in reached:
            expect(svm, SVM, "each argument")
            require_same_context(context, context_of(svm), "the kernel", "the SVM")
        # The exec info of a kernel that another thread may launch cannot be set.
        clone = self.clone()
        clone._set_exec_info((*state_of(self).reaches, *reached), system)
        return clone

    def _set_exec_info(self, reaches: tuple[SVM, ...], system: bool) -> None:
        if reaches:
            held = [reference_of(svm) for svm in reaches]
            # Only the slow path notes, in `Usage.add_svm`, the queue that the memory is used on.
            state_of(self).reaches, self._plan.remembers_geometries = reaches, False
            pointers = ffi.new("void *[]", [ffi.cast("void *", each.address) for each in held])
            name = lib.CL_KERNEL_EXEC_INFO_SVM_PTRS
            call(lib.clSetKernelExecInfo, self, name, ffi.sizeof(pointers), pointers)
        if system:
            name = lib.CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM
            call(lib.clSetKernelExecInfo, self, name, 4, ffi.new("cl_bool *", True))
            state_of(self).reaches_host_memory = True

    @classmethod
    def from_int_ptr(cls, pointer: int, *, declarations: str | None = None) -> Self:
        """Wrap a handle from another library, with a reference of our own.

        ``declarations`` is OpenCL C with the kernel's prototype and the types that it uses.
        """
        kernel = super().from_int_ptr(pointer)
        if declarations is not None:
            state, stub = state_of(kernel), build_declarations(kernel._program, declarations)
            if declared_in(stub, kernel) is None:
                raise ArgumentError(f"the declarations have no `kernel void {kernel.name}(...);`")
            with state.lock:
                earlier = state.declarations and compiled_text(state.declarations)
                if state.plan and earlier != compiled_text(stub):
                    raise InvalidOperation(
                        f"{kernel.name}() has been called, which fixed its signature; give the "
                        "declarations before that, or for its clone()"
                    )
                state.declarations = stub
        return kernel

    @property
    def int_ptr(self) -> int:
        """The handle as an integer. From now on every launch sets every argument."""
        state = state_of(self)
        with state.lock:
            state.is_exclusive = False
            if state.plan:
                lib.pyocl_distrust_plan(state.plan.pointer)
        return self._address

    @property
    def _plan(self) -> Plan:
        state = state_of(self)
        if state.plan is None:
            with state.lock:
                plan = state.plan or Plan(self)
                if not state.is_exclusive:
                    lib.pyocl_distrust_plan(plan.pointer)
                state.plan = plan
        return state.plan

    @remembered
    def _launcher(self) -> Callable[..., Event]:
        return launch.checked_launcher(self)

    def release(self) -> None:
        program = self._cached_in and self._cached_in()
        if program:
            vars(program).pop(self.name, None)
        super().release()

    def _variant_for(self, places: tuple[int, ...]) -> Kernel:
        """A clone that takes SVM at ``places`` and nowhere else."""
        variants = state_of(self).svm_variants
        return variants.get(places) or variants.setdefault(places, self.clone())

    def _summary(self) -> str:
        return repr(self.name)


def _create_kernel(program: Program, name: str) -> Any:
    spelt = {quirks.kernel_name(known): known for known in program.kernel_names}
    return create(lib.clCreateKernel, program, spelt[name].encode())


def _wrap_new(pointers: Iterable[Any]) -> list[Kernel]:
    kernels = wrap_all_created(Kernel, pointers)
    for kernel in kernels:
        state_of(kernel).is_exclusive = True
    return kernels


def _all_kernels(program: Program) -> list[Kernel]:
    try:
        if is_linkable(program):
            raise InvalidProgramExecutable
        if quirks_of(program).lists_broken_kernels:
            return [_simulated_kernel(program, name) for name in program.kernel_names]
        return _wrap_new(fetch_list("cl_kernel", lib.clCreateKernelsInProgram, program))
    except InvalidProgramExecutable as error:
        error.args = ("this program is not built, so it has no kernels; build or link it",)
        raise


def _simulated_kernel(program: Program, name: str) -> Kernel:
    """Create a kernel that the program is known to have, if the simulator can run it."""
    try:
        return _wrap_new([_create_kernel(program, name)])[0]
    except InvalidKernelName:
        raise UnsupportedError(
            f"Oclgrind lacks a function that the kernel {name!r} calls, and has printed which. If "
            "the optimiser put it there, build with -cl-opt-disable, or leave the function unfused"
        ) from None


class KernelTable(Mapping[str, Kernel]):
    """A program's kernels by name. One that has been released is created again."""

    def __init__(self, program: Program) -> None:
        self._program = shared(program)
        own = (each for each in _all_kernels(program) if not probe_source.is_probe(each.name))
        self._kernels = {kernel.name: kernel for kernel in own}

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._kernels:
            raise KeyError(f"no kernel {name!r}; the program has: {', '.join(self) or 'none'}")
        if self._kernels[name].released:
            [self._kernels[name]] = _wrap_new([_create_kernel(self._program, name)])
        return self._kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._kernels)

    def __len__(self) -> int:
        return len(self._kernels)

    def __repr__(self) -> str:
        return repr(self._kernels)

"""Kernels: the functions of a program."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from pyocl._core.base.handle import (
    Handle,
    HandleState,
    Kind,
    Shared,
    call,
    create,
    remembered,
    shared,
    wrap_all_created,
)
from pyocl._core.base.info import SIZE, TEXT, THREE_SIZES, UINT, ULONG, Decoder, Info, Kept, handle
from pyocl._core.compiler.signature import ArgumentInfo
from pyocl._core.compiler.source import FILLER_ARGUMENT
from pyocl._core.devices import quirks
from pyocl._core.devices.context import Context, context_of, devices_of, member_device, quirks_of
from pyocl._core.devices.device import Device, platform_of
from pyocl._core.devices.platform import has_version
from pyocl._core.kernels import exec_info, launch
from pyocl._core.kernels.declarations import arguments_of, declared_in, declares
from pyocl._core.kernels.geometry import Size
from pyocl._core.kernels.plan import Plan
from pyocl._core.kernels.sub_groups import SubGroupInfo
from pyocl._core.queues.event import Event, WaitFor
from pyocl._core.queues.queue import Queue
from pyocl._native import lib
from pyocl.errors import (
    ArgumentError,
    InvalidKernelName,
    InvalidOperation,
    KernelArgInfoNotAvailable,
    UnsupportedError,
)

if TYPE_CHECKING:
    from typing_extensions import Self

    from pyocl._core.kernels.program import Program
    from pyocl._core.memory.svm import SVM

_NAME = Decoder("char", lambda text: quirks.kernel_name(TEXT.convert(text)), array=True)


def _program_class() -> type[Program]:
    from pyocl._core.kernels.program import Program

    return Program


class _Attributes(Info[str]):
    def ask(self, owner: Kernel) -> str:
        if saved := owner._program._saved:
            return saved.kernels[owner.name].attributes
        return "" if quirks_of(owner._program).garbles_attributes else super().ask(owner)


class _ArgumentCount(Info[int]):
    def ask(self, owner: Kernel) -> int:
        count = super().ask(owner)
        if count == 1 and quirks_of(owner._program).needs_an_argument and has_filler(owner):
            call(lib.clSetKernelArg, owner, 0, 4, bytes(4))
            return 0
        return count


def has_filler(kernel: Kernel) -> bool:
    if saved := kernel._program._saved:
        return not saved.kernels[kernel.name].arguments
    try:
        name = TEXT.fetch(lib.clGetKernelArgInfo, kernel, 0, lib.CL_KERNEL_ARG_NAME)
    except KernelArgInfoNotAvailable:
        return False
    return name == FILLER_ARGUMENT


class _PreferredMultiple(Info[int]):
    def ask(self, owner: WorkGroupInfo) -> int:
        _, kernel, device = owner._query
        if saved := kernel._program._saved:
            return saved.kernels[kernel.name].size_multiples[kernel._program._index_of(device)]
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
    reaches: tuple[Any, ...] = ()
    """The SVM that it reaches through pointers, from `Kernel.with_svm`."""


class Kernel(Handle):
    """One function of a program. Calling it checks the arguments and enqueues it.

    ``kernel(*args, global_size, local_size=None, offset=None, queue=None, wait_for=())`` returns
    an `Event`. Arguments may also go by name. Any number of threads may call one kernel.
    """

    _kind = Kind("cl_kernel", lib.clGetKernelInfo, lib.clRetainKernel, lib.clReleaseKernel)
    _state_type = KernelState
    _parents = ("_program",)
    _known_plan: Shared[Plan | None] = Shared(lambda: None)
    _variants: Shared[dict[tuple[int, ...], Kernel]] = Shared(dict)
    _planning: Shared[threading.Lock] = Shared(threading.Lock)
    _ours_alone = Shared(lambda: False)
    """Whether no other library can have set its arguments, so that unchanged ones are skipped."""

    _stub: Shared[Program | None] = Shared(lambda: None)
    """The user's declarations for this kernel alone, built."""

    _reaches_host_memory = Shared(lambda: False)
    _cached_in: Callable[[], Program | None] | None = None
    """The program that hands this wrapper out as an attribute."""

    name = Info(lib.CL_KERNEL_FUNCTION_NAME, _NAME)
    """The function's name."""
    attributes = _Attributes(lib.CL_KERNEL_ATTRIBUTES, TEXT)
    """Its ``__attribute__`` qualifiers, where the driver reports them."""
    num_args = _ArgumentCount(lib.CL_KERNEL_NUM_ARGS, UINT)
    """How many arguments it takes."""
    context = Info(lib.CL_KERNEL_CONTEXT, handle(lambda: Context))
    """The context that it belongs to."""
    program = Info(lib.CL_KERNEL_PROGRAM, handle(_program_class))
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
            global_size: Size,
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
        first = launch.Prepared(self, args, named, global_size, local_size, offset, queue)
        return launch.bound_launcher(self, first, wait_for)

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
    ) -> int | tuple[int, ...] | None:
        """Time this launch at several local sizes, and return the fastest for ``local_size=``.

        This waits, and leaves the arguments' contents as they were. An argument that depends on
        the local size is a function of it: ``lambda size: pyocl.local(size)``. ``local_size`` is
        one that is known to work, and ``candidates`` replace the default list. None stands for
        the driver's own choice. No run starts after ``max_seconds``.
        """
        from pyocl._core.kernels.tuning import tune

        placement = global_size, local_size, offset, queue, wait_for
        return tune(self, args, named, *placement, candidates, max_seconds)

    @remembered
    def args(self) -> tuple[ArgumentInfo, ...]:
        """The name, type and qualifiers of each argument."""
        return arguments_of(self)

    def work_group_info(self, device: Device | None = None) -> WorkGroupInfo:
        """The kernel's limits and needs on a device, by default its program's first."""
        program = self._program
        return WorkGroupInfo(
            self, member_device(context_of(program), device or program._targets[0])
        )

    def sub_group_info(self, device: Device | None = None) -> SubGroupInfo:
        """The kernel's sub-groups on a device, by default its program's first."""
        program = self._program
        return SubGroupInfo(self, member_device(context_of(program), device or program._targets[0]))

    def clone(self) -> Kernel:
        """Another kernel for the same function, whose launches never wait for this one's."""
        with self._planning:
            # After a launch the driver would copy arguments that may have been freed since.
            if self._known_plan is None and has_version(
                platform_of(devices_of(self._program)[0]), 2, 1
            ):
                pointer = create(lib.clCloneKernel, self)
            else:
                pointer = _create_kernel(self._program, self.name)
        [clone] = Kernel._adopt_new([pointer])
        clone._stub = self._stub
        exec_info.inherit(self, clone)
        return clone

    def with_svm(self, *reached: SVM, system: bool = False) -> Kernel:
        """A copy that may follow pointers into ``reached``, or with ``system`` into any memory."""
        return exec_info.kernel_with_svm(self, reached, system)

    @classmethod
    def from_int_ptr(cls, pointer: int, *, declarations: str | None = None) -> Self:
        """Wrap a handle from another library, with a reference of our own.

        ``declarations`` is OpenCL C with the kernel's prototype and the types that it uses.
        """
        kernel = super().from_int_ptr(pointer)
        if declarations is not None:
            stub = kernel._program._stub_of(declarations)
            if declared_in(stub, kernel) is None:
                raise ArgumentError(f"the declarations have no `kernel void {kernel.name}(...);`")
            with kernel._planning:
                if kernel._known_plan and not (kernel._stub and kernel._stub._text == stub._text):
                    raise InvalidOperation(
                        f"{kernel.name}() has been called, which fixed its signature; give the "
                        "declarations before that, or for its clone()"
                    )
                kernel._stub = stub
        return kernel

    def _declaring_stub(self) -> Program | None:
        program = self._program
        stubs = (self._stub, program._stub, *(part._stub for part in program._inputs))
        return next((stub for stub in stubs if stub and declares(stub, self)), None)

    @property
    def int_ptr(self) -> int:
        """The handle as an integer. From now on every launch sets every argument."""
        with self._planning:
            self._ours_alone = False
            if self._known_plan:
                lib.pyocl_distrust_plan(self._known_plan.pointer)
        return self._address

    @classmethod
    def _adopt_new(cls, pointers: Iterable[Any]) -> list[Kernel]:
        kernels = wrap_all_created(cls, pointers)
        for kernel in kernels:
            kernel._ours_alone = True
        return kernels

    @property
    def _plan(self) -> Plan:
        plan = self._known_plan
        if plan is None:
            with self._planning:
                plan = self._known_plan = self._known_plan or Plan(self)
                if not self._ours_alone:
                    lib.pyocl_distrust_plan(plan.pointer)
        return plan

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
        variants = self._variants
        return variants.get(places) or variants.setdefault(places, self.clone())

    def _unchecked(self, queue: Queue, role: str = "") -> launch.Unchecked:
        return launch.unchecked_launcher(self, queue, role)

    def _summary(self) -> str:
        return repr(self.name)


def _create_kernel(program: Program, name: str) -> Any:
    spelt = {quirks.kernel_name(known): known for known in program.kernel_names}
    return create(lib.clCreateKernel, program, spelt[name].encode())


def simulated_kernel(program: Program, name: str) -> Kernel:
    """Create a kernel that the program is known to have, if the simulator can run it."""
    try:
        return Kernel._adopt_new([_create_kernel(program, name)])[0]
    except InvalidKernelName:
        raise UnsupportedError(
            f"Oclgrind lacks a function that the kernel {name!r} calls, and has printed which. If "
            "the optimiser put it there, build with -cl-opt-disable, or leave the function unfused"
        ) from None


class KernelTable(Mapping[str, Kernel]):
    """A program's kernels by name. One that has been released is created again."""

    def __init__(self, program: Program, kernels: list[Kernel]) -> None:
        self._program = shared(program)
        self._kernels = {kernel.name: kernel for kernel in kernels}

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._kernels:
            raise KeyError(f"no kernel {name!r}; the program has: {', '.join(self) or 'none'}")
        if self._kernels[name].released:
            [self._kernels[name]] = Kernel._adopt_new([_create_kernel(self._program, name)])
        return self._kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._kernels)

    def __len__(self) -> int:
        return len(self._kernels)

    def __repr__(self) -> str:
        return repr(self._kernels)

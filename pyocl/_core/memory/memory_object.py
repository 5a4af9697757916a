"""What buffers, images and pipes have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

from pyocl._core.base import (
    BOOL,
    SIZE,
    UINT,
    UNASKED,
    Handle,
    HandleState,
    Info,
    Kept,
    Kind,
    Reference,
    address_of,
    as_address,
    call,
    choice,
    create,
    dispatcher,
    flags,
    handle_to,
    integers,
    member,
    on_drop,
    state_of,
    whole_numbers,
)
from pyocl._core.devices import Context, Device, devices_of, quirks_of
from pyocl._core.memory import pressure
from pyocl._core.memory.mapping import Span, require_unmapped
from pyocl._core.queues import Event, Queue, WaitFor, count_when_dropped, new_queue
from pyocl._native import ffi, lib
from pyocl.constants import DeviceType, MemoryFlags, MemoryType, QueueFlags
from pyocl.errors import ArgumentError, InvalidOperation, InvalidValue

Access = Literal["read_write", "read", "write"]
HostAccess = Literal["read_write", "read", "write", "none"]
KERNEL_ACCESS = {
    "read_write": lib.CL_MEM_READ_WRITE,
    "read": lib.CL_MEM_READ_ONLY,
    "write": lib.CL_MEM_WRITE_ONLY,
}
HOST_ACCESS = {
    "read_write": 0,
    "read": lib.CL_MEM_HOST_READ_ONLY,
    "write": lib.CL_MEM_HOST_WRITE_ONLY,
    "none": lib.CL_MEM_HOST_NO_ACCESS,
}
_HOST_LIMITS = {bit: name for name, bit in HOST_ACCESS.items() if bit}
_ANY_HOST_LIMIT = sum(_HOST_LIMITS)
_ON_HOST = lib.CL_MEM_USE_HOST_PTR | lib.CL_MEM_ALLOC_HOST_PTR
_ON_FREED = dispatcher.c_callback("pyocl_on_memory")


def access_flags(access: Access, host_access: HostAccess = "read_write") -> int:
    kernels: int = choice(KERNEL_ACCESS, access, "access")
    host: int = choice(HOST_ACCESS, host_access, "host_access")
    return kernels | host


def creator(
    plain: Any, extended: Any, context: Context, properties: Sequence[int] | None, *arguments: Any
) -> Callable[[], Any]:
    """A call of the create function ``plain`` or, with ``properties``, of its ``extended`` form."""
    if properties is None:
        return partial(create, plain, context, *arguments)
    listed = whole_numbers(properties, "properties")
    if len(listed) % 2 and listed[-1]:
        raise InvalidValue(f"properties alternate names and values, but {listed[-1]:#x} has none")
    if not all(0 <= item < 2**64 for item in listed):
        raise InvalidValue(f"properties must be between 0 and 2**64 - 1, not {listed}")
    return partial(create, extended, context, [*listed, 0], *arguments)


@dataclass(eq=False, repr=False, kw_only=True)
class MemoryState(HandleState):
    context: Context = UNASKED
    flags: MemoryFlags = UNASKED
    counted: Any = None
    """What counts its bytes as allocated, if pyocl has allocated them."""
    must_be_held: bool | None = None
    loan: object = None
    """For memory of another library's pool, the token whose end gives it back."""
    has_host: bool = False
    """Whether pyocl keeps the host memory alive that another library has made it over."""


class Memory(Handle):
    """A memory object of the driver's."""

    _kind = Kind("cl_mem", lib.clGetMemObjectInfo, lib.clRetainMemObject, lib.clReleaseMemObject)
    _state_type = MemoryState
    _parents: ClassVar[tuple[str, ...]] = ("_context",)
    _drop_tokens: dict[int, object] | None = None
    """For the wrapper that made the memory, `count_when_dropped` of each queue that has used it."""

    context = Info(lib.CL_MEM_CONTEXT, handle_to(lambda: Context))
    """The context that the memory belongs to."""
    nbytes = Info(lib.CL_MEM_SIZE, SIZE)
    """Its size in bytes."""
    type = Info(lib.CL_MEM_TYPE, member(MemoryType))
    """Whether it is a buffer, a kind of image or a pipe."""
    flags = Info(lib.CL_MEM_FLAGS, flags(MemoryFlags))
    """How it was allocated and may be accessed."""
    host_ptr = Info(lib.CL_MEM_HOST_PTR, SIZE)
    """The address of the host memory that it was created over, or 0."""
    map_count = Info(lib.CL_MEM_MAP_COUNT, UINT, changes=True)
    """How many mappings the driver has open on it."""
    uses_svm_pointer = Info(lib.CL_MEM_USES_SVM_POINTER, BOOL, needs="OpenCL 2.0")
    """Whether it lies over shared virtual memory."""
    properties = Info(lib.CL_MEM_PROPERTIES, integers("cl_mem_properties"), needs="OpenCL 3.0")
    """The property list that it was created with."""
    reference_count = Info(lib.CL_MEM_REFERENCE_COUNT, UINT, changes=True)
    """The driver's count of references, for hunting leaks."""
    _context = Kept(context)

    def add_destructor_callback(self, fn: Callable[[], object]) -> None:
        """Call ``fn()`` on pyocl's callback thread once the driver has freed this memory."""
        dispatcher.when_called(
            fn, lambda token: call(lib.clSetMemObjectDestructorCallback, self, _ON_FREED, token)
        )

    @classmethod
    def _foreign(cls, pointer: int) -> Any:
        memory = super()._foreign(pointer)
        kind = Memory.type.decoder.fetch(lib.clGetMemObjectInfo, memory, lib.CL_MEM_TYPE)
        name = {MemoryType.BUFFER: "Buffer", MemoryType.PIPE: "Pipe"}.get(kind, "Image")
        if all(base.__name__ != name for base in cls.__mro__):
            raise ArgumentError(f"this cl_mem is no {cls.__name__}; use {name}.from_int_ptr")
        return memory

    def _create(
        self,
        context: Context,
        nbytes: int,
        bits: int,
        make: Callable[[], Any],
        new_state: Callable[..., MemoryState],
    ) -> None:
        """Own the ``nbytes`` that ``make`` allocates with the flags ``bits``, making room first."""
        context, usage = context._share(), pressure.usage_of(context)

        # A CPU's driver may allocate at the first use, and end the process if it then has no room.
        is_tight = pressure.is_address_space_limited() and devices_of(context)[0].is_cpu
        quirks = quirks_of(context)
        is_lazy = quirks.allocates_lazily or (is_tight and not quirks.is_synchronous)

        def attempt() -> None:
            if is_tight:
                pressure.require_address_space(0 if bits & lib.CL_MEM_USE_HOST_PTR else nbytes)
            state = new_state(context=context)
            self._own(make(), state)
            try:
                if is_lazy:
                    _force_allocation(self, context, bits)
            except BaseException:
                self.release()
                raise
            state.counted = pressure.CountedBytes(usage, nbytes)

        usage.make_room(nbytes)
        usage.retrying(nbytes, attempt)
        self._drop_tokens = {}

    @property
    def _launches_must_hold(self) -> bool:
        state = state_of(self)
        if state.must_be_held is None:
            is_in_host = MemoryFlags.USE_HOST_PTR in self.flags
            state.must_be_held = is_in_host and quirks_of(self).frees_under_launches
        return state.must_be_held

    def _keep_alive(self, host: object) -> None:
        """Hold the host memory that this new object uses, until the driver has freed the object."""
        state = state_of(self)
        counted = state.counted
        counted.hosts.append(host)
        # Commands may outlive every wrapper, so only the driver knows when the use ends.
        self.add_destructor_callback(lambda: counted)
        state.counted = on_drop(counted.note_unused(), counted)

    @property
    def _span(self) -> Span:
        """The memory that this stands for. What lies over another object names that one's."""
        return Span(self._address, 0, self.nbytes)

    def _before_command(self, queue: Queue) -> None:
        require_unmapped(self)
        note_use(self, queue)

    def _require_host(self, *, reads: bool, writes: bool) -> None:
        limit = _HOST_LIMITS.get(int(self.flags) & _ANY_HOST_LIMIT)
        if limit and ((reads and limit != "read") or (writes and limit != "write")):
            fixes = {"read": "map it with mode='read'", "write": "map it with mode='discard'"}
            raise InvalidOperation(
                f"the host cannot {'read' if reads and limit != 'read' else 'write'} {self!r}, "
                f"which has host_access={limit!r}; create it without that, or "
                + fixes.get(limit, "copy through another buffer")
            )

    def _maps_in_place(self, device: Device) -> bool:
        """Whether a mapped address stays allocated after the unmap, for as long as this object."""
        if MemoryFlags.USE_HOST_PTR in self.flags:
            return True
        on_host = MemoryFlags.ALLOC_HOST_PTR in self.flags or DeviceType.CPU in device.type
        return on_host and quirks_of(self).keeps_mapped_memory

    def _unmap(self, queue: Queue, address: int, wait_for: WaitFor, made: Any) -> Event:
        pointer = ffi.cast("void *", address)
        return queue._enqueue(
            lib.clEnqueueUnmapMemObject, self, pointer, wait_for=wait_for, made=made
        )

    def _summary(self) -> str:
        return f"of {self.nbytes} bytes"


def note_use(memory: Memory, queue: Queue) -> None:
    """Call before a command on ``memory``. It waits if the queue holds too much that is dropped."""
    tokens = memory._drop_tokens
    if tokens is not None and address_of(queue) not in tokens:
        tokens[address_of(queue)] = count_when_dropped(queue, memory.nbytes)


def _force_allocation(memory: Memory, context: Context, flags: int) -> None:
    """Use a new buffer once, so that a lazy driver allocates while a failure can be handled."""
    # Among several devices, only a real use says where.
    if flags & _ON_HOST or len(devices_of(context)) > 1 or memory.type is not MemoryType.BUFFER:
        return
    held = _queue_and_sink(context, memory)
    queue, sink = (ffi.cast(each.kind.ctype, each.address) for each in held)
    # Not a migration, which can crash the driver that needs this.
    event = ffi.new("cl_event *")
    call(lib.clEnqueueCopyBuffer, queue, memory, sink, 0, 0, 1, 0, None, event)
    call(lib.clReleaseEvent, event[0])
    call(lib.clFlush, queue)


def _queue_and_sink(context: Context, memory: Memory) -> tuple[Reference, Reference]:
    """Bare references, since wrappers would hold the context in a cycle, and show in profiles."""
    state = state_of(context)
    kept = state.first_use
    if kept is None or not all(each.address for each in kept):
        queue = new_queue(context, devices_of(context)[0], QueueFlags(0))
        retained = Reference(as_address(queue), Queue._kind, HandleState())
        sink = create(lib.clCreateBuffer, context, 0, 1, None)
        kept = state.first_use = retained, Reference(as_address(sink), memory._kind, HandleState())
    return kept[0], kept[1]

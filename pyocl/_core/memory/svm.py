"""Shared virtual memory: typed data at an address that the host and the device both use."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyocl._core.base import (
    Handle,
    Kind,
    Reference,
    as_address,
    byte_range,
    choice,
    element_layout,
    host_source,
    host_target,
    offered,
    one_element,
    reference_of,
    require_driver,
    state_of,
    typed_range,
    wrap_reference,
)
from pyocl._core.devices import Context, Device, devices_of, require_feature
from pyocl._core.memory.buffer import PATTERN_SIZES, host_pointer, require_whole_patterns
from pyocl._core.memory.mapping import MapMode, Mappable, Mapped, Mapping, Span, require_unmapped
from pyocl._core.memory.memory_object import KERNEL_ACCESS, Access
from pyocl._core.memory.operand import UNPREPARED
from pyocl._core.memory.svm_allocation import Allocation, Layout, SVMState, owned
from pyocl._core.queues import (
    CopyRange,
    Event,
    Extent,
    MapCommands,
    Queue,
    Transfer,
    WaitFor,
    commands_titled,
    resolve_context,
    resolve_queue,
    view_at,
    wait_or_hold,
)
from pyocl._dtypes import DType
from pyocl._native import ffi, lib
from pyocl.constants import MemoryFlags, SVMCapability
from pyocl.errors import (
    ArgumentError,
    InvalidBufferSize,
    InvalidOperation,
    InvalidValue,
    MemCopyOverlap,
    MemObjectAllocationFailure,
)

if TYPE_CHECKING:
    from typing_extensions import Self

Typed = TypeVar("Typed", NDArray[Any], "SVM")
_FEATURES = {
    SVMCapability.COARSE_GRAIN_BUFFER: "shared virtual memory",
    SVMCapability.FINE_GRAIN_BUFFER: "fine-grained shared virtual memory",
    SVMCapability.FINE_GRAIN_SYSTEM: "sharing all of the host's memory",
    SVMCapability.ATOMICS: "atomics on shared virtual memory",
}


class SVM(Handle, Mappable):
    """An array in shared virtual memory, not initialised. Pointers into it hold on both sides.

    The host reaches it through `map` or, if it is ``fine`` grained, ``np.asarray(svm)``. With
    ``atomics``, the host and running kernels see each other's atomic operations.
    """

    _kind = Kind("void *", None)
    _argument = UNPREPARED
    __slots__ = ("__dict__", "_layout")
    _layout: Layout
    _state_type = SVMState

    def __init__(
        self,
        shape: int | Sequence[int],
        dtype: DTypeLike,
        *,
        fine: bool = False,
        atomics: bool = False,
        access: Access = "read_write",
        context: Context | None = None,
    ) -> None:
        context, layout = resolve_context(context), Layout(0, *element_layout(dtype, shape))
        flags = MemoryFlags(choice(KERNEL_ACCESS, access, "access"))
        require_svm(context, SVMCapability.COARSE_GRAIN_BUFFER)
        if fine or atomics:
            require_svm(context, SVMCapability.FINE_GRAIN_BUFFER)
            flags |= MemoryFlags.SVM_FINE_GRAIN_BUFFER
        if atomics:
            require_svm(context, SVMCapability.ATOMICS)
            flags |= MemoryFlags.SVM_ATOMICS
        nbytes = layout.dtype.itemsize * math.prod(layout.shape)
        if not nbytes:
            raise InvalidBufferSize(
                f"SVM needs at least 1 element, and the shape is {layout.shape}"
            )
        require_driver()  # clSVMAlloc has no status to say so
        limit = min(device.max_mem_alloc_size for device in devices_of(context))
        if nbytes > limit:
            raise MemObjectAllocationFailure(
                f"{context!r} cannot allocate {nbytes:,} bytes of SVM, and allows {limit:,} at "
                "once; split the data"
            )
        self._take(Allocation.new(context, flags, nbytes), layout, flags)

    @classmethod
    def from_host(
        cls,
        array: Any,
        copy: bool = True,
        *,
        fine: bool = False,
        atomics: bool = False,
        access: Access = "read_write",
        queue: Queue | None = None,
    ) -> SVM:
        """Shared memory with a host array's shape, dtype and values. This waits for the copy.

        Without ``copy`` it is the array's own memory, which needs fine-grained system SVM.
        """
        queue = resolve_queue(queue)
        context = queue._context
        if copy:
            host = host_source(array, "array")
            svm = cls(
                host.shape, host.dtype, fine=fine, atomics=atomics, access=access, context=context
            )
            queue.write(svm, host)
            return svm
        require_svm(context, SVMCapability.FINE_GRAIN_SYSTEM)
        if atomics:
            require_svm(context, SVMCapability.ATOMICS)
        host = host_target(array, "with copy=False, array")
        flags = MemoryFlags.SVM_FINE_GRAIN_BUFFER | choice(KERNEL_ACCESS, access, "access")
        allocation = Allocation(context, as_address(host_pointer(host)), host)
        return cls.__new__(cls)._take(allocation, Layout(0, host.dtype, host.shape), flags)

    @classmethod
    def from_int_ptr(
        cls,
        pointer: int,
        shape: int | Sequence[int] | None = None,
        dtype: DTypeLike = "uint8",
        *,
        fine: bool = False,
        context: Context | None = None,
    ) -> Self:
        """Wrap the address of a whole `SVM` or, given its ``shape``, of another library's memory.

        That library must keep the memory allocated for as long as it is used here.
        """
        address = as_address(cls._foreign(pointer))
        reference = owned.get(address)
        if reference and reference.address:
            whole = cls._over(reference, reference.state.layout)
            if shape is None:
                return whole
            return cls._over(reference, Layout(0, *typed_range(dtype, shape, 0, whole.nbytes)[:2]))
        return cls._wrap(address, shape, dtype, fine, context, "another library")

    @classmethod
    def adopt_int_ptr(
        cls,
        pointer: int,
        shape: int | Sequence[int] | None = None,
        dtype: DTypeLike = "uint8",
        *,
        fine: bool = False,
        context: Context | None = None,
    ) -> Self:
        """Wrap what another library got from ``clSVMAlloc``, and take over freeing it."""
        address = as_address(cls._foreign(pointer))
        if address in owned:
            raise InvalidValue(f"pyocl already owns the SVM at {address:#x}; use from_int_ptr()")
        return cls._wrap(address, shape, dtype, fine, context, None)

    @property
    def shape(self) -> tuple[int, ...]:
        """Its length along each axis."""
        self._held()
        return self._layout.shape

    @property
    def dtype(self) -> DType:
        """The type of its elements."""
        self._held()
        return self._layout.dtype

    @property
    def nbytes(self) -> int:
        """Its size in bytes."""
        return self.dtype.itemsize * math.prod(self._layout.shape)

    @property
    def flags(self) -> MemoryFlags:
        """How it was allocated and may be accessed."""
        return MemoryFlags(state_of(self).flags)

    @property
    def fine(self) -> bool:
        """Whether the host may use it without `map`."""
        return MemoryFlags.SVM_FINE_GRAIN_BUFFER in self.flags

    @property
    def context(self) -> Context:
        """The context that the memory belongs to."""
        return self._context._clone()

    def map(
        self, *, mode: MapMode = "read_write", queue: Queue | None = None, wait_for: WaitFor = ()
    ) -> Mapping:
        """For ``with``: the memory as a NumPy array. Entry and exit both wait."""
        home = resolve_queue(queue)

        def enqueue(commands: MapCommands, flags: int, events: WaitFor) -> Mapped:
            svm = commands.storage
            what = (False, flags, svm._pointer(home), svm.nbytes)
            event = home._enqueue(lib.clEnqueueSVMMap, *what, wait_for=events, made=commands.mapped)
            return Mapped(event, svm._address)

        return Mapping(self, home, mode, self.dtype, self.shape, enqueue, wait_for)

    def get(self, *, queue: Queue | None = None, wait_for: WaitFor = ()) -> NDArray[Any]:
        """A copy as a NumPy array, after the queue's earlier commands."""
        host = np.empty(self.shape, self.dtype)
        resolve_queue(queue).read(self, host, wait_for=wait_for)
        return host

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        reference = self._held()
        if not self.fine:
            raise InvalidOperation(
                "coarse-grained SVM has no lasting view; use `with svm.map() as view`, svm.get() "
                "or SVM(..., fine=True)"
            )
        view = view_at(self._address, self.dtype, self.shape, None, reference)
        return np.array(view, dtype, copy=copy)

    def __getitem__(self, key: int | slice) -> SVM:
        """Adjacent items of the first axis, in the same memory."""
        reference, (offset, dtype, shape) = self._held(), self._layout
        if not shape or isinstance(key, bool) or not isinstance(key, int | np.integer | slice):
            raise ArgumentError(
                f"SVM of shape {shape} takes an integer or a slice of its first axis, not {key!r}; "
                "index its NumPy view instead"
            )
        if isinstance(key, slice):
            rows = range(shape[0])[key]
            if rows.step != 1:
                raise InvalidValue(
                    f"a slice of SVM is a pointer, so its step is 1, not {rows.step}"
                )
            first, lengths = rows.start, (len(rows), *shape[1:])
        elif -shape[0] <= key < shape[0]:
            first, lengths = int(key) % shape[0], shape[1:]
        else:
            raise IndexError(f"index {key} is outside SVM of shape {shape}")
        offset += first * dtype.itemsize * math.prod(shape[1:])
        return self._over(reference, Layout(offset, dtype, lengths))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SVM):
            return NotImplemented
        return super().__eq__(other) and self._layout == other._layout

    __hash__ = Handle.__hash__

    def _take(self, allocation: Allocation, layout: Layout, flags: int) -> Self:
        state = SVMState(allocation=allocation, flags=flags, layout=layout)
        self._reference, self._layout = allocation.reference(state), layout
        return self

    @classmethod
    def _wrap(
        cls,
        address: int,
        shape: Any,
        dtype: Any,
        fine: bool,
        context: Context | None,
        lender: object,
    ) -> Self:
        if shape is None:
            raise ArgumentError(f"pyocl did not allocate {address:#x}; pass its shape and dtype")
        context, layout = resolve_context(context), Layout(0, *element_layout(dtype, shape))
        require_svm(context, SVMCapability.COARSE_GRAIN_BUFFER)
        flags = lib.CL_MEM_READ_WRITE | (lib.CL_MEM_SVM_FINE_GRAIN_BUFFER if fine else 0)
        return cls.__new__(cls)._take(Allocation(context, address, lender), layout, flags)

    @classmethod
    def _over(cls, reference: Reference, layout: Layout) -> Self:
        wrapper = wrap_reference(cls, reference)
        wrapper._layout = layout
        return wrapper

    def _share(self) -> Self:
        return self._over(self._held(), self._layout)

    _clone = _share

    @property
    def _address(self) -> int:
        return int(self._held().address) + self._layout.offset

    @property
    def _context(self) -> Context:
        return state_of(self).allocation.context

    @property
    def _span(self) -> Span:
        return Span(0, self._address, self._address + self.nbytes)

    def _before_command(self, queue: Queue) -> None:
        require_unmapped(self)

    def _pointer(self, queue: Queue, offset: int = 0) -> Any:
        """The address for a command on ``queue``. Hold a `shared` one until it is enqueued."""
        state_of(self).allocation.note(queue)
        return ffi.cast("void *", self._address + offset)

    def _read(self, queue: Queue, out: Any, offset: int, wait_for: WaitFor) -> Transfer:
        svm, host = self._share(), host_target(out, "out")
        source = svm._pointer_for(queue, host, offset, "out")
        return _memcpy(queue, host_pointer(host), source, host.nbytes, wait_for, b"read SVM"), host

    def _write(self, queue: Queue, data: Any, offset: int, wait_for: WaitFor) -> Transfer:
        svm, host = self._share(), host_source(data, "host")
        target = svm._pointer_for(queue, host, offset, "host")
        return _memcpy(queue, target, host_pointer(host), host.nbytes, wait_for, b"write SVM"), host

    def _pointer_for(self, queue: Queue, host: NDArray[Any], offset: int, role: str) -> Any:
        offset, _ = byte_range(offset, self._checked(host, role).nbytes, self.nbytes, "the SVM")
        return self._pointer(queue, offset)

    def _copy(self, queue: Queue, target: Any, part: CopyRange, wait_for: WaitFor) -> Event:
        if not isinstance(target, SVM):
            raise ArgumentError(
                f"SVM is copied to SVM, not to {target!r}; write svm.get() to that instead"
            )
        source, target = self._share(), self._checked(target, "the target")._share()
        nbytes = part.extent.in_bytes()
        source_offset, nbytes = byte_range(part.source_offset, nbytes, source.nbytes, "the source")
        target_offset, _ = byte_range(part.target_offset, nbytes, target.nbytes, "the target")
        pointers = target._pointer(queue, target_offset), source._pointer(queue, source_offset)
        return _memcpy(queue, *pointers, nbytes, wait_for, b"copy SVM")

    def _fill(
        self, queue: Queue, pattern: Any, offset: int, extent: Extent, wait_for: WaitFor
    ) -> Event:
        svm = self._share()
        element = one_element(pattern, svm.dtype).tobytes()
        offset, nbytes = byte_range(offset, extent.in_bytes(), svm.nbytes, "the SVM")
        require_whole_patterns(element, offset, nbytes)
        if not nbytes:
            return queue.marker(wait_for)
        if len(element) not in PATTERN_SIZES or (svm._address + offset) % len(element):
            repeated = np.frombuffer(element * (nbytes // len(element)), svm.dtype)
            return wait_or_hold(queue, *svm._write(queue, repeated, offset, wait_for), False)
        what = (svm._pointer(queue, offset), element, len(element), nbytes)
        return queue._enqueue(lib.clEnqueueSVMMemFill, *what, wait_for=wait_for)

    def _checked(self, other: Typed, role: str) -> Typed:
        if other.dtype not in (self.dtype, np.uint8) and self.dtype != np.uint8:
            raise ArgumentError(
                f"the SVM is {self.dtype}, but {role} is {other.dtype}; make them agree, or pass "
                "uint8 to move plain bytes"
            )
        return other

    def _require_host(self, *, reads: bool, writes: bool) -> None:
        self._held()

    def _maps_in_place(self, device: Device) -> bool:
        return True

    def _unmap(self, queue: Queue, address: int, wait_for: WaitFor, made: Any) -> Event:
        return queue._enqueue(
            lib.clEnqueueSVMUnmap, self._pointer(queue), wait_for=wait_for, made=made
        )

    def _summary(self) -> str:
        return f"{self.shape} of {self.dtype}, {'fine' if self.fine else 'coarse'}"


def whole_allocation(svm: SVM) -> SVM:
    """All the memory that ``svm`` is a slice of."""
    return SVM._over(reference_of(svm), state_of(svm).layout)


def require_svm(context: Context, capability: SVMCapability) -> None:
    for device in devices_of(context):
        require_feature(
            device, capability in (offered(device, "svm_capabilities") or ()), _FEATURES[capability]
        )


def _memcpy(
    queue: Queue, target: Any, source: Any, nbytes: int, wait_for: WaitFor, title: bytes
) -> Event:
    if not nbytes:
        return queue.marker(wait_for)
    distance = abs(as_address(target) - as_address(source))
    if distance < nbytes:
        raise MemCopyOverlap(
            f"source and target share {nbytes - distance} bytes; copy through other memory"
        )
    with commands_titled(title):
        return queue._enqueue(
            lib.clEnqueueSVMMemcpy, False, target, source, nbytes, wait_for=wait_for
        )

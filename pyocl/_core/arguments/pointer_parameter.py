"""Kernel arguments that point into device memory: arrays, buffers and SVM."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from pyocl._core.arguments.opaque_parameter import opaque_kind
from pyocl._core.arguments.parameters import NULL, Parameter, Usage, describe
from pyocl._core.arguments.type_layout import wrong_shape
from pyocl._core.arguments.wrapped import is_unchecked, unwrapped
from pyocl._core.base import (
    address_of,
    launches_must_hold,
    reference_of,
    wrap_reference,
)
from pyocl._core.devices import context_of, devices_of, quirks_of
from pyocl._core.memory import (
    SVM,
    UNPREPARED,
    Buffer,
    DeviceData,
    Location,
    keep_argument,
    keep_array_argument,
    kept_argument,
    locate,
    note_use,
)
from pyocl._dtypes import DType, canonical
from pyocl._native import lib
from pyocl.constants import AddressQualifier, MemoryFlags
from pyocl.errors import ArgumentError

WIDEST_VECTOR = 128


class PointerParameter(Parameter):
    """A ``global`` or ``constant`` pointer."""

    format = "QQ"
    """The address, and whether it is SVM's. No bit of an address is spare: Arm's carry a tag."""
    check = lib.PYOCL_POINTER

    def configure(self) -> None:
        self.accepted = set()  # dtypes join once an array of them has passed
        self.step = self.ctype.size if self.ctype.width > 1 else 1
        if self.info.address_qualifier is AddressQualifier.CONSTANT:
            self.limit = min(device.max_constant_buffer_size for device in devices_of(self.program))

    def pack(self, argument: object, usage: Usage) -> bytes:
        value = unwrapped(argument)
        address = self.convert(value, usage, checks_type=not is_unchecked(argument))
        return struct.pack("=" + self.format, address, isinstance(value, SVM))

    def convert(self, value: Any, usage: Usage, *, checks_type: bool = True) -> int:
        if value is NULL:
            return 0
        if isinstance(value, DeviceData):
            return self._array(value, usage, checks_type)
        if isinstance(value, Buffer):
            return self._buffer(value, usage)
        if isinstance(value, SVM):
            return self._svm(value, usage, checks_type)
        if value is None:
            raise self.refuse("got None; for a null pointer, pass pyocl.NULL")
        if isinstance(value, np.ndarray | list):
            raise self.refuse(
                f"got data in host memory; pass pyocl.asarray({self.info.name}) as t, and "
                "read the result with t.get()"
            )
        got = f"a pyocl.{kind}" if (kind := opaque_kind(value)) else describe(value)
        raise self.refuse(f"got {got}; pass a pyocl.Array or a pyocl.Buffer")

    def require_access(self, flags: MemoryFlags) -> str | None:
        """Check what kernels may do with some memory, and return its limit if it has one."""
        # Read-only memory suits any pointer, since most kernels leave `const` out.
        if MemoryFlags.WRITE_ONLY not in flags:
            return None
        if self.only_reads:
            raise self.refuse("the memory has access='write'; create it without that")
        return "write"

    def locate(self, array: DeviceData) -> Location:
        try:
            return locate(array, only_reads=self.only_reads)
        except ArgumentError as error:
            raise self.refuse(f"the pointer is not const, and {error}") from None

    def would_lose_writes(self, array: Any) -> bool:
        """Whether the kernel may write to a view that repeats elements, as a broadcast one does."""
        axes = zip(array.shape, array.strides, strict=True)
        return not self.only_reads and any(length > 1 and not step for length, step in axes)

    def require_size(self, nbytes: int) -> None:
        if nbytes > self.limit:
            raise self.refuse(
                f"the data takes {nbytes} bytes, and constant memory holds {self.limit}; "
                "declare it `global const`"
            )

    def _buffer(self, buffer: Buffer, usage: Usage) -> int:
        self.require_context(buffer)
        self.require_size(buffer.nbytes)
        reference, nbytes = reference_of(buffer), buffer.nbytes
        ready: tuple[Any, ...] = (None, address_of(context_of(buffer)), reference, nbytes, 0)
        if limit := self.require_access(buffer.flags):
            # The limit takes a dtype's place, so C accepts the buffer only where it has passed.
            self.accepted.add(limit)
            ready = (
                limit,
                address_of(usage.queue),
                reference,
                nbytes,
                0,
                reference_of(usage.queue),
            )
        note_use(buffer, usage.queue)
        if not launches_must_hold(buffer):
            keep_argument(buffer, ready)
        return usage.add(buffer)

    def _svm(self, svm: SVM, usage: Usage, checks_type: bool) -> int:
        reference, address = reference_of(svm), address_of(svm)
        dtype, nbytes = canonical(svm.dtype), svm.nbytes
        self.require_context(svm)
        self.require_size(nbytes)
        if checks_type:
            self.require_dtype(dtype)
            self.require_whole_vectors(dtype, nbytes, svm.shape)
        is_limited = self.require_access(svm.flags)
        step = self.ctype.size if self.ctype.scalar else 1
        if step and address % step:
            raise self.refuse(
                f"the memory starts {address % step} bytes past a multiple of {step}; "
                "start the slice at a whole element"
            )
        usage.add_svm(svm)
        # C accepts it only on this queue, which is noted, and checks no alignment.
        is_plain = not (is_limited or quirks_of(svm).remembers_svm_arguments)
        if is_plain and not address % WIDEST_VECTOR:
            keep_argument(svm, (dtype, address_of(usage.queue), reference, nbytes, address))
        return address

    def _array(self, array: DeviceData, usage: Usage, checks_type: bool) -> int:
        place = self.locate(array)
        self.require_context(place.queue)
        if checks_type:
            self.require_dtype(place.dtype, is_array=True)
        self.require_size(place.nbytes)
        if not place.contiguous:
            name = self.info.name
            is_input = self.only_reads or self.would_lose_writes(array)
            fix = f"pyocl.write_back({name}), which copies them there and back"
            raise self.refuse(
                "the array's elements are not adjacent and in C order, which the kernel cannot "
                f"know; pass {f'{name}.copy()' if is_input else fix}"
            )
        if checks_type:
            self.require_whole_vectors(place.dtype, place.nbytes, getattr(array, "shape", ()))
        ready = kept_argument(array)
        # The cycle collector may have taken a view's sub-buffer ahead of the view.
        if ready is UNPREPARED or ready[2].address is None:
            start = reference_of(self._buffer_at(place))
            ready = (place.dtype, address_of(place.queue), start, place.nbytes, 0)
        # C would let the next kernel write to a read-only array unchecked.
        keep_array_argument(array, UNPREPARED if place.is_read_only else ready)
        if place.queue != usage.queue:
            place.owner.forbid_reuse()
            if place.queue not in usage.other_queues:
                usage.other_queues.append(place.queue)
        usage.held.append(place.owner)
        return usage.add(wrap_reference(Buffer, ready[2]))

    def require_whole_vectors(self, dtype: DType, nbytes: int, shape: tuple[int, ...]) -> None:
        """Check an array of plain numbers that a kernel will take for vectors."""
        lanes = self.ctype.size // dtype.itemsize
        is_struct_or_row = self.ctype.scalar is None or self.ctype.length > 1
        if is_struct_or_row and self.ctype.nbytes > dtype.itemsize:
            if reason := wrong_shape(self.ctype, dtype, shape):
                raise self.refuse(reason)
            return  # C must not accept the dtype without a look at the shape
        if self.ctype.width == 3 and lanes > 1:
            if shape[-1:] == (3,) or nbytes % self.ctype.size:
                raise self.refuse(
                    f"a {self.ctype.name} takes the room of 4 numbers, and the array's shape is "
                    f"{shape}; pad it to (n, 4), or use vload3 on a {self.ctype.scalar} pointer"
                )
            return  # the dtype alone proves nothing here, so C must not accept it by itself
        if self.ctype.width > 1 and nbytes % self.ctype.size:
            raise self.refuse(
                f"the array's {nbytes // dtype.itemsize} elements are not a multiple of {lanes}; "
                "pad it"
            )
        self.accepted.add(dtype)

    def _buffer_at(self, place: Location) -> Buffer:
        """A buffer that starts where the array does: a kernel's pointer cannot carry an offset."""
        if not place.offset or not place.nbytes:
            return place.buffer
        return place.buffer.sub_buffer(place.offset, place.nbytes)

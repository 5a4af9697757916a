"""NumPy's array methods. Each is the namespace's function, or calls it."""

from __future__ import annotations

import operator
import os
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from pyocl._core.devices import Device
from pyocl._core.queues import Queue, profiled_as
from pyocl.array import _namespace as xp
from pyocl.array._base import interface
from pyocl.array._base.array import Array, view_of
from pyocl.array._base.checks import asks_for_fortran
from pyocl.array._creation.basic import ShapeLike
from pyocl.array._indexing.flat import FlatIterator
from pyocl.array._sorting.sorting import Kind
from pyocl.errors import InvalidValue


def _unpacked(values: tuple[Any, ...]) -> Any:
    """Return the sequence that was passed either whole or item by item."""
    return values[0] if len(values) == 1 else values


@interface.attached_to(interface.NumPyMethods)
class NumPyMethods:
    """The methods of arrays."""

    __slots__ = ()

    all = xp.all
    any = xp.any
    argmax = xp.argmax
    argmin = xp.argmin
    argpartition = xp.argpartition
    clip = xp.clip
    copy = xp.copy
    cumprod = xp.cumprod
    cumsum = xp.cumsum
    diagonal = xp.diagonal
    max = xp.max
    mean = xp.mean
    min = xp.min
    nonzero = xp.nonzero
    prod = xp.prod
    ravel = xp.ravel
    repeat = xp.repeat
    round = xp.round
    searchsorted = xp.searchsorted
    squeeze = xp.squeeze
    std = xp.std
    sum = xp.sum
    swapaxes = xp.swapaxes
    take = xp.take
    trace = xp.trace
    var = xp.var

    def to_device(self: Any, device: Device | Queue, /, *, stream: Queue | None = None) -> Array:
        """Return a copy on ``device``, or this array if it is there. ``stream`` picks the queue."""
        if stream is None:
            return xp.asarray(self, device=device)
        moved = xp.asarray(self, queue=stream)
        if moved.device != (device.device if isinstance(device, Queue) else device):
            raise InvalidValue(f"to_device: {stream!r} is not a queue of {device!r}; drop stream=")
        return moved

    @profiled_as("fill")
    def fill(self: Any, value: Array | ArrayLike) -> None:
        """Set every element to ``value``."""
        if not self.dtype.names and xp.ndim(value):
            raise InvalidValue(f"fill takes one value, not shape {xp.shape(value)}; use set()")
        self.set(value)

    def tolist(self: Any) -> Any:
        """Wait, and return the elements as nested lists of Python numbers."""
        return self.get().tolist()

    def tobytes(self: Any, order: str = "C") -> bytes:
        """Wait, and return the elements' bytes, by default in C order."""
        return bytes((self.T if asks_for_fortran(order, self) else self).get().tobytes())

    def tofile(self: Any, fid: Any, /, sep: str = "", format: str = "%s") -> None:
        """Wait, and write the elements to a file in C order: as bytes, or with ``sep`` as text."""
        self.get().tofile(fid, sep, format)

    def dumps(self: Any) -> bytes:
        """Wait, and return the array's pickle."""
        return pickle.dumps(self)

    def dump(self: Any, file: Any) -> None:
        """Wait, and write the array's pickle to a path or an open file."""
        write = Path(file).write_bytes if isinstance(file, str | os.PathLike) else file.write
        write(self.dumps())

    @property
    def flat(self: Any) -> FlatIterator:
        """The elements in C order, to iterate over, index or assign to as a vector."""
        return FlatIterator(self)

    @flat.setter
    def flat(self: Any, values: Any) -> None:
        FlatIterator(self)[:] = values

    def setfield(self: Any, val: Array | ArrayLike, dtype: DTypeLike, offset: int = 0) -> None:
        """Store ``val`` in what `getfield` returns."""
        self.getfield(dtype, offset).set(val)

    @profiled_as("byteswap")
    def byteswap(self: Any, inplace: bool = False) -> Array:
        """Reverse the bytes of each number, in a copy or in place."""
        result: Array = self if inplace else self.copy()
        if self.dtype.names:
            for name in self.dtype.names:
                result[name].byteswap(True)
        elif self.dtype.kind == "c":
            result.real.byteswap(True)
            result.imag.byteswap(True)
        else:
            words = swapped = result.view(f"u{self.itemsize}")
            # Neighbouring bytes change places, then pairs of them, and then halves.
            for bits in (n for n in (8, 16, 32) if n < 8 * self.itemsize):
                low = (256**self.itemsize - 1) // (2**bits + 1)
                swapped = (swapped & low) << bits | (swapped >> bits) & low
            words.set(swapped)
        return result

    def reshape(self: Any, *shape: ShapeLike, order: str = "C", copy: bool | None = None) -> Array:
        """As `pyocl.array.reshape`. The shape may be given axis by axis."""
        return xp.reshape(self, _unpacked(shape), order, copy=copy)

    @profiled_as("flatten")
    def flatten(self: Any, order: str = "C") -> Array:
        """Return a 1-d copy."""
        flat = xp.ravel(self, order)
        return flat.copy() if view_of(flat).block is view_of(self).block else flat

    def transpose(self: Any, *axes: int | Sequence[int] | None) -> Array:
        """As `pyocl.array.permute_dims`. The axes may be given one by one."""
        return xp.transpose(self, _unpacked(axes) if axes else None)

    def conj(self: Any) -> Array:
        """As `pyocl.array.conj`."""
        result: Array = xp.conj(self) if self.dtype.kind == "c" else self
        return result

    conjugate = conj

    def compress(
        self: Any, condition: Array | ArrayLike, axis: int | None = None, out: Array | None = None
    ) -> Array:
        """As `pyocl.array.compress`."""
        return xp.compress(condition, self, axis, out)

    def put(self: Any, indices: Any, values: Any, mode: str = "raise") -> None:
        """As `pyocl.array.put`."""
        xp.put(self, indices, values, mode)

    def choose(self: Any, *choices: Any, out: Array | None = None, mode: str = "raise") -> Array:
        """As `pyocl.array.choose`. The choices may be given one by one."""
        return xp.choose(self, _unpacked(choices), out, mode)

    @profiled_as("partition")
    def partition(
        self: Any, kth: Any, axis: int = -1, kind: str = "introselect", order: None = None
    ) -> None:
        """Partition in place."""
        self.set(xp.partition(self, kth, operator.index(axis), kind, order))

    @profiled_as("sort")
    def sort(
        self: Any,
        axis: int = -1,
        kind: Kind | None = None,
        order: None = None,
        *,
        stable: bool | None = None,
    ) -> None:
        """Sort in place. Every kind of sort is stable."""
        self.set(xp.sort(self, axis=axis, kind=kind, order=order))

    def argsort(
        self: Any,
        axis: int | None = -1,
        kind: Kind | None = None,
        order: None = None,
        *,
        stable: bool | None = None,
    ) -> Array:
        """Return the indices that sort the array. Every kind of sort is stable."""
        return xp.argsort(self, axis=axis, kind=kind, order=order)

    def dot(self: Any, other: Array | ArrayLike, out: Array | None = None) -> Array:
        """As `pyocl.array.dot`."""
        return xp.dot(self, other, out=out)

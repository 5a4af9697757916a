"""NumPy's array methods, each a call of the namespace's function."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import pyocl.array as xp
from pyocl.array._base.checks import Refused
from pyocl.errors import InvalidValue

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike
    from typing_extensions import Unpack

    from pyocl.array._base.array import Array
    from pyocl.array._creation.basic import ShapeLike
    from pyocl.array._sorting.sorting import Kind

Axes = int | tuple[int, ...] | None


class _Correction(TypedDict, total=False):
    correction: float


def _spread(values: tuple[Any, ...]) -> Any:
    """Return the sequence that was passed either whole or item by item."""
    return values[0] if len(values) == 1 else values


class NumPyMethods:
    """The part of `Array` that only spells functions as methods."""

    __slots__ = ()

    def copy(self: Any, order: str = "C") -> Array:
        """Return a contiguous copy."""
        return xp.copy(self, order)

    def fill(self: Any, value: Array | ArrayLike) -> None:
        """Set every element to ``value``."""
        if not self.dtype.names and xp.ndim(value):
            raise InvalidValue(f"fill takes one value, not shape {xp.shape(value)}; use set()")
        self.set(value)

    def tolist(self: Any) -> Any:
        """Wait, and return the elements as nested lists of Python numbers."""
        return self.get().tolist()

    def tobytes(self: Any) -> bytes:
        """Wait, and return the elements' bytes in C order."""
        return bytes(self.get().tobytes())

    def reshape(self: Any, *shape: ShapeLike, order: str = "C", copy: bool | None = None) -> Array:
        """As `pyocl.array.reshape`. The shape may be given axis by axis."""
        return xp.reshape(self, _spread(shape), order, copy=copy)

    def ravel(self: Any, order: str = "C") -> Array:
        """As `pyocl.array.ravel`."""
        return xp.ravel(self, order)

    def flatten(self: Any, order: str = "C") -> Array:
        """Return a 1-d copy."""
        return xp.reshape(self, -1, order, copy=True)

    def transpose(self: Any, *axes: int | Sequence[int] | None) -> Array:
        """As `pyocl.array.permute_dims`. The axes may be given one by one."""
        return xp.transpose(self, _spread(axes) if axes else None)

    def swapaxes(self: Any, axis1: int, axis2: int) -> Array:
        """As `pyocl.array.swapaxes`."""
        return xp.swapaxes(self, axis1, axis2)

    def squeeze(self: Any, axis: Axes = None) -> Array:
        """As `pyocl.array.squeeze`."""
        return xp.squeeze(self, axis)

    def diagonal(self: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
        """As `pyocl.array.diagonal`."""
        return xp.diagonal(self, offset, axis1, axis2)

    def trace(
        self: Any,
        offset: int = 0,
        axis1: int = 0,
        axis2: int = 1,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
    ) -> Array:
        """As `pyocl.array.trace`."""
        return xp.trace(self, offset, axis1, axis2, dtype, out)

    def sum(
        self: Any,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        keepdims: bool = False,
        initial: Any = None,
        **options: Unpack[Refused],
    ) -> Array:
        """As `pyocl.array.sum`."""
        return xp.sum(
            self, axis=axis, dtype=dtype, out=out, keepdims=keepdims, initial=initial, **options
        )

    def prod(
        self: Any,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        keepdims: bool = False,
        initial: Any = None,
        **options: Unpack[Refused],
    ) -> Array:
        """As `pyocl.array.prod`."""
        return xp.prod(
            self, axis=axis, dtype=dtype, out=out, keepdims=keepdims, initial=initial, **options
        )

    def mean(
        self: Any,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        keepdims: bool = False,
        **options: Unpack[Refused],
    ) -> Array:
        """As `pyocl.array.mean`."""
        return xp.mean(self, axis=axis, dtype=dtype, out=out, keepdims=keepdims, **options)

    def std(
        self: Any,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        ddof: float = 0,
        keepdims: bool = False,
        **options: Unpack[_Correction],
    ) -> Array:
        """As `pyocl.array.std`."""
        return xp.std(
            self, axis=axis, dtype=dtype, out=out, ddof=ddof, keepdims=keepdims, **options
        )

    def var(
        self: Any,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        ddof: float = 0,
        keepdims: bool = False,
        **options: Unpack[_Correction],
    ) -> Array:
        """As `pyocl.array.var`."""
        return xp.var(
            self, axis=axis, dtype=dtype, out=out, ddof=ddof, keepdims=keepdims, **options
        )

    def min(
        self: Any,
        axis: Axes = None,
        out: Array | None = None,
        keepdims: bool = False,
        initial: Any = None,
        **options: Unpack[Refused],
    ) -> Array:
        """As `pyocl.array.min`."""
        return xp.min(self, axis=axis, out=out, keepdims=keepdims, initial=initial, **options)

    def max(
        self: Any,
        axis: Axes = None,
        out: Array | None = None,
        keepdims: bool = False,
        initial: Any = None,
        **options: Unpack[Refused],
    ) -> Array:
        """As `pyocl.array.max`."""
        return xp.max(self, axis=axis, out=out, keepdims=keepdims, initial=initial, **options)

    def argmin(
        self: Any, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
    ) -> Array:
        """As `pyocl.array.argmin`."""
        return xp.argmin(self, axis=axis, out=out, keepdims=keepdims)

    def argmax(
        self: Any, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
    ) -> Array:
        """As `pyocl.array.argmax`."""
        return xp.argmax(self, axis=axis, out=out, keepdims=keepdims)

    def all(
        self: Any,
        axis: Axes = None,
        out: Array | None = None,
        keepdims: bool = False,
        **options: Unpack[Refused],
    ) -> Array:
        """As `pyocl.array.all`."""
        return xp.all(self, axis=axis, out=out, keepdims=keepdims, **options)

    def any(
        self: Any,
        axis: Axes = None,
        out: Array | None = None,
        keepdims: bool = False,
        **options: Unpack[Refused],
    ) -> Array:
        """As `pyocl.array.any`."""
        return xp.any(self, axis=axis, out=out, keepdims=keepdims, **options)

    def cumsum(
        self: Any, axis: int | None = None, dtype: DTypeLike | None = None, out: Array | None = None
    ) -> Array:
        """As `pyocl.array.cumsum`."""
        return xp.cumsum(self, axis=axis, dtype=dtype, out=out)

    def cumprod(
        self: Any, axis: int | None = None, dtype: DTypeLike | None = None, out: Array | None = None
    ) -> Array:
        """As `pyocl.array.cumprod`."""
        return xp.cumprod(self, axis=axis, dtype=dtype, out=out)

    def clip(self: Any, min: Any = None, max: Any = None, out: Array | None = None) -> Array:
        """As `pyocl.array.clip`."""
        return xp.clip(self, min, max, out=out)

    def round(self: Any, decimals: int = 0, out: Array | None = None) -> Array:
        """As `pyocl.array.round`."""
        return xp.round(self, decimals=decimals, out=out)

    def conj(self: Any) -> Array:
        """As `pyocl.array.conj`."""
        result: Array = xp.conj(self) if self.dtype.kind == "c" else self
        return result

    conjugate = conj

    def take(
        self: Any, indices: Array | ArrayLike, axis: int | None = None, out: Array | None = None
    ) -> Array:
        """As `pyocl.array.take`."""
        return xp.take(self, indices, axis=axis, out=out)

    def repeat(self: Any, repeats: Array | ArrayLike, axis: int | None = None) -> Array:
        """As `pyocl.array.repeat`."""
        return xp.repeat(self, repeats, axis=axis)

    def compress(self: Any, condition: Array | ArrayLike, axis: int | None = None) -> Array:
        """As `pyocl.array.compress`."""
        return xp.compress(condition, self, axis=axis)

    def nonzero(self: Any) -> tuple[Array, ...]:
        """As `pyocl.array.nonzero`."""
        return xp.nonzero(self)

    def sort(
        self: Any, axis: int = -1, kind: Kind | None = None, *, stable: bool | None = None
    ) -> None:
        """Sort in place. Every kind of sort is stable."""
        self.set(xp.sort(self, axis=axis, kind=kind))

    def argsort(
        self: Any, axis: int | None = -1, kind: Kind | None = None, *, stable: bool | None = None
    ) -> Array:
        """Return the indices that sort the array. Every kind of sort is stable."""
        return xp.argsort(self, axis=axis, kind=kind)

    def searchsorted(
        self: Any,
        v: Array | ArrayLike,
        side: Literal["left", "right"] = "left",
        sorter: Array | ArrayLike | None = None,
    ) -> Array:
        """As `pyocl.array.searchsorted`."""
        return xp.searchsorted(self, v, side=side, sorter=sorter)

    def dot(self: Any, other: Array | ArrayLike, out: Array | None = None) -> Array:
        """As `pyocl.array.dot`."""
        return xp.dot(self, other, out=out)

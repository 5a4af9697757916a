"""What ``array.flat`` returns."""

from __future__ import annotations

import operator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyocl.array._base import Array, array_of, as_view, is_scalar, view_of
from pyocl.array._manipulation import tile
from pyocl.errors import ArgumentError


def _comparison(compare: Any) -> Any:
    return lambda self, other: compare(self.base.ravel(), _elements(other))


class FlatIterator:
    """An array's elements in C order, to iterate over, or to index as if they were a vector."""

    def __init__(self, base: Array) -> None:
        self.base = base
        """The array."""
        self.index = 0
        """The position of the element that comes next."""

    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def copy(self) -> Array:
        """Return the elements in a new vector."""
        return self.base.flatten()

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("x.flat cannot be pickled; pickle x")

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> FlatIterator:
        return self

    def __next__(self) -> Array:
        if self.index >= len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self.base.ravel().__array__(dtype, copy)

    def __getitem__(self, key: Any) -> Array:
        if _is_position(key):
            return self.base[self._unravelled(key)]
        part = self.base.reshape(-1)[key]
        return part.copy() if view_of(part).block is view_of(self.base).block else part

    def __setitem__(self, key: Any, values: Any) -> None:
        """Store ``values``, which are repeated or cut to fit."""
        base, values = self.base, _elements(values)
        if _is_position(key):
            base[self._unravelled(key)] = values
            return
        line = base.reshape(-1)
        if not isinstance(values, int | float | complex | np.generic):
            if not isinstance(values, Array | list | tuple) or base.dtype.names:
                values = values if isinstance(values, Array) else np.asarray(values, base.dtype)
            values = array_of(as_view("flat", values, view_of(base).stream)).reshape(-1)
            if not values.size:
                return
            if values.size > 1:
                part = line[key]
                if values.size < part.size:
                    values = tile(values, -(-part.size // values.size))
                values = values[: part.size].reshape(part.shape)
        line[key] = values
        if view_of(line).block is not view_of(base).block:
            base.set(line.reshape(base.shape))

    def _unravelled(self, key: Any) -> tuple[Any, ...]:
        position, size = operator.index(key), len(self)
        if not -size <= position < size:
            raise IndexError(f"index {position} is out of bounds for size {size}")
        return np.unravel_index(position % size, self.base.shape)


def _is_position(key: Any) -> bool:
    is_number = isinstance(key, np.integer) or (is_scalar(key) and key.dtype.kind in "iu")
    return is_number or type(key) is int


def _elements(values: Any) -> Any:
    return values.base.ravel() if isinstance(values, FlatIterator) else values

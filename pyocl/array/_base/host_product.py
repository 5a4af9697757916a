"""The result of a ``matvec`` of host data, which is how SciPy calls an operator."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyocl._core.memory import UNPREPARED
from pyocl._engines.base import Shape, View
from pyocl.array._base.array import Array
from pyocl.array._base.transfer import download, upload


class _HostProduct(Array):
    """SciPy converts a product to NumPy and goes on to work in it, so that must be writable.

    No write may be lost either. So a new product that is converted lives in the NumPy array.
    Its first use on the device takes the values from there, and makes it an ordinary array.
    """

    __slots__ = ("_elements", "_host", "_is_new")

    def __init__(self, view: View) -> None:
        self._elements, self._is_new, self._argument = view, True, UNPREPARED
        self._host: NDArray[Any] | None = None

    @property
    def _view(self) -> View:
        if self._host is not None:
            upload(self._elements, self._host)
            self._host.flags.writeable = False
        self._host, self._is_new = None, False
        return self._elements

    @_view.setter
    def _view(self, view: View) -> None:
        self._elements = view

    # Asking for these is no use on the device.
    @property
    def dtype(self) -> np.dtype[Any]:
        return self._elements.dtype

    @dtype.setter
    def dtype(self, dtype: DTypeLike) -> None:
        self._retype(dtype)

    @property
    def shape(self) -> Shape:
        return self._elements.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._reshape(shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is not None or not self._is_new:
            return super().__array__(dtype, copy)
        if self._host is None:
            self._host = download(self._elements)
        return np.asarray(self._host, dtype)

    def __array_function__(
        self, function: Any, types: Collection[Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if function is np.reshape:  # the only conversion that SciPy 1.18 makes
            return function(np.asarray(self), *args[1:], **kwargs)
        return super().__array_function__(function, types, args, kwargs)


def product_of(operand: object, result: Array) -> Array:
    """Return the new array ``result``, fit for SciPy if ``operand`` came from the host."""
    return result if isinstance(operand, Array) else _HostProduct(result._view)

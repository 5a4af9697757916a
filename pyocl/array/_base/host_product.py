"""The result of a ``matvec`` of host data, which is how SciPy calls an operator."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyocl.array._base.array import Array


class _HostProduct(Array):
    """SciPy 1.18 expects NumPy data back, and its only conversion is `numpy.reshape`."""

    __slots__ = ()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        # SciPy's solvers go on to work in the product, which nobody else holds.
        return super().__array__(dtype, True if copy is None else copy)

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Collection[type],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        if function is np.reshape:
            return function(self.get(), *args[1:], **kwargs)
        return super().__array_function__(function, types, args, kwargs)


def product_of(operand: object, result: Array) -> Array:
    """Return the new array ``result``, fit for SciPy if ``operand`` came from the host."""
    if not isinstance(operand, Array):
        result.__class__ = _HostProduct
    return result

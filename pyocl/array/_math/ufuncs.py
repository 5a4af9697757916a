"""Operations that are called as NumPy's ufuncs are."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from pyocl._core.queues import profiled_as
from pyocl._engines.base import View
from pyocl.array._base import (
    Array,
    Refused,
    Traced,
    array_of,
    as_mask,
    as_view,
    as_views,
    container_of,
    refuse_keywords,
    writable,
)
from pyocl.array._indexing import copyto
from pyocl.array._math.cumulative import accumulated
from pyocl.array._math.operation import Operand, Operation, Promotion
from pyocl.errors import ArgumentError

if TYPE_CHECKING:
    from typing_extensions import Unpack


_REDUCTIONS = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "logical_and": "all",
    "logical_or": "any",
}
_ACCUMULATIONS = ("add", "multiply", "maximum", "minimum")


class Ufunc(Operation):
    def __init__(self, name: str, promotion: np.ufunc | Promotion, doc: str, **code: str) -> None:
        super().__init__(name, promotion, **code)
        self.__doc__ = doc

    def __reduce__(self) -> str:
        return self.__name__

    def _masked(self: Any, operands: tuple[Any, ...], out: Any, dtype: Any, where: object) -> Array:
        """Store the result in those elements of ``out`` where ``where`` holds."""
        if type(out) is tuple and len(out) == 1:
            (out,) = out
        if out is None or any(isinstance(each, Traced) for each in (*operands, out, where)):
            raise ArgumentError(
                f"{self.__name__}: where= needs an out= for the other elements, and cannot be "
                f"fused; pass out=, or write xp.where(mask, xp.{self.__name__}(...), other)"
            )
        target = writable(self.__name__, "out", out)
        mask = as_mask(self.__name__, where, target)
        unmasked = container_of(View.empty(target.stream, target.dtype, target.shape))
        copyto(out, self(*operands, unmasked, dtype=dtype), where=mask)
        result: Array = out
        return result


class Unary(Ufunc):
    def __call__(
        self,
        x: Operand,
        /,
        out: Array | None = None,
        *,
        dtype: DTypeLike | None = None,
        where: Operand = True,
        **options: Unpack[Refused],
    ) -> Array:
        if options:
            refuse_keywords(self.__name__, options)
        if where is not True:
            return self._masked((x,), out, dtype, where)
        return self._apply(x, out=out, dtype=dtype)


class Binary(Ufunc):
    def __call__(
        self,
        x1: Operand,
        x2: Operand,
        /,
        out: Array | None = None,
        *,
        dtype: DTypeLike | None = None,
        where: Operand = True,
        **options: Unpack[Refused],
    ) -> Array:
        if options:
            refuse_keywords(self.__name__, options)
        if where is not True:
            return self._masked((x1, x2), out, dtype, where)
        return self._apply(x1, x2, out=out, dtype=dtype)

    def outer(
        self, x1: Operand, x2: Operand, /, out: Array | None = None, dtype: DTypeLike | None = None
    ) -> Array:
        """Apply the function to every pair of an element of ``x1`` and one of ``x2``."""
        a, b = as_views(f"{self.__name__}.outer", x1=x1, x2=x2)
        ndim = len(b.shape)
        a = a.rearranged((*a.shape, *(1,) * ndim), (*a.strides, *(0,) * ndim), a.offset)
        return self(array_of(a), array_of(b), out, dtype=dtype)

    def reduce(
        self,
        x: Operand,
        /,
        axis: int | tuple[int, ...] | None = 0,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        keepdims: bool = False,
        initial: complex | None = None,
        where: Operand = True,
    ) -> Array:
        """Call ``sum``, ``prod``, ``max``, ``min``, ``all`` or ``any``, whichever this leads to."""
        if self.__name__ not in _REDUCTIONS:
            raise self._missing("reduce", "xp.reduction")
        array: Any = x if isinstance(x, Array | Traced) else array_of(as_view(self.__name__, x))
        options: dict[str, Any] = {"where": where}
        if self.__name__.startswith("logical"):
            if initial is not None or (dtype is not None and np.dtype(dtype).kind != "b"):
                raise ArgumentError(
                    f"{self.__name__}.reduce takes no initial=, and only dtype=bool; "
                    "apply &, | or astype() to the result"
                )
        elif self.__name__ in ("add", "multiply"):
            options.update(dtype=dtype, initial=initial)
        else:
            options.update(initial=initial)
            array = array if dtype is None else array.astype(dtype, copy=False)
        method = getattr(array, _REDUCTIONS[self.__name__])
        result: Array = method(axis=axis, out=out, keepdims=keepdims, **options)
        return result

    @profiled_as("accumulate")
    def accumulate(
        self, x: Operand, /, axis: int = 0, dtype: DTypeLike | None = None, out: Array | None = None
    ) -> Array:
        """Return the running sums, products, maxima or minima along ``axis``."""
        if self.__name__ not in _ACCUMULATIONS:
            raise self._missing("accumulate", "xp.scan")
        function = f"{self.__name__}.accumulate"
        return accumulated(function, self.__name__, as_view(function, x), axis, dtype, out)

    def _missing(self, method: str, builder: str) -> ArgumentError:
        return ArgumentError(
            f"{self.__name__}.{method} has no device version; write one with {builder}"
        )

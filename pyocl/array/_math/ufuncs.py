"""Operations that are called as NumPy's ufuncs are, with a short way for the common calls."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from pyocl._dtypes import DType
from pyocl._engines.base.view import View
from pyocl._engines.elementwise.elementwise import Elementwise
from pyocl._runtime.stream import Stream
from pyocl.array._base.array import Array, array_of, container_of, view_of
from pyocl.array._base.checks import Refused, refuse_keywords
from pyocl.array._base.operands import Traced, as_mask, as_view, as_views, writable
from pyocl.array._indexing.inserting import copyto
from pyocl.array._math.cumulative import accumulated
from pyocl.array._math.operation import Kind, Operand, Operation, Promotion, engine_for
from pyocl.errors import ArgumentError

if TYPE_CHECKING:
    from typing_extensions import Unpack


_of = array_of
_REDUCTIONS = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "logical_and": "all",
    "logical_or": "any",
}
_ACCUMULATIONS = ("add", "multiply", "maximum", "minimum")


class _Shortcut(NamedTuple):
    engine: Elementwise
    result: DType
    lowest: float
    """The range of a Python number among the operands that needs no further check."""
    highest: float


class Ufunc(Operation):
    def __init__(self, name: str, promotion: np.ufunc | Promotion, doc: str, **code: str) -> None:
        super().__init__(name, promotion, **code)
        self.__doc__ = doc
        self._shortcuts: dict[object, _Shortcut] = {}
        """By the operands' kinds, and the device's traits."""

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

    def _shortcut(self, key: object, stream: Stream, *kinds: Kind) -> _Shortcut:
        resolution = self._resolve(kinds, stream)
        lowest, highest = -math.inf, math.inf
        for kind, dtype in zip(kinds, resolution.inputs, strict=True):
            if kind is int:
                limits = np.iinfo(dtype if dtype.kind in "iu" else np.dtype(np.int64))
                lowest, highest = limits.min, limits.max
        arrays = tuple(None if isinstance(kind, type) else kind for kind in kinds)
        engine = engine_for(resolution, resolution.result, arrays)
        shortcut = _Shortcut(engine, resolution.result, lowest, highest)
        return self._shortcuts.setdefault(key, shortcut)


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
        if type(x) is not Array or out is not None or dtype is not None:
            return self._apply(x, out=out, dtype=dtype)
        view = view_of(x)
        stream = view.stream
        key = (view.dtype, stream.traits.for_math)
        shortcut = self._shortcuts.get(key) or self._shortcut(key, stream, view.dtype)
        return _of(shortcut.engine.produce(view, view))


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
        a: Any = x1
        b: Any = x2
        first: Any = type(a)
        second: Any = type(b)
        number = 0
        if first is Array:
            like = a = view_of(a)
            first = a.dtype
            if second is Array:
                b = view_of(b)
                if a.shape != b.shape or a.stream is not b.stream:
                    return self._apply(x1, x2, out=out, dtype=dtype)
                second = b.dtype
            elif second is float or second is int:
                number = b
            else:
                return self._apply(x1, x2, out=out, dtype=dtype)
        elif second is Array and (first is float or first is int):
            like = b = view_of(b)
            number, second = a, b.dtype
        else:
            return self._apply(x1, x2, out=out, dtype=dtype)

        if dtype is None:
            stream = like.stream
            key = (first, second, stream.traits.for_math)
            shortcut = self._shortcuts.get(key) or self._shortcut(key, stream, first, second)
            engine, result, lowest, highest = shortcut
            if lowest <= number <= highest:
                if out is None:
                    return _of(engine.produce(like, a, b))
                if type(out) is Array and _is_like(view_of(out), like, result):
                    engine(view_of(out), a, b)
                    return out
        return self._apply(x1, x2, out=out, dtype=dtype)

    def _of_pair(self, x1: Any, x2: Any) -> Array:
        """Return ``self(x1, x2)`` for operands of one class, sooner if a shortcut is known."""
        if type(x1) is Array:
            a, b = view_of(x1), view_of(x2)
            shortcut = self._shortcuts.get((a.dtype, b.dtype, a.stream.traits.for_math))
            if shortcut and a.shape == b.shape and a.stream is b.stream:
                return _of(shortcut.engine.produce_from_pair(a, b))
        return self(x1, x2)

    def outer(
        self, x1: Operand, x2: Operand, /, out: Array | None = None, dtype: DTypeLike | None = None
    ) -> Array:
        """Apply the function to every pair of an element of ``x1`` and one of ``x2``."""
        a, b = as_views(f"{self.__name__}.outer", x1=x1, x2=x2)
        ndim = len(b.shape)
        a = a.rearranged((*a.shape, *(1,) * ndim), (*a.strides, *(0,) * ndim), a.offset)
        return self(_of(a), _of(b), out, dtype=dtype)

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
        array: Any = x if isinstance(x, Array | Traced) else _of(as_view(self.__name__, x))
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


def _is_like(target: View, like: View, dtype: DType) -> bool:
    fits = target.dtype is dtype and target.shape == like.shape and target.stream is like.stream
    return fits and target.contiguous and target.size > 1

"""Python's operators and NumPy's ufuncs, in terms of the namespace's functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

import pyocl.array as xp
from pyocl._core.base.pyopencl_loader import refuse_pyopencl
from pyocl.array._base.checks import ON_THE_HOST
from pyocl.errors import ArgumentError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from pyocl.array._base.array import Array

    Operator = Callable[[Any, Array | ArrayLike], Array]

_UFUNCS = "__array_ufunc__"


def _has_own(other: object, method: str) -> bool:
    """Whether ``other`` is of a subclass of NumPy's array that gives ``method`` a new meaning."""
    if not isinstance(other, np.ndarray) or type(other) is np.ndarray:
        return False
    return getattr(type(other), method) not in (getattr(np.ndarray, method), None)


def _refuse_subclass(other: object, method: str = _UFUNCS) -> None:
    # A masked array's operators are NumPy's as long as nothing is masked, which the upload checks.
    if _has_own(other, _UFUNCS) or (_has_own(other, method) and not np.ma.isMaskedArray(other)):
        raise ArgumentError(
            f"a {type(other).__name__} has arithmetic of its own, which the device lacks; "
            "combine it with x.get(), or for elementwise arithmetic pass np.asarray(other)"
        )


def defers_to(other: object, method: str = _UFUNCS) -> bool:
    """Whether ``other`` is no array data, and so should have its own operator tried.

    ``method`` is the name of that operator.
    """
    if isinstance(other, (Operators, float, int, complex, list, tuple, range)):
        return False
    refuse_pyopencl(other, "the other operand")
    _refuse_subclass(other, method)
    return getattr(other, "__array_ufunc__", True) is None or not hasattr(other, "__array__")


def _unary(name: str) -> Callable[[Any], Array]:
    def operator(self: Any) -> Any:
        return getattr(xp, name)(self)

    return operator


def _forward(name: str, method: str = _UFUNCS) -> Operator:
    def operator(self: Any, other: Any, /) -> Any:
        if type(other) is type(self):
            return getattr(xp, name)._of_pair(self, other)
        return NotImplemented if defers_to(other, method) else getattr(xp, name)(self, other)

    return operator


def _equality(name: str) -> Callable[[Any, object], Array]:
    def operator(self: Any, other: Any, /) -> Any:
        # Deferring would end in Python's comparison of identities, where NumPy compares elements.
        if getattr(other, "__array_ufunc__", True) is None:
            return NotImplemented
        _refuse_subclass(other)
        return getattr(xp, name)(self, other)

    return operator


def _binary(name: str, stem: str) -> tuple[Operator, Operator, Operator]:
    """Return the forward, reflected and in-place operators."""
    method = f"__{stem}__"

    def reflected(self: Any, other: Any, /) -> Any:
        return NotImplemented if defers_to(other, method) else getattr(xp, name)(other, self)

    def in_place(self: Any, other: Any, /) -> Any:
        if isinstance(other, np.ndarray):
            _refuse_subclass(other)
        return getattr(xp, name)(self, other, out=self)

    return _forward(name, f"__r{stem}__"), reflected, in_place


class Operators:
    """The base of arrays, and of what stands in for them."""

    __slots__ = ()

    __add__, __radd__, __iadd__ = _binary("add", "add")
    __sub__, __rsub__, __isub__ = _binary("subtract", "sub")
    __mul__, __rmul__, __imul__ = _binary("multiply", "mul")
    __truediv__, __rtruediv__, __itruediv__ = _binary("divide", "truediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary("floor_divide", "floordiv")
    __mod__, __rmod__, __imod__ = _binary("remainder", "mod")
    __pow__, __rpow__, __ipow__ = _binary("pow", "pow")
    __and__, __rand__, __iand__ = _binary("bitwise_and", "and")
    __or__, __ror__, __ior__ = _binary("bitwise_or", "or")
    __xor__, __rxor__, __ixor__ = _binary("bitwise_xor", "xor")
    __lshift__, __rlshift__, __ilshift__ = _binary("bitwise_left_shift", "lshift")
    __rshift__, __rrshift__, __irshift__ = _binary("bitwise_right_shift", "rshift")
    __lt__ = _forward("less")
    __le__ = _forward("less_equal")
    __gt__ = _forward("greater")
    __ge__ = _forward("greater_equal")
    __eq__ = _equality("equal")  # type: ignore[assignment]
    __ne__ = _equality("not_equal")  # type: ignore[assignment]
    __neg__ = _unary("negative")
    __pos__ = _unary("positive")
    __abs__ = _unary("abs")
    __invert__ = _unary("bitwise_invert")

    def __divmod__(self: Any, other: Array | ArrayLike, /) -> tuple[Array, Array]:
        return NotImplemented if defers_to(other) else xp.divmod(self, other)

    def __rdivmod__(self: Any, other: Array | ArrayLike, /) -> tuple[Array, Array]:
        return NotImplemented if defers_to(other) else xp.divmod(other, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """Run a NumPy ufunc on the device, or raise: nothing is quietly computed on the host."""
        if any(_has_own(each, _UFUNCS) for each in inputs):
            return NotImplemented
        name = ufunc.__name__
        function = getattr(xp, name, None) if getattr(np, name, None) is ufunc else None
        if method != "__call__":
            name, function = f"{name}.{method}", getattr(function, method, None)
        if function is None:
            raise ArgumentError(
                f"the ufunc {name} has no device version; to compute on the host, {ON_THE_HOST}"
            )
        known = {"out"} if name == "divmod" else {"out", "dtype", "axis", "keepdims"}
        if method == "reduce" or (method == "__call__" and ufunc.signature is None):
            known |= {"where", "initial"}
        if unknown := options.keys() - known:
            raise ArgumentError(
                f"{name} takes no {min(unknown)}= for device arrays; "
                f"to compute on the host, {ON_THE_HOST}"
            )
        if len(options.get("out", ())) == 1:
            (options["out"],) = options["out"]
        return function(*inputs, **options)

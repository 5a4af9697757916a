"""Python's operators and NumPy's ufuncs, in terms of the namespace's functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

import pyocl.array as xp
from pyocl._core.peer import refuse_pyopencl
from pyocl.errors import ArgumentError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from pyocl.array._array import Array

    Operator = Callable[[Any, Array | ArrayLike], Array]


def defers_to(other: object) -> bool:
    """Whether ``other`` is no array data, and so should have its own operator tried."""
    if isinstance(other, (Operators, float, int, complex, list, tuple, range)):
        return False
    refuse_pyopencl(other, "the other operand")
    return getattr(other, "__array_ufunc__", True) is None or not hasattr(other, "__array__")


def _unary(name: str) -> Callable[[Any], Array]:
    def operator(self: Any) -> Any:
        return getattr(xp, name)(self)

    return operator


def _forward(name: str) -> Operator:
    def operator(self: Any, other: Any, /) -> Any:
        if type(other) is type(self):
            return getattr(xp, name)._of_pair(self, other)
        return NotImplemented if defers_to(other) else getattr(xp, name)(self, other)

    return operator


def _equality(name: str) -> Callable[[Any, object], Array]:
    def operator(self: Any, other: Any, /) -> Any:
        # Deferring would end in Python's comparison of identities, where NumPy compares elements.
        if getattr(other, "__array_ufunc__", True) is None:
            return NotImplemented
        return getattr(xp, name)(self, other)

    return operator


def _binary(name: str) -> tuple[Operator, Operator, Operator]:
    """Return the forward, reflected and in-place operators."""

    def reflected(self: Any, other: Any, /) -> Any:
        return NotImplemented if defers_to(other) else getattr(xp, name)(other, self)

    def in_place(self: Any, other: Any, /) -> Any:
        return getattr(xp, name)(self, other, out=self)

    return _forward(name), reflected, in_place


class Operators:
    """The base of arrays, and of what stands in for them."""

    __slots__ = ()

    __add__, __radd__, __iadd__ = _binary("add")
    __sub__, __rsub__, __isub__ = _binary("subtract")
    __mul__, __rmul__, __imul__ = _binary("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _binary("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary("floor_divide")
    __mod__, __rmod__, __imod__ = _binary("remainder")
    __pow__, __rpow__, __ipow__ = _binary("pow")
    __and__, __rand__, __iand__ = _binary("bitwise_and")
    __or__, __ror__, __ior__ = _binary("bitwise_or")
    __xor__, __rxor__, __ixor__ = _binary("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _binary("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _binary("bitwise_right_shift")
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
        name = ufunc.__name__
        function = getattr(xp, name, None) if getattr(np, name, None) is ufunc else None
        if method != "__call__":
            name, function = f"{name}.{method}", getattr(function, method, None)
        if function is None:
            raise ArgumentError(
                f"the ufunc {name} has no device version; pass it x.get() to compute on the host"
            )
        known = {"out"} if name == "divmod" else {"out", "dtype", "axis", "keepdims"}
        if method == "reduce" or (method == "__call__" and ufunc.signature is None):
            known |= {"where", "initial"}
        if unknown := options.keys() - known:
            raise ArgumentError(
                f"{name} takes no {min(unknown)}= for device arrays; "
                "use xp.where and astype(), or pass it x.get() to compute on the host"
            )
        if len(options.get("out", ())) == 1:
            (options["out"],) = options["out"]
        return function(*inputs, **options)

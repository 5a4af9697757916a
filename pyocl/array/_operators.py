"""Python's operators, in terms of the namespace's functions."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyocl._core.base import refuse_pyopencl
from pyocl.array import _namespace as xp
from pyocl.array._base import interface, is_scipy_matrix
from pyocl.array._base.array import Array, is_scalar, view_of
from pyocl.array._dispatch import array_function, array_ufunc, overrides
from pyocl.array._indexing.subscripts import get_item, set_item
from pyocl.array._math.operation import apply_known, without_options
from pyocl.errors import ArgumentError, InvalidValue

Operator = Callable[[Any, Array | ArrayLike], Array]

EXTENSIONS = ("emath", "fft", "lib", "linalg", "polynomial", "random", "special", "testing")
"""The modules of `pyocl.array` that load on first use."""
API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_UFUNCS = "__array_ufunc__"


def _refuse_subclass(other: object, method: str = _UFUNCS) -> None:
    # A masked array's operators are NumPy's as long as nothing is masked, which the upload checks.
    if overrides(other, _UFUNCS) or (overrides(other, method) and not np.ma.isMaskedArray(other)):
        raise ArgumentError(
            f"a {type(other).__name__} has arithmetic of its own, which the device lacks; "
            "combine it with x.get(), or for elementwise arithmetic pass np.asarray(other)"
        )


def _repeats(scalar: object, other: object, method: str) -> bool:
    """Whether a scalar is to repeat a list, as in ``[0] * count``."""
    return method in ("__mul__", "__rmul__") and type(other) in (list, tuple) and is_scalar(scalar)


def _defers_to(other: object, method: str = _UFUNCS) -> bool:
    """Whether ``other`` is no array data, and so should have its own operator tried.

    ``method`` is the name of that operator.
    """
    if isinstance(other, (Operators, float, int, complex, list, tuple, range)):
        return False
    refuse_pyopencl(other, "the other operand")
    _refuse_subclass(other, method)
    return getattr(other, "__array_ufunc__", True) is None or not hasattr(other, "__array__")


def _unary(ufunc: Any) -> Callable[[Any], Array]:
    apply: Callable[[Any], Array] = without_options(ufunc)
    return lambda self: apply(self)


def _forward(ufunc: Any, on_host: Callable[[Any, Any], Any], method: str = _UFUNCS) -> Operator:
    apply = without_options(ufunc)

    def forward(self: Any, other: Any, /) -> Any:
        if (result := apply_known(ufunc, (self, other), False)) is not None:
            return result
        if is_scipy_matrix(other):  # its operators take only NumPy's arrays and scalars
            return on_host(self.get(), other)
        defers = _repeats(self, other, method) or _defers_to(other, method)
        return NotImplemented if defers else apply(self, other)

    return forward


def _equality(ufunc: Any) -> Callable[[Any, object], Array]:
    apply = without_options(ufunc)

    def compare(self: Any, other: Any, /) -> Any:
        # Deferring would end in Python's comparison of identities, where NumPy compares elements.
        if getattr(other, "__array_ufunc__", True) is None:
            return NotImplemented
        _refuse_subclass(other)
        return apply(self, other)

    return compare


def _binary(ufunc: Any, stem: str) -> tuple[Operator, Operator, Operator]:
    """Return the forward, reflected and in-place operators."""
    apply, method = without_options(ufunc), f"__{stem}__"
    on_host = getattr(operator, method)

    def reflected(self: Any, other: Any, /) -> Any:
        if (result := apply_known(ufunc, (other, self), False)) is not None:
            return result
        if is_scipy_matrix(other):
            return on_host(other, self.get())
        defers = _repeats(self, other, method) or _defers_to(other, method)
        return NotImplemented if defers else apply(other, self)

    def in_place(self: Any, other: Any, /) -> Any:
        # ``scalar += x`` binds a new array, so that other names keep the old value.
        if not view_of(self).shape and is_scalar(self):
            return NotImplemented
        if isinstance(other, np.ndarray):
            _refuse_subclass(other)
        return apply(self, other, out=self)

    return _forward(ufunc, on_host, f"__r{stem}__"), reflected, in_place


@interface.attached_to(interface.Operators)
class Operators:
    """The operators of arrays."""

    __slots__ = ()

    __getitem__ = get_item
    __setitem__ = set_item

    __add__, __radd__, __iadd__ = _binary(xp.add, "add")
    __sub__, __rsub__, __isub__ = _binary(xp.subtract, "sub")
    __mul__, __rmul__, __imul__ = _binary(xp.multiply, "mul")
    __truediv__, __rtruediv__, __itruediv__ = _binary(xp.divide, "truediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary(xp.floor_divide, "floordiv")
    __mod__, __rmod__, __imod__ = _binary(xp.remainder, "mod")
    __pow__, __rpow__, __ipow__ = _binary(xp.pow, "pow")
    __and__, __rand__, __iand__ = _binary(xp.bitwise_and, "and")
    __or__, __ror__, __ior__ = _binary(xp.bitwise_or, "or")
    __xor__, __rxor__, __ixor__ = _binary(xp.bitwise_xor, "xor")
    __lshift__, __rlshift__, __ilshift__ = _binary(xp.bitwise_left_shift, "lshift")
    __rshift__, __rrshift__, __irshift__ = _binary(xp.bitwise_right_shift, "rshift")
    __lt__ = _forward(xp.less, operator.lt)
    __le__ = _forward(xp.less_equal, operator.le)
    __gt__ = _forward(xp.greater, operator.gt)
    __ge__ = _forward(xp.greater_equal, operator.ge)
    __eq__ = _equality(xp.equal)  # type: ignore[assignment]
    __ne__ = _equality(xp.not_equal)  # type: ignore[assignment]
    __neg__ = _unary(xp.negative)
    __pos__ = _unary(xp.positive)
    __abs__ = _unary(xp.abs)
    __invert__ = _unary(xp.bitwise_invert)

    def __divmod__(self: Any, other: Array | ArrayLike, /) -> tuple[Array, Array]:
        return NotImplemented if _defers_to(other) else xp.divmod(self, other)

    def __rdivmod__(self: Any, other: Array | ArrayLike, /) -> tuple[Array, Array]:
        return NotImplemented if _defers_to(other) else xp.divmod(other, self)

    def __matmul__(self: Any, other: Array | ArrayLike, /) -> Array:
        return NotImplemented if _defers_to(other) else xp.matmul(self, other)

    def __rmatmul__(self: Any, other: Array | ArrayLike, /) -> Array:
        return xp.matmul(other, self)

    def __imatmul__(self: Any, other: Array | ArrayLike, /) -> Array:
        return xp.matmul(self, other, out=self)

    def __contains__(self: Any, value: Any) -> bool:
        return bool(xp.any(xp.equal(self, value)))

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in API_VERSIONS:
            raise InvalidValue(f"api_version must be one of {API_VERSIONS}, not {api_version!r}")
        return sys.modules[__package__]

    __array_function__ = array_function
    __array_ufunc__ = array_ufunc

"""Fit a preconditioner to a solve's vectors: one on the host, or one in single precision."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import converted, element, formula, pointer, real_part
from pyocl._engines.elementwise import ElementwiseKernel
from pyocl.errors import InvalidValue
from pyocl.solvers._base import (
    Builtin,
    Composite,
    Operator,
    PassWriter,
    Space,
    Step,
    V,
    checked_operator,
    for_space,
    local_part,
    solver_dtype,
)

_DOUBLE = canonical("float64")
_UNITS = np.dtype([("x", _DOUBLE), ("y", _DOUBLE)])
"""The factors before and after a product in single precision, as a ``double2``."""


def adapted(name: str, given: Any, space: Space[V], columns: Space[V] | None = None) -> Operator[V]:
    """Return ``given`` as an operator into ``space``, from ``columns`` if those are others."""
    function, source = space.function, columns or space
    if is_on_host(given):
        host = HostOperator(name, given, space, source)
        return for_space(host, space, source)
    real = real_part(space.dtype)
    checked: Operator[Any] = checked_operator(
        function, name, given, real, space.stream, is_square=columns is None
    )
    space.check_layout(name, checked)
    dtype, shape = solver_dtype(function, name, checked.dtype), (space.size, source.size)
    if tuple(checked.shape) != shape or not np.can_cast(dtype, space.dtype):
        raise InvalidValue(
            f"{function}: '{name}' is {dtype} of shape {checked.shape}, "
            f"but the system is {space.dtype} of shape {shape}"
        )
    if real_part(dtype) == real:
        return for_space(checked, space, source)
    return InSinglePrecision(checked, space, source)


def is_on_host(given: object) -> bool:
    """Whether this is like SciPy's ``LinearOperator``, or like the result of its ``spilu``."""
    has_product = hasattr(given, "matvec") or hasattr(given, "solve")
    is_other = isinstance(given, type) or hasattr(given, "apply")
    return has_product and hasattr(given, "shape") and not is_other


def host_dtype(given: Any) -> DType | None:
    """Return a host operator's dtype, or None if it takes any."""
    dtype = getattr(given, "dtype", None)
    if dtype is None and not hasattr(given, "matvec"):
        # SciPy's factors do not tell, but convert single precision to their own.
        dtype = given.solve(np.zeros(given.shape[1], np.float32)).dtype
    return canonical(dtype) if dtype is not None and np.dtype(dtype).char in "fdFD" else None


class HostOperator(Builtin):
    """Copies a vector to the host and the product back. Each rank maps its own rows."""

    def __init__(self, name: str, given: Any, space: Space[Any], columns: Space[Any]) -> None:
        self._subject = f"{space.function}: '{name}'"
        self._multiply = given.matvec if hasattr(given, "matvec") else given.solve
        self.shape, local_shape = (space.size, columns.size), (space.local_size, columns.local_size)
        if tuple(given.shape) != local_shape:
            whose = "the system" if space.group.partition is None else "this rank's block"
            raise InvalidValue(
                f"{self._subject} has shape {given.shape}, but {whose} has {local_shape}"
            )
        real, own = real_part(space.dtype), host_dtype(given)
        self._own = real if own is None else own
        if self._own.kind == "c" != space.dtype.kind:
            raise InvalidValue(f"{self._subject} is {own}, but the system is {space.dtype}")
        self.dtype = space.dtype if self._own.kind == "c" else real

    def apply(self, x: Any, *, out: Any) -> None:
        vector, target = local_part(x).get(), local_part(out)
        largest = float(np.abs(vector).max(initial=0))
        if not 0 < largest < math.inf:  # A solver that has stopped may pass anything.
            target[...] = largest and math.nan
            return
        unit = 1.0
        if self._own.itemsize < vector.itemsize:
            unit = 2.0 ** min(max(math.frexp(largest)[1], -1022), 1022)
        image = np.asarray(self._multiply((vector / unit).astype(self._own)))
        if image.size != target.size or not np.can_cast(image.dtype, self.dtype, "same_kind"):
            raise InvalidValue(
                f"{self._subject} returned {image.dtype} of shape {image.shape}, but should give "
                f"{self._own} of shape {target.shape}"
            )
        with np.errstate(over="ignore"):
            target[...] = image.reshape(-1).astype(self.dtype) * unit


class InSinglePrecision(Composite[V]):
    """Rounds a vector for a single-precision operator, in units that keep it within range."""

    def __init__(self, operator: Operator[V], space: Space[V], columns: Space[V]) -> None:
        super().__init__(space)
        self.shape, self._columns = operator.shape, columns
        self._single = canonical("complex64" if space.dtype.kind == "c" else "float32")
        rows, columns = (replace(each, dtype=self._single) for each in (space, columns))
        self._x, self._out, self._units = columns.zeros(), rows.zeros(), space.record(_UNITS)
        self._product = rows.bind_product(for_space(operator, rows, columns), self._x, self._out)

    def uses_lower_precision(self) -> bool:
        return True

    def _steps(self, x: V, out: V) -> list[Step]:
        columns, units = self._columns, self._units
        measure = PassWriter(columns, state_type="double2", state=units, x=x)(
            "total.size += ROUGH_ABS(x)",
            "const int exponent = clamp(ilogb(total.size), -MAX_EXPONENT, MAX_EXPONENT);"
            "*state = (double2)(ldexp(1.0, -exponent), ldexp(1.0, exponent))",
        )
        return [
            measure,
            columns.bind(_scaled_copy(columns.dtype, self._single, "x"), x, self._x, units),
            self._product,
            self._space.bind(_scaled_copy(self._single, columns.dtype, "y"), self._out, out, units),
        ]


@cache
def _scaled_copy(source: DType, target: DType, unit: str) -> ElementwiseKernel:
    double = np.result_type(source, target)
    value, units = converted(element(0, source), double), pointer(2, _DOUBLE, "double2")
    scaled = formula(f"value * (*units).{unit}", double, value=value, units=units)
    return ElementwiseKernel({1: converted(scaled, target)})

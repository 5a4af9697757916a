"""The passes between a solver's vectors and the scaled ones of the cycle."""

from __future__ import annotations

from functools import cache
from typing import Any

from pyocl._dtypes import DType
from pyocl._engines.base import Node, converted, element, formula, pointer, real_part
from pyocl._engines.elementwise import ElementwiseKernel
from pyocl._engines.reduce import Reduction, extreme
from pyocl.solvers._base import preamble

# The largest element of the cycle's right side. It leaves single precision room above for the
# solution, and more below for rows that are far smaller.
PEAK = "0x1p40"


@cache
def find_unit(dtype: DType) -> Reduction:
    """Takes ``scale, b, units``. The cycle is to work in ``units[0]``, whose inverse follows."""
    real = real_part(dtype)
    size = _formula("ROUGH_ABS(MUL(scale, b))", real, dtype, scale=0, b=1)
    finish = (
        f"state[0] = ldexp(1 / {PEAK}, clamp(ilogb(total.peak), -MAX_EXPONENT + 40, MAX_EXPONENT));"
        "state[1] = 1 / state[0]"
    )
    return Reduction(
        extreme(real, largest=True), {"peak": size}, {}, finish=finish, state_type="REAL"
    )


@cache
def enter(dtype: DType, working: DType) -> ElementwiseKernel:
    """Takes ``scale, b, units, r, x``."""
    value = converted(_formula("MUL(scale, b) * units[1]", dtype, dtype, scale=0, b=1), working)
    return ElementwiseKernel({3: value, 4: value}, role="enter cycle")


@cache
def leave(dtype: DType, working: DType) -> ElementwiseKernel:
    """Takes ``scale, x, units, out``."""
    value = formula(
        "x * units[0] * ABS(scale)",
        dtype,
        helpers=(preamble(dtype),),
        is_vector=dtype.kind == "f",
        scale=element(0, dtype),
        x=converted(element(1, working), dtype),
        units=pointer(2, real_part(dtype)),
    )
    return ElementwiseKernel({3: value}, role="leave cycle")


def _formula(value: str, result: DType, dtype: DType, **places: int) -> Node:
    inputs: dict[str, Any] = {name: element(at, dtype) for name, at in places.items()}
    if "units" in value:
        inputs["units"] = pointer(2, real_part(dtype))
    return formula(value, result, helpers=(preamble(dtype),), is_vector=dtype.kind == "f", **inputs)

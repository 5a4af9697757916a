"""The Euclidean norm in one pass, without overflow or underflow.

Every element is squared at three scales, and the largest sum that stayed finite gives the result.
That is cheaper than sorting the elements by size, and partial sums still combine by adding.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from pyocl._dtypes import DType, c_name
from pyocl._engines.base import (
    Function,
    cast,
    element,
    formula,
    real_literal,
    real_part,
    working_dtype,
)
from pyocl._engines.reduce.operations import Reducer, total
from pyocl._engines.reduce.reduce import Reduction


def _scales(real: DType) -> tuple[dict[str, str], str, str]:
    """Return the C for ``x`` at each scale, and the factors of the first and the last."""
    info = np.finfo(real)
    # The smallest subnormal number gets a normal square, and the largest number a finite one.
    up = real_literal(real, 2.0 ** (info.nmant - info.minexp // 2))
    down = real_literal(real, 2.0 ** -((info.maxexp + info.nmant + 1) // 2))
    # Far too small to matter when the third sum is used. It keeps the squares of ordinary numbers
    # from being subnormal there, which stalls a CPU.
    floor = real_literal(real, 2.0 ** (info.minexp // 2))
    return {"large": f"x * {up}", "plain": "x", "small": f"fabs(x) * {down} + {floor}"}, up, down


@cache
def euclidean_norm(dtype: DType, result: DType) -> Reducer:
    """Return the 2-norm over any axes, in the floating-point ``result``."""
    real = working_dtype(result)
    scaled, up, down = _scales(real)
    start = f"const {c_name(real)} x = {cast('given', dtype, real)};" if dtype.kind in "biu" else ""
    square = "y.x * y.x + y.y * y.y" if dtype.kind == "c" else "y * y"
    terms = tuple(
        Function(
            f"{name} square",
            ("given" if start else "x",),
            square,
            f"{start} const __typeof__(x) y = {value};",
            is_vector=dtype == real,
        )
        for name, value in scaled.items()
    )
    chosen = "(isfinite(values[0]) ? {} : isfinite(values[1]) ? {} : {})".format
    squares = chosen("values[0]", "values[1]", "values[2]")
    scale = chosen(*(f"(SIZED(Value))(1 / {each})" for each in (up, 1, down)))
    return total(real)._replace(result=result, terms=terms, join=f"sqrt{squares} * {scale}")


@cache
def norm_reduction(dtype: DType) -> Reduction:
    """Return the reduction ``(x, result)`` that stores the 2-norm, in ``real_part(dtype)``."""
    real = real_part(dtype)
    scaled, up, down = _scales(real)
    x = element(0, dtype)
    terms = {
        name: formula(f"({value}) * ({value})", dtype, is_vector=True, may_contract=True, x=x)
        for name, value in scaled.items()
    }
    # The real and the imaginary parts are summed side by side.
    whole = "{0} = total.{0}.x + total.{0}.y" if dtype.kind == "c" else "{0} = total.{0}"
    finish = (
        f"const {c_name(real)} {', '.join(map(whole.format, terms))};"
        f"*state = isfinite(large) ? sqrt(large) * (1 / {up})"
        f" : isfinite(plain) ? sqrt(plain) : sqrt(small) * (1 / {down})"
    )
    return Reduction(total(dtype), terms, {}, finish=finish, state_type=c_name(real))

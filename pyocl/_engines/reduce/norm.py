"""The Euclidean norm in one pass, without overflow or underflow.

Every element is squared at three scales, and the largest sum that stayed finite gives the result.
That is cheaper than sorting the elements by size, and partial sums still combine by adding.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from pyocl._dtypes import DType, c_name
from pyocl._engines.base import element, formula, real_literal, real_part
from pyocl._engines.reduce.operations import total
from pyocl._engines.reduce.reduce import Reduction


@cache
def norm_reduction(dtype: DType) -> Reduction:
    """Return the reduction ``(x, result)`` that stores the 2-norm, in ``real_part(dtype)``."""
    real = real_part(dtype)
    info = np.finfo(real)
    # The smallest subnormal number gets a normal square, and the largest number a finite one.
    up = real_literal(real, 2.0 ** (info.nmant - info.minexp // 2))
    down = real_literal(real, 2.0 ** -((info.maxexp + info.nmant + 1) // 2))
    # Far too small to matter when the third sum is used. It keeps the squares of ordinary numbers
    # from being subnormal there, which stalls a CPU.
    floor = real_literal(real, 2.0 ** (info.minexp // 2))
    scaled = {"large": f"x * {up}", "plain": "x", "small": f"fabs(x) * {down} + {floor}"}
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

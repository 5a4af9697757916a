"""The Euclidean norm as a reduction."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from pyocl._dtypes import c_name
from pyocl._engines.base.arithmetic import real_part
from pyocl._engines.base.source import read_beside, specialise
from pyocl._engines.elementwise.traversal import Parameter, Role
from pyocl._engines.reduce.reduction import Reduction, Total

_SUMS = ("enlarged", "plain", "reduced")


@cache
def norm(dtype: np.dtype[Any]) -> Reduction:
    """Return the reduction ``(x, result)`` that stores the 2-norm, in ``real_part(dtype)``."""
    real = real_part(dtype)
    info = np.finfo(real)
    exponents = {
        # The smallest subnormal number gets a normal square, and the largest number a finite one.
        "SCALE_UP": info.nmant - info.minexp // 2,
        "SCALE_DOWN": -((info.maxexp + info.nmant + 1) // 2),
        "FLOOR": info.minexp // 2,
    }
    suffix = "f" if real.itemsize == 4 else ""
    defines = {name: f"0x1p{exponent}{suffix}" for name, exponent in exponents.items()}
    # The real and the imaginary parts are summed side by side.
    whole = "total.{0}.x + total.{0}.y" if dtype.kind == "c" else "total.{0}"
    return Reduction(
        [Parameter(Role.READ, "x", dtype), Parameter(Role.POINTER, "result", real)],
        [Total(name, dtype) for name in _SUMS],
        "ADD_SQUARE(total, x)",
        vector_body=True,
        finish=f"*result = norm_of_sums({', '.join(map(whole.format, _SUMS))})",
        preamble=specialise({"REAL": c_name(real), **defines}, read_beside(__file__, "norm.cl")),
    )

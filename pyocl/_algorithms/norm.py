"""The Euclidean norm as a reduction."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from pyocl._algorithms.reduction import Reduction, Total
from pyocl._algorithms.traversal import Parameter, Role
from pyocl._dtypes import c_name
from pyocl._runtime.source import read_beside, specialise


@cache
def norm(dtype: np.dtype[Any]) -> Reduction:
    """Return the reduction ``(x, result)`` that stores the 2-norm of real ``x``."""
    info = np.finfo(dtype)
    digits = info.nmant + 1
    exponents = {
        "TINY_BELOW": math.ceil(info.minexp / 2),
        "HUGE_ABOVE": (info.maxexp - digits + 1) // 2,
        "SCALE_UP": -((info.minexp + 1 - digits) // 2),
        "SCALE_DOWN": -math.ceil((info.maxexp + digits - 1) / 2),
    }
    suffix = "f" if dtype.itemsize == 4 else ""
    defines = {name: f"0x1p{exponent}{suffix}" for name, exponent in exponents.items()}
    return Reduction(
        [Parameter(Role.READ, "x", dtype), Parameter(Role.POINTER, "result", dtype)],
        [Total("tiny", dtype), Total("middle", dtype), Total("huge", dtype)],
        "ADD_SQUARE(total, x)",
        vector_body=True,
        finish="*result = norm_of_sums(total.tiny, total.middle, total.huge)",
        preamble=specialise({"REAL": c_name(dtype), **defines}, read_beside(__file__, "norm.cl")),
    )

"""What the solvers' kernels share: statuses, arithmetic for any dtype, and the layout of state."""

from __future__ import annotations

import enum
import math
from pathlib import Path

import numpy as np

from pyocl._dtypes import DType, c_name
from pyocl._engines.base.arithmetic import real_part
from pyocl._engines.base.source import read_beside, specialise
from pyocl._engines.reduce.reduction import struct_dtype

__all__ = ["MAX_BATCH", "Status", "preamble", "struct_dtype", "unit_near"]

MAX_BATCH = 64
"""The most steps between two looks at the device, whose state keeps as many residuals."""


class Status(enum.IntEnum):
    """What a method has concluded on the device."""

    RUNNING = 0
    SMALL_RESIDUAL = 1
    BREAKDOWN = 2
    NOT_FINITE = 3
    DIVERGENCE = 4


def preamble(dtype: DType, *files: str, **defines: object) -> str:
    """Return scalars.cl for ``dtype``, and then these kernel files of the solvers' folder."""
    common = {
        "SCALAR": c_name(dtype),
        "REAL": c_name(real_part(dtype)),
        "IS_COMPLEX": int(dtype.kind == "c"),
        "MAX_BATCH": MAX_BATCH,
        **{status.name: status.value for status in Status},
    }
    folder = Path(__file__).parents[1]
    parts = (read_beside(str(next(folder.rglob(name))), name) for name in ("scalars.cl", *files))
    return specialise(common | defines, *parts)


def unit_near(norm: float, dtype: DType) -> float:
    """Return a power of two to measure a vector in, so that its inner products stay in range."""
    limit = -int(np.finfo(dtype).minexp)
    return 2.0 ** min(max(math.frexp(norm)[1], -limit), limit)

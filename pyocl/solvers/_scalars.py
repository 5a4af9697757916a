"""What the solvers' kernels share: statuses, arithmetic for any dtype, and the layout of state."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyocl._algorithms.arithmetic import real_part
from pyocl._dtypes import DType, c_name
from pyocl._runtime.source import read_beside, specialise

MAX_BATCH = 32
"""The most steps between two looks at the device, whose state keeps as many residuals."""


class Status(enum.IntEnum):
    """What a method has concluded on the device."""

    RUNNING = 0
    SMALL_RESIDUAL = 1
    BREAKDOWN = 2
    NOT_FINITE = 3


def preamble(dtype: DType, *files: str, **defines: object) -> str:
    """Return scalars.cl for ``dtype``, and then these kernel files of the solvers' folder."""
    common = {
        "SCALAR": c_name(dtype),
        "REAL": c_name(real_part(dtype)),
        "IS_COMPLEX": int(dtype.kind == "c"),
        "MAX_BATCH": MAX_BATCH,
        **{status.name: status.value for status in Status},
    }
    parts = (read_beside(__file__, name) for name in ("scalars.cl", *files))
    return specialise(common | defines, *parts)


def struct_dtype(fields: Sequence[tuple[Any, ...]]) -> DType:
    """Lay out NumPy fields as OpenCL C does, which aligns a complex number to its whole size."""
    formats = [np.dtype((field[1], field[2:] and field[2])) for field in fields]
    offsets, end = [], 0
    for each in formats:
        offsets.append(end + -end % each.base.itemsize)
        end = offsets[-1] + each.itemsize
    size = end + -end % max(each.base.itemsize for each in formats)
    names = [field[0] for field in fields]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


def unit_near(norm: float, dtype: DType) -> float:
    """Return a power of two to measure a vector in, so that its inner products stay in range."""
    limit = -int(np.finfo(dtype).minexp)
    return 2.0 ** min(max(math.frexp(norm)[1], -limit), limit)

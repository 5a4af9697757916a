"""What the solvers' kernels share: statuses, arithmetic for any dtype, and the layout of state."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pyocl._dtypes import DType
from pyocl._engines.base import defines, real_literal, real_part

MAX_BATCH = 64
"""The most steps between two looks at the device, whose state keeps as many residuals."""


class Status(enum.IntEnum):
    """What a method has concluded on the device."""

    RUNNING = 0
    SMALL_RESIDUAL = 1
    BREAKDOWN = 2
    NOT_FINITE = 3
    DIVERGENCE = 4


def preamble(dtype: DType, *files: str, **macros: object) -> str:
    """Return scalars.cl for ``dtype``, and then these kernel files of the solvers' folder."""
    real, info = real_part(dtype), np.finfo(dtype)
    common = {
        "SCALAR": dtype,
        "REAL": real,
        "IS_COMPLEX": int(dtype.kind == "c"),
        "EPSILON": real_literal(real, float(info.eps)),
        "MAX_EXPONENT": -info.minexp,
        "MAX_BATCH": MAX_BATCH,
        **{status.name: status.value for status in Status},
    }
    names = [*["complex_scalars.cl"] * (dtype.kind == "c"), "scalars.cl", *files]
    return "\n".join([defines(common | macros), *map(_text_of, names)])


@cache
def _text_of(file: str) -> str:
    [path] = Path(__file__).parents[1].glob(f"*/{file}")
    return path.read_text(encoding="utf-8")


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


@cache
def state_dtype(dtype: DType, reals: str, *, numbers: str = "", integers: str = "") -> DType:
    """Mirror a method's ``State``, given the names of its own fields of each type."""
    real = real_part(dtype)
    groups = ((numbers, dtype), (f"status {integers}", np.int32), (reals, real))
    fields = [(name, each) for names, each in groups for name in names.split()]
    return struct_dtype([("steps", np.int64), *fields, ("residuals", real, MAX_BATCH)])


def unit_near(norm: float, dtype: DType) -> float:
    """Return a power of two to measure a vector in, so that its inner products stay in range."""
    limit = -int(np.finfo(dtype).minexp)
    return 2.0 ** min(max(math.frexp(norm)[1], -limit), limit)

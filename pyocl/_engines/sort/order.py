"""The host's side of ``order.cl``."""

from __future__ import annotations

from functools import cache

import numpy as np

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import View, real_part
from pyocl._engines.elementwise import copied, dense


def comparable(view: View) -> View:
    """Return contiguous elements whose bits tell their order: every true bool has the byte 1."""
    if view.dtype.kind != "b":
        return dense(view)
    return View(view.stream, copied(view, canonical(np.uint8)).block, view.dtype, view.shape)


@cache
def order_arguments(dtype: DType, descending: bool = False) -> tuple[int, int]:
    """Return the ``ORDER_PARAMETERS`` for a real dtype, or for the parts of a complex one."""
    part = real_part(dtype)
    sign = 1 << 8 * part.itemsize - 1
    flip = (sign if part.kind == "i" else 0) ^ (2 * sign - 1 if descending else 0)
    infinity = int(part.type(np.inf).view(f"u{part.itemsize}")) if part.kind == "f" else 0
    return flip, infinity


@cache
def word_dtype(dtype: DType) -> DType:
    """Return the ``WORD`` that holds the bits of a number, or of a complex number's part."""
    return canonical(f"u{real_part(dtype).itemsize}")

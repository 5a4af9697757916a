"""Sliced ELLPACK: strips of rows side by side, each padded to its own longest row."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyocl._dtypes import DType
from pyocl._engines.base import real_part
from pyocl._runtime import Stream
from pyocl.array._base import view_of
from pyocl.sparse._formats.format import Product, Variant, format_spec
from pyocl.sparse._formats.rows import Rows
from pyocl.sparse._formats.strips import STRIP_CONSTANTS, StripFormat
from pyocl.sparse._formats.survey import Survey, surveyed


def strip_height(dtype: DType, stream: Stream) -> int:
    """Return the rows in a strip: a GPU's warp, or as many as fill a vector of 16 reals."""
    if not stream.traits.is_cpu:
        return 32
    return 8 if dtype.kind == "c" else 16


class SlicedELL(StripFormat):
    """``sell.cl`` describes the layout."""

    name = "sell"
    spec = format_spec(name, *STRIP_CONSTANTS, "SELECTOR")
    _sizes_per_strip = 2
    _remedy = "it suits many rows of similar length, so use format='csr'"

    def __init__(self, rows: Rows, survey: Survey | None = None) -> None:
        stream = view_of(rows.data).stream
        height = strip_height(rows.data.dtype, stream)
        team = height if stream.traits.has_warps else 1
        super().__init__(rows, survey or surveyed(rows, height), height, 5 * height, team)

    def _constants(self) -> dict[str, object]:
        return {"SELECTOR": "long" if real_part(self.dtype).itemsize == 8 else "int"}

    def product(self, variant: Variant) -> Product:
        return self._product(variant, self.shape[0], self.shape[1])

    def _parts(self, *totals: int) -> list[tuple[np.dtype[Any], int]]:
        slots, words = totals
        return [(self.index, words), (self.dtype, slots * self.height + 1)]

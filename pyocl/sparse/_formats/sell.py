"""Sliced ELLPACK: strips of rows side by side, each padded to its own longest row."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pyocl._dtypes import DType, c_name
from pyocl._engines.base import Function, View, real_part, with_macros
from pyocl._runtime import Stream
from pyocl.array._base import view_of
from pyocl.sparse._formats.format import Product, RowProduct, Variant, format_spec
from pyocl.sparse._formats.rows import Rows
from pyocl.sparse._formats.strips import GPU_MAX_BATCH, STRIP_CONSTANTS, StripFormat
from pyocl.sparse._formats.survey import Survey, surveyed

# Up to these sizes a GPU is bound by its launches. Beyond them the product's own kernel is faster.
MAX_INLINED_ENTRIES, MAX_INLINED_ROW = 1 << 20, 16


def strip_height(dtype: DType, stream: Stream) -> int:
    """Return the rows in a strip: a GPU's warp, or as many as fill a vector of 16 reals."""
    if not stream.traits.is_cpu:
        return 32
    return 8 if dtype.kind == "c" else 16


class SlicedELL(StripFormat):
    """``sell_rows.cl`` describes the layout."""

    name = "sell"
    spec = format_spec(name, *STRIP_CONSTANTS, "SELECTOR")
    _sizes_per_strip = 2
    _remedy = "it suits many rows of similar length, so use format='csr'"

    def __init__(self, rows: Rows, survey: Survey | None = None) -> None:
        stream = view_of(rows.data).stream
        height = strip_height(rows.data.dtype, stream)
        team = height if stream.traits.has_warps else 1
        survey = survey or surveyed(rows, height)
        super().__init__(rows, survey, height, 5 * height, team)
        self._is_small = self.nnz <= MAX_INLINED_ENTRIES and survey.longest <= MAX_INLINED_ROW

    def _constants(self) -> dict[str, object]:
        return {"SELECTOR": "long" if real_part(self.dtype).itemsize == 8 else "int"}

    def product(self, variant: Variant) -> Product:
        return self._product(variant, self.shape[0], self.shape[1])

    def row_product(self, x: View) -> RowProduct | None:
        if self.stream.traits.is_cpu or x.dtype.kind == "c" or not self._is_small:
            return None
        return RowProduct(_row_function(self.dtype, self.index, self.height), (*self._arrays, x))

    def _parts(self, *totals: int) -> list[tuple[np.dtype[Any], int]]:
        slots, words = totals
        return [(self.index, words), (self.dtype, slots * self.height + 1)]


@cache
def _row_function(dtype: DType, index: DType, height: int) -> Function:
    macros = {
        "VALUE": dtype,
        "Sum": dtype,
        "INDEX": index,
        "INDEX_PAIR": f"{c_name(index)}2",
        "HEIGHT": height,
        "BATCH": GPU_MAX_BATCH,
        "X_PARAMETERS": "global const VALUE *x",
        "X_AT(column)": "((column) < 0 ? 0 : x[column])",
    }
    text = Path(__file__).with_name("sell_rows.cl").read_text(encoding="utf-8")
    return Function(
        "row_product",
        ("row", "starts_", "words_", "values_", "x_"),
        "row_sum(row, (global const long2 *)starts_, words_, values_, x_)",
        helpers=(with_macros(macros, text),),
        may_contract=True,
    )

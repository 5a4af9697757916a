"""A copy of many small matrices into one, with few launches."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Sequence

from pyocl._engines.base import KernelSpec, View
from pyocl._engines.elementwise.copying import word_of

# The lanes of OpenCL's longest vector.
PARTS_PER_LAUNCH = 16
JOIN = KernelSpec(__file__, "join.cl", constants=("T",), main="join", wide=True)
_packed = struct.Struct(f"{PARTS_PER_LAUNCH}q").pack


def join_columns(target: View, column: int, parts: Sequence[View]) -> None:
    """Copy matrices side by side into a new, contiguous one, from ``column`` on.

    They have its rows and its dtype, which is no struct, and none is empty.
    """
    rows, pitch = target.shape
    for first in range(0, len(parts), PARTS_PER_LAUNCH):
        batch = [*parts[first : first + PARTS_PER_LAUNCH]]
        *starts, width = 0, *itertools.accumulate(part.shape[1] for part in batch)
        # A launch's spare places start after the last column.
        starts += [width] * (PARTS_PER_LAUNCH - len(batch))
        batch += batch[:1] * (PARTS_PER_LAUNCH - len(batch))
        row_steps, column_steps = zip(*[part.strides for part in batch], strict=True)
        vectors = _packed(*starts), _packed(*row_steps), _packed(*column_steps)
        place = target.retyped(target.dtype, column * target.dtype.itemsize)
        kernel = JOIN.on(target.stream, T=word_of(target.dtype))["join"]
        kernel(place, pitch, rows, width, *vectors, *batch, items=rows * width)
        column += width

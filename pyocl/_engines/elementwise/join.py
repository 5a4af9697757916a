"""A copy of many small matrices into one, with few launches."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Sequence

from pyocl._engines.base import KernelSpec, View
from pyocl._engines.elementwise.copying import word_of

# More would pass the 1,024 bytes of arguments that every device allows.
PARTS_PER_LAUNCH = 16
JOIN = KernelSpec(__file__, "join.cl", constants=("T",), main="join", wide=True)
_packed = struct.Struct(f"{PARTS_PER_LAUNCH}q").pack


def join_columns(target: View, parts: Sequence[View]) -> None:
    """Fill a new matrix with others side by side. They have its dtype, and none is empty."""
    kernel = JOIN.on(target.stream, T=word_of(target.dtype))["join"]
    (rows, pitch), done = target.shape, 0
    for first in range(0, len(parts), PARTS_PER_LAUNCH):
        batch = [*parts[first : first + PARTS_PER_LAUNCH]]
        *starts, width = 0, *itertools.accumulate(part.shape[1] for part in batch)
        # A launch's spare places start after the last column.
        starts += [width] * (PARTS_PER_LAUNCH - len(batch))
        batch += batch[:1] * (PARTS_PER_LAUNCH - len(batch))
        row_steps, column_steps = zip(*[part.strides for part in batch], strict=True)
        kernel(
            *(target.retyped(target.dtype, done * target.dtype.itemsize), pitch, rows, width),
            *(_packed(*starts), _packed(*row_steps), _packed(*column_steps), *batch),
            items=rows * width,
        )
        done += width

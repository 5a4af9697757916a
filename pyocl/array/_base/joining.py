"""Copying the parts of a joined array into it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._dtypes import DType
from pyocl._engines.base import Shape, View, on_host
from pyocl._engines.elementwise import join_columns, reshaped, store

# From this many parts, a launch for each costs more than a slower copy of all together,
MANY_PARTS = 16
# unless they are this large on average.
LARGE_ON_CPU, LARGE_ON_GPU = 1 << 18, 1 << 22


def joined(parts: Sequence[View], dtype: DType, shape: Shape, axis: int) -> View:
    """Return a new array. For each index before ``axis``, it has each part's elements in turn."""
    result = View.empty(parts[0].stream, dtype, shape)
    if not result.size:
        return result
    rows = math.prod(shape[:axis])
    matrix = reshaped(result, (rows, result.size // rows))
    traits = result.stream.traits
    large_bytes = LARGE_ON_CPU if traits.is_cpu else LARGE_ON_GPU
    are_many = len(parts) >= MANY_PARTS and result.nbytes < large_bytes * len(parts)
    if are_many and traits.uses_host_libraries:
        on_host(_concatenate, parts, [matrix])
        return result
    batch: list[View] = []
    first = column = 0
    for part in parts:
        if not (width := part.size // rows):
            continue
        # A part that needs computing or converting would take a launch anyway, and a temporary.
        is_plain = are_many and part.dtype == dtype and dtype.kind != "V" and not part.block.step
        if is_plain and (flat := part.reshaped((rows, width))):
            batch.append(flat)
        else:
            join_columns(matrix, first, batch)
            batch, first = [], column + width
            columns = matrix.rearranged((rows, width), matrix.strides, column * dtype.itemsize)
            # Otherwise a pending part becomes a copy of its columns, which the next write computes.
            store(reshaped(columns, part.shape), (), part, is_private=True)
        column += width
    join_columns(matrix, first, batch)
    return result


def _concatenate(*arrays: NDArray[Any]) -> None:
    *parts, matrix = arrays
    np.concatenate([part.reshape(len(matrix), -1) for part in parts], 1, matrix, casting="unsafe")

"""Copying the parts of a joined array into it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._dtypes import DType
from pyocl._engines.base import Shape, View, on_host
from pyocl._engines.elementwise import copied, join_columns, reshaped, store

# From this many parts, a launch for each costs more than a slower copy of all together,
MANY_PARTS = 16
# unless they are this large on average.
LARGE_ON_CPU, LARGE_ON_GPU = 1 << 18, 1 << 22


def joined(parts: Sequence[View], dtype: DType, shape: Shape, axis: int) -> View:
    """Return a new array. For each index before ``axis``, it has each part's elements in turn."""
    result = View.empty(parts[0].stream, dtype, shape)
    if not result.size:
        return result
    rows, offset = math.prod(shape[:axis]), 0
    matrix = reshaped(result, (rows, result.size // rows))
    traits = result.stream.traits
    large_bytes = LARGE_ON_CPU if traits.is_cpu else LARGE_ON_GPU
    are_many = len(parts) >= MANY_PARTS and result.nbytes < large_bytes * len(parts)
    if are_many and traits.uses_host_libraries:
        on_host(_concatenate, parts, [matrix])
        return result
    if are_many and dtype.kind != "V":
        converted = (part if part.dtype == dtype else copied(part, dtype) for part in parts)
        join_columns(matrix, [reshaped(x, (rows, x.size // rows)) for x in converted if x.size])
        return result
    for part in parts:
        if width := part.size // rows:
            columns = matrix.rearranged((rows, width), matrix.strides, offset)
            # Otherwise a pending part becomes a copy of its columns, which the next write computes.
            store(reshaped(columns, part.shape), (), part, is_private=True)
            offset += width * dtype.itemsize
    return result


def _concatenate(*arrays: NDArray[Any]) -> None:
    *parts, matrix = arrays
    np.concatenate([part.reshape(len(matrix), -1) for part in parts], 1, matrix, casting="unsafe")

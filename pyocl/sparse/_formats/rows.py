"""Compressed rows on the device, which the sparse algebra and the preconditioners work on."""

from __future__ import annotations

from typing import NamedTuple

from pyocl.array._base import Array


class Rows(NamedTuple):
    """Contiguous arrays on one queue. A row's columns ascend, and none occurs twice."""

    data: Array
    indices: Array
    indptr: Array
    """Of the dtype of ``indices``, which is `index_dtype`'s."""
    shape: tuple[int, int]

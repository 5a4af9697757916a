"""Copies and conversions between views."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyocl._engines.base import Shape, View, element, is_recording, planned
from pyocl._engines.elementwise.kernel import kernel_storing
from pyocl._engines.elementwise.transpose import copy_transposed


def assign(target: View, source: View) -> None:
    """Copy between same-shaped views, converting as ``astype`` does. The views may overlap."""
    dtype, are_contiguous = target.dtype, target.contiguous and source.contiguous
    if not target.size:
        return
    if dtype != source.dtype:
        kernel_storing(element(1, source.dtype), 0, dtype, "astype")(target, source)
    elif target.coincides(source):
        return
    elif (
        are_contiguous
        and target.block is not source.block
        and not (target.may_overlap(source) or is_recording())
    ):
        # The driver's copy needs no build, but only kernels are replayed.
        target.stream.queue.copy(
            source.block.buffer_to_read,
            target.block.buffer,
            target.nbytes,
            source_offset=source.offset,
            target_offset=target.offset,
        )
    elif dtype.kind == "V":
        assign(target.as_words(), source.as_words())
    elif not copy_transposed(target, source):
        word = word_of(dtype)
        kernel_storing(element(1, word), 0, word, "copy")(target, source)


def word_of(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the type in which numbers are copied. Those of one size share their kernels."""
    return np.dtype(f"u{dtype.itemsize}") if dtype.itemsize <= 8 else dtype


@planned
def copied(source: View, dtype: np.dtype[Any] | None = None) -> View:
    """Return a contiguous copy, converted to ``dtype`` if that is given."""
    target = View.empty(source.stream, source.dtype if dtype is None else dtype, source.shape)
    assign(target, source)
    return target


def dense(source: View, dtype: np.dtype[Any] | None = None) -> View:
    """Return ``source`` if it is contiguous and has ``dtype``, and otherwise such a copy."""
    suits = source.contiguous and (dtype is None or dtype == source.dtype)
    return source if suits else copied(source, dtype)


def reshaped(source: View, shape: Shape) -> View:
    """Return the elements in C order in a shape of the same size, copied only if need be."""
    view = source.reshaped(shape)
    return reshaped(copied(source), shape) if view is None else view

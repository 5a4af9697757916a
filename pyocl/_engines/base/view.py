"""Where an array's elements lie in device memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyocl._core.base import native
from pyocl._runtime import Block, Stream

Shape = tuple[int, ...]
if TYPE_CHECKING:
    _NativeView = object
else:
    _NativeView = native["View"]


class View(_NativeView):
    """An immutable description of elements in a block. Strides and offset are in bytes."""

    __slots__ = ()

    if TYPE_CHECKING:
        stream: Stream
        block: Block
        address: int
        dtype: np.dtype[Any]
        shape: Shape
        strides: Shape
        offset: int
        size: int
        distinct: int
        """The size, without the axes that repeat an element."""
        contiguous: bool
        is_read_only: bool
        """Whether users may not write through it, nor through the views derived from it."""
        key: int
        """Equal for the views of a stream for which one plan serves."""

        def __init__(
            self,
            stream: Stream,
            block: Block,
            dtype: np.dtype[Any],
            shape: Shape,
            strides: Shape | None = None,
            offset: int = 0,
            /,
        ) -> None: ...

        def rearranged(
            self, shape: Shape, strides: Shape | None, offset: int, dtype: np.dtype[Any] = ..., /
        ) -> View:
            """Return another view of the same memory, without ``strides`` in C order."""

        def indexed(self, key: object, /) -> View | None:
            """Return what a valid key of integers, slices, None and ``...`` picks; else None."""

        def with_read_only(self, is_read_only: bool, /) -> View:
            """Return a view of the same elements with this `is_read_only`."""

        def of_owner(self) -> View:
            """Return the elements of the first array that was made on the block."""

        def may_overlap(self, other: View, /) -> bool:
            """False only if the two views have no byte in common."""

        def coincides(self, other: View, /) -> bool:
            """Whether two views have each element in the same place."""

    @staticmethod
    def empty(stream: Stream, dtype: np.dtype[Any], shape: Shape) -> View:
        """Allocate uninitialised elements in C order."""
        return View(stream, stream.allocate(math.prod(shape) * dtype.itemsize), dtype, shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_whole_pending(self) -> bool:
        """Whether this is all of a pending block, in the block's own shape, order and dtype."""
        step = self.block.step
        is_alike = step and self.shape == self.block.shape and self.dtype == step.result
        return bool(is_alike and self.contiguous)

    def retyped(self, dtype: np.dtype[Any], shift: int = 0) -> View:
        """Return a view of the ``dtype`` that lies ``shift`` bytes into each element."""
        return self.rearranged(self.shape, self.strides, self.offset + shift, dtype)

    def permuted(self, axes: Sequence[int]) -> View:
        """Return the view whose axes are these of this one."""
        shape, strides = (tuple(each[axis] for axis in axes) for each in (self.shape, self.strides))
        return self.rearranged(shape, strides, self.offset)

    def broadcast(self, shape: Shape) -> View:
        """Return the view repeated to ``shape``, which the caller knows to be possible."""
        if shape == self.shape:
            return self
        kept = [0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True)]
        return self.rearranged(shape, (0,) * (len(shape) - len(kept)) + tuple(kept), self.offset)

    def reshaped(self, shape: Shape) -> View | None:
        """Return the same elements in C order in another shape, if strides can express that."""
        if self.contiguous:
            return self.rearranged(shape, None, self.offset)
        extents, (steps,) = merge_axes([self])
        runs = iter(zip(extents, steps, strict=True))
        left, step, strides = 1, self.dtype.itemsize, []
        for extent in reversed(shape):
            if left == 1 and extent > 1:
                left, step = next(runs)
            if left % extent:
                return None
            strides.append(step)
            left, step = left // extent, step * extent
        return self.rearranged(shape, tuple(reversed(strides)), self.offset)

    def as_words(self) -> View:
        """Return the same memory as unsigned integers, with an element's along a new last axis."""
        size = math.gcd(8, self.dtype.itemsize)
        shape, strides = (*self.shape, self.dtype.itemsize // size), (*self.strides, size)
        return self.rearranged(shape, strides, self.offset, np.dtype(f"u{size}"))

    def span(self) -> tuple[int, int]:
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        start = self.offset + sum(reach for reach in reaches if reach < 0)
        return start, start + sum(map(abs, reaches)) + self.dtype.itemsize


native["connect_to"]("View", View)
native["connect_to"]("dtype_type", np.dtype)
native["connect_to"]("index_type", np.intp)


def merge_axes(views: Sequence[View]) -> tuple[Shape, list[Shape]]:
    """Describe same-shaped views with the fewest axes that keep their C order.

    Returns the extents, and the strides of each view, innermost axis first.
    """
    extents: list[int] = []
    steps: list[Shape] = []
    for axis, extent in reversed(list(enumerate(views[0].shape))):
        if extent == 1:
            continue
        step = tuple(view.strides[axis] for view in views)
        if steps and step == tuple(inner * extents[-1] for inner in steps[-1]):
            extents[-1] *= extent
        else:
            extents.append(extent)
            steps.append(step)
    if not extents:
        return (1,), [(0,)] * len(views)
    return tuple(extents), list(zip(*steps, strict=True))


def dense_strides(shape: Shape, itemsize: int) -> Shape:
    strides: Shape = ()
    for extent in shape[::-1]:
        strides = (itemsize, *strides)
        itemsize *= extent or 1
    return strides

"""Where an array's elements lie in device memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import numpy as np

from pyocl._engines.base.sizes import GPU_PACK_BYTES
from pyocl._runtime import Block, Stream
from pyocl.errors import ArgumentError

Shape = tuple[int, ...]
_new = object.__new__
unread: ContextVar[Sequence[View]] = ContextVar("pyocl_unread", default=())
"""What the kernel of the running fused function is going to read."""


class View:
    """An immutable description of elements in a block. Strides and offset are in bytes."""

    __slots__ = (
        "address",
        "block",
        "contiguous",
        "dtype",
        "key",
        "offset",
        "shape",
        "size",
        "stream",
        "strides",
    )

    def __init__(
        self,
        stream: Stream,
        block: Block,
        dtype: np.dtype[Any],
        shape: Shape,
        strides: Shape | None = None,
        offset: int = 0,
    ) -> None:
        self.stream = stream
        self.block = block
        self.address = block.address
        self.dtype = dtype
        self.shape = shape
        self.size = math.prod(shape)
        self.key: object = None
        """What `plan_key` has returned, if it has been called."""
        self.offset = offset if self.size else 0
        dense = dense_strides(shape, dtype.itemsize)
        self.strides = dense if strides is None else strides
        self.contiguous = (
            strides is None
            or self.size == 0
            or all(n == 1 or a == b for n, a, b in zip(shape, strides, dense, strict=True))
        )

    @staticmethod
    def empty(stream: Stream, dtype: np.dtype[Any], shape: Shape) -> View:
        """Allocate uninitialised elements in C order."""
        # Every operation's result starts here, so this skips what `__init__` has to find out.
        view, itemsize = _new(View), dtype.itemsize
        if len(shape) == 1:
            view.size, view.strides = shape[0], (itemsize,)
        else:
            view.size, view.strides = math.prod(shape), dense_strides(shape, itemsize)
        view.block = block = stream.allocate(view.size * itemsize)
        view.address = block.address
        view.stream = stream
        view.dtype = dtype
        view.shape = shape
        view.offset = 0
        view.contiguous = True
        view.key = None
        return view

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def plan_key(self) -> object:
        """Return an object that views share if a plan for one serves the other. It hashes fast."""
        alignment = self.offset % GPU_PACK_BYTES
        self.key = _token(id(self.stream), self.dtype, self.shape, self.strides, alignment)
        return self.key

    def rearranged(self, shape: Shape, strides: Shape, offset: int) -> View:
        """Return another view of the same memory."""
        return View(self.stream, self.block, self.dtype, shape, strides, offset)

    def retyped(self, dtype: np.dtype[Any], shift: int = 0) -> View:
        """Return a view of the ``dtype`` that lies ``shift`` bytes into each element."""
        return View(self.stream, self.block, dtype, self.shape, self.strides, self.offset + shift)

    def permuted(self, axes: Sequence[int]) -> View:
        """Return the view whose axes are these of this one."""
        shape, strides = (tuple(each[axis] for axis in axes) for each in (self.shape, self.strides))
        return self.rearranged(shape, strides, self.offset)

    def broadcast(self, shape: Shape) -> View:
        """Return the view repeated to ``shape``, which the caller knows to be possible."""
        if shape == self.shape:
            return self
        size = math.prod(shape)
        if size <= self.size:
            return self.rearranged(shape, self._repeated_strides(shape), self.offset)
        # Every broadcast operand passes here, and one that repeats is known not to be contiguous.
        view = _new(View)
        view.stream, view.block, view.dtype = self.stream, self.block, self.dtype
        view.shape, view.size, view.strides = shape, size, self._repeated_strides(shape)
        view.address, view.offset, view.contiguous = self.address, self.offset, False
        view.key = None
        return view

    def _repeated_strides(self, shape: Shape) -> Shape:
        kept = [0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True)]
        return (0,) * (len(shape) - len(kept)) + tuple(kept)

    def reshaped(self, shape: Shape) -> View | None:
        """Return the same elements in C order in another shape, if strides can express that."""
        if self.contiguous:
            return View(self.stream, self.block, self.dtype, shape, None, self.offset)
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
        return View(self.stream, self.block, np.dtype(f"u{size}"), shape, strides, self.offset)

    def may_overlap(self, other: View) -> bool:
        """Whether the byte ranges that the two views span intersect."""
        if self.block is not other.block:
            return self.block.is_shared and other.block.is_shared
        if not (self.size and other.size):
            return False
        (start, stop), (other_start, other_stop) = self.span(), other.span()
        return start < other_stop and other_start < stop

    def coincides(self, other: View) -> bool:
        """Whether two views have each element in the same place."""
        mine = (self.block, self.offset, self.shape, self.strides, self.dtype.itemsize)
        return mine == (other.block, other.offset, other.shape, other.strides, other.dtype.itemsize)

    def span(self) -> tuple[int, int]:
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        start = self.offset + sum(reach for reach in reaches if reach < 0)
        return start, start + sum(map(abs, reaches)) + self.dtype.itemsize


def new_plan_key(stream: Stream, dtype: np.dtype[Any], shape: Shape) -> object:
    """Return the `plan_key` of what `View.empty` gives."""
    return _token(id(stream), dtype, shape, dense_strides(shape, dtype.itemsize), 0)


@lru_cache(maxsize=1 << 13)
def _token(*facts: object) -> object:
    return object()


def require_unread(target: View) -> None:
    """Refuse to overwrite what a running fused function has read, since its kernel runs last."""
    if (views := unread.get()) and any(map(target.may_overlap, views)):
        raise ArgumentError(
            "a fused function cannot write to an array that it reads, because its kernel runs "
            "after its last line; update the array after the call"
        )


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

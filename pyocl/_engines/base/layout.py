"""The order in which to walk same-shaped views with any strides, when every order is right."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pyocl._engines.base.view import Shape


class Axis(NamedTuple):
    extent: int
    strides: Shape
    """One for each view."""


class Layout(NamedTuple):
    """Elements of several views, the first of which decides the order."""

    axes: tuple[Axis, ...]
    """Innermost first."""
    starts: Shape
    """How far the walk begins from each view's first element."""

    @staticmethod
    def of(shape: Shape, strides: Sequence[Shape]) -> Layout:
        """Return the fewest axes that go up through the first view's memory."""
        starts = (0,) * len(strides)
        upward: list[Axis] = []
        for extent, *steps in zip(shape, *strides, strict=True):
            if extent > 1 and steps[0] < 0:
                starts = _advanced(starts, steps, extent - 1)
                steps = [-step for step in steps]
            if extent > 1:
                upward.insert(0, Axis(extent, tuple(steps)))
        axes: list[Axis] = []
        for axis in sorted(upward, key=lambda axis: axis.strides[0] or math.inf):
            inner = axes[-1] if axes else None
            if inner and axis.strides == tuple(step * inner.extent for step in inner.strides):
                axes[-1] = Axis(inner.extent * axis.extent, inner.strides)
            else:
                axes.append(axis)
        return Layout(tuple(axes), starts).padded(1)

    @property
    def size(self) -> int:
        return math.prod(axis.extent for axis in self.axes)

    def padded(self, rank: int) -> Layout:
        """Return the same with at least ``rank`` axes."""
        spare = Axis(1, (0,) * len(self.starts))
        return Layout(self.axes + (spare,) * (rank - len(self.axes)), self.starts)

    def moved(self, axis: int, place: int) -> Layout:
        """Return the same with an axis in another place."""
        axes = list(self.axes)
        axes.insert(place, axes.pop(axis))
        return Layout(tuple(axes), self.starts)

    def densest_axis(self, view: int) -> int:
        """Return the axis along which a view's elements are closest, or 0 if it repeats there."""
        steps = [abs(axis.strides[view]) or math.inf for axis in self.axes]
        return steps.index(min(steps)) if self.axes[0].strides[view] else 0

    def pieces(self, limit: int, views: int) -> Iterator[Layout]:
        """Split until the count, and the span of each of the first ``views``, is within a limit."""
        reaches = [[(n - 1) * abs(steps[view]) for n, steps in self.axes] for view in range(views)]
        sizes = max(reaches, key=sum, default=[0])
        if sum(sizes) <= limit:
            if self.size <= limit:
                yield self
                return
            sizes = [axis.extent for axis in self.axes]
        at = sizes.index(max(sizes))
        for half in self.split(at, self.axes[at].extent // 2):
            yield from half.pieces(limit, views)

    def split(self, axis: int, cut: int) -> Iterator[Layout]:
        """Yield the elements before position ``cut`` of an axis, and then the rest."""
        extent, steps = self.axes[axis]
        for first, length in ((0, cut), (cut, extent - cut)):
            part = Axis(length, steps if length > 1 else (0,) * len(steps))
            axes = (*self.axes[:axis], part, *self.axes[axis + 1 :])
            yield Layout(axes, _advanced(self.starts, steps, first))


def _advanced(starts: Shape, steps: Sequence[int], count: int) -> Shape:
    return tuple(start + step * count for start, step in zip(starts, steps, strict=True))

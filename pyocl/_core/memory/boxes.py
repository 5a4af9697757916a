"""Cutting strided data into the boxes that OpenCL's rectangular commands move."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple


class Side(NamedTuple):
    """Where the elements are on one side of a transfer, in bytes."""

    start: int
    strides: tuple[int, ...]
    end: float = math.inf
    """The size of the buffer that they are in."""


class Corner(NamedTuple):
    """Where one side's box starts, and the pitches of its rows and slices."""

    start: int
    pitches: tuple[int, int]

    def origin(self) -> list[int]:
        depth, rest = divmod(self.start, self.pitches[1])
        row, column = divmod(rest, self.pitches[0])
        return [column, row, depth]


Box = tuple[list[int], Corner, Corner]


class Axis(NamedTuple):
    length: int
    steps: tuple[int, int]


def cut(shape: tuple[int, ...], itemsize: int, first: Side, second: Side) -> Iterator[Box]:
    """Each box's size and two corners: usually one box, more where the pitches do not nest."""
    if 0 in shape:
        return
    run, *axes = _merged(shape, itemsize, first, second)
    rows, slices = max(
        ((rows, slices) for rows in _around(run, axes) for slices in _around(rows, axes)),
        key=lambda pair: pair[0].length * pair[1].length,
    )
    axes = [axis for axis in axes if axis is not rows and axis is not slices]
    size = [run.length, rows.length, slices.length]
    for index in itertools.product(*(range(axis.length) for axis in axes)):
        here, there = (
            Corner(
                side.start + sum(i * axis.steps[n] for i, axis in zip(index, axes, strict=True)),
                (rows.steps[n], slices.steps[n]),
            )
            for n, side in enumerate((first, second))
        )
        yield from _with_room(size, (here, there), (first.end, second.end))


def _with_room(
    size: list[int], corners: tuple[Corner, ...], ends: tuple[float, ...]
) -> Iterator[Box]:
    """Split off a last slice or row whose full pitch passes the end, which some drivers refuse."""
    run, rows, slices = size
    if slices == 1:
        corners = tuple(Corner(start, (row, row * rows)) for start, (row, _) in corners)
    if slices == rows == 1:
        corners = tuple(Corner(start, (run, run)) for start, _ in corners)
    pairs = zip(corners, ends, strict=True)
    if all(corner.start + corner.pitches[1] * slices <= end for corner, end in pairs):
        yield size, corners[0], corners[1]
        return
    axis = 2 if slices > 1 else 1
    yield from _with_room([*size[:axis], size[axis] - 1, *size[axis + 1 :]], corners, ends)
    last = tuple(Corner(at + (size[axis] - 1) * steps[axis - 1], steps) for at, steps in corners)
    yield from _with_room([*size[:axis], 1, 1][:3], last, ends)


def _around(inner: Axis, axes: list[Axis]) -> Iterator[Axis]:
    """The axes whose pitches OpenCL accepts next outside ``inner``, and one of length 1."""
    for axis in axes:
        pairs = zip(axis.steps, inner.steps, strict=True)
        if all(outer >= step * inner.length and not outer % step for outer, step in pairs):
            yield axis
    yield Axis(1, (inner.steps[0] * inner.length, inner.steps[1] * inner.length))


def _merged(shape: tuple[int, ...], itemsize: int, first: Side, second: Side) -> list[Axis]:
    """The axes from the bytes of one element outwards, joined where both sides have no gap."""
    axes = [Axis(itemsize, (1, 1))]
    for length, *steps in reversed(list(zip(shape, first.strides, second.strides, strict=True))):
        inner = axes[-1]
        if steps == [step * inner.length for step in inner.steps]:
            axes[-1] = Axis(inner.length * length, inner.steps)
        elif length > 1:
            axes.append(Axis(length, (steps[0], steps[1])))
    return axes

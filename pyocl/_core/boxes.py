"""Cutting strided data into the boxes that OpenCL's rectangular commands move."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple


class Side(NamedTuple):
    """Where the elements are on one side of a transfer, in bytes."""

    start: int
    strides: tuple[int, ...]


class Corner(NamedTuple):
    """Where one side's box starts, and the pitches of its rows and slices."""

    start: int
    pitches: tuple[int, int]

    def origin(self) -> list[int]:
        depth, rest = divmod(self.start, self.pitches[1])
        row, column = divmod(rest, self.pitches[0])
        return [column, row, depth]


class Axis(NamedTuple):
    length: int
    steps: tuple[int, int]


def cut(
    shape: tuple[int, ...], itemsize: int, first: Side, second: Side
) -> Iterator[tuple[list[int], Corner, Corner]]:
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
        yield size, here, there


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

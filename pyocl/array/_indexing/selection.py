"""The elements that integer arrays and masks pick out, to be read or overwritten."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyocl._engines.base import INT64, Shape, View, merge_axes
from pyocl._engines.elementwise import copied
from pyocl._engines.indexing import (
    Flag,
    Positions,
    as_positions,
    check_range,
    combined_positions,
    gather,
    scatter,
    true_positions,
    unravelled,
)
from pyocl._runtime import STAGED_FROM, Stream
from pyocl.array._base import download, upload, with_axes
from pyocl.array._indexing.keys import is_array, is_mask, out_of_bounds, select

# A pass that only checks indices lets a GPU gather while the host reads the result. That is worth
# its launch from this size of the result on, if the indices are few beside it.
CHECKED_APART_BYTES = 1 << 28


class Choice(NamedTuple):
    """Integers, on the device or the host, that choose along one axis."""

    indices: View | NDArray[Any]
    extent: int
    stride: int
    axis: int | None
    """For messages. None if they come from a mask, and so are in range."""


class Selection:
    """The elements of ``table``, moved along further axes by ``choices``.

    These broadcast to ``shape``, which stands for the table's axes from ``start`` on.
    """

    def __init__(
        self,
        table: View,
        choices: Sequence[Choice],
        shape: Shape,
        start: int = 0,
        *,
        is_unique: bool = False,
    ) -> None:
        self.table, self._shape, self._start, self._is_unique = table, shape, start, is_unique
        self._choices: list[Positions] = []
        self._unchecked: list[tuple[View, int, int]] = []
        for indices, extent, stride, axis in choices if math.prod(shape) else ():
            if isinstance(indices, View):
                view = as_positions(indices)
                if axis is not None:
                    self._unchecked.append((view, axis, extent))
            else:
                if axis is not None:
                    _check_on_host(indices, axis, extent)
                dtype = np.int32 if extent < 1 << 31 else INT64
                view = uploaded(indices.astype(dtype), table.stream)
            self._choices.append(Positions(view, extent, stride))

    def read(self) -> View:
        """Return a copy of the elements. Waits if there are indices to check."""
        table = self.table
        if self._has_no_elements():
            self._raise_if(self._checked())
            return View.empty(table.stream, table.dtype, table.shape)
        index_bytes = sum(view.nbytes for view, _, _ in self._unchecked)
        is_apart = table.nbytes >= max(CHECKED_APART_BYTES, 8 * index_bytes)
        if not index_bytes or (is_apart and not table.stream.traits.is_cpu):
            flag, while_reading = self._checked(), None
        else:
            flag = while_reading = Flag(table.stream)
        result = gather(*self._located(while_reading), while_reading)
        self._raise_if(flag)
        return result

    def write(self, values: View, whole: View) -> None:
        """Store values that have the table's shape and dtype. The elements lie within ``whole``."""
        flag = self._checked()
        if not self._has_no_elements():
            self._choices = [
                each._replace(view=_unaliased(each.view, whole)) for each in self._choices
            ]
            scatter(
                *self._located(None), _unaliased(values, whole), flag, is_unique=self._is_unique
            )
        self._raise_if(flag)

    def _has_no_elements(self) -> bool:
        return not (self.table.size and all(each.extent for each in self._choices))

    def _located(self, flag: Flag | None) -> tuple[View, Positions]:
        table, positions = self.table, self._choices[0]
        if len(self._choices) > 1:
            positions, shift = combined_positions(self._choices, self._shape, flag)
            table = table.rearranged(table.shape, table.strides, table.offset + shift)
        view = positions.view.broadcast(self._shape)
        if view.shape != table.shape:
            after = len(table.shape) - self._start - len(self._shape)
            strides = (0,) * self._start + view.strides + (0,) * after
            view = view.rearranged(table.shape, strides, view.offset)
        return table, Positions(view, positions.extent, positions.step)

    def _checked(self) -> Flag | None:
        """Enqueue the check of the device's indices, if there are any."""
        if not self._unchecked:
            return None
        flag = Flag(self.table.stream)
        for view, _, extent in self._unchecked:
            check_range(view, -extent, extent - 1, flag)
        flag.fetch()
        return flag

    def _raise_if(self, flag: Flag | None) -> None:
        if not (flag and flag.is_set()):
            return
        for view, axis, extent in self._unchecked:
            _check_on_host(download(unrepeated(view)), axis, extent)
        raise IndexError("an index was out of bounds, but has since been overwritten")


def selection(view: View, entries: list[Any], unnamed: int) -> Selection:
    """Return what a parsed key with arrays picks out. Waits to count a device mask's trues."""
    basic: list[Any] = []
    choices: list[Choice] = []
    shapes: list[Shape] = []
    advanced: list[int] = []
    # An axis that an array chooses along is first cut to element 0, even if it has none.
    extents = list(view.shape)
    axis = result_axes = start = 0
    for at, entry in enumerate(entries):
        if entry is None or entry is Ellipsis or isinstance(entry, slice):
            covered = unnamed if entry is Ellipsis else 1
            basic.append(entry)
            axis += 0 if entry is None else covered
            result_axes += covered
            continue
        advanced.append(at)
        start = result_axes
        if not is_array(entry):
            basic.append(entry)
            axis += 1
            continue
        if is_mask(entry):
            covered, found = len(entry.shape), _mask_choices(view, entry, axis)
        else:
            covered, found = 1, [Choice(entry, view.shape[axis], view.strides[axis], axis)]
        basic += [0] * covered
        extents[axis : axis + covered] = [1] * covered
        axis += covered
        choices += found
        shapes.append(found[0].indices.shape)

    shape = _broadcast_shapes(shapes)
    # NumPy's rule: the indices' axes come first, unless nothing stands between the indices.
    if advanced[-1] - advanced[0] >= len(advanced):
        start = 0
    rest = select(view.rearranged(tuple(extents), view.strides, view.offset), basic)
    table = with_axes(rest, start, shape)
    is_unique = len(shapes) == 1 and choices[0].axis is None
    return Selection(table, choices, shape, start, is_unique=is_unique)


def check_mask(view: View, mask: View | NDArray[Any], first_axis: int) -> None:
    for axis, length in enumerate(mask.shape, first_axis):
        if length not in (0, view.shape[axis]):  # NumPy and the standard allow an empty mask
            raise IndexError(
                f"the mask, of shape {mask.shape}, has {length} elements along axis {axis} "
                f"of the array, which has {view.shape[axis]}"
            )


def uploaded(private: NDArray[Any], stream: Stream) -> View:
    """Return a device copy of an array that nobody will change. Only a large one waits."""
    view = View.empty(stream, private.dtype, private.shape)
    if private.nbytes >= STAGED_FROM:
        upload(view, private)
    elif private.size:
        stream.queue.write(view.block.buffer, private.ravel(), blocking=False)
    return view


def unrepeated(view: View) -> View:
    """Return the view with its broadcast axes cut to one element."""
    shape = tuple(n if s else min(n, 1) for n, s in zip(view.shape, view.strides, strict=True))
    return view.rearranged(shape, view.strides, view.offset)


def _unaliased(view: View, target: View) -> View:
    """Return ``view``, or a copy if writing to ``target`` could change it."""
    return copied(unrepeated(view)).broadcast(view.shape) if view.may_overlap(target) else view


def _check_on_host(indices: NDArray[Any], axis: int, extent: int) -> None:
    signed = indices.astype(INT64) if indices.dtype.kind == "u" else indices
    if int(signed.min()) < -extent or int(signed.max()) >= extent:
        wide = signed.astype(INT64)
        raise out_of_bounds(int(indices[(wide < -extent) | (wide >= extent)][0]), axis, extent)


def _broadcast_shapes(shapes: list[Shape]) -> Shape:
    try:
        return shapes[0] if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        raise IndexError(
            f"index arrays of shapes {', '.join(map(str, shapes))} cannot be broadcast together "
            "(a mask counts as its trues); for every combination, use ix_()"
        ) from None


def _mask_choices(view: View, mask: View | NDArray[Any], first_axis: int) -> list[Choice]:
    check_mask(view, mask, first_axis)
    masked = view.strides[first_axis : first_axis + len(mask.shape)]
    extents, (strides,) = merge_axes([view.rearranged(mask.shape, masked, 0)])
    flat = true_positions(mask) if isinstance(mask, View) else np.flatnonzero(mask)
    if len(extents) == 1 or not flat.size:
        return [Choice(flat, extents[0], strides[0], None)]
    choices, inner = [], 1
    for extent, stride in zip(extents, strides, strict=True):
        along = (
            unravelled(flat, inner, extent) if isinstance(flat, View) else flat // inner % extent
        )
        choices.append(Choice(along, extent, stride, None))
        inner *= extent
    return choices

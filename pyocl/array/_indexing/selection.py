"""The elements that integer arrays and masks pick out, to be read or overwritten."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyocl._engines.base import BOOL, INT64, Scalar, Shape, View, merge_axes, planned, planned_write
from pyocl._engines.elementwise import compute, copied, fill_where, reshaped
from pyocl._engines.indexing import (
    Facts,
    Flag,
    Positions,
    as_positions,
    can_find_repeats,
    check_range,
    combined_positions,
    facts_of,
    gather,
    inspect_indices,
    scatter,
    true_positions,
    unravelled,
)
from pyocl._engines.sort import (
    Update,
    needs_sorting,
    sorted_indices,
    update_sorted,
    update_unsorted,
)
from pyocl.array._base import download, uploaded, with_axes
from pyocl.array._indexing.keys import is_array, is_mask, out_of_bounds, parse, select

# After a pass that only checks indices, the host need not wait for the gather. That is worth its
# launch from this size of the result on, if the indices are few beside it.
CHECKED_APART_BYTES = 1 << 28

EachAxis = Sequence[tuple[View, int, int]]
"""The fields of several `Positions`, in the plain tuples that a planned function takes."""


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
        self._unchecked: list[tuple[View, int, int, Facts]] = []
        self._is_empty, positions = not table.size, []
        for indices, extent, stride, axis in choices if math.prod(shape) else ():
            if not isinstance(indices, View):
                if axis is not None:
                    _check_on_host(indices, axis, extent)
                dtype = np.int32 if extent < 1 << 31 else INT64
                indices = uploaded(indices.astype(dtype), table.stream)
            elif axis is not None:
                facts = facts_of(indices)
                if facts.fits_extent > extent:
                    self._unchecked.append((indices, axis, extent, facts))
                if facts.is_unique and indices.shape == shape:
                    self._is_unique = True
            positions.append((indices, extent, stride))
            self._is_empty |= not extent
        self._positions = tuple(positions)

    def read(self) -> View:
        """Return a copy of the elements. Waits if there are indices to check."""
        table = self.table
        if self._unchecked and not self._is_empty:
            nbytes = table.nbytes
            if nbytes < CHECKED_APART_BYTES or nbytes < 8 * sum(
                each[0].nbytes for each in self._unchecked
            ):
                flag = Flag(table.stream)
                result = _gathered(table, self._positions, self._shape, self._start, flag.word)
                self._conclude(not flag.is_set())
                return result
        self._check()
        if self._is_empty:
            return View.empty(table.stream, table.dtype, table.shape)
        return _gathered(table, self._positions, self._shape, self._start, None)

    def write(self, values: View | Scalar, whole: View) -> None:
        """Store one word, or values of the table's shape and dtype, in elements of ``whole``."""
        if isinstance(values, View) and self._unchecked and len(self._positions) == 1:
            self._check_for_repeats()
        self._check()
        if not self._is_empty:
            where = (self._positions, self._shape, self._start)
            _scatter(whole, values, self._is_unique, self.table, *where)

    def update(self, update: Update, values: View | None, whole: View) -> None:
        """Update elements of ``whole`` as often as chosen, with values of the table's shape."""
        self._check()
        if self._is_empty:
            return
        table, shape, start = self.table, self._shape, self._start
        if values is None:
            values = View.empty(table.stream, BOOL, ()).broadcast(table.shape)
        values, each_axis = _unaliased(values, whole), list(self._positions)
        if start:
            stop = start + len(shape)
            order = [*range(start, stop), *range(start), *range(stop, len(table.shape))]
            table, values = table.permuted(order), values.permuted(order)
        # The kernels take rows with one stride. Any further axes are chosen along in full.
        while (row := _row_of(table, len(shape))) is None:
            length, stride = table.shape[len(shape)], table.strides[len(shape)]
            each_axis = [(with_axes(v, len(v.shape), (1,)), n, s) for v, n, s in each_axis]
            each_axis.append((uploaded(np.arange(length), table.stream), length, stride))
            shape = (*shape, length)
        count = math.prod(shape)
        values = reshaped(values, (count, row.size))

        def located() -> tuple[View, View]:
            choices = [(_unaliased(view, whole), n, s) for view, n, s in each_axis]
            moved, (indices, extent, step) = _located(with_axes(row, 0, shape), choices, shape, 0)
            flat = indices.rearranged(shape, indices.strides[:-1], indices.offset)
            target = moved.rearranged((extent, row.size), (step, *row.strides), moved.offset)
            return target, reshaped(flat, (count,))

        if not needs_sorting(table.stream.traits, update):
            update_unsorted(*located(), values, update)
            return
        facts = [facts_of(view) for view, _, _ in each_axis]
        key = (shape, [each.serial for each in facts], [each[1:] for each in each_axis])
        known = facts[0].order
        if not known or known[0] != key:
            target, indices = located()
            layout = target.shape[0], target.strides[0], target.offset - row.offset
            known = facts[0].order = key, layout, sorted_indices(indices, layout[0])
        _, (extent, step, shift), ordered = known
        target = row.rearranged((extent, row.size), (step, *row.strides), row.offset + shift)
        update_sorted(target, ordered, values, update)

    def _check(self) -> None:
        if self._unchecked:
            flag = Flag(self.table.stream)
            for view, _, extent, _ in self._unchecked:
                _check_on_device(view, extent, flag.word)
            self._conclude(not flag.is_set())

    def _check_for_repeats(self) -> None:
        """Have the wait for the one array's range also tell if a store needs no order."""
        view, _, extent, facts = self._unchecked[0]
        if not self._is_unique and can_find_repeats(view, extent):
            is_inside, is_unique = inspect_indices(view, extent)
            self._conclude(is_inside)
            facts.is_unique = is_unique
            self._is_unique = is_unique and view.shape == self._shape

    def _conclude(self, is_inside: bool) -> None:
        if not is_inside:
            for view, axis, extent, _ in self._unchecked:
                _check_on_host(download(unrepeated(view)), axis, extent)
            raise IndexError("an index was out of bounds, but has since been overwritten")
        for _, _, extent, facts in self._unchecked:
            facts.fits_extent = extent
        self._unchecked = []


@planned
def _check_on_device(indices: View, extent: int, error: View) -> None:
    check_range(as_positions(indices), -extent, extent - 1, error)


@planned
def _gathered(
    table: View, each_axis: EachAxis, shape: Shape, start: int, error: View | None
) -> View:
    return gather(*_located(table, each_axis, shape, start, error), error)


@planned_write
def _scatter(
    whole: View,
    dependents: Sequence[View],
    values: View | Scalar,
    is_unique: bool,
    table: View,
    each_axis: EachAxis,
    shape: Shape,
    start: int,
) -> None:
    compute(*dependents)
    if not isinstance(values, View):
        fill_where(one := View.empty(table.stream, table.dtype, ()), values)
        values = one.broadcast(table.shape)
    each_axis = [(_unaliased(view, whole), extent, step) for view, extent, step in each_axis]
    located = _located(table, each_axis, shape, start, None)
    scatter(*located, _unaliased(values, whole), is_unique=is_unique)


def _located(
    table: View, each_axis: EachAxis, shape: Shape, start: int, error: View | None = None
) -> tuple[View, Positions]:
    choices = [Positions(as_positions(view), extent, step) for view, extent, step in each_axis]
    positions = choices[0]
    if len(choices) > 1:
        positions, shift = combined_positions(choices, shape, error)
        table = table.rearranged(table.shape, table.strides, table.offset + shift)
    view = positions.view.broadcast(shape)
    if view.shape != table.shape:
        after = len(table.shape) - start - len(shape)
        view = view.rearranged(table.shape, (0,) * start + view.strides + (0,) * after, view.offset)
    return table, Positions(view, positions.extent, positions.step)


def _row_of(table: View, start: int) -> View | None:
    """Return the axes from ``start`` on as one, if a stride can express that."""
    rest = table.rearranged(table.shape[start:], table.strides[start:], table.offset)
    return rest.reshaped((rest.size,))


def any_selection(view: View, key: Any) -> Selection:
    """Return what a key picks out, even if it has no arrays."""
    entries, unnamed, has_arrays = parse(view, key)
    if has_arrays:
        return selection(view, entries, unnamed)
    only = Choice(np.zeros((), np.int32), 1, 0, None)
    return Selection(select(view, entries), [only], ())


def along_axis(view: View, indices: Any, axis: int, *, is_trusted: bool = False) -> Selection:
    """Return what one array of integers picks out."""
    table = with_axes(view, axis, indices.shape, replacing=1)
    choice = Choice(indices, view.shape[axis], view.strides[axis], None if is_trusted else axis)
    return Selection(table, (choice,), indices.shape, axis)


def selection(view: View, entries: list[Any], unnamed: int) -> Selection:
    """Return what a parsed key with arrays picks out. Waits to count a device mask's trues."""
    if len(entries) == 1 and entries[0].dtype.kind != "b":
        return along_axis(view, entries[0], 0)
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

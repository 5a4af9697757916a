"""Searches in sorted 1-d views, and their runs of equal elements."""

from __future__ import annotations

from pyocl._algorithms.compaction import true_positions
from pyocl._algorithms.elementwise import dense
from pyocl._algorithms.gather import gathered
from pyocl._algorithms.order import order_arguments, ordering_source
from pyocl._algorithms.scan import prefix_sums
from pyocl._algorithms.view import Shape, View
from pyocl._dtypes import DType, c_name, canonical

BOOL, INT64 = canonical("bool"), canonical("int64")


def places(ordered: View, needles: View, *, after_equals: bool) -> View:
    """Return where each needle would be inserted. Both views have one dtype."""
    return _search("find_places", ordered, needles, INT64, after_equals)


def members(ordered: View, needles: View, *, invert: bool, foreign_bits: int = 0) -> View:
    """Return whether each needle equals an element. One with a foreign bit set never does."""
    return _search("find_members", ordered, needles, BOOL, foreign_bits, invert)


class Runs:
    """The runs of equal elements in the result of a sort. Making one waits for their number."""

    def __init__(self, ordered: View, *, equal_nan: bool) -> None:
        self._ordered = ordered
        self._is_start = self._new(BOOL, ordered.shape)
        inputs = (ordered.block.address, *order_arguments(ordered.dtype))
        _launch("mark_runs", ordered, ordered.size, *inputs, _at(self._is_start), equal_nan)
        self._starts = true_positions(self._is_start)

    def firsts(self, values: View) -> View:
        """Return the elements of ``values`` at which runs start."""
        return gathered(values, self._starts)

    def lengths(self) -> View:
        starts, ordered = self._starts, self._ordered
        lengths = self._new(INT64, starts.shape)
        _launch("measure_runs", ordered, starts.size, _at(starts), ordered.size, _at(lengths))
        return lengths

    def numbers(self, positions: View, shape: Shape) -> View:
        """Return the run of each element, in the order from before the sort."""
        numbers, so_far = (
            self._new(INT64, shape),
            prefix_sums(self._is_start, INT64, inclusive=True),
        )
        _launch("number_runs", self._ordered, numbers.size, *map(_at, (so_far, positions, numbers)))
        return numbers

    def _new(self, dtype: DType, shape: Shape) -> View:
        return View.empty(self._ordered.stream, dtype, shape)


def _at(view: View) -> int:
    return view.block.address


def _search(kernel: str, ordered: View, needles: View, dtype: DType, *options: int) -> View:
    ordered, needles, itemsize = dense(ordered), dense(needles), needles.dtype.itemsize
    result = View.empty(needles.stream, dtype, needles.shape)
    operands = (_at(needles), needles.offset // itemsize, _at(ordered), ordered.offset // itemsize)
    order = order_arguments(needles.dtype)
    _launch(kernel, needles, needles.size, *operands, ordered.size, *order, _at(result), *options)
    return result


def _launch(kernel: str, elements: View, count: int, *values: int) -> None:
    if not count:
        return
    is_complex = elements.dtype.kind == "c"
    word_bytes, group = (
        elements.dtype.itemsize >> is_complex,
        elements.stream.traits.wide_group_size,
    )

    def source() -> str:
        element = c_name(f"u{word_bytes}") + "2" * is_complex
        return ordering_source("search.cl", word_bytes, ELEMENT=element, IS_COMPLEX=int(is_complex))

    launch = elements.stream.kernels((__name__, word_bytes, is_complex), source)[kernel]
    launch(-(-count // group) * group, group, count, *values)

"""Searches in sorted 1-d views, and their runs of equal elements."""

from __future__ import annotations

from pyocl._dtypes import DType, c_name, canonical
from pyocl._engines.base.view import Shape, View
from pyocl._engines.indexing.compaction import true_positions
from pyocl._engines.scan.scan import prefix_sums
from pyocl._engines.sort.order import comparable, order_arguments, ordering_source

BOOL, INT64 = canonical("bool"), canonical("int64")


def places(ordered: View, needles: View, *, after_equals: bool) -> View:
    """Return where each needle would be inserted. Both views have one dtype."""
    return _search("find_places", ordered, needles, INT64, after_equals)


def members(ordered: View, needles: View, *, invert: bool, foreign_bits: int = 0) -> View:
    """Return whether each needle equals an element. One with a foreign bit set never does."""
    return _search("find_members", ordered, needles, BOOL, foreign_bits, invert)


def run_starts(ordered: View, *, equal_nan: bool) -> View:
    """Return whether each element of a sort's result differs from the one before."""
    is_start = View.empty(ordered.stream, BOOL, ordered.shape)
    inputs = (_at(ordered), *order_arguments(ordered.dtype))
    _launch("mark_runs", ordered, ordered.size, *inputs, _at(is_start), equal_nan)
    return is_start


class Runs:
    """The runs that a 1-d mask marks the starts of. Making one waits for their number."""

    def __init__(self, is_start: View, elements: View) -> None:
        self._is_start = is_start
        # Their dtype chooses a program that is likely to be built already.
        self._elements = elements
        self.starts = true_positions(is_start)

    def lengths(self) -> View:
        starts, end = self.starts, self._is_start.size
        lengths = View.empty(starts.stream, INT64, starts.shape)
        _launch("measure_runs", self._elements, starts.size, _at(starts), end, _at(lengths))
        return lengths

    def numbers(self, positions: View, shape: Shape) -> View:
        """Return the run of each element, in the order from before the sort."""
        numbers = View.empty(positions.stream, INT64, shape)
        so_far = prefix_sums(self._is_start, INT64, inclusive=True)
        addresses = map(_at, (so_far, positions, numbers))
        _launch("number_runs", self._elements, numbers.size, *addresses)
        return numbers


def _at(view: View) -> int:
    return view.block.address


def _search(kernel: str, ordered: View, needles: View, dtype: DType, *options: int) -> View:
    ordered, needles, itemsize = comparable(ordered), comparable(needles), needles.dtype.itemsize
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

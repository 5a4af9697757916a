"""Searches in sorted 1-d views, and their runs of equal elements."""

from __future__ import annotations

from pyocl._dtypes import DType
from pyocl._engines.base import BOOL, INT64, KernelSpec, Shape, View
from pyocl._engines.indexing import note_indices, true_positions
from pyocl._engines.scan import prefix_sums
from pyocl._engines.sort.order import comparable, order_arguments, word_dtype

SEARCH = KernelSpec(__file__, "order.cl", "search.cl", constants=("WORD", "IS_COMPLEX"), wide=True)


def places(ordered: View, needles: View, *, after_equals: bool) -> View:
    """Return where each needle would be inserted. Both views have one dtype."""
    found = _search("find_places", ordered, needles, INT64, after_equals)
    return note_indices(found, ordered.size + 1)


def members(ordered: View, needles: View, *, invert: bool, foreign_bits: int = 0) -> View:
    """Return whether each needle equals an element. One with a foreign bit set never does."""
    return _search("find_members", ordered, needles, BOOL, foreign_bits, invert)


def run_starts(ordered: View, *, equal_nan: bool) -> View:
    """Return whether each element of a sort's result differs from the one before."""
    is_start = View.empty(ordered.stream, BOOL, ordered.shape)
    order = order_arguments(ordered.dtype)
    _launch("mark_runs", ordered, ordered.size, ordered, *order, is_start, equal_nan)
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
        _launch("measure_runs", self._elements, starts.size, starts, end, lengths)
        return lengths

    def numbers(self, positions: View, shape: Shape) -> View:
        """Return the run of each element, in the order from before the sort."""
        numbers = View.empty(positions.stream, INT64, shape)
        so_far = prefix_sums(self._is_start, INT64, inclusive=True)
        _launch("number_runs", self._elements, numbers.size, so_far, positions, numbers)
        return numbers


def _search(kernel: str, ordered: View, needles: View, dtype: DType, *options: int) -> View:
    result = View.empty(needles.stream, dtype, needles.shape)
    inputs = (comparable(needles), comparable(ordered), ordered.size)
    order = order_arguments(needles.dtype)
    _launch(kernel, needles, needles.size, *inputs, *order, result, *options)
    return result


def _launch(kernel: str, elements: View, count: int, *arguments: object) -> None:
    if count:
        word, is_complex = word_dtype(elements.dtype), elements.dtype.kind == "c"
        kernels = SEARCH.on(elements.stream, WORD=word, IS_COMPLEX=is_complex)
        kernels[kernel](count, *arguments, items=count)

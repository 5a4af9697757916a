"""Number, find and move the entries of compressed rows. Positions are trusted to be in range."""

from __future__ import annotations

from typing import NamedTuple

import pyocl.array as xp
from pyocl._dtypes import DType
from pyocl._engines.base import INT64, KernelSpec
from pyocl._engines.elementwise import dense
from pyocl._engines.indexing import Positions, gathered, run_numbers, scatter
from pyocl.array._base import Array, array_of, view_of
from pyocl.sparse._formats import Rows, index_dtype

LOCATE = KernelSpec(
    __file__, "locate.cl", constants=("INDEX", "COLUMN"), main="locate_entries", wide=True
)


class Runs(NamedTuple):
    """Runs of given lengths, one after the other."""

    pointers: Array
    """Where each run starts, and where the last one ends."""
    numbers: Array
    """The run that each element belongs to."""
    offsets: Array
    """Each element's place in its run."""


def new_rows(data: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> Rows:
    """Return canonical arrays as `Rows`, whatever their strides and the type of the integers."""
    index = index_dtype(*shape, data.size)
    indices, indptr = (array_of(dense(view_of(part), index)) for part in (indices, indptr))
    return Rows(array_of(dense(view_of(data))), indices, indptr, shape)


def with_dtype(a: Rows, dtype: DType) -> Rows:
    return a._replace(data=a.data.astype(dtype, copy=False))


def with_indices(a: Rows, index: DType) -> Rows:
    if a.indices.dtype == index:
        return a
    return a._replace(indices=a.indices.astype(index), indptr=a.indptr.astype(index))


def taken(values: Array, places: Array) -> Array:
    """Return ``values[places]`` without waiting for a check."""
    return array_of(gathered(view_of(values), view_of(places)))


def store(target: Array, places: Array, values: Array) -> None:
    """Enqueue ``target[places] = values`` for places of which none repeats."""
    view = view_of(target)
    table = view.rearranged(places.shape, (0,), view.offset)
    positions = Positions(view_of(places), view.size, view.strides[0])
    scatter(table, positions, view_of(values), is_unique=True)


def pointers_of(lengths: Array) -> Array:
    """Return the sum before each element, and then that of all."""
    return xp.cumulative_sum(lengths, dtype=INT64, include_initial=True)


def runs_of(lengths: Array) -> Runs:
    """Lay out runs of these lengths. Waits."""
    pointers = pointers_of(lengths)
    numbers = _run_numbers(pointers, int(pointers[-1]))
    places = xp.arange(numbers.size, queue=lengths.queue)
    return Runs(pointers, numbers, places - taken(pointers, numbers))


def entry_rows(a: Rows) -> Array:
    """Return the row of each entry, as int64."""
    return _run_numbers(a.indptr, a.data.size)


def _run_numbers(pointers: Array, count: int) -> Array:
    return array_of(run_numbers(view_of(pointers[1:].astype(INT64)), count))


def located(a: Rows, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Return how many entries come before each (row, column), and whether it is stored."""
    count, stream = rows.size, view_of(a.data).stream
    places, found = (xp.empty(count, dtype, queue=a.data.queue) for dtype in (INT64, bool))
    if count:
        kernel = LOCATE.on(stream, INDEX=a.indices.dtype, COLUMN=columns.dtype)["locate_entries"]
        wanted = (dense(view_of(rows), INT64), dense(view_of(columns)))
        pattern = (view_of(a.indptr), view_of(a.indices))
        kernel(*pattern, *wanted, count, view_of(places), view_of(found), items=count)
    return places, found


def values_at(a: Rows, rows: Array, columns: Array) -> Array:
    """Return the value at each (row, column), which is zero where none is stored."""
    if not a.data.size:
        return xp.zeros(rows.size, a.data.dtype, queue=a.data.queue)
    places, found = located(a, rows, columns)
    return xp.where(found, taken(a.data, xp.minimum(places, a.data.size - 1)), 0)


def kept(a: Rows, mask: Array) -> Rows:
    """Return the entries for which ``mask`` holds. Waits."""
    places = xp.flatnonzero(mask)
    indptr = xp.searchsorted(places, a.indptr.astype(INT64))
    return new_rows(taken(a.data, places), taken(a.indices, places), indptr, a.shape)


def dense_values(a: Rows) -> Array:
    result = xp.zeros(a.shape, a.data.dtype, queue=a.data.queue)
    store(result.reshape(-1), entry_rows(a) * a.shape[1] + a.indices, a.data)
    return result

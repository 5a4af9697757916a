"""The product of two sparse matrices, in a symbolic and a numeric phase.

A CPU uses Gustavson's method, and a GPU gives each row to the smallest team of work-items that
can hold it. Rows that suit neither go to ``product_sorting.py``.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import pyocl.array as xp
from pyocl._core.queues import profiled_as
from pyocl._dtypes import DType
from pyocl._engines.base import (
    CPU_CHUNKS_PER_UNIT,
    CPU_MIN_CHUNK,
    INT64,
    Kernels,
    KernelSpec,
    View,
    runs_long_loops,
    within_limits,
)
from pyocl._engines.scan import prefix_sums
from pyocl._runtime import Stream, Traits
from pyocl.array._base import Array, array_of, view_of
from pyocl.sparse._algebra import product_sorting
from pyocl.sparse._algebra.entries import with_dtype, with_indices
from pyocl.sparse._algebra.product_sorting import ListColumns
from pyocl.sparse._formats import Rows, index_dtype

# A CPU's work-items together get this many columns of scratch for each entry of the operands.
CPU_COLUMNS_PER_ENTRY, CPU_FREE_COLUMNS = 2, 1 << 20
MIN_TEAM = 4
# A team's member has room for this many sums, and for 12 columns in 64 bytes of hash table.
SUMS_PER_MEMBER, COLUMNS_PER_MEMBER, TABLE_BYTES = 8, 12, 66
# How many terms a member may hash, and how many rows of b it may add: in a team that shares its
# work-group with others, who must wait for it, and in one that does not.
HASH_STEPS, ADD_STEPS = (512, 1 << 15), (48, 1 << 12)

_CPU, _GPU = ((__file__, "rows.cl", f"product_{kind}.cl") for kind in ("cpu", "gpu"))
CPU_PATTERN = KernelSpec(*_CPU, constants=("INDEX",))
CPU_VALUES = KernelSpec(*_CPU, constants=("INDEX", "VALUE", "IS_COMPLEX"))
GPU_PATTERN = KernelSpec(*_GPU, constants=("INDEX", "MIN_TEAM"))
GPU_VALUES = KernelSpec(*_GPU, constants=("INDEX", "VALUE", "IS_COMPLEX", "SLOTS"))


class Teams(NamedTuple):
    """One launch on a GPU: ``WORK`` in ``product_gpu.cl``."""

    listed: View | None
    rows: int
    team_bits: int
    max_steps: int

    @property
    def items(self) -> int:
        return self.rows << self.team_bits


@profiled_as("matmul")
def product_pattern(a: Rows, b: Rows) -> Rows:
    """Wait, and return the rows of ``a @ b`` with values that are not set.

    An entry is there even if its terms cancel.
    """
    like, shape = a.data, (a.shape[0], b.shape[1])
    traits, dtype = view_of(a.data).stream.traits, np.result_type(a.data.dtype, b.data.dtype)
    index = np.result_type(a.indices.dtype, b.indices.dtype)
    a, b = with_indices(a, index), with_indices(b, index)
    counts = xp.zeros(shape[0] + 1, INT64, like=like)
    if not (a.data.size and b.data.size):
        indptr = counts.astype(index_dtype(*shape))
        return Rows(xp.empty(0, dtype, like=like), indptr[:0], indptr, shape)
    if workers := _cpu_workers(traits, a, b):
        list_columns = _count_on_cpu(a, b, counts, workers)
    elif _suits_teams(traits, a, b):
        list_columns = _count_in_teams(a, b, counts)
    else:
        rows = xp.arange(shape[0], queue=like.queue)
        list_columns = product_sorting.count_columns(a, b, rows, counts)

    # The sums are wide, so a product may have more entries than its factors' indices can number.
    indptr = array_of(prefix_sums(view_of(counts), INT64, inclusive=False))
    entries = int(indptr[-1])
    wide = np.result_type(index, index_dtype(*shape, entries))
    indices, indptr = xp.empty(entries, wide, like=like), indptr.astype(wide)
    if entries:
        list_columns(indptr, indices)
    del list_columns, counts  # and their scratch memory, before the values take theirs
    c = Rows(xp.empty(entries, dtype, like=like), indices, indptr, shape)
    return with_indices(c, index_dtype(*shape, entries))


@profiled_as("matmul")
def multiply_into(c: Rows, a: Rows, b: Rows) -> None:
    """Set the values of ``c``, which has the pattern and the dtype of ``a @ b``. It may wait."""
    if not c.data.size:
        return
    stream, dtype = view_of(c.data).stream, c.data.dtype
    index = np.result_type(a.indices.dtype, b.indices.dtype, c.indices.dtype)
    a, b = (with_dtype(each, dtype) for each in (a, b))
    a, b, c = (with_indices(each, index) for each in (a, b, c))
    operands = [view for each in (a, b, c) for view in (*_patterns(each), view_of(each.data))]
    constants = {"INDEX": index, "VALUE": dtype, "IS_COMPLEX": dtype.kind == "c"}
    left: Array | None = None
    if workers := _cpu_workers(stream.traits, a, b):
        launch = CPU_VALUES.on(stream, 0, "", "", **constants)["multiply_rows"]
        sums = View.empty(stream, dtype, (workers, b.shape[1]))
        launch(*operands, *_cpu_work(a, b, sums), groups=workers)
    elif _suits_teams(stream.traits, a, b):
        room = SUMS_PER_MEMBER * (dtype.itemsize + index.itemsize) + 1
        kernels = _team_kernels(GPU_VALUES, stream, room, SLOTS=SUMS_PER_MEMBER, **constants)
        team = c.data.size / c.shape[0] * 1.2 / SUMS_PER_MEMBER
        team *= max(1, a.data.size / a.shape[0] * 1.5 / ADD_STEPS[0])
        # Each term takes a search, which has up to 8 steps in the groups of a driver with limits.
        limits = (ADD_STEPS[0], min(ADD_STEPS[1], stream.traits.max_loop_steps // 128))
        launch = partial(kernels["multiply_rows"], *operands)
        left = _in_growing_teams(launch, a, team, kernels.group_size, limits)[1]
    else:
        left = xp.arange(c.shape[0], queue=c.data.queue)
    if left is not None:
        product_sorting.multiply_rows(c, a, b, left)


def _patterns(*matrices: Rows) -> list[View]:
    return [view_of(part) for each in matrices for part in (each.indptr, each.indices)]


def _cpu_workers(traits: Traits, a: Rows, b: Rows) -> int:
    """Return how many work-items use Gustavson's method, which is 0 if it does not suit."""
    if not (runs_long_loops(traits) and _is_narrow(a, b)):
        return 0
    entries = a.data.size + b.data.size
    room = min(CPU_FREE_COLUMNS + CPU_COLUMNS_PER_ENTRY * entries, traits.max_allocation // 32)
    return min(traits.compute_units, room // b.shape[1], -(-entries // CPU_MIN_CHUNK))


def _cpu_work(a: Rows, b: Rows, scratch: View) -> tuple[int | View, ...]:
    """Return ``WORK`` in ``product_cpu.cl``. The scratch has a row for each worker."""
    taken = view_of(xp.zeros(1, np.int32, like=a.data))
    chunk = -(-a.shape[0] // (scratch.shape[0] * CPU_CHUNKS_PER_UNIT))
    return a.shape[0], b.shape[1], chunk, taken, scratch


def _count_on_cpu(a: Rows, b: Rows, counts: Array, workers: int) -> ListColumns:
    stream = view_of(counts).stream
    kept = min(3 * (a.data.size + b.data.size) // 2, stream.traits.max_allocation // 8) // workers
    scratch = View.empty(stream, np.dtype(np.int32), (workers, 2 * b.shape[1] + kept + 16))
    places = View.empty(stream, INT64, a.shape[:1])

    def launch(name: str, index: DType, *results: Array) -> None:
        factors = _patterns(with_indices(a, index), with_indices(b, index))
        kernel, work = CPU_PATTERN.on(stream, INDEX=index)[name], _cpu_work(a, b, scratch)
        kernel(*factors, *map(view_of, results), places, kept, *work, groups=workers)

    launch("count_columns", a.indices.dtype, counts)
    return lambda indptr, indices: launch("sort_columns", indices.dtype, indptr, indices)


def _is_narrow(a: Rows, b: Rows) -> bool:
    """Whether the product's rows and columns have the 32-bit numbers that the kernels need."""
    return index_dtype(a.shape[0], b.shape[1]) == np.int32


def _suits_teams(traits: Traits, a: Rows, b: Rows) -> bool:
    return traits.wide_group_size >= MIN_TEAM and _is_narrow(a, b)


def _team_kernels(
    spec: KernelSpec, stream: Stream, item_bytes: int, **constants: object
) -> Kernels:
    def build(traits: Traits) -> Kernels:
        most = min(traits.wide_group_size, traits.local_bytes // item_bytes)
        if traits.max_loop_steps < 1 << 20:
            most = min(most, 32)  # the loops over a row grow with the group
        return spec.on(stream, 1 << (most.bit_length() - 1), "", "", **constants)

    return within_limits(stream, build)


def _hash_kernels(stream: Stream, index: DType) -> Kernels:
    return _team_kernels(GPU_PATTERN, stream, TABLE_BYTES, INDEX=index, MIN_TEAM=MIN_TEAM)


def _count_in_teams(a: Rows, b: Rows, counts: Array) -> ListColumns:
    stream = view_of(counts).stream
    notes = (view_of(counts), View.empty(stream, np.dtype(np.uint8), a.shape[:1]))
    kernels = _hash_kernels(stream, a.indices.dtype)
    a_length, b_length = a.data.size / a.shape[0], b.data.size / b.shape[0]
    team = max(a_length / 4, 2 * b_length / COLUMNS_PER_MEMBER)
    limits = (HASH_STEPS[0], min(HASH_STEPS[1], stream.traits.max_loop_steps // 32))
    count = partial(kernels["find_columns"], *_patterns(a, b), *notes, None, None)
    launches, left = _in_growing_teams(count, a, team, kernels.group_size, limits)
    list_left = None if left is None else product_sorting.count_columns(a, b, left, counts)

    def list_columns(indptr: Array, indices: Array) -> None:
        factors = _patterns(with_indices(a, indices.dtype), with_indices(b, indices.dtype))
        launch, c = _hash_kernels(stream, indices.dtype)["find_columns"], (indptr, indices)
        for teams in launches:
            # Nothing is left over this time, so any views will do for that.
            launch(*factors, *notes, *map(view_of, c), *teams, *notes, items=teams.items)
        if list_left:
            list_left(indptr, indices)

    return list_columns


def _in_growing_teams(
    launch: Callable[..., object], a: Rows, team: float, group_size: int, limits: tuple[int, int]
) -> tuple[list[Teams], Array | None]:
    """Launch teams of about ``team`` work-items, and then larger ones for the rows they leave.

    Return the launches, and the rows that even a whole group has left, if there are any.
    """
    most_bits = group_size.bit_length() - 1
    bits = min(int(max(team, MIN_TEAM - 1)).bit_length(), most_bits)
    launches, listed, rows = [], None, a.shape[0]
    while True:
        teams = Teams(listed, rows, bits, limits[bits == most_bits])
        left, count = xp.empty(rows, np.int32, like=a.data), xp.zeros(1, np.uint32, like=a.data)
        launch(*teams, view_of(left), view_of(count), items=teams.items)
        launches.append(teams)
        rows = int(count.get()[0])
        if not rows or bits == most_bits:
            # Sorted, because the batches that these rows share must be the same on every run.
            return launches, xp.sort(left[:rows]) if rows else None
        listed, bits = view_of(left[:rows]), min(bits + 2, most_bits)

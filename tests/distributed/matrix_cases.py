"""Distributed matrices. Their values are small integers, so that every product is exact."""

import gc
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from harness import thorough, uneven, widest_real

import pyocl as cl
from pyocl import distributed
from pyocl.distributed import Partition, _halo
from pyocl.distributed._base.ranks import Ranks

SIZE = 30


def integers(shape, dtype="float32", seed=1):
    parts = np.random.default_rng(seed).integers(1, 6, (2, *np.atleast_1d(shape)))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def scattered_entries(shape=(SIZE, SIZE), dtype="float32", density=0.15):
    kept = np.random.default_rng(0).random(shape) < density
    return sp.csr_array(integers(shape, dtype) * kept)


def spread(whole, partition, comm, **options):
    part = whole[partition.rows(comm.rank)]
    return (distributed.matrix if sp.issparse(whole) else distributed.vector)(part, comm, **options)


def assert_holds(vector, whole):
    assert vector.shape == whole.shape
    np.testing.assert_array_equal(
        vector.local.get(), whole[vector.partition.rows(vector.comm.rank)]
    )


def assert_multiplies(A, whole, dtype=None):
    """Two products in a row, so that the second would find the first's boundary values."""
    hosts = [integers(whole.shape[1], dtype or A.dtype, seed) for seed in (2, 3)]
    vectors = [spread(host, A.column_partition, A.comm) for host in hosts]
    for host, product in zip(hosts, [A @ x for x in vectors], strict=True):
        assert_holds(product, whole @ host)


def assert_same(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_array_equal(actual.toarray(), expected.toarray())


def on_last(comm, bad, good):
    return bad if comm.rank == comm.size - 1 else good


def case_every_source_gives_the_same_matrix(comm):
    whole, rows = scattered_entries(), uneven(SIZE, comm.size)
    mine = whole[rows.rows(comm.rank)]
    backwards = mine[:, ::-1].sorted_indices()
    halves = np.repeat(backwards.data / 2, 2), np.repeat(SIZE - 1 - backwards.indices, 2)
    sources = [mine.asformat(name) for name in ("csr", "csc", "coo", "lil", "dok", "dia", "bsr")]
    sources += [(*halves, 2 * mine.indptr) if mine.shape[0] else ([], [], [0])]
    for source in sources:
        A = distributed.matrix(source, comm)
        assert (A.shape, A.dtype, A.nnz) == (whole.shape, "float32", whole.nnz)
        assert A.partition == A.column_partition == rows
        assert_same(A.local_rows(), mine)
        assert_multiplies(A, whole)
    assert_holds(A.diagonal(), whole.diagonal())


def case_factors_and_vectors_that_overlap(comm):
    whole, rows, host = scattered_entries(), uneven(SIZE, comm.size), integers(SIZE)
    A, x = spread(whole, rows, comm), spread(host, rows, comm)
    out = spread(np.full(SIZE, np.nan, "float32"), rows, comm)
    assert A.matvec(x, out, alpha=2) is out
    A.matvec(x, out, alpha=-3, beta=2)
    assert_holds(out, whole @ host)
    A.apply(x, out=x)
    assert_holds(x, whole @ host)


def case_complex_vectors_on_a_real_matrix(comm):
    whole = scattered_entries()
    assert_multiplies(spread(whole, uneven(SIZE, comm.size), comm), whole, "complex64")


def case_only_the_boundary_travels(comm):
    """Each row refers to the one before, so values go one way only."""
    rows = uneven(SIZE, comm.size)
    holders = [rank for rank, count in enumerate(rows.counts) if count]
    before = [rank for rank in holders if rank < comm.rank in holders][-1:]
    after = [rank for rank in holders if rank > comm.rank in holders][:1]
    whole = sp.diags_array([1, 2], offsets=[-1, 0], shape=(SIZE, SIZE), dtype="float32").tocsr()
    A = spread(whole, rows, comm)
    assert A.neighbors == (*before, *after)
    assert (A.bytes_received, A.bytes_sent) == (4 * len(before), 4 * len(after))
    assert_multiplies(A, whole)

    x, out = (spread(integers(SIZE), rows, comm) for _ in range(2))
    product, used = A.bind_apply(x, out), []
    private = Ranks.comm.fget

    class Spy:
        def __getattr__(self, name):
            used.append(name)
            return getattr(private(A._ranks), name)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Ranks, "comm", Spy())
        product()
    assert used == ["Irecv"] * len(before) + ["Isend"] * len(after)
    assert_holds(out, whole @ integers(SIZE))


def case_no_neighbours_and_no_entries(comm):
    rows = uneven(SIZE, comm.size)
    for whole in (
        sp.eye_array(SIZE, dtype="f", format="csr"),
        sp.csr_array((SIZE, SIZE), dtype="f"),
    ):
        A = spread(whole, rows, comm)
        assert (A.neighbors, A.bytes_sent) == ((), 0)
        assert_multiplies(A, whole)


def case_what_is_missing_names_what_to_use(comm):
    A = spread(scattered_entries(), uneven(SIZE, comm.size), comm)
    with pytest.raises(cl.ArgumentError, match="alpha="):
        2 * A
    with pytest.raises(AttributeError, match="scatter"):
        _ = A.T


def case_rectangular(comm):
    for shape in ((SIZE, 17), (11, SIZE)):
        whole, columns = scattered_entries(shape, density=0.5), Partition.even(shape[1], comm.size)
        A = spread(whole, uneven(shape[0], comm.size), comm, column_partition=columns)
        assert A.shape == shape
        assert_multiplies(A, whole)
        assert_holds(A.diagonal(), whole.diagonal())


def case_column_numbers_past_32_bits(comm):
    each = 2**40
    columns = np.array([0, each - 1, each * comm.size - 2])
    arrays = np.float32([1, 2, 3]), columns, [0, 3]
    tracemalloc.start()
    A = distributed.matrix(arrays, comm, column_partition=Partition([each] * comm.size))
    mine = A.local_rows()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**24
    assert A.shape == (comm.size, each * comm.size)
    assert dict(zip(mine.indices, mine.data, strict=True)) == dict(
        zip(columns, [1, 2, 3], strict=True)
    )
    owned = np.count_nonzero(columns // each == comm.rank)
    assert A.bytes_sent == 4 * owned * (comm.size - 1)


def case_new_values(comm):
    whole, rows = scattered_entries(), uneven(SIZE, comm.size)
    A, mine = spread(whole, rows, comm), whole[rows.rows(comm.rank)]
    A.set_values(cl.asarray(2 * mine.data, queue=A.queue))
    assert_multiplies(A, 2 * whole)
    thinned = sp.csr_array(sp.triu(whole))
    part = 3 * thinned[rows.rows(comm.rank)]
    triple = (part.data, part.indices, part.indptr) if part.shape[0] else ([], [], [0])
    A.set_values(triple)
    assert_multiplies(A, 3 * thinned)
    with pytest.raises(cl.InvalidValue, match="pass only those, from global row"):
        A.set_values(on_last(comm, ([], [], [0]), triple))
    for nothing in (None, []):
        with pytest.raises(cl.ArgumentError, match="a rank without rows passes"):
            distributed.matrix(on_last(comm, nothing, mine), comm)
    A.set_values(thinned[rows.rows(comm.rank)].tocoo())
    assert_multiplies(A, thinned)

    with pytest.raises(cl.InvalidValue, match=r"'values' has shape \(1,\)"):
        A.set_values(on_last(comm, [1], mine.data))
    column = np.flatnonzero(whole.toarray()[-1] == 0)[0]
    grown = whole + sp.csr_array(([1], ([SIZE - 1], [column])), shape=whole.shape)
    with pytest.raises(cl.InvalidValue, match=f"global row {SIZE - 1}, column {column} is not"):
        A.set_values(grown[rows.rows(comm.rank)])
    assert_multiplies(A, thinned)
    with pytest.raises(cl.ArgumentError, match='order="csr"'):
        distributed.matrix(mine.tocsc(), comm).set_values(mine.data)


def case_scatter_and_gather(comm):
    root = comm.size - 1
    for shape, rows in (((SIZE, SIZE), uneven(SIZE, comm.size)), ((7, SIZE), None)):
        whole = scattered_entries(shape)
        A = distributed.scatter(on_last(comm, whole.tocoo(), None), comm, root=root, partition=rows)
        assert A.partition == (rows or Partition.even(7, comm.size))
        assert_multiplies(A, whole)
        gathered = distributed.gather(A, root=root)
        if comm.rank == root:
            assert_same(gathered, whole)
        else:
            assert gathered is None
    whole = scattered_entries()
    assert_multiplies(distributed.scatter((whole.data, whole.indices, whole.indptr), comm), whole)
    with pytest.raises(cl.InvalidValue, match=f"has 7 rows, but the matrix has {SIZE}"):
        distributed.scatter(whole, comm, partition=uneven(7, comm.size))
    with pytest.raises(cl.ArgumentError, match="there is no option 'layout'"):
        distributed.scatter(whole, comm, layout="csr")


def case_bad_rows_on_one_rank_raise_on_all(comm):
    whole, rows = scattered_entries(density=0.5), uneven(SIZE, comm.size)
    mine, first = whole[rows.rows(comm.rank)], rows.offsets[-2]
    for column in (SIZE, -1):
        for format in ("csr", "coo", "lil", "arrays"):
            source = mine.asformat(format.replace("arrays", "csr"), copy=True)
            if comm.rank == comm.size - 1:
                last_row = source.rows[-1] if format == "lil" else None
                (last_row or (source.col if format == "coo" else source.indices))[-1] = column
            if format == "arrays":
                source = source.data, source.indices, source.indptr
            message = f"global row {SIZE - 1} has an entry in column {column}, but"
            with pytest.raises(cl.InvalidValue, match=message):
                distributed.matrix(source, comm)
    for error, message, source, options in [
        (
            cl.InvalidValue,
            f"global row {first}: data has",
            (mine.data[1:], mine.indices, mine.indptr),
            {},
        ),
        (cl.InvalidValue, f"global rows {first} to {SIZE - 1} have 5 columns", mine[:, :5], {}),
        (cl.InvalidValue, f"hold {SIZE - 1} rows in all", mine[1:], {}),
        (cl.InvalidValue, "a rank without rows passes", ([], [], []), {}),
        (cl.ArgumentError, "not NoneType", None, {}),
        (cl.InvalidValue, "format must be", mine, {"format": "dense"}),
        (cl.InvalidValue, f"from global number {first} on", mine, {"block_size": 61}),
        (cl.ArgumentError, "must be a Partition", mine, {"column_partition": 3}),
    ]:
        with pytest.raises(error, match=message):
            distributed.matrix(on_last(comm, source, mine), comm, **on_last(comm, options, {}))
    if comm.size > 1:
        with pytest.raises(cl.ArgumentError, match=f"but complex64 on rank {comm.size - 1}"):
            distributed.matrix(on_last(comm, mine * 1j, mine), comm)
        with pytest.raises(cl.InvalidValue, match="'column_partition' differs"):
            distributed.matrix(mine, comm, column_partition=on_last(comm, rows, None))
    assert_multiplies(distributed.matrix(mine, comm), whole)


def case_bad_operands_on_one_rank_raise_on_all(comm):
    whole, rows, host = scattered_entries(), uneven(SIZE, comm.size), integers(SIZE)
    A, x, out = (spread(each, rows, comm) for each in (whole, host, host))
    short = spread(host, uneven(SIZE - 1, comm.size), comm)
    whole_numbers = spread(host.astype("int32"), rows, comm)
    for error, message, arguments in [
        (cl.InvalidValue, "'x' has Partition", (short, out)),
        (cl.InvalidValue, "'out' has Partition", (x, short)),
        (cl.ArgumentError, "'x' is Array", (x.local, out)),
        (cl.ArgumentError, "'x' is int32", (whole_numbers, out)),
        (cl.ArgumentError, "'beta' needs", (x, None, 1, 1)),
        (cl.ArgumentError, "'out' is float32", (x, out, 1j)),
    ]:
        with pytest.raises(error, match=message):
            A.matvec(*on_last(comm, arguments, (x, out)))
    if comm.size > 1:
        twin = spread(host.astype("complex64"), rows, comm)
        with pytest.raises(cl.ArgumentError, match=f"complex on rank {comm.size - 1}, but real"):
            A @ on_last(comm, twin, x)
    assert_holds(out, host)
    assert_multiplies(A, whole)


def case_pinned_buffers_outlast_their_matrix(comm):
    """Takes a GPU's path on any device."""
    whole, rows, host = scattered_entries(), uneven(SIZE, comm.size), integers(SIZE)

    def pinned(stream, dtype, length):
        return _halo.pinned_bytes(stream.queue, length * dtype.itemsize).view(dtype)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_halo, "_host_array", pinned)
        product = spread(whole, rows, comm) @ spread(host, rows, comm)
    gc.collect()
    assert_holds(product, whole @ host)


@thorough
def case_strided_and_offset_vectors(comm):
    whole, rows, host = scattered_entries(), uneven(SIZE, comm.size), integers(SIZE)
    A, mine = spread(whole, rows, comm), host[rows.rows(comm.rank)]
    for where in (slice(3, 3 + len(mine)), slice(1, 2 * len(mine), 2)):
        homes = [cl.asarray(np.zeros(2 * SIZE + 3, "float32"), queue=A.queue) for _ in range(2)]
        x, out = (distributed.vector(home[where], comm) for home in homes)
        x.local[...], out.local[...] = mine, mine
        A.matvec(x, out, 2, 3)
        assert_holds(out, 2 * (whole @ host) + 3 * host)
        assert homes[1].get().sum() == out.local.get().sum()
    assert_holds(A.matvec(x, alpha=2j), 2j * (whole @ host))


@thorough
def case_formats_and_dtypes(comm):
    size, real = 1536, widest_real(comm)
    line = sp.diags_array([1.0, 2, 3], offsets=[-1, 0, 1], shape=(size // 3, size // 3))
    blocks, rows = sp.kron(line, integers((3, 3)), format="csr"), uneven(size, comm.size, 3)
    for options in ({"format": "sell"}, {"block_size": 3}):
        A = spread(blocks, rows, comm, dtype=real, **options)
        assert (A.dtype, A.block_size) == (real, options.get("block_size"))
        assert A.format == options.get("format", "bsr") or not rows.counts[comm.rank]
        assert_multiplies(A, blocks)
    found = A.diagonal_blocks(3).get()
    np.testing.assert_array_equal(
        found, [2 * integers((3, 3))] * (rows.counts[comm.rank] // 3) or found[:0]
    )
    assert distributed.scatter(blocks, comm, dtype=real, block_size=3).block_size == 3
    whole = scattered_entries(dtype="complex64")
    assert_multiplies(spread(whole, uneven(SIZE, comm.size), comm), whole)


@thorough
def case_a_row_and_a_column_that_reach_every_rank(comm):
    """The messages are too long for MPI to buffer."""
    size = 200_000
    every, first = np.arange(size), np.zeros(size, int)
    places = np.r_[first, every], np.r_[every, first]
    whole = sp.csr_array((np.ones(2 * size, "float32"), places))
    assert_multiplies(spread(whole, uneven(size, comm.size), comm), whole)

"""Sliced ELLPACK, block CSR, and the choice among formats."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import pyocl as cl
from pyocl import sparse
from pyocl.sparse._algebra import matrix_from, rows_of
from pyocl.sparse._formats import (
    Rows,
    choice as _choice,
    format as _format,
    strips as _strips,
    survey as _survey,
)

DTYPES = ["float32", "float64", "complex64", "complex128"]


def numbers(shape, dtype, seed=0):
    """Small integers, so that every sum is exact in any order."""
    real, imaginary = np.random.default_rng(seed).integers(1, 9, (2, *np.atleast_1d(shape)))
    return (real - 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def filled(pattern, dtype):
    host = sp.csr_array(pattern)
    host.sum_duplicates()
    return sp.csr_array((numbers(host.nnz, dtype), host.indices, host.indptr), host.shape)


def mixed_strips(dtype):
    """Bands with holes, empty strips, scattered rows of two lengths, and a partial last strip."""
    rng, dense = np.random.default_rng(1), np.zeros((171, 150), bool)
    dense[:64] = sum(np.eye(64, 150, k) for k in (-9, -1, 0, 1, 2, 30, 31, 50, 100))
    dense[[5, 40]] = dense[:, 33] = False
    for row in range(96, 171):
        dense[row, rng.choice(150, 10 + row % 2, replace=False)] = True
    return filled(dense, dtype)


def blocked(size, dtype, strips=13):
    """Blocks with holes, in a rectangular matrix with an empty strip."""
    rng = np.random.default_rng(size)
    cells = rng.random((strips, 9)) < 0.5
    cells[1], cells[-1, -1] = False, True
    dense = np.kron(cells, np.ones((size, size), bool))
    return filled(dense & (rng.random(dense.shape) < 0.95), dtype)


def stencil(side):
    line = sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side))
    return sp.csr_array(sp.kronsum(line, line), dtype="float32")


def csr_nbytes(host):
    return host.data.nbytes + 4 * (host.nnz + host.shape[0] + 1)


def assert_same(matrix, host):
    back = matrix.to_scipy()
    for part in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(back, part), getattr(host, part))


def check_operations(host, **options):
    matrix, (rows, columns) = sparse.asmatrix(host, **options), host.shape
    assert matrix.format == options["format"]
    assert matrix.nbytes <= 1.5 * csr_nbytes(host)
    assert_same(matrix, host)
    np.testing.assert_array_equal(matrix.diagonal().get(), host.diagonal())

    x, y = numbers(columns + 3, host.dtype), numbers(rows + 2, host.dtype)
    out = cl.asarray(y)
    matrix.matvec(cl.asarray(x)[3:], out[1:-1], alpha=2, beta=-3)
    y[1:-1] = 2 * (host @ x[3:]) - 3 * y[1:-1]
    np.testing.assert_array_equal(out.get(), y)

    x = x[3:]
    for bad in (np.nan, np.inf):
        x[[0, 33 % columns, -1]] = bad
        out = cl.asarray(np.full(rows, np.nan, host.dtype))
        got, expected = matrix.matvec(x, out).get(), host @ x
        finite = np.isfinite(expected)
        assert finite.any()
        np.testing.assert_array_equal(np.isfinite(got), finite)
        compared = finite if host.dtype.kind == "c" else slice(None)
        np.testing.assert_array_equal(got[compared], expected[compared])

    # A stored zero is an entry like any other.
    host.data = numbers(host.nnz, host.dtype, seed=5) * (np.arange(host.nnz) % 7 > 0)
    matrix.set_values(cl.asarray(np.concatenate([host.data[:1], host.data]))[1:])
    assert_same(matrix, host)
    x = numbers(columns, host.dtype)
    np.testing.assert_array_equal((matrix @ x).get(), host @ x)


@pytest.fixture
def dtype(request, device):
    if request.param in ("float64", "complex128") and not device.has_fp64:
        pytest.skip("the device has no fp64")
    return np.dtype(request.param)


def thorough(*values):
    return pytest.param(*values, marks=pytest.mark.thorough)


@pytest.mark.parametrize("dtype", ["float32", *map(thorough, DTYPES[1:])], indirect=True)
def test_sliced_ellpack(dtype):
    check_operations(mixed_strips(dtype), format="sell")


@pytest.mark.parametrize(
    ("size", "dtype"),
    [(3, "complex64"), *map(thorough, (2, 9, 20, 64), DTYPES), thorough(5, "float64")],
    indirect=["dtype"],
)
def test_block_csr(size, dtype):
    check_operations(blocked(size, dtype), format="bsr", block_size=size)


@pytest.mark.thorough
def test_wide_indices(monkeypatch):
    monkeypatch.setattr(_format, "MAX_INT32_INDEX", 0)
    monkeypatch.setitem(globals(), "csr_nbytes", lambda host: 12 * host.nnz + 8 * host.shape[0])
    check_operations(mixed_strips("float32"), format="sell")
    check_operations(blocked(3, "float32"), format="bsr", block_size=3)


@pytest.mark.thorough
@pytest.mark.parametrize("format", ["sell", "bsr"])
@pytest.mark.parametrize(
    ("values", "vectors", "shape"),
    [("float32", "float32", (5,)), ("float32", "complex64", ()), ("complex64", "complex64", (3,))],
)
def test_several_and_complex_vectors(format, values, vectors, shape):
    host = mixed_strips(values) if format == "sell" else blocked(3, values)
    matrix, x = sparse.asmatrix(host, format=format), numbers((host.shape[1], *shape), vectors)
    x[-1] = np.nan
    got, expected = (matrix @ cl.asarray(x)).get(), host @ x
    np.testing.assert_array_equal(got, expected)


@pytest.mark.thorough
@pytest.mark.parametrize("format", ["sell", "bsr"])
def test_conjugates_and_diagonal_blocks(format):
    host = filled(sp.kron(stencil(8), np.ones((3, 3))), "complex64")
    matrix, x = sparse.asmatrix(host, format=format), numbers(192, "complex64")
    np.testing.assert_array_equal((matrix.H @ x).get(), host.conj().T @ x)
    np.testing.assert_array_equal((matrix.T @ x).get(), host.T @ x)
    dense = np.pad(host.toarray(), (0, 3))
    expected = [dense[at : at + 5, at : at + 5] for at in range(0, 195, 5)]
    np.testing.assert_array_equal(matrix.diagonal_blocks(5).get(), expected)


@pytest.mark.parametrize("format", [None, "bsr"])
@pytest.mark.parametrize("blocksize", [(3, 3), (6, 9)])
def test_a_scipy_block_matrix_keeps_its_size(format, blocksize):
    host = sp.bsr_array(numbers((18, 18), "complex64"), blocksize=blocksize)
    matrix = sparse.asmatrix(host, format=format)
    assert (matrix.format, matrix.block_size) == ("bsr", 3)


def assert_rows(rows, host):
    host = host.tocsr()
    assert rows.shape == host.shape
    for part in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(rows, part).get(), getattr(host, part))


@pytest.mark.parametrize("format", ["csr", "sell", thorough("bsr")])
def test_a_matrix_from_device_rows_has_its_own_values(format):
    host = blocked(3, "complex64") if format == "bsr" else mixed_strips("float32")
    # The indices are wider than they need be, and do not start their memory.
    indices, indptr = (cl.asarray(np.r_[0, part])[1:] for part in (host.indices, host.indptr))
    rows = Rows(cl.asarray(host.data), indices, indptr, host.shape)
    matrix = matrix_from(rows, format)
    assert matrix.format == format
    assert_rows(rows_of(matrix), host)
    matrix.set_values(2 * host.data)
    assert_rows(rows_of(matrix), 2 * host)
    assert_rows(rows, host)


@pytest.mark.thorough
@pytest.mark.parametrize("format", ["csr", "sell", "bsr"])
def test_transposed_rows_follow_the_values(format):
    host = filled(sp.kron(stencil(8), np.ones((3, 3))), "complex64")
    matrix, x = sparse.asmatrix(host, format=format), numbers(192, "complex64")
    assert_rows(rows_of(matrix.H), host.conj().T)
    np.testing.assert_array_equal((matrix.T @ x).get(), host.T @ x)
    host.data = numbers(host.nnz, "complex64", seed=3)
    matrix.set_values(host.data)
    assert_rows(rows_of(matrix.T), host.T)


@pytest.mark.thorough
def test_the_survey_and_the_layout_on_either_path(either_path, monkeypatch):
    monkeypatch.setattr(_strips, "GPU_MIN_SCAN", 0)
    host = filled(sp.kron(stencil(40), np.ones((3, 3))), "float32")
    matrix = sparse.asmatrix(host, format="sell")
    assert_same(matrix, host)
    assert_same(sparse.asmatrix(stencil(15), format="sell"), stencil(15))
    survey = _survey.surveyed(rows_of(matrix), 16, [16, 2, 3, 6])
    assert survey.slots == np.diff(host.indptr).reshape(-1, 16).max(axis=1).sum()
    rows, columns = host.nonzero()
    bands = np.unique([rows // 16, columns - rows], axis=1).shape[1]
    stored = [16 * bands, *(host.tobsr((side, side)).nnz for side in (2, 3, 6))]
    np.testing.assert_allclose(survey.paddings, np.divide(stored, host.nnz), rtol=0.1)


def test_short_rows_of_varying_length():
    rng, rows = np.random.default_rng(0), 6000
    lengths = rng.integers(0, 7, rows)
    lengths[-3:] = 1  # with less after them than is read at once
    places = np.arange(rows).repeat(lengths), rng.integers(0, 50, lengths.sum())
    check_operations(filled((np.ones(lengths.sum()), places), "float32"), format="csr")


def test_scaling_leaves_the_padding_zero():
    host = mixed_strips("float32")
    matrix, x = sparse.asmatrix(host, format="sell"), numbers(150, "float32")
    results = [-matrix, matrix / 2, matrix * np.inf]
    matrix *= 3
    for result, factor in zip(results, (-1, 0.5, np.inf), strict=True):
        assert result.format == "sell"
        np.testing.assert_array_equal((result @ x).get(), host * factor @ x)


def test_bands_need_no_column_for_each_entry():
    host = stencil(32)
    assert sparse.asmatrix(host, format="sell").nbytes < 0.75 * csr_nbytes(host)


@pytest.mark.parametrize("options", [{"format": "sell"}, {"block_size": 8}, {"format": "bsr"}])
def test_padding_past_the_limit_is_refused(options):
    dense = np.eye(256)
    dense[::8] = 1
    host = filled(dense, "float32")
    if options == {"format": "bsr"}:
        host = host[:255, :255]
    with pytest.raises(cl.InvalidValue, match=rf"{csr_nbytes(host):,} as CSR.*1\.5.*format='csr'"):
        sparse.asmatrix(host, **options)


def test_scattered_blocks_are_refused_once_counted():
    host = filled(np.eye(90)[np.random.default_rng(0).permutation(90)], "complex64")
    with pytest.raises(cl.InvalidValue, match=r"block_size=3 would pad this matrix to [\d,]+ by"):
        sparse.asmatrix(host + host.T, block_size=3)


@pytest.mark.parametrize(
    ("side", "options", "message"),
    [
        (12, {"block_size": 5}, r"block_size=5 .*\(12, 12\); use one of 2, 3, 4, 6, 12"),
        (130, {"block_size": 65}, "from 2 to 64"),
        (67, {"format": "bsr"}, "there is none; use format='csr'"),
    ],
)
def test_blocks_must_tile_the_matrix(side, options, message):
    with pytest.raises(cl.InvalidValue, match=message):
        sparse.asmatrix(sp.eye(side, dtype="float32"), **options)


@pytest.mark.parametrize("format", ["sell", "bsr"])
@pytest.mark.parametrize("shape", [(0, 0), (0, 4), (4, 0), (6, 6)])
def test_a_matrix_without_entries_is_csr(format, shape):
    assert sparse.asmatrix(sp.csr_array(shape, dtype="float32"), format=format).format == "csr"


@pytest.mark.parametrize("length", [3000, 5000])
def test_long_loops_are_right_or_refused(small, length):
    host = filled(np.ones((32, 100 if small else length)), "float32")
    x = numbers(host.shape[1], "float32")
    if "llvmpipe" in cl.current_queue().device.name:
        with pytest.raises(cl.UnsupportedError, match="use format='csr'"):
            sparse.asmatrix(host, format="sell")
    else:
        np.testing.assert_array_equal((sparse.asmatrix(host, format="sell") @ x).get(), host @ x)


@pytest.mark.thorough
def test_the_choice_follows_the_pattern(device):
    grid = stencil(100)
    arrow = grid.tolil()
    arrow[0] = 1
    blocks = sp.kron(stencil(30), np.ones((3, 3), "float32"), format="csr")
    with_zeros = sp.bsr_array(sp.kron(stencil(8), np.tri(20, dtype="float32")), blocksize=(20, 20))
    with_holes = sp.kron(stencil(32), np.ones((3, 3)) - np.eye(3, k=1), format="csr")
    with_holes = with_holes.astype("float32")
    with_holes.eliminate_zeros()
    shuffled = grid[np.random.default_rng(0).permutation(10_000)]
    for host, format, size in [
        (grid, "sell", None),
        (shuffled, "csr" if device.is_cpu else "sell", None),
        (stencil(10), "csr", None),
        (arrow.tocsr(), "csr", None),
        (blocks, "bsr", 3),
        (with_holes, "bsr", 3),
        (with_zeros, "bsr", 20),
    ]:
        matrix, x = sparse.asmatrix(host), numbers(host.shape[1], "float32")
        assert (matrix.format, matrix.block_size) == (format, size)
        np.testing.assert_array_equal((matrix @ x).get(), host @ x)


@pytest.mark.thorough
def test_a_misleading_sample_does_no_harm(monkeypatch):
    monkeypatch.setattr(_choice, "_blockings", lambda rows, sizes, survey: [(1, 50)])
    assert sparse.asmatrix(stencil(100)).format == "sell"


@pytest.mark.thorough
@pytest.mark.parametrize("format", [None, "sell", "bsr"])
def test_real_matrices(matrices, device, format):
    if not device.has_fp64:
        pytest.skip("the device has no fp64")
    accepted = []
    for path in sorted(matrices.glob("*.mtx")):
        host = sp.csr_array(scipy.io.mmread(path, spmatrix=False))
        if format == "bsr":
            # None has dense blocks of its own.
            host = sp.kron(host, [[1.0, 2, 3, 4, 5]] * 5, format="csr")
        try:
            matrix = sparse.asmatrix(host, format=format, block_size=5 if format == "bsr" else None)
        except cl.InvalidValue:
            continue
        accepted.append(path.stem)
        x = np.random.default_rng(0).random(host.shape[1]).astype(matrix.dtype)
        assert np.all(abs((matrix @ x).get() - host @ x) <= 1e-13 * (abs(host) @ abs(x))), path
        assert matrix.nbytes <= 1.5 * csr_nbytes(host)
    if format != "sell":
        assert len(accepted) == 10
    else:
        assert "young1c" in accepted
        assert not {"rajat01", "adder_dcop_05"} & set(accepted)

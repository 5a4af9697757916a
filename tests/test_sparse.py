"""Sparse matrices agree with SciPy, and bad ones never reach the device."""

import gzip
import sys

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import pyocl as cl
from pyocl import sparse
from pyocl.errors import ArgumentError, InvalidValue, OutOfMemory, UnsupportedError
from pyocl.sparse import _csr

MARKET = "%%MatrixMarket matrix coordinate real symmetric\n% note\n2 2 2\n1 1 4\n2 1 -1.5\n"


def random_dense(rows, columns, density=0.3, dtype="float32"):
    """Whole numbers, so that products are exact."""
    rng = np.random.default_rng(0)
    values = rng.integers(-4, 5, (rows, columns))
    return (values * (rng.random((rows, columns)) < density)).astype(dtype)


def assert_holds(matrix, dense):
    x = np.arange(dense.shape[1], dtype=matrix.dtype) % 7 + 1
    assert matrix.shape == dense.shape
    assert_array_equal((matrix @ cl.asarray(x)).get(), dense @ x)
    assert_array_equal(matrix.diagonal().get(), dense.diagonal())


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (1, 1), (257, 9), (9, 40), (70, 700)])
def test_every_shape(real, shape):
    dense = random_dense(*shape, dtype=real)
    matrix = sparse.asmatrix(sp.csr_array(dense))
    assert (matrix.dtype, matrix.nnz) == (dense.dtype, np.count_nonzero(dense))
    assert_holds(matrix, dense)


def test_many_rows_some_empty_and_one_long(small):
    size = 700 if small else 200_003
    width = min(size, 30_000)
    rows = np.r_[np.arange(0, size, 3), np.full(width, 5)]
    columns = np.r_[np.arange(0, size, 3), np.arange(width)]
    host = sp.coo_array((np.ones(len(rows), "float32"), (rows, columns)), shape=(size, size))
    assert_holds(sparse.asmatrix(host), host)


def test_a_very_long_row_is_summed_or_refused(device):
    host = sp.csr_array(np.ones((1, 70_000), "float32"))
    if "llvmpipe" in device.name:
        with pytest.raises(UnsupportedError, match="row 0 has 70,000 entries"):
            sparse.asmatrix(host)
    else:
        assert_holds(sparse.asmatrix(host), host)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
@pytest.mark.parametrize("container", [sp.csr_array, sp.csr_matrix])
def test_every_scipy_format(container, layout):
    dense = random_dense(12, 8)
    assert_holds(sparse.asmatrix(container(dense).asformat(layout)), dense)


@pytest.mark.parametrize("index", ["int64", "uint64", "uint8", ">i4"])
def test_arrays_with_duplicates_unsorted_columns_and_integer_data(index):
    parts = ([1, 2, 3, 4], np.array([2, 0, 0, 1], index), np.array([0, 3, 3, 4], index))
    matrix = sparse.asmatrix(parts, shape=(3, 3), dtype="float32")
    assert_holds(matrix, np.array([[5, 0, 1], [0, 0, 0], [0, 4, 0]]))


def test_integer_data_becomes_float64(device):
    host = sp.csr_array([[2**40 + 1]])
    if device.has_fp64:
        assert (sparse.asmatrix(host) @ [1]).get().tolist() == [2**40 + 1]
    else:
        with pytest.raises(UnsupportedError, match='dtype="float32"'):
            sparse.asmatrix(host)


def test_wide_indices(monkeypatch):
    monkeypatch.setattr(_csr, "MAX_INT32_INDEX", 10)
    dense = random_dense(30, 20)
    assert_holds(sparse.asmatrix(sp.csr_array(dense)), dense)


def test_matvec_scales_and_accumulates_through_views():
    dense = random_dense(20, 20)
    matrix = sparse.asmatrix(sp.csr_array(dense))
    s = np.s_
    for x, out in [
        (s[1:21], s[23:43]),
        (s[:40:2], s[59:39:-1]),
        (s[:20], s[:20]),
        (s[:20], s[5:25]),
    ]:
        host = np.arange(60, dtype="float32")
        base = cl.asarray(host)
        target = base[out]
        assert matrix.matvec(base[x], target, alpha=2, beta=-3) is target
        host[out] = 2 * dense @ host[x] - 3 * host[out]
        assert_array_equal(base.get(), host)


def test_beta_zero_ignores_the_old_values():
    out = cl.asarray([np.nan, np.inf], "float32")
    sparse.asmatrix(sp.csr_array(np.float32([[2, 0], [0, 0]]))).matvec([1, 1], out)
    assert out.get().tolist() == [2, 0]


@pytest.mark.parametrize(
    ("parts", "error", "message"),
    [
        (([1, 1], [0, 3], [0, 1, 2]), InvalidValue, "row 1 has an entry in column 3.* 3 columns"),
        (([1, 1], [-1, 0], [0, 1, 2]), InvalidValue, "row 0 has an entry in column -1"),
        (([1], [2**32], [0, 0, 1]), InvalidValue, "row 1 has an entry in column 4294967296"),
        (([1, 1], [0, 1], [0, 2]), InvalidValue, "2 rows need 3"),
        (([1, 1], [0, 1], [1, 2, 3]), InvalidValue, "runs from 1 to 3"),
        (([1, 1], [0, 1], [0, 1, 1]), InvalidValue, "runs from 0 to 1"),
        (([1, 1], [0, 1], np.uint8([0, 9, 2])), InvalidValue, "row 1 runs from 9 to 2"),
        (([1], [0, 1], [0, 1, 2]), InvalidValue, "data has 1 entries, but indices has 2"),
        (([1, 1], [0.5, 1], [0, 1, 2]), ArgumentError, "indices must be .* integers"),
        (([1j, 1], [0, 1], [0, 1, 2]), UnsupportedError, "complex128"),
    ],
)
def test_inconsistent_arrays_are_refused(parts, error, message):
    with pytest.raises(error, match=message):
        sparse.asmatrix(parts, shape=(2, 3), dtype="float32")


@pytest.mark.parametrize(("container", "axis"), [(sp.csr_array, "column"), (sp.csc_array, "row")])
def test_a_corrupt_scipy_matrix_is_refused(container, axis):
    host = container(np.eye(3, dtype="float32"))
    host.indices[1] = 3
    with pytest.raises(InvalidValue, match=f"entry in {axis} 3"):
        sparse.asmatrix(host)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda A: A @ np.ones(2), InvalidValue, r"'x' has shape \(2,\), but 'A' needs \(3,\)"),
        (lambda A: A @ np.ones((3, 1)), InvalidValue, "shape"),
        (lambda A: A @ [1j, 0, 0], ArgumentError, "real numbers"),
        (lambda A: A @ cl.asarray([1, 2, 3]), ArgumentError, r'x.astype\("float32"\)'),
        (lambda A: np.ones(2) @ A, TypeError, "operand"),
        (lambda A: np.asarray(A), ArgumentError, "NumPy array"),
        (lambda A: A.matvec([1, 2, 3], np.ones(2)), ArgumentError, "'out' must be a device array"),
        (lambda A: A.matvec([1, 2, 3], cl.asarray([0], "f4")), InvalidValue, "'out' has shape"),
        (lambda A: A.matvec([1, 2, 3], beta=1), ArgumentError, "needs the 'out'"),
        (
            lambda A: A @ cl.asarray([1, 2, 3], "f4", queue=cl.Queue(A.queue.context)),
            ArgumentError,
            "queue=A.queue",
        ),
        (lambda A: sparse.asmatrix(np.eye(2)), ArgumentError, "csr_array"),
        (lambda A: sparse.asmatrix(([1], [0], [0, 1])), ArgumentError, "needs shape"),
        (lambda A: sparse.asmatrix(sp.eye(2), shape=(3, 3)), InvalidValue, r"not \(3, 3\)"),
        (lambda A: sparse.asmatrix(sp.eye(2), dtype="int32"), ArgumentError, "not int32"),
        (lambda A: sparse.asmatrix(A, dtype="float64"), UnsupportedError, "host matrix"),
    ],
)
def test_mistakes_raise(mistake, error, message):
    matrix = sparse.asmatrix(sp.csr_array(random_dense(2, 3)))
    assert sparse.asmatrix(matrix) is matrix
    with pytest.raises(error, match=message):
        mistake(matrix)


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("plain.mtx", MARKET.encode()),
        ("crlf é.mtx", MARKET.replace("\n", "\r\n").encode()),
        ("bom.mtx", MARKET.encode("utf-8-sig")),
        ("space.mtx", MARKET.rstrip().encode() + b" "),
        ("fortran.mtx", MARKET.replace("-1.5", "-0.15D+01").encode()),
        ("CAPITALS.MTX", MARKET.upper().encode()),
        ("blank.mtx", ("\n" + MARKET.replace("\n", "\n\n")).encode()),
        ("unterminated.mtx", MARKET.rstrip().encode()),
        ("packed.mtx.gz", gzip.compress(MARKET.encode(), mtime=0)),
        ("dense.mtx", b"%%MatrixMarket matrix array real general\n2 2\n4\n-1.5\n-1.5\n0\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_matrix_market(tmp_path, name, contents):
    (tmp_path / name).write_bytes(contents)
    assert_holds(sparse.read(tmp_path / name, dtype="float32"), np.array([[4, -1.5], [-1.5, 0]]))


def test_read_npz(tmp_path):
    dense = random_dense(5, 4)
    sp.save_npz(tmp_path / "a.npz", sp.csc_array(dense))
    assert_holds(sparse.read(str(tmp_path / "a.npz")), dense)


@pytest.mark.parametrize(
    ("name", "text", "error"),
    [
        ("empty.mtx", "", InvalidValue),
        ("table.mtx", "1,2\n3,4\n", InvalidValue),
        ("truncated.mtx", MARKET.removesuffix("2 1 -1.5\n"), InvalidValue),
        ("cut.mtx", MARKET.rstrip() + "e", InvalidValue),
        ("comma.mtx", MARKET.replace("-1.5", "-1,5"), InvalidValue),
        ("fraction.mtx", MARKET.replace("real", "integer"), InvalidValue),
        ("mirrored.mtx", MARKET.replace("2 2 2", "2 2 3") + "1 2 -1.5\n", InvalidValue),
        ("outside.mtx", MARKET.replace("2 1 ", "3 1 "), InvalidValue),
        ("plain.mtx.gz", MARKET, InvalidValue),
        ("plain.npz", MARKET, InvalidValue),
        ("absurd.mtx", MARKET.replace("2 2 2", f"{10**14} {10**14} 2"), OutOfMemory),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, text, error):
    (tmp_path / name).write_text(text)
    with pytest.raises(error, match=name):
        sparse.read(tmp_path / name, dtype="float32")


def test_a_missing_file_is_reported_as_missing(tmp_path):
    with pytest.raises(FileNotFoundError):
        sparse.read(tmp_path / "absent.mtx")


def test_read_without_scipy_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.io", None)
    with pytest.raises(cl.Error, match=r'pip install "pyocl\[sparse\]"'):
        sparse.read("a.mtx")


@pytest.mark.parametrize("name", ["1138_bus", "bcsstk13", "adder_dcop_05", "rajat01", "lp_e226"])
def test_collection_matrices_agree_with_scipy(matrices, real, name):
    host = sp.csr_array(scipy.io.mmread(matrices / f"{name}.mtx", spmatrix=False))
    x = np.random.default_rng(0).random(host.shape[1])
    product = (sparse.read(matrices / f"{name}.mtx", dtype=real) @ x).get()
    row_scale = abs(host) @ x + 1e-20
    assert_allclose(
        product / row_scale, host @ x / row_scale, atol=100 * np.finfo(real).eps, rtol=0
    )


def test_values_are_not_lost_on_the_way_to_the_device():
    twice = sp.coo_array((np.int8([100, 100]), ([0, 0], [0, 0])))
    matrix = sparse.asmatrix(twice, dtype="float32")
    assert_holds(matrix, np.array([[200]]))
    with pytest.raises(InvalidValue, match="range of float32"):
        sparse.asmatrix(sp.eye_array(2) * 1e300, dtype="float32")
    with pytest.raises(InvalidValue, match="range of float32"):
        matrix @ np.array([1e-60])

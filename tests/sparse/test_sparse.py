"""Sparse matrices agree with SciPy, and bad ones never reach the device."""

import gzip
import sys

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import pyocl as cl
import pyocl.array as xp
from pyocl import sparse
from pyocl.errors import ArgumentError, InvalidValue, OutOfMemory, UnsupportedError
from pyocl.sparse._formats import csr as _csr, format as _format, survey as _survey

MARKET = "%%MatrixMarket matrix coordinate real symmetric\n% note\n2 2 2\n1 1 4\n2 1 -1.5\n"


def random_dense(rows, columns, density=0.3, dtype="float32"):
    """Whole numbers, so that products are exact."""
    rng = np.random.default_rng(0)
    values = rng.integers(-4, 5, (rows, columns))
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.integers(-4, 5, (rows, columns))
    return (values * (rng.random((rows, columns)) < density)).astype(dtype)


def uneven(lengths, columns, dtype="float32"):
    """Rows of these lengths, of small whole numbers."""
    indptr = np.r_[0, np.cumsum(lengths)]
    indices = np.arange(indptr[-1]) - np.repeat(indptr[:-1], lengths)
    data = random_dense(1, len(indices), 1, dtype)[0]
    return sp.csr_array((data, indices, indptr), shape=(len(lengths), columns))


def assert_holds(matrix, dense):
    x = (np.arange(dense.shape[1]) % 7 + 1).astype(matrix.dtype)
    assert matrix.shape == dense.shape
    assert_array_equal((matrix @ cl.asarray(x)).get(), dense @ x)
    assert_array_equal(matrix.diagonal().get(), dense.diagonal())


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (1, 1), (257, 9), (9, 40), (20, 400)])
def test_every_shape(shape):
    dense = random_dense(*shape)
    matrix = sparse.asmatrix(sp.csr_array(dense))
    assert (matrix.dtype, matrix.nnz) == (dense.dtype, np.count_nonzero(dense))
    assert_holds(matrix, dense)
    assert_holds(matrix.T, dense.T)
    assert_array_equal(matrix.to_scipy().toarray(), dense)
    matrix.set_values(sp.csr_array(-dense))
    assert_holds(matrix, -dense)


def test_many_rows_some_empty_and_one_long(small):
    size = 700 if small else 200_003
    width = min(size, 30_000)
    rows = np.r_[np.arange(0, size, 3), np.full(width, 5)]
    columns = np.r_[np.arange(0, size, 3), np.arange(width)]
    host = sp.coo_array((np.ones(len(rows), "float32"), (rows, columns)), shape=(size, size))
    assert_holds(sparse.asmatrix(host), host)


def test_long_rows_among_runs_of_empty_ones(small):
    longest, gap = (4000, 2000) if small else (1_000_000, 100_000)
    lengths = [*[0] * gap, longest, longest // 2, *[0] * gap, *range(0, 130, 9), longest // 3, 0]
    host = uneven(lengths, longest)
    matrix = sparse.asmatrix(host, format="csr")
    assert_holds(matrix, host)
    x, out = np.ones(longest, "float32"), cl.asarray(np.ones(len(lengths), "float32"))
    assert_array_equal(matrix.matvec(x, out, 2, 3).get(), 2 * (host @ x) + 3)
    assert matrix.nbytes <= 1.01 * (8 * host.nnz + 4 * len(host.indptr))


@pytest.mark.parametrize("size", [8, 9, 56, 1792])
def test_tiles_are_bounded_and_account_for_every_divided_row(size, monkeypatch):
    monkeypatch.setattr(_survey, "tile_size", lambda traits, work: size)
    rng = np.random.default_rng(size)
    lengths = (rng.pareto(0.7, 400) * (rng.random(400) < 0.6)).clip(0, 20 * size).astype(int)
    indptr = np.r_[0, np.cumsum(np.r_[lengths, 5 * size])]
    indices = cl.asarray(np.zeros(indptr[-1], "int32"))
    rows = _survey.Rows(indices, indices, cl.asarray(indptr, "int32"), (len(indptr) - 1, 1))
    survey = _survey.surveyed(rows, 32)
    assert survey.longest == np.diff(indptr).max()
    cuts, splits = map(_csr.download, (survey.cuts, _csr._splits(survey.cuts, survey.end_tiles)))
    steps = np.diff(np.r_[[[0, 0]], cuts, [[len(indptr) - 1, indptr[-1]]]], axis=0)
    assert steps.min() >= 0
    assert steps.sum(axis=1).max() <= size
    carries = [(row, tile) for tile, (row, entry) in enumerate(cuts) if entry > indptr[row]]
    assert carries == [(row, tile) for row, first, end in splits for tile in range(first, end)]


def test_a_product_repeats_bit_for_bit(small):
    host = uneven([3000 if small else 300_000, 5, 70, 900], 300_000)
    rng = np.random.default_rng(0)
    host.data[:] = rng.normal(size=host.nnz)
    matrix, x = sparse.asmatrix(host), cl.asarray(rng.normal(size=300_000), "float32")
    assert len({(matrix @ x).get().tobytes() for _ in range(3)}) == 1


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
@pytest.mark.parametrize("container", [sp.csr_array, sp.csr_matrix])
def test_every_scipy_format(container, layout):
    dense = random_dense(12, 8)
    assert_holds(sparse.asmatrix(container(dense).asformat(layout)), dense)


@pytest.mark.parametrize("container", [sp.csr_array, sp.csc_array, sp.bsr_array])
def test_unsorted_duplicates_are_summed_without_changing_the_input(container):
    data = np.int8([100, 1, 100]).reshape((3, 1, 1) if container is sp.bsr_array else 3)
    host = container((data, [1, 0, 1], [0, 3, 3]), shape=(2, 2))
    dense = np.array([[1, 200], [0, 0]])
    matrix = sparse.asmatrix(host, dtype="float32")
    assert_holds(matrix, dense.T if container is sp.csc_array else dense)
    assert matrix.nnz == 2
    assert (host.data.ravel().tolist(), host.indices.tolist()) == ([100, 1, 100], [1, 0, 1])


def test_arrays_on_the_device_keep_their_queue(context):
    queue, host = cl.Queue(context), sp.csr_array(random_dense(5, 6))
    parts = tuple(cl.asarray(a, queue=queue) for a in (host.data, host.indices, host.indptr))
    matrix = sparse.asmatrix(parts, shape=host.shape)
    assert matrix.queue == queue
    assert_array_equal(matrix.to_scipy().toarray(), host.toarray())


@pytest.mark.thorough
def test_a_matrix_is_converted_on_request(context):
    dense = random_dense(64, 8, density=2) + 5
    matrix = sparse.asmatrix(sp.csr_array(dense), format="csr")
    assert sparse.asmatrix(matrix, dtype="float32", format="csr", queue=matrix.queue) is matrix
    assert f"format='csr' nbytes={8 * dense.size + 4 * 65} " in repr(matrix)
    for options in [
        {"dtype": "complex64"},
        {"format": "sell"},
        {"block_size": 2},
        {"queue": cl.Queue(context)},
    ]:
        converted = sparse.asmatrix(matrix, **options)
        assert all(getattr(converted, name) == value for name, value in options.items())
        assert_array_equal(converted.to_scipy().toarray(), dense)
    assert_array_equal(sparse.asmatrix(matrix.T, dtype="F").to_scipy().toarray(), dense.T)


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


@pytest.mark.thorough
def test_wide_indices(monkeypatch):
    monkeypatch.setattr(_format, "MAX_INT32_INDEX", 10)
    host = uneven([3, 0, 40_000, 50], 40_000)
    assert_holds(sparse.asmatrix(host), host)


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


def test_complex_products():
    dense, x = random_dense(9, 40, dtype="complex64"), random_dense(1, 40, 1, "complex64")[0]
    matrix, y = sparse.asmatrix(sp.csr_array(dense)), x[:9]
    assert_holds(matrix, dense)
    assert_array_equal(
        matrix.matvec(x, cl.asarray(y), 2j, 1 - 1j).get(), 2j * dense @ x + (1 - 1j) * y
    )
    assert_array_equal(matrix.rmatvec(y).get(), dense.conj().T @ y)
    assert_array_equal((y @ matrix).get(), y @ dense)
    assert_array_equal(matrix.H.to_scipy().toarray(), dense.conj().T)
    real = sparse.asmatrix(sp.csr_array(dense.real))
    assert_array_equal((real @ cl.asarray(x)).get(), dense.real @ x)


@pytest.mark.thorough
def test_real_and_complex_operands_mix():
    dense, x = random_dense(6, 6, 0.7, "complex64"), np.arange(6, dtype="float32")
    matrix, real = (sparse.asmatrix(sp.csr_array(each)) for each in (dense, dense.real))
    assert_array_equal((matrix @ cl.asarray(x)).get(), dense @ x)
    assert_array_equal(real.matvec(x, alpha=np.complex64(1j)).get(), 1j * dense.real @ x)
    assert_array_equal(real.matvec(x, cl.asarray(1j * x), beta=1).get(), dense.real @ x + 1j * x)
    assert_holds(matrix.H, dense.conj().T)
    assert_holds(matrix.H.T, dense.conj())


def test_several_right_hand_sides(small):
    host = uneven([2, 0, 2000 if small else 40_000, 45, 7], 40_000)
    matrix, x = sparse.asmatrix(host), random_dense(40_000, 5, 1)
    assert_array_equal((matrix @ x).get(), host @ x)
    assert (matrix @ x[:, :0]).shape == (5, 0)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("dtype", "count"), [("float32", 11), ("float64", 18), ("complex64", 3), ("complex128", 5)]
)
def test_right_hand_sides_of_every_width_and_layout(device, dtype, count):
    if dtype in ("float64", "complex128") and not device.has_fp64:
        pytest.skip("the device has no fp64")
    host = uneven([*range(70), 40_000, 0, 500], 40_000, dtype)
    matrix = sparse.asmatrix(host)
    x, y = random_dense(40_000, count, 1, dtype), random_dense(73, count, 1, dtype)
    assert_array_equal(matrix.matvec(x, cl.asarray(y), 2, -1).get(), 2 * (host @ x) - y)
    out = cl.asarray(y.T.copy()).T
    assert_array_equal(matrix.matvec(cl.asarray(x.T.copy()).T, out, 1, 1).get(), host @ x + y)
    assert_array_equal((y.T @ matrix).get(), y.T @ host)


def test_a_device_vector_times_a_matrix():
    dense, x = random_dense(4, 7), np.float32([1, 2, 3, 4])
    assert_array_equal((cl.asarray(x) @ sparse.asmatrix(sp.csr_array(dense))).get(), x @ dense)


@pytest.mark.parametrize(
    ("shape", "size"), [((12, 12), 3), ((11, 11), 4), ((3, 3), 5), ((5, 9), 2)]
)
def test_diagonal_blocks(shape, size):
    dense = random_dense(*shape, density=0.8)
    padded = np.pad(dense, (0, size))
    expected = [padded[at : at + size, at : at + size] for at in range(0, min(shape), size)]
    assert_array_equal(sparse.asmatrix(sp.csr_array(dense)).diagonal_blocks(size).get(), expected)


def test_new_values_reach_the_transpose_and_bound_products():
    host = sp.csr_array(random_dense(9, 7))
    matrix = sparse.asmatrix(host)
    transpose, x, y = matrix.T, cl.asarray(np.ones(7, "f4")), cl.asarray(np.zeros(9, "f4"))
    product = matrix.bind_apply(x, y)
    assert_holds(transpose, host.T)
    for factor, given in [
        (2, lambda h: h.data),
        (3, lambda h: cl.asarray(h.data)),
        (4, sp.coo_array),
        (5, sparse.asmatrix),
    ]:
        matrix.set_values(given(factor * host))
        assert_holds(transpose, factor * host.T)
        product()
        assert_array_equal(y.get(), factor * host.sum(axis=1))


@pytest.mark.parametrize("made", [sp.csc_array, lambda x: sparse.asmatrix(sp.csr_array(x))])
def test_new_values_may_leave_out_entries_but_not_add_any(made):
    matrix = sparse.asmatrix(sp.csr_array(np.float32([[1, 2], [3, 0]])))
    matrix.set_values(made(np.float32([[0, 5], [6, 0]])))
    with pytest.raises(InvalidValue, match="row 1, column 1 is not in the matrix's pattern"):
        matrix.set_values(made(np.float32([[0, 7], [8, 9]])))
    assert matrix.to_scipy().data.tolist() == [0, 5, 6]


@pytest.mark.parametrize(
    "given",
    [
        (np.float32([2, 1, 3]), [1, 0, 0], [0, 2, 3]),
        sp.csc_array(np.float32([[1, 2], [3, 0]])),
        sp.coo_array((np.float32([3, 2, 1]), ([1, 0, 0], [0, 1, 0])), shape=(2, 2)),
    ],
)
def test_values_in_a_doubtful_order_are_refused(given):
    matrix = sparse.asmatrix(given, shape=(2, 2))
    for each in (matrix, sparse.asmatrix(matrix, dtype="complex64")):
        with pytest.raises(ArgumentError, match='order="csr"'):
            each.set_values([4, 5, 6])
    matrix.set_values([4, 5, 6], order="csr")
    assert_holds(matrix, np.array([[4, 5], [6, 0]]))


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
        (([1j, 1], [0, 1], [0, 1, 2]), ArgumentError, "real numbers .* not complex128"),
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


def test_corrupt_matrices_never_reach_scipys_conversions(run_python):
    output = run_python("""
        import scipy.sparse as sp
        from pyocl import sparse

        for layout, damage in [
            ("bsr", "A.indices[1] = 10**9"),
            ("bsr", "A.indptr[1] = 10**9"),
            ("bsr", "A.data = A.data[:1]"),
            ("bsr", "A.data = np.ones((2, 3, 3))"),
            ("csc", "A.indptr[2] = -10**9"),
            ("coo", "A.row[1] = 10**9"),
            ("coo", "A.col[1] = -1"),
            ("coo", "A.data = A.data[:1]"),
            ("dia", "A.offsets = np.arange(10**5)"),
            ("lil", "A.data[0] = [1.0] * 10**5"),
            ("lil", "A.rows[0] = [4]"),
        ]:
            A = sp.eye_array(4, dtype="float32")
            A = A.tobsr((2, 2)) if layout == "bsr" else A.asformat(layout)
            exec(damage)
            try:
                sparse.asmatrix(A)
            except cl.errors.InvalidValue:
                continue
            print("accepted", layout, damage)
    """)
    assert output == ""


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda A: A @ np.ones(2), InvalidValue, r"'x' has shape \(2,\), but 'A' needs \(3,\)"),
        (lambda A: A @ np.ones((3, 1, 1)), InvalidValue, r"or \(3, k\)"),
        (lambda A: A @ ["a", "b", "c"], ArgumentError, "numbers"),
        (lambda A: A @ cl.asarray([1, 2, 3]), ArgumentError, r'x.astype\("float32"\)'),
        (lambda A: A.tolil, AttributeError, r"'tolil'.*A\.to_scipy"),
        (lambda A: cl.asarray(A.to_scipy()), ArgumentError, r"sparse\.asmatrix"),
        (lambda A: np.ones(3) @ A, InvalidValue, r"needs \(2,\)"),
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
        (lambda A: sparse.asmatrix(A, format="ell"), InvalidValue, '"sell"'),
        (lambda A: sparse.asmatrix(A, format="csr", block_size=2), ArgumentError, "drop it"),
        (lambda A: sparse.asmatrix(A, block_size=0), InvalidValue, "1 or more"),
        (lambda A: sparse.asmatrix(sp.coo_array((10**14, 2))), OutOfMemory, "rows"),
        (lambda A: sparse.Matrix(A), ArgumentError, "asmatrix"),
        (lambda A: A.matvec([1, 2, 3], alpha=1e300), InvalidValue, "overflows float32"),
        (lambda A: A.matvec([1, 2, 3], alpha="2"), ArgumentError, "number on the host"),
        (lambda A: A.matvec([1j, 2, 3], cl.asarray([0, 0], "f4")), ArgumentError, "is complex64"),
        (
            lambda A: A.matvec([1, 2, 3], xp.broadcast_to(cl.asarray(0, "f4"), (2,))),
            InvalidValue,
            "read-only",
        ),
        (lambda A: A.set_values(np.ones(9)), InvalidValue, "'values' has shape"),
        (lambda A: A.set_values(sp.eye(2)), InvalidValue, "'values' has shape"),
        (lambda A: A.set_values(np.full(A.nnz, 1j)), ArgumentError, "real numbers"),
        (lambda A: A.T.set_values(np.ones(A.nnz)), ArgumentError, "another matrix"),
    ],
)
def test_mistakes_raise(mistake, error, message):
    matrix = sparse.asmatrix(sp.csr_array(random_dense(2, 3, 1)))
    assert sparse.asmatrix(matrix) is matrix
    with pytest.raises(error, match=message):
        mistake(matrix)


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("plain.mtx", MARKET.encode()),
        ("crlf é.mtx", MARKET.replace("\n", "\r\n").encode()),
        ("cr.mtx", MARKET.replace("\n", "\r").encode()),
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
    with pytest.raises(cl.Error, match=r'pip install .*\[sparse\]"'):
        sparse.read("a.mtx")


@pytest.mark.thorough
@pytest.mark.parametrize(
    "name",
    [
        "494_bus",
        "1138_bus",
        "bcsstk13",
        "bfwa62",
        "watt_2",
        "Pd",
        "adder_dcop_05",
        "young1c",
        "rajat01",
        "lp_e226",
    ],
)
def test_collection_matrices_agree_with_scipy(matrices, real, name):
    host = sp.csr_array(scipy.io.mmread(matrices / f"{name}.mtx", spmatrix=False))
    dtype = np.promote_types(real, "complex64") if host.dtype.kind == "c" else real
    matrix = sparse.asmatrix(host, dtype=dtype, format="csr")
    for ours, theirs in [(matrix, host), (matrix.H, host.conj().T)]:
        x = np.random.default_rng(0).random(theirs.shape[1])
        scale = abs(theirs) @ x + 1e-20
        tolerance = 100 * np.finfo(real).eps
        assert_allclose((ours @ x).get() / scale, theirs @ x / scale, atol=tolerance, rtol=0)


def test_values_are_not_lost_on_the_way_to_the_device():
    twice = sp.coo_array((np.int8([100, 100]), ([0, 0], [0, 0])))
    matrix = sparse.asmatrix(twice, dtype="float32")
    assert_holds(matrix, np.array([[200]]))
    for dtype in ("float32", "complex64"):
        with pytest.raises(InvalidValue, match="range of float32"):
            sparse.asmatrix(sp.eye_array(2) * 1e300, dtype=dtype)
    with pytest.raises(InvalidValue, match="range of float32"):
        matrix @ np.array([1e-60])


def test_new_values_in_a_tuple_with_the_pattern_are_refused():
    parts = (np.ones(2, "float32"), [0, 1], [0, 1, 2])
    with pytest.raises(cl.ArgumentError, match="only the tuple's data"):
        sparse.asmatrix(parts, shape=(2, 2)).set_values(parts)

"""Assembly, arithmetic, indexing and block matrices agree with SciPy's sparse arrays."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import pyocl as cl
import pyocl.array as xp
from pyocl import sparse
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.sparse._algebra import rowwise
from pyocl.sparse._formats import format as _format, survey as _survey

thorough = pytest.mark.thorough


def random_rows(shape, seed=0, dtype="float32", density=0.4):
    """Whole numbers, so that results are exact."""
    rng = np.random.default_rng(seed)
    values = rng.integers(1, 5, shape) * (1 + 2j if np.dtype(dtype).kind == "c" else 1)
    return sp.csr_array((values * (rng.random(shape) < density)).astype(dtype))


def assert_agrees(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if not sp.issparse(expected):
        assert_array_equal(actual.get(), expected)
        return
    host = actual.to_scipy()
    host.check_format()
    assert host.has_canonical_format
    assert_array_equal(host.toarray(), expected.toarray())


def test_triplets_add_up_and_are_reassembled():
    rows, columns = np.array([2, 0, 2, 0, 2]), np.array([1, 3, 1, 0, 1])
    values = np.array([1, 2, 4, 0, 8], "float32")
    A = sparse.asmatrix((values, (rows, columns)), shape=(4, 4))
    assert A.nnz == 3
    assert_agrees(A, sp.coo_array((values, (rows, columns)), shape=(4, 4)))
    # Only the order in which they were given adds these up to 1.
    A.reassemble(cl.asarray([1e30, 5, -1e30, 6, 1], "float32"))
    assert A.to_scipy().data.tolist() == [6, 5, 1]
    with pytest.raises(ArgumentError, match=r"A\.reassemble"):
        A.set_values(np.ones(3))
    with pytest.raises(InvalidValue, match=r"needs \(5,\)"):
        A.reassemble(np.ones(3))


def test_a_sum_has_both_patterns():
    a, b = random_rows((5, 6)), random_rows((5, 6), 1)
    difference = sparse.asmatrix(a) - sparse.asmatrix(b)
    assert_agrees(difference, a - b)
    assert difference.nnz == (a + b).nnz


@pytest.mark.parametrize("has_multiplied", [False, True])
def test_results_have_their_own_values(has_multiplied):
    a = random_rows((5, 5))
    A, x = sparse.asmatrix(a)[:], np.arange(5, dtype="float32")
    if has_multiplied:
        A @ x, A.T @ x
    calls = [
        "A.copy()",
        "A[:]",
        "A.conj()",
        "1 * A",
        "A + 0",
        "A.T.copy().transpose()",
        "abs(A)",
    ]
    results = [eval(call, {"A": A}) for call in calls]
    A *= 2
    for factor, result in enumerate(results, 3):
        assert_agrees(result, a)
        result *= factor
        assert_array_equal((result @ x).get(), factor * a @ x)
    assert_agrees(A, 2 * a)
    assert_agrees(A.T, 2 * a.T)


@thorough
@pytest.mark.parametrize("on_device", [False, True])
def test_many_duplicates(on_device):
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(0, 9, (2, 4000)) * (rng.random(4000) < 0.5)
    values = rng.integers(-9, 9, 4000).astype("float32")
    put = cl.asarray if on_device else np.array
    A = sparse.asmatrix((put(values), (put(rows), put(columns))))
    assert_agrees(A, sp.coo_array((values, (rows, columns))))
    transpose = A.T
    transpose @ np.ones(9)
    A.reassemble(put(values)[::-1])
    expected = sp.coo_array((values[::-1], (rows, columns)))
    assert_agrees(A, expected)
    assert_array_equal((transpose @ np.arange(9)).get(), expected.T @ np.arange(9))


@thorough
def test_reassembly_does_not_wait(run_python):
    code = """
        from pyocl import sparse
        values, gate = cl.asarray([1, 2, 4], "float32"), cl.UserEvent()
        A = sparse.asmatrix((values, ([1, 0, 1], [0, 0, 0])))
        A.queue.barrier(wait_for=[gate])
        A.reassemble(values[::-1])
        gate.complete()
        print(A.to_scipy().data.tolist())
    """
    assert run_python(code).strip() == "[2.0, 5.0]"


@thorough
def test_arrays_are_copied_and_may_be_very_wide():
    values, rows, columns = (
        cl.asarray([1, 2], "float32"),
        cl.asarray([0, 1]),
        cl.asarray([2**40, 0]),
    )
    made = [
        sparse.asmatrix((values, (rows, columns)), shape=(2, 2**52)),
        sparse.asmatrix((values, columns, cl.asarray([0, 1, 2])), shape=(2, 2**52)),
        sparse.asmatrix((values[::-1], (rows[::-1], columns[::-1])), shape=(4096, 2**52)),
    ]
    values[:], columns[:] = 0, 0
    for A in made:
        host = A.to_scipy()
        assert (host.data.tolist(), host.indices.tolist()) == ([1, 2], [2**40, 0])


@thorough
def test_unsorted_rows_on_the_device():
    parts = np.array([1, 2, 4], "float32"), np.array([1, 0, 1]), np.array([0, 0, 3])
    A = sparse.asmatrix(tuple(map(cl.asarray, parts)), shape=(2, 2))
    assert_agrees(A, sp.csr_array(parts, shape=(2, 2)))
    with pytest.raises(ArgumentError, match='order="csr"'):
        A.set_values([1, 2])
    for indices, indptr in [([0, 2, 1], [0, 1, 3]), ([0, 1, 1], [0, 3, 0]), ([0, 1, 1], [0, 1, 2])]:
        with pytest.raises(InvalidValue, match=r"indptr must|column 2"):
            sparse.asmatrix(tuple(map(cl.asarray, (parts[0], indices, indptr))), shape=(2, 2))


EXPRESSIONS = """
    A + B; A - B; A - A; A + b; b + A; b - A; sum([A, B, A]); -A; abs(A); 2 * A; A * 0.5; A @ B.T
    A.T @ b; A.dot(B.T); A.multiply(B); A.multiply(b); A.multiply(3); A.multiply(a.toarray())
    A.multiply(np.ones((m, 1), "f4") * 2); A.copy(); A.conj(); A.transpose(); A.toarray()
    A.sum(); A.sum(0); A.sum(1); A.sum(axis=-1); A[:]; A[...]; A[1:]; A[::-2]; A[:, 1:4]; A[:, ::-2]
    A[1:, ::3]; A[3:1]; A[:, 3:1]; A[rows]; A[:, columns]; A[rows][:, columns]; A[rows, 1:]; A[[]]
    A[:, []]; A[np.ix_(rows, columns)]; A[np.arange(m) % 2 == 0]; A[:, np.arange(n) % 3 > 0]
    A.T[columns]; s.kron(A, B); s.kron(b, A.T); s.kron(A, a.toarray()); s.hstack([A, b])
    s.vstack([A, B]); s.block_diag([A, B.T]); s.block_array([[A, None], [B, b]]); s.tril(A)
    s.triu(A, 1); s.tril(A, -2)
"""


def check_expressions(text, shape, density=0.4, dtype="float32", **options):
    a, b = (random_rows(shape, seed, dtype, density) for seed in (0, 1))
    rows, columns = (np.random.default_rng(2).integers(-n, max(n, 1), n) for n in shape)
    names = {"np": np, "a": a, "b": b, "rows": rows, "columns": columns}
    names |= {"m": shape[0], "n": shape[1]}
    A, B = sparse.asmatrix(a, **options), sparse.asmatrix(b)
    for line in text.strip().replace("\n", ";").split(";"):
        actual = eval(line, names | {"A": A, "B": B, "s": sparse})
        expected = eval(line, names | {"A": a, "B": b, "s": sp})
        # SciPy makes some empty results float64.
        assert_agrees(actual, expected.astype(actual.dtype) if not a.nnz else expected)
        if isinstance(actual, sparse.Matrix):
            actual.set_values(np.full(actual.nnz, 7), order="csr")
            assert_agrees(A, a)
            assert_agrees(B, b)


@thorough
@pytest.mark.parametrize(
    ("shape", "density"), [((7, 9), 0.4), ((1, 1), 1), ((4, 5), 0), ((0, 3), 0), ((3, 0), 0)]
)
def test_expressions(shape, density):
    check_expressions(EXPRESSIONS, shape, density)


@thorough
def test_blocks_complex_values_and_wide_indices(monkeypatch):
    check_expressions("A + B; 2 * A; A[rows]; A.transpose()", (8, 8), 0.95, block_size=2)
    check_expressions("A + B; A.conj(); 1j * A", (7, 9), dtype="complex64")
    monkeypatch.setattr(_format, "MAX_INT32_INDEX", 30)
    check_expressions("A + B; A[rows]", (7, 9))


@thorough
def test_the_kernel_shape_of_a_gpu(device_kernels):
    test_a_sum_has_both_patterns()
    test_triplets_add_up_and_are_reassembled()


@thorough
def test_rowwise_kernels_give_the_bits_of_the_array_operations(monkeypatch):
    rng = np.random.default_rng(0)
    if not rowwise.suits(cl.asarray([0])):
        pytest.skip("this device has only the array operations")
    monkeypatch.setattr(_survey, "CPU_MIN_CHUNK", 32)
    # The first row is long enough for the radix sort, and its columns take two passes.
    rows, columns = (rng.random((2, 600)) ** 3 * [[20], [300]]).astype(int)
    values = rng.normal(size=600).astype("float32") * (rng.random(600) < 0.9)

    def results():
        A, B = (sparse.asmatrix((values, (r, columns))) for r in (rows, rows[::-1]))
        made = [A, A - B, A.multiply(B), A[rows], A[:, columns], A[:, 3:90], sparse.triu(A, 2)]
        made += [sparse.kron(A[-2:], B[-3:]), sparse.block_array([[A, B], [None, A]])]
        made += [sparse.diags([values, values[:1]], [2, -1], (90, 70))]
        made += [sparse.asmatrix((values[:3], ([1, 1, 4], [0, 2, 1])), shape=(7, 3))]
        hosts = [each.to_scipy() for each in made]
        return [part.tobytes() for a in hosts for part in (a.data, a.indices, a.indptr)]

    by_rows = results()
    monkeypatch.setattr(rowwise, "suits", lambda _: False)
    assert by_rows == results()


@thorough
def test_single_entries_and_indices_on_the_device():
    a = random_rows((7, 9))
    A, rows, columns = sparse.asmatrix(a), np.array([6, -1, 0, 3]), np.array([8, 0, 2, -9])
    assert [[float(A[i, j]) for j in range(9)] for i in range(-7, 0)] == a.toarray().tolist()
    assert_agrees(A[cl.asarray(rows), columns], a[rows, columns])
    assert_agrees(A[:, cl.asarray(columns)], a[:, columns])
    assert_agrees(A[xp.arange(7) > 2], a[3:])


@thorough
def test_dtypes_and_scaling(device):
    a = random_rows((7, 9))
    A = alias = sparse.asmatrix(a)
    assert_agrees(A / 2, a * 0.5)
    assert_agrees(A * A.sum(), a * a.sum())
    assert_agrees(A + a * 1j, a + a * 1j)
    if device.has_fp64:
        assert_agrees(np.float64(2) * A, np.float64(2) * a)
        assert_agrees(A + a.astype(int), a + a.astype(int))
        assert_agrees(A.astype("float64").astype("float32"), a)
        with pytest.raises(InvalidValue, match="range of float32"):
            (A.astype("float64") * 1e300).astype("float32")
    A *= 4
    A /= 2
    assert_agrees(alias, 2 * a)
    a.data[:] = np.inf
    assert_agrees(sparse.asmatrix(a).multiply(a[::-1]), a.multiply(a[::-1]))


@thorough
@pytest.mark.parametrize(
    ("diagonals", "offsets", "shape"),
    [
        ([1, 2, 3], 0, None),
        ([1, 2, 3], -2, None),
        ([[1, 2], [3, 4, 5]], [1, 0], None),
        ([-1, 2, -1], [-1, 0, 1], (4, 6)),
        (np.arange(10).reshape(2, 5), [2, -1], (5, 3)),
        ([], 0, None),
    ],
)
def test_diagonals(diagonals, offsets, shape):
    expected = sp.diags_array(diagonals, offsets=offsets, shape=shape, dtype="float32")
    assert_agrees(sparse.diags(diagonals, offsets, shape, dtype="float32"), expected)


@thorough
def test_diagonals_from_the_device_and_ones():
    values = np.arange(3, dtype="float32")
    assert_agrees(sparse.diags(cl.asarray(values)), sp.diags_array(values))
    assert_agrees(sparse.eye(3, 5, 1, "float32"), sp.eye_array(3, 5, k=1, dtype="float32"))
    assert sparse.eye(2).dtype == xp.zeros(1).dtype


def triplets(rows, columns):
    return sparse.asmatrix((np.ones(2, "float32"), (rows, columns)), shape=(2, 3))


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda A: triplets([0, 2], [0, 0]), InvalidValue, "entry in row 2"),
        (lambda A: triplets([0, 1], [0, -1]), InvalidValue, "entry in column -1"),
        (lambda A: triplets([0, 1], [0]), InvalidValue, "one length"),
        (lambda A: triplets([0.0, 1.0], [0, 1]), ArgumentError, "rows must be integers"),
        (lambda A: sparse.asmatrix((2, 3)), ArgumentError, "a pair must be"),
        (lambda A: A.reassemble([1]), ArgumentError, "set_values"),
        (lambda A: A + A.T, InvalidValue, r"\(2, 3\) and \(3, 2\)"),
        (lambda A: A + 1, ArgumentError, r"sparse\.diags"),
        (lambda A: np.ones((2, 3)) - A, ArgumentError, "toarray"),
        (lambda A: A @ A, InvalidValue, "needs 3 rows"),
        (lambda A: A * A, ArgumentError, r"A @ B.*A\.multiply"),
        (lambda A: cl.asarray([1, 2, 3], "f4") * A, ArgumentError, "A @ B"),
        (lambda A: A / 0, ZeroDivisionError, "NaN"),
        (lambda A: A.multiply([1, 2]), InvalidValue, r"\(2, 1\)"),
        (lambda A: A.astype(int), ArgumentError, "not int64"),
        (lambda A: A.to_scipy().T @ A, ArgumentError, r"asmatrix\(S\) @ A"),
        (lambda A: A + sparse.asmatrix(A, queue=cl.Queue(A.queue.context)), ArgumentError, "queue"),
        (lambda A: A[[2]], IndexError, "row 2 is out of range"),
        (lambda A: A[:, [-4]], IndexError, "column -4"),
        (lambda A: A[0], IndexError, r"A\[\[i\]\]"),
        (lambda A: A[[0, 1], [0, 1, 2]], IndexError, r"A\[rows\]\[:, columns\]"),
        (lambda A: A[[True]], IndexError, "mask"),
        (lambda A: A[[0.5]], IndexError, "float64"),
        (lambda A: A[:, :, :], IndexError, "3 indices"),
        (lambda A: list(A), TypeError, "not iterable"),
        (lambda A: sparse.hstack([A, sp.eye(3, dtype="f4")]), InvalidValue, "has 3 rows"),
        (lambda A: sparse.block_array([A, A]), ArgumentError, "in place of a list"),
        (lambda A: sparse.block_array([[A], [A, A]]), InvalidValue, "with None"),
        (lambda A: sparse.diags([[1], [2]], [0, 0]), InvalidValue, "offset of its own"),
        (lambda A: sparse.diags([1, 2], 0, (3, 3)), InvalidValue, "one value or 3"),
    ],
)
def test_mistakes_with_the_algebra_raise(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(sparse.asmatrix(random_rows((2, 3))))


@pytest.mark.parametrize("dtype", ["bool", "int16", "float16"])
def test_a_product_promotes_a_device_vector(dtype):
    host, x = np.float32([[1, 2], [0, 3]]), np.array([2, 0], dtype)
    A = sparse.triu(host)
    for found, expected in ((A @ xp.asarray(x), host @ x), (xp.asarray(x) @ A, x @ host)):
        assert found.dtype == expected.dtype and found.tolist() == expected.tolist()
    with pytest.raises(cl.ArgumentError, match="astype"):
        A @ xp.ones(2, "int32")


def test_an_assignment_says_what_to_write():
    with pytest.raises(cl.ArgumentError, match="add a matrix of the changes"):
        sparse.eye(2, dtype="float32")[0, 0] = 2

"""Eigenvalues, singular values, and what rests on them."""

import numpy as np
import pytest
from agreement import assert_agrees, dtype_cases, require
from awkward_matrices import FLOATS, KINDS, adjoint, awkward, random_matrix, roundoffs, widened

import pyocl as cl
import pyocl.array as xp
from pyocl.array import linalg
from pyocl.array._linalg import lapack, svd


def same_forms(found, expected):
    assert getattr(found, "_fields", None) == getattr(expected, "_fields", None)
    assert [(each.shape, each.dtype) for each in found] == [(e.shape, e.dtype) for e in expected]


def check_svd(host, **options):
    found, expected = linalg.svd(xp.asarray(host), **options), np.linalg.svd(host, **options)
    same_forms(found, expected)
    (u, s, vh), k = map(widened, found), min(host.shape[-2:])
    assert roundoffs((u[..., :k] * s[..., None, :]) @ vh[..., :k, :], host, host.dtype) < 60
    for q in u, adjoint(vh):
        product = adjoint(q) @ q
        assert roundoffs(product, np.eye(q.shape[-1]) + 0 * product, host.dtype) < 30
    alone = linalg.svd(xp.asarray(host), compute_uv=False, **options)
    assert roundoffs(alone[..., None], expected.S[..., None], host.dtype) < 30


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("kind", [*KINDS, "rank-deficient", "zero"])
def test_svd(kind, dtype):
    require(dtype)
    check_svd(awkward(kind, dtype, (2, 5, 4)))
    check_svd(awkward(kind, dtype, (3, 7)), full_matrices=False)


@pytest.mark.thorough
def test_the_svd_of_an_indefinite_and_singular_hermitian_matrix():
    check_svd(np.array([[1, 2j, 0], [-2j, -3, 0], [0, 0, 0]], "complex64"), hermitian=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_eigh_reads_one_triangle(dtype, either_path):
    require(dtype)
    whole = random_matrix(dtype, (2, 4, 4))
    whole += adjoint(whole)
    for triangle, kept in ("L", np.tri(4, dtype=bool)), ("U", np.tri(4, dtype=bool).T):
        a = xp.asarray(np.where(kept, whole, np.nan))
        found, expected = linalg.eigh(a, triangle), np.linalg.eigh(whole)
        same_forms(found, expected)
        values, vectors = map(widened, found)
        assert roundoffs((vectors * values[..., None, :]) @ adjoint(vectors), whole, dtype) < 30
        assert roundoffs(linalg.eigvalsh(a, triangle), expected.eigenvalues, dtype) < 30


@pytest.mark.parametrize("rows", [[[0, -1], [1, 0]], [[2, 1], [0, 3]]])
def test_eig(rows, either_path):
    host = np.array(rows, "float32")
    found, expected = np.linalg.eig(xp.asarray(host)), np.linalg.eig(host)
    same_forms(found, expected)
    assert_agrees(found.eigenvectors, expected.eigenvectors)
    assert_agrees(linalg.eigvals(host), expected.eigenvalues)


@pytest.mark.parametrize("name", ["svd", "svdvals", "eigh", "eigvalsh", "eig", "eigvals"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_is_named(name, bad, either_path):
    host = random_matrix("float32", (2, 3, 4, 4))
    host[1, 2, 3, 0] = bad
    with pytest.raises(np.linalg.LinAlgError, match=rf"{name}: matrix \[1, 2\] .* NaN") as caught:
        getattr(linalg, name)(xp.asarray(host))
    assert isinstance(caught.value, cl.Error)


def test_lapacks_failure_is_pyocls_error(monkeypatch, either_path):
    def fail(a):
        raise np.linalg.LinAlgError("Eigenvalues did not converge")

    monkeypatch.setattr(np.linalg, "eigvals", fail)
    with pytest.raises(linalg.LinAlgError, match="eigvals: Eigenvalues did not converge"):
        linalg.eigvals(np.eye(2, dtype="float32"))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (3, 0), (2, 0, 3)])
def test_no_elements(shape):
    host = np.zeros(shape, "float32")
    same_forms(linalg.svd(host), np.linalg.svd(host))
    assert_agrees(linalg.pinv(host), np.linalg.pinv(host))
    if shape[-1] == shape[-2]:
        same_forms(linalg.eigh(host), np.linalg.eigh(host))


@pytest.mark.thorough
def test_integers_become_float64():
    require("float64")
    host = np.array([[2, 1], [1, 3]], "int8")
    for name in ("svdvals", "eigvalsh", "eigvals", "pinv"):
        assert_agrees(getattr(linalg, name)(host), getattr(np.linalg, name)(host), ulps=16)


def test_pinv_finds_the_rank_of_an_exact_float32_matrix():
    host = np.outer([1, 2, 3, 4], [1, -1, 2]).astype("float32")
    assert_agrees(linalg.pinv(xp.asarray(host)), np.linalg.pinv(host), ulps=8)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "options", [{}, {"rtol": None}, {"rcond": 0.1}, {"rtol": [0.1, 0]}, {"hermitian": True}]
)
def test_the_cutoffs_of_pinv(options):
    host = np.array([[[1, 1j, 0], [-1j, -1, 0], [0, 0, small]] for small in (0.01, 1e-9)], "c8")
    assert roundoffs(linalg.pinv(host, **options), np.linalg.pinv(host, **options), "c8") < 8


@pytest.mark.thorough
@pytest.mark.parametrize(
    "options", [{}, {"tol": 2.0}, {"rtol": 0.5}, {"tol": [0.5, 5, 1]}, {"hermitian": True}]
)
def test_matrix_rank(options):
    host = np.array([np.diag(each) for each in ([3, -1, 1e-9], [1, 1, 1], [0, 0, 0])], "float32")
    assert_agrees(linalg.matrix_rank(host, **options), np.linalg.matrix_rank(host, **options))


@pytest.mark.thorough
def test_the_rank_of_a_vector_and_of_nothing():
    hosts = [np.zeros(3, "float32"), np.ones(3, "float32"), np.ones((0, 3), "float32")]
    assert [int(linalg.matrix_rank(each)) for each in hosts] == [0, 1, 0]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(9, 4), (3, 5), (0, 2)])
@pytest.mark.parametrize("columns", [(), (2,)])
def test_lstsq(shape, columns, dtype, either_path):
    require(dtype)
    a, b = random_matrix(dtype, shape), random_matrix(dtype, (shape[0], *columns), 1)
    for rcond in (None, 0.9):
        found = np.linalg.lstsq(xp.asarray(a), xp.asarray(b), rcond=rcond)
        for each, expected in zip(found, np.linalg.lstsq(a, b, rcond), strict=True):
            assert_agrees(each, expected, ulps=8, scale=1)


@pytest.fixture
def downloads(device_kernels, monkeypatch):
    """The shapes that go to the host, where even a small matrix is worth a QR."""
    shapes, download = [], lapack.download
    monkeypatch.setattr(svd, "MIN_ELEMENTS_FOR_QR", 1)
    monkeypatch.setattr(lapack, "download", lambda x: shapes.append(x.shape) or download(x))
    return shapes


@pytest.mark.thorough
@pytest.mark.parametrize("kind", [*KINDS, "rank-deficient", "zero"])
def test_only_the_triangle_of_a_tall_matrix_goes_to_the_host(kind, downloads):
    host = awkward(kind, "complex64", (40, 5))
    for each in host, host.T.copy():
        for full_matrices in False, True:
            check_svd(each, full_matrices=full_matrices)
    assert set(downloads) == {(5, 5)}


@pytest.mark.thorough
def test_a_tall_least_squares_problem(downloads):
    require("float64")
    a, b = random_matrix("float32", (40, 5)), random_matrix("float32", (40, 2), 1)
    for problem in (a, b), (a, b[:, 0]), (a[:, [0, 1, 2, 3, 0]], b):
        for each, expected in zip(linalg.lstsq(*problem), np.linalg.lstsq(*problem), strict=True):
            assert_agrees(each, expected, ulps=8, scale=1)
    assert max(rows for rows, *_ in downloads) == 7
    for bad in np.nan, np.inf:
        a[-1, -1] = bad
        for call in linalg.pinv, lambda a: linalg.lstsq(a, b):
            with pytest.raises(linalg.LinAlgError, match="NaN"):
                call(a)


@pytest.mark.parametrize("p", dtype_cases([None], [None, -2, 1, "fro", "nuc", -np.inf]))
def test_cond(p):
    host = np.array([[[2, 1], [0, 3]], [[1, 0], [2, 0]], [[0, 0], [0, 0]]], "float32")
    expected = np.float32([np.linalg.cond(host[0], p), 0 if p == -2 else np.inf, np.inf])
    assert_agrees(linalg.cond(host, p), expected, ulps=8)


@pytest.mark.thorough
def test_cond_of_what_is_not_finite():
    host = np.array([[[1, 0], [0, bad]] for bad in (np.nan, np.inf, 2)], "float32")
    assert_agrees(linalg.cond(host, 1), np.float32([np.nan, np.inf, 2]))


@pytest.mark.thorough
def test_what_rests_on_the_svd_of_a_large_stack(downloads):
    require("float64")
    host = random_matrix("float32", (40, 3, 3))
    host[7] = np.outer([1, 2, 3], [1, -1, 2])
    assert roundoffs(linalg.pinv(host), np.linalg.pinv(host), "float32") < 200
    assert_agrees(linalg.matrix_rank(host), np.linalg.matrix_rank(host))
    assert not downloads


@pytest.mark.thorough
def test_tensors():
    a, b = random_matrix("float32", (2, 3, 6)), random_matrix("float32", (2, 3), 1)
    for name, *arguments in [
        ("tensorsolve", a, b),
        ("tensorsolve", a.transpose(2, 0, 1).copy(), b, (0,)),
        ("tensorinv", a),
        ("tensorinv", a.T.copy(), 1),
    ]:
        found, expected = (getattr(each, name)(*arguments) for each in (linalg, np.linalg))
        assert_agrees(found, expected, ulps=200, scale=1)


@pytest.mark.parametrize(
    ("call", "error", "advice"),
    [
        (lambda a: linalg.svd(a[0]), linalg.LinAlgError, "at least two axes"),
        (lambda a: linalg.eigh(a), linalg.LinAlgError, "square"),
        (lambda a: linalg.eig(a), linalg.LinAlgError, "square"),
        (lambda a: linalg.eigh(a[:2], "X"), cl.InvalidValue, "'L' or 'U'"),
        (lambda a: linalg.svd(xp.empty((2, 2), "float16")), cl.ArgumentError, "astype"),
        (lambda a: linalg.lstsq(a, a[0]), linalg.LinAlgError, "with 3 rows"),
        (lambda a: linalg.lstsq(a[None], a), linalg.LinAlgError, "one matrix"),
        (lambda a: linalg.lstsq(a, [1, np.nan, 1]), linalg.LinAlgError, "'b' holds a NaN"),
        (lambda a: linalg.cond(a, 1), linalg.LinAlgError, "square"),
        (lambda a: linalg.cond(a, 3), cl.InvalidValue, "order 3"),
        (lambda a: linalg.cond(a[:0]), linalg.LinAlgError, "empty"),
        (lambda a: linalg.tensorsolve(a, a[0]), linalg.LinAlgError, "must hold 2 elements"),
        (lambda a: linalg.tensorinv(a, 1), linalg.LinAlgError, "equally many"),
        (lambda a: linalg.tensorinv(a, 0), cl.InvalidValue, "cannot be 0"),
        (lambda a: linalg.pinv(a, 0.1, rtol=0.1), cl.InvalidValue, "one of them"),
        (lambda a: linalg.matrix_rank(a, 0.1, rtol=0.1), cl.InvalidValue, "not both"),
    ],
)
def test_mistakes(call, error, advice):
    with pytest.raises(error, match=advice):
        call(xp.asarray(np.ones((3, 2), "float32")))

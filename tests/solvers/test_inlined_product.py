"""On a GPU, the pass that follows a small matrix's product computes that product itself."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import pyocl as cl
import pyocl.array as xp
from pyocl import solvers, sparse

pytestmark = pytest.mark.usefixtures("device_kernels")


def system(size, dtype="float32", upper=-1):
    """The later rows are shuffled, so that strips of both kinds occur."""
    rng = np.random.default_rng(0)
    host = sp.diags([-1, -1, 6, upper, upper], [-9, -1, 0, 1, 9], (size, size), "csr", dtype)
    order = np.r_[: size // 2, rng.permutation(np.arange(size // 2, size))]
    return host[order][:, order].sorted_indices(), rng.uniform(-1, 1, size).astype(dtype)


def solved(solve, A, b, **options):
    """Return the result, and whether only the last residual launched the product's kernel."""
    with cl.profile(show=False) as profile:
        result = solve(A, xp.asarray(b), rtol=1e-5, **options)
    assert result.converged
    names = [record.name for record in profile.records if record.kind == "kernel"]
    return result, sum(name.endswith("sell product") for name in names) == 1


@pytest.mark.parametrize(
    ("solve", "M"),
    [
        (solvers.cg, None),
        (solvers.cg, solvers.ILU),
        (solvers.minres, None),
        (solvers.bicgstab, solvers.Jacobi),
    ],
)
def test_the_bits_are_those_of_a_separate_product(solve, M):
    host, b = system(333)
    A = sparse.asmatrix(host * np.float32(0.3), format="sell")
    M = M and M(A)
    result, is_inlined = solved(solve, A, b, M=M)
    expected, _ = solved(
        solve, SimpleNamespace(shape=A.shape, dtype=A.dtype, apply=A.apply), b, M=M
    )
    assert is_inlined
    assert_array_equal(result.x.get(), expected.x.get())
    assert_allclose(0.3 * host @ result.x.get(), b, atol=1e-3)


def test_packs_of_rows_see_new_values(real):
    host, b = system(2051, real)
    A = sparse.asmatrix(host, format="sell")
    for factor in (1, 3):
        A.set_values(factor * host.data)
        result, is_inlined = solved(solvers.cg, A, b)
        assert is_inlined
        assert_allclose(factor * host @ result.x.get(), b, atol=1e-3)


def test_a_transpose_and_complex_vectors_keep_their_own_product():
    host, b = system(333, upper=-2)
    A = sparse.asmatrix(host, format="sell")
    for matrix, expected, right in ((A.T, host.T, b), (A, host, b + 1j * b[::-1])):
        result, _ = solved(solvers.bicgstab, matrix, right)
        assert_allclose(expected @ result.x.get(), right, atol=1e-3)

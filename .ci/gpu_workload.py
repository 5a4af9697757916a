"""Operations that between them use each GPU shape of each kernel, all checked against NumPy.

Every program is compiled several times over, so this holds as few as will do. It prefers the
widest dtypes, which take the most local memory.
"""

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import pyocl.array as xp
from pyocl import solvers, sparse
from pyocl._engines.base import KernelSpec
from pyocl._engines.fft import transform
from pyocl._runtime import stream_for
from pyocl.array._base import as_view

RANDOM = np.random.default_rng(0)


def numbers(shape, dtype):
    """Small whole numbers, whose sums are exact in any order."""
    real, imaginary = RANDOM.integers(-4, 5, (2, *np.atleast_1d(shape)))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def agrees(function, *arrays, rtol=0.0):
    """``function`` takes the module to compute with, and then the arrays."""
    found = function(xp, *map(xp.asarray, arrays)).get()
    assert_allclose(found, function(np, *arrays), rtol, rtol)


def elementwise(real, complex_):
    a, z = numbers((200, 200), real), numbers((200, 200), complex_)
    agrees(lambda m, a: m.logaddexp(a, 1) // 0.75, a)
    agrees(lambda m, z: z + z.T, z)
    agrees(lambda m, z: m.sqrt(z[::2, 1::3]), z, rtol=1e-5)
    agrees(lambda m, a: a[1:] // a[0].astype("int32").clip(1), numbers((9, 64), "int32"))
    agrees(lambda m, a: a.astype("float16"), a)
    agrees(lambda m, z: m.hstack([z[:, n:40:7] for n in range(20)]), z)
    with_index = xp.elementwise("T x", "T", "x + index")(xp.asarray(a)[:, ::3]).get()
    assert_array_equal(with_index, a[:, ::3] + np.arange(200 * 67).reshape(200, 67))


def reductions(real, complex_):
    z = numbers((300, 301), complex_)
    for axis in (None, 0, 1):
        agrees(lambda m, z, axis=axis: z.sum(axis), z)
    agrees(lambda m, a: a.argmax(0), numbers((3000, 8), real))
    agrees(lambda m, a: m.linalg.norm(a, axis=0), numbers((3000, 8), real), rtol=1e-5)
    agrees(lambda m, z: z.prod(), 1 + z[:2].ravel() / 512, rtol=1e-4)


def fused(real, complex_):
    """`xp.fuse` makes sure of one kernel, which a small chain that runs once might not get."""

    def stencil(m, u):
        u[1:-1, 1:-1] = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        return u

    def two_results(m, a):
        shifted = m.roll(a, 1, 0) - m.roll(a, -1, 1)
        return shifted + a, shifted * a

    def under_mask(m, a):
        mask = a > 0
        a[mask] = a[mask] * a[::-1][mask] + 1
        return a

    host = numbers((70, 131), real)
    for function in (stencil, two_results, under_mask, lambda m, a: (a * a[::-1] + 1).sum(1)):
        found, expected = xp.fuse(function)(xp, xp.asarray(host)), function(np, host.copy())
        assert_array_equal(np.array(found), np.array(expected), function.__name__)


def scans(real, complex_):
    agrees(lambda m, z: m.cumsum(z), numbers(70_000, complex_))
    agrees(lambda m, z: m.cumprod(z), 1 + numbers(5000, complex_) / 4096, rtol=1e-3)
    agrees(lambda m, a: m.cumsum(a, axis=0), numbers((300, 40), real))
    agrees(lambda m, z: m.add.reduceat(z, [0, 3, 4000]), numbers(5000, complex_))
    agrees(lambda m, a: m.subtract.accumulate(a), numbers((300, 40), real))


def indexing(real, complex_):
    a, places = numbers(9000, real), RANDOM.integers(0, 9000, 5000)
    agrees(lambda m, a, places: a[places], a, places)
    agrees(lambda m, a, i: a.reshape(90, 100)[i, i], a, places % 90)
    agrees(lambda m, a, mask: a[mask], a, a > 0)
    agrees(lambda m, a: a[a[:, 0] > 0], a.reshape(-1, 3))
    agrees(lambda m, a, counts: m.repeat(a, counts), a[:5000], places % 3)
    x = xp.asarray(a)
    x[xp.asarray(places)], a[places] = xp.asarray(a[:5000]), a[:5000].copy()
    x[x > 0], a[a > 0] = -x[x > 0], -a[a > 0]
    assert_array_equal(x.get(), a)
    for ufunc, host in ((np.add, a), (np.copysign, a), (np.add, numbers(9000, "int64"))):
        x, values = xp.asarray(host), host[:5000].copy()
        ufunc.at(x, places, values)
        ufunc.at(host, places, values)
        assert_array_equal(x.get(), host)


def sorting(real, complex_):
    agrees(lambda m, bins: m.bincount(bins), RANDOM.integers(0, 5000, 20_000))
    few_bins, weights = RANDOM.integers(0, 9, 9000), numbers(9000, real)
    agrees(lambda m, bins: m.bincount(bins), few_bins)
    agrees(lambda m, bins, weights: m.bincount(bins, weights), few_bins, weights)
    agrees(lambda m, a: m.histogram(a, 8, (-1, 1))[0], numbers(9000, real))
    keys = RANDOM.integers(-(2**62), 2**62, 9000)
    agrees(lambda m, a: m.argsort(a, stable=True), keys[:400])
    agrees(lambda m, a: m.argsort(a, stable=True), keys)
    agrees(lambda m, a: m.sort(a), RANDOM.random(450_000, "float32"))
    agrees(lambda m, a, b: m.searchsorted(a, b), np.sort(keys), keys[:99])


def products(real, complex_):
    for dtype, rows, depth in (("float32", 256, 40), (complex_, 256, 40), (real, 20, 70)):
        a = numbers((rows, depth), dtype)
        agrees(lambda m, a, b: a @ b, a, a.T.copy())
    agrees(lambda m, a: a @ a.T, numbers((20, 600), real))
    agrees(lambda m, a: a @ a, numbers((50, 3, 3), real))
    agrees(lambda m, a: a @ a[:7], numbers((90_000, 7), real))
    agrees(lambda m, a: a @ a[:16], numbers((17_000, 16), real))
    agrees(lambda m, a: m.convolve(a, a[:40]), numbers(900, real))


def householder(real, complex_):
    agrees(lambda m, z: m.linalg.qr(z, "r"), numbers((600, 9), complex_), rtol=1e-4)


def factorizations(real, complex_):
    """The tall matrix has more rows than a work-group can hold in registers."""
    a = numbers((40, 40), complex_)
    a = a @ a.conj().T + 400 * np.eye(40, dtype=complex_)
    agrees(lambda m, a: m.linalg.solve(a[::-1], a[0]), a, rtol=1e-4)
    factor, _ = xp.linalg.cho_factor(a, lower=True, check_finite=False)
    assert_allclose(factor.get(), np.linalg.cholesky(a), 1e-4, 1e-4)
    tall = numbers((2100, 9), complex_) * RANDOM.random((2100, 1)).astype(real)
    lu, _ = xp.linalg.lu_factor(tall, check_finite=False)
    assert_allclose(lu.get(), scipy.linalg.lu_factor(tall)[0], 1e-4, 1e-4)


def small_matrices(real, complex_):
    a = numbers((40, 5, 5), complex_) + np.eye(5, dtype=complex_) * 30
    a += a.conj().mT
    for name in ("inv", "cholesky", "eigvalsh", "svdvals"):
        agrees(lambda m, a, name=name: getattr(m.linalg, name)(a), a, rtol=1e-4)
    agrees(lambda m, a: m.linalg.det(a), a, rtol=1e-4)
    agrees(lambda m, a: m.linalg.qr(a).Q, a, rtol=1e-4)
    agrees(lambda m, a: m.linalg.solve(a, a[..., :1]), a, rtol=1e-4)
    x, identity = xp.asarray(a), np.broadcast_to(np.eye(5), a.shape)
    factors = xp.linalg.lu_factor(x, check_finite=False)
    assert_allclose(xp.linalg.lu_solve(factors, x, check_finite=False).get(), identity, atol=1e-5)
    found = xp.linalg.solve_triangular(x, xp.asarray(np.triu(a)), check_finite=False)
    assert_allclose(found.get(), identity, atol=1e-5)


def fourier(real, complex_):
    """Two passes over a long line, and Bluestein's method across lines."""
    for shape in ((4096,), (17, 40), (4099,)):
        host = numbers(shape, complex_)
        view = as_view("fft", x := xp.asarray(host))
        transform(view, view, 0)
        assert_allclose(x.get(), np.fft.fft(host, axis=0), atol=1e-3)


def random_numbers(real, complex_):
    generator = xp.random.default_rng(1)
    assert abs(generator.standard_normal(40_000, dtype=real).get().std() - 1) < 0.02
    assert abs(generator.random(40_000, dtype=real).get().mean() - 0.5) < 0.01
    assert set(generator.integers(0, 7, 1000).get()) == set(range(7))
    assert set(generator.integers([2], 7, 1000).get()) == set(range(2, 7))
    assert abs(generator.standard_gamma(3, 40_000, real).get().mean() - 3) < 0.05
    for name, *given in [
        *(("poisson", 30), ("binomial", 90, 0.3), ("hypergeometric", 90, 70, 60)),
        *(("zipf", 5), ("vonmises", 1, 9)),
    ]:
        means = (getattr(each, name)(*given, 40_000).mean() for each in (generator, RANDOM))
        assert_allclose(*map(float, means), rtol=0.02)


def sparse_sums(real, complex_):
    a, b = (scipy.sparse.diags([1, 2], [0, k], (200, 200), dtype=real) for k in (1, -7))
    assert_array_equal((sparse.asmatrix(a) + b).to_scipy().toarray(), (a + b).toarray())


def sparse_by_sparse(real, complex_):
    host = scipy.sparse.csr_matrix(np.triu(numbers((70, 70), complex_)))
    A = sparse.asmatrix(host, format="csr")
    assert_array_equal((A.T @ A).to_scipy().toarray(), (host.T @ host).toarray())


def sparse_products(real, complex_):
    blocks = scipy.sparse.diags([1.0, 2.0, 3.0], [-7, 0, 1], (200, 200))
    regular = scipy.sparse.kron(blocks, numbers((3, 3), complex_), "csr").astype(complex_)
    long_rows = scipy.sparse.csr_matrix(numbers((3, 9000), complex_))
    for format, host in (("csr", long_rows), ("sell", regular), ("bsr", regular)):
        A = sparse.asmatrix(host, format=format, block_size=3 if format == "bsr" else None)
        x = numbers(host.shape[1], complex_)
        assert_array_equal((A @ xp.asarray(x)).get(), host @ x)


def solves(real, complex_):
    host = scipy.sparse.diags([-1.0, 3.0, -1.0], [-1, 0, 1], (900, 900), "csr")
    for method, dtype, make in (
        (solvers.cg, real, solvers.Chebyshev),
        (solvers.minres, real, None),
        (solvers.bicgstab, real, None),
        (solvers.cg, real, solvers.AMG),
        (solvers.cg, real, solvers.ILU),
        (solvers.gmres, complex_, solvers.ILU),
        (solvers.jacobi, real, None),
        (solvers.lsmr, real, None),
        (solvers.fgmres, complex_, lambda A: solvers.BlockJacobi(A, block_size=3)),
    ):
        A, x = sparse.asmatrix(host.astype(dtype), format="csr"), numbers(900, dtype)
        b = xp.asarray((host @ x).astype(dtype))
        result = method(A, b, rtol=1e-5, **({"M": make(A)} if make else {}))
        assert_allclose(result.x.get(), x, atol=1e-2)
    A, x = sparse.asmatrix(host.astype(real), format="sell"), numbers(900, real)
    assert_allclose(solvers.cg(A, A @ xp.asarray(x), rtol=1e-5).x.get(), x, atol=1e-2)


def multigrid_of_blocks(real, complex_):
    line = scipy.sparse.diags([-1.0, 2.5, -1.0], [-1, 0, 1], (300, 300))
    host = scipy.sparse.kron(line, [[2, 1], [1, 2]], "csr").astype(complex_)
    A, x = sparse.asmatrix(host, format="csr"), numbers(600, complex_)
    result = solvers.cg(A, xp.asarray(host @ x), rtol=1e-5, M=solvers.AMG(A, block_size=2))
    assert_allclose(result.x.get(), x, atol=1e-2)


def special_functions(real, complex_):
    def some(module, x):
        s = scipy.special if module is np else xp.special
        return s.erfinv(x) + s.digamma(x) + s.gammainc(x, 2 * x) + s.j0(x) + s.k1(x)

    agrees(some, np.linspace(0.1, 0.9, 50, dtype=real), rtol=1e-4)


def halo(real, complex_):
    """Its kernels are launched directly, since the exchange around them needs several ranks."""
    spec = KernelSpec(solvers.__path__[0], "distributed/halo.cl", constants=["ELEMENT"])
    kernels = spec.on(stream_for(None), ELEMENT=np.dtype(real))
    host, rows = numbers(900, real), np.arange(0, 900, 3)
    x, packed = xp.asarray(host), xp.empty(300, real)
    views = [as_view("halo", each) for each in (xp.asarray(rows), x, packed)]
    kernels["pack"](300, *views, items=300)
    kernels["add_to_rows"](300, views[0], views[2], views[1], items=300)
    host[rows] *= 2
    assert_array_equal(x.get(), host)


PARTS = (
    *(elementwise, reductions, fused, scans, indexing, sorting, products, random_numbers),
    *(factorizations, sparse_products, solves, halo, householder),
    sparse_sums,
    sparse_by_sparse,
    multigrid_of_blocks,
    *(small_matrices, fourier, special_functions),
)

"""xp.special against SciPy in double precision, within the bounds that docs/special.md states."""

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import pyocl.array as xp
from pyocl import ArgumentError, InvalidValue

EDGES = [0, -0.0, 0.5, -0.5, 1, -1, 2, -2, 3, -3, np.inf, -np.inf, np.nan]
ORDERS = [-3, -2, 0, 1, 2, 7, 40, 75]


def spread(low, high, count=600):
    return np.geomspace(low, high, count)


# SciPy's signs of gamma are wrong below -2**31.
LINE = np.r_[np.linspace(-30, 30, 1500), spread(1e-30, 1e30), -spread(1e-30, 1e9), 171.5, 709]
UNIT = np.r_[np.linspace(0, 1, 500), spread(1e-300, 1), 1 - spread(1e-16, 1, 100)]
SHAPES, TAILS = spread(1e-6, 1e5, 45), np.r_[spread(1e-30, 0.5, 30), 1 - spread(1e-7, 0.5, 10)]
GAMMA_GRID = SHAPES[:, None], np.c_[SHAPES[:, None] * spread(0.3, 3, 61), np.tile(SHAPES, (45, 1))]
PAIRS = np.r_[SHAPES, -0.3, -2.6, -11.2][:, None], np.r_[SHAPES, -0.5, -7.5]


def relative(y, *_):
    return abs(y)


def absolute_near_roots(y, x):
    # Near a pole, SciPy's tangent of pi x is rounded.
    return 1 + abs(y) + np.where(x < 0, abs(np.log(abs(x))) + np.minimum(y * y, 1e3 * abs(y)), 0)


def by_amplitude(y, x):
    # SciPy subtracts a phase from x, which rounds.
    return np.maximum(abs(y), np.minimum(1, abs(x) ** -0.5)) * (1 + abs(x) / 16)


def by_logarithm(y, *_):
    return abs(y) * (1 + abs(np.log(abs(y))))


def by_exponent(y, a, x):
    # SciPy's exponent is a difference of terms of the size of a log(a).
    return by_logarithm(y) + abs(y) * (4 + np.minimum(a, 1e4) * (y < 0.01))


def by_square(y, x):
    # SciPy rounds the square in exp(x**2).
    return abs(y) * (1 + np.minimum(x * x, 1500) / 16)


def by_gammas(y, a, b):
    # SciPy subtracts the logarithms of gamma functions.
    return 1 + abs(y) + abs(scipy.special.gammaln(a + b))


# The arguments, and the size of which the error is at most 32 epsilons.
CASES = {
    **dict.fromkeys(["erf", "expit", "log_expit", "entr", "gammasgn"], ((LINE,), relative)),
    **dict.fromkeys(["gamma", "rgamma", "i0", "i1", "i0e", "i1e"], ((LINE,), relative)),
    **dict.fromkeys(["k0", "k1", "k0e", "k1e"], ((LINE,), relative)),
    **dict.fromkeys(["erfc", "erfcx", "ndtr", "log_ndtr"], ((LINE,), by_square)),
    **dict.fromkeys(["erfinv", "ndtri", "logit"], ((np.r_[UNIT, -UNIT],), relative)),
    "erfcinv": ((2 * UNIT,), relative),
    **dict.fromkeys(["gammaln", "digamma"], ((LINE,), absolute_near_roots)),
    **dict.fromkeys(["j0", "j1", "y0", "y1"], ((LINE,), by_amplitude)),
    **dict.fromkeys(["xlogy", "xlog1py", "rel_entr"], (PAIRS, relative)),
    "betaln": (PAIRS, by_gammas),
    "beta": (PAIRS, lambda y, a, b: abs(y) * by_gammas(np.log(abs(y)), a, b)),
    **dict.fromkeys(["gammainc", "gammaincc"], (GAMMA_GRID, by_exponent)),
    **dict.fromkeys(["gammaincinv", "gammainccinv"], ((SHAPES[:, None], TAILS), by_logarithm)),
    **dict.fromkeys(
        ["jn", "yn"],
        (
            (np.c_[ORDERS], np.r_[spread(0.01, 300), -2.5]),
            lambda y, n, x: (1 + abs(n)) * np.where(abs(n) > x, abs(y), by_amplitude(y, x)),
        ),
    ),
}
ON_EVERY_DRIVER = ("erfc", "gamma", "gammainccinv", "y1")


def arguments_for(name, dtype, step):
    grid = [each.ravel()[::step] for each in np.broadcast_arrays(*CASES[name][0])]
    first = ORDERS if name in ("jn", "yn") else EDGES
    edges = np.meshgrid(first, *[EDGES] * (len(grid) - 1))
    if name.startswith(("beta", "gammaincinv", "gammainccinv")):
        # With two arguments outside the domain, SciPy follows whichever it looks at first.
        a, b = edges
        is_plain = np.isfinite(b) & (b > 0) & ((b <= 1) | name.startswith("beta"))
        edges = [each[(is_plain & (a != -np.inf)) | (a > 0)] for each in edges]
        edges = [each[edges[1] != -np.inf] for each in edges]
    found = [np.r_[edge.ravel(), x].astype(dtype) for edge, x in zip(edges, grid, strict=True)]
    # A device may flush subnormal numbers.
    return [np.where((x != 0) & (abs(x) < np.finfo(dtype).tiny), 1, x) for x in found]


@pytest.mark.parametrize(
    "name",
    [n if n in ON_EVERY_DRIVER else pytest.param(n, marks=pytest.mark.thorough) for n in CASES],
)
def test_values_agree_with_scipy(name, real, small):
    inputs, limits = arguments_for(name, real, 23 if small else 1), np.finfo(real)
    found = getattr(xp.special, name)(*map(xp.asarray, inputs)).get()
    assert found.dtype == real
    with np.errstate(all="ignore"):
        doubles = [x.astype(float) for x in inputs]
        exact = getattr(scipy.special, name)(*doubles)
        bound = 32 * limits.eps * CASES[name][1](exact, *doubles)
        rounded = exact.astype(real)
        agrees = (found == rounded) | (np.isnan(found) & np.isnan(exact))
        agrees |= np.isfinite(rounded) & (
            abs(found - exact) <= np.fmax(bound, 0) + 1e3 * limits.tiny
        )
    assert agrees.all(), np.c_[(*inputs, found, exact)][~agrees][:12].tolist()


def test_scipys_ufuncs_run_on_the_device():
    host = np.linspace(-2, 2, 9, dtype="float32")
    found = scipy.special.erfc(xp.asarray(host))
    assert isinstance(found, xp.Array)
    assert_allclose(found.get(), scipy.special.erfc(host), 1e-5)
    with pytest.raises(ArgumentError, match="zetac has no device version"):
        scipy.special.zetac(found)


def test_what_has_no_code_is_refused():
    x = xp.asarray(np.ones(3, "float32"))
    with pytest.raises(ArgumentError, match="erf is not defined for complex64"):
        xp.special.erf(xp.asarray(np.ones(3, "complex64")))
    with pytest.raises(ArgumentError, match="softmax takes real numbers"):
        xp.special.softmax(np.ones(3, "complex64"))
    for order in (0.5, 10**9, [1, -20_000]):
        with pytest.raises(InvalidValue, match="whole number from -10000 to 10000"):
            scipy.special.jn(order, x)


@pytest.mark.thorough
def test_fusion_changes_no_bit(real):
    x = xp.asarray(np.r_[np.linspace(0.1, 30, 999), 1e30].astype(real))

    def chain(x, keep=lambda part: part):
        return keep(xp.special.j0(x)) * keep(xp.special.gammaln(x)) + keep(xp.special.ndtr(-x))

    apart = chain(x, lambda part: xp.asarray(part.get())).get()
    assert_array_equal(chain(x).get(), apart)
    assert_array_equal(xp.fuse(chain)(x).get(), apart)
    assert_array_equal(chain(x[::-3]).get(), apart[::-3])


@pytest.mark.thorough
def test_dtypes_and_orders_on_the_device():
    for dtype in ("int32", "int64", "float32"):
        n = np.arange(4, dtype=dtype)
        assert_allclose(xp.special.jn(xp.asarray(n), 2.5).get(), scipy.special.jn(n, 2.5), 1e-5)
        assert xp.special.erf(xp.asarray(n)).dtype == scipy.special.erf(n).dtype
    with pytest.raises(InvalidValue, match="whole number"):
        xp.special.yn(xp.asarray(n) / 2, 1.0)


@pytest.mark.thorough
@pytest.mark.parametrize("axis", [None, 1])
def test_sums_of_exponentials(axis):
    inf = np.inf
    rows = [[1e3, 999, -5], [0, -40, -50], [-inf, -inf, -inf], [inf, 1, 2], [np.nan, 0, 1]]
    host = np.array(rows if axis else rows[:2], "float32")
    x, weights = xp.asarray(host), np.array([-1, 0, 2], "float32")
    with np.errstate(all="ignore"):
        for name in ("logsumexp", "softmax", "log_softmax"):
            expected = getattr(scipy.special, name)(host, axis)
            assert_allclose(getattr(xp.special, name)(x, axis).get(), expected, 1e-5, 1e-37)
        for options in ({"keepdims": True}, {"return_sign": True}):
            expected = scipy.special.logsumexp(host[:2], axis, weights, **options)
            found = xp.special.logsumexp(x[:2], axis, weights, **options)
            assert_allclose(np.asarray(found), expected, 1e-5, strict=True)
    assert xp.special.logsumexp(x[:0]) == -inf

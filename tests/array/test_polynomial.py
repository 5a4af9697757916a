"""NumPy's series, evaluated at the points of a device array."""

import pickle

import numpy as np
import pytest

import pyocl.array as xp

PREFIXES = {
    "polynomial": "poly",
    "chebyshev": "cheb",
    "legendre": "leg",
    "hermite": "herm",
    "hermite_e": "herme",
    "laguerre": "lag",
}
# Square, so that pairing each series with one point would not raise.
SERIES = np.arange(9, dtype="float32").reshape(3, 3)
POINTS = np.float32([-1, 0.5, 2])


def check(kind, name, call):
    found, expected = (
        call(getattr(getattr(m.polynomial, kind), name), m.asarray(POINTS), m) for m in (xp, np)
    )
    np.testing.assert_allclose(np.asarray(found), expected, rtol=1e-5, atol=1e-5, strict=True)
    return found


@pytest.mark.thorough
@pytest.mark.parametrize("kind", PREFIXES)
def test_every_series_meets_every_point(kind):
    name = PREFIXES[kind]
    assert isinstance(check(kind, name + "val", lambda f, x, m: f(x, SERIES)), xp.ndarray)
    check(kind, name + "val", lambda f, x, m: f(x=x, c=m.asarray(SERIES)))
    check(kind, name + "val", lambda f, x, m: f(x, SERIES, False))
    check(kind, name + "val", lambda f, x, m: f(x, SERIES[1]))
    check(kind, name + "val2d", lambda f, x, m: f(x, x, SERIES))
    check(kind, name + "grid2d", lambda f, x, m: f(x, y=x, c=SERIES))
    check(kind, name + "grid3d", lambda f, x, m: f(x, x, x, SERIES[:, None] + SERIES))


@pytest.mark.thorough
@pytest.mark.parametrize("roots", [SERIES, SERIES[1], SERIES[1, 1]])
def test_every_root_meets_every_point(roots):
    check("polynomial", "polyvalfromroots", lambda f, x, m: f(x, roots))


def test_the_rest_is_numpys():
    from pyocl.array.polynomial import Chebyshev
    from pyocl.array.polynomial.legendre import leggauss

    assert Chebyshev is np.polynomial.Chebyshev
    assert leggauss is np.polynomial.legendre.leggauss


def test_the_evaluations_pickle_and_check_their_arguments():
    module = xp.polynomial.polynomial
    for function in module.polyval, module.polygrid2d:
        assert pickle.loads(pickle.dumps(function)) is function
    with pytest.raises(TypeError, match="multiple values"):
        module.polyval(xp.asarray(POINTS), [1], c=[2])
    with pytest.raises(ValueError, match="tensor"):
        module.polyvalfromroots(xp.asarray(POINTS), POINTS, tensor=False)

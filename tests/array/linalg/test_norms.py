"""Norms agree with NumPy's, keep their range, and fuse."""

import math

import numpy as np
import pytest
from agreement import DTYPES, assert_agrees, dtype_cases, require, values
from awkward_matrices import FLOATS, random_matrix, widened

import pyocl as cl
import pyocl.array as xp
from pyocl.array import linalg
from pyocl.array._linalg import norms

VECTOR_ORDERS = [None, 2, 1, 0, -1, 0.5, 3, -2, np.inf, -np.inf]
MATRIX_ORDERS = [None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]


def agrees(name, host, **options):
    with np.errstate(all="ignore"):
        expected = getattr(np.linalg, name)(host, **options)
    assert_agrees(getattr(linalg, name)(xp.asarray(host), **options), expected, ulps=32)


@pytest.mark.parametrize("order", dtype_cases([2, 1, np.inf], VECTOR_ORDERS))
def test_vector_norms(order):
    agrees("norm", values("float32", 37), ord=order)


@pytest.mark.parametrize("order", dtype_cases(["fro", 2], MATRIX_ORDERS))
def test_matrix_norms(order):
    agrees("norm", values("float32", (6, 7)), ord=order, keepdims=True)
    agrees("matrix_norm", values("float32", (6, 7)), ord=order)


@pytest.mark.thorough
@pytest.mark.parametrize("order", ["fro", "nuc", -1, np.inf])
def test_the_order_of_a_matrixs_axes(order):
    for axis in (0, 2), (-1, 0):
        agrees("norm", values("float32", (4, 3, 5)), ord=order, axis=axis, keepdims=axis[0] == 0)


@pytest.mark.parametrize("dtype", dtype_cases(["float32"], FLOATS))
def test_squares_neither_overflow_nor_underflow(dtype, either_path):
    require(dtype)
    info = np.finfo(dtype)
    scales = np.array([1, float(info.max) / 64, float(info.tiny) * 2**20, 0, 1, 1], info.dtype)
    unscaled = random_matrix(dtype, (6, 20))
    unscaled[4, 3], unscaled[5, 17] = np.inf, np.nan
    with np.errstate(invalid="ignore"):
        host = unscaled.copy()
        host[:4] *= scales[:4, None]
    expected = (np.sqrt((abs(widened(unscaled)) ** 2).sum(1)) * scales).astype(info.dtype)
    assert_agrees(linalg.norm(xp.asarray(host), axis=1), expected, ulps=4)
    columns = xp.asarray(np.tile(host.T, 4).copy())
    assert_agrees(linalg.norm(columns, axis=0), np.tile(expected, 4), ulps=4)


@pytest.mark.thorough
@pytest.mark.parametrize("order", [3, -2, 100, 0.5])
def test_powers_neither_overflow_nor_underflow(order):
    rows = [[3e37, 4e37], [3e-37, 4e-37], [0, 0], [0, 2], [np.inf, 1], [np.nan, 0], [np.inf] * 2]
    host = np.array(rows, "float32")
    scales = np.array([1e37, 1e-37, 1, 1, 1, 1, 1])
    with np.errstate(all="ignore"):
        expected = np.linalg.norm(host / scales[:, None], order, axis=1) * scales
    assert_agrees(linalg.norm(xp.asarray(host), order, 1), expected.astype("float32"), ulps=16)


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", *DTYPES[-3:]])
def test_dtypes(dtype):
    require("float64")
    host = values(dtype, (3, 5))
    agrees("vector_norm", host, axis=(1, 0), keepdims=True)
    agrees("vector_norm", host, ord=1)


@pytest.mark.thorough
def test_a_long_vector_keeps_its_digits(either_path):
    tenth = np.float32(0.1)
    assert_agrees(linalg.norm(xp.full(2**22, tenth)), tenth * 2**11, ulps=2)


@pytest.mark.thorough
def test_no_elements():
    for order in (None, 0, 1, 3, np.inf):
        assert_agrees(linalg.norm(xp.zeros((2, 0), "float32"), order, 1), np.zeros(2, "float32"))
    for order in ("fro", "nuc", 1, 2, np.inf):
        assert_agrees(linalg.norm(xp.zeros((2, 0), "float32"), order), np.float32(0))
    with pytest.raises(cl.InvalidValue, match="least of no values"):
        linalg.norm(xp.zeros(0, "float32"), -np.inf)


@pytest.mark.parametrize(
    "norm",
    [lambda x, y: np.linalg.norm(x - y), lambda x, y: linalg.norm(x - y, 2)],
)
def test_the_norm_of_a_difference_is_one_replayed_launch(norm, monkeypatch):
    with cl.use(cl.Queue()):
        a, b = values("float32", (2, 40))
        x, y = xp.asarray(a), xp.asarray(b)
        for _ in range(8):
            norm(x, y)
        with cl.profile(show=False) as profile:
            fused = norm(x, y)
        assert [each.name for each in profile.records] == ["subtract+norm"]
        assert fused.get() == linalg.norm(xp.asarray(a - b)).get()
        monkeypatch.delattr(norms, "_vector_norm")
        assert math.isclose(norm(y, x), np.linalg.norm(a - b), rel_tol=1e-6)


def test_a_spectral_norm_is_never_replayed():
    for n in range(8):
        assert float(linalg.norm(xp.asarray(np.diag(np.float32([n, 1]))), 2)) == max(n, 1)


@pytest.mark.parametrize(
    ("call", "error", "advice"),
    [
        (lambda x: linalg.norm(x, 1), cl.InvalidValue, "one axis or two"),
        (lambda x: linalg.norm(x[0], 3), cl.InvalidValue, "matrix has no norm of order 3"),
        (lambda x: linalg.norm(x[0, 0], "fro"), cl.InvalidValue, "vector has no norm"),
        (lambda x: linalg.norm(x[0, 0], "nuc"), cl.InvalidValue, "vector has no norm"),
        (lambda x: linalg.norm(x, axis=(1, -2)), ValueError, "repeated axis"),
        (lambda x: linalg.norm(x[0, 0], xp.asarray(2)), cl.InvalidValue, "pass a float"),
        (lambda x: linalg.norm(x, axis=3), np.exceptions.AxisError, "out of bounds"),
        (lambda x: linalg.norm(x, axis=1.5), cl.ArgumentError, "integer"),
        (lambda x: linalg.matrix_norm(x[0, 0]), cl.InvalidValue, "vector_norm"),
    ],
)
def test_mistakes(call, error, advice):
    with pytest.raises(error, match=advice):
        call(xp.empty((2, 2, 2), "float32"))

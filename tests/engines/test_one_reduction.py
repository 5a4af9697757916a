"""Every sum has one accuracy and one order, whichever function asks for it."""

import numpy as np
import pytest
from agreement import dtype_cases, require

import pyocl as cl
import pyocl.array as xp
from pyocl import blas


def random(size, dtype, seed=0):
    require(dtype)
    real, imaginary = np.random.default_rng(seed).standard_normal((2, size))
    return cl.asarray(
        (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)
    )


def bits(x):
    return x.get().tobytes()


@pytest.mark.parametrize("dtype", dtype_cases(["float32"], ["float32", "float64", "complex64"]))
def test_blas_and_the_operator_give_the_same_bits(dtype, small):
    for size in (9, 1000, 9001 if small else 300_001):
        x, y = random(size, dtype), random(size, dtype, 1)
        assert bits(blas.dot(x, y)) == bits(x @ y)
        assert bits(blas.vdot(x, y)) == bits(xp.vdot(x, y))


def test_an_inner_product_survives_a_part_that_overflows():
    x = cl.asarray(np.repeat(np.float32([3e38, -3e38, 2]), (1500, 1500, 1)))
    assert np.isfinite(float(blas.dot(x, xp.ones_like(x))))


def test_an_inner_product_keeps_small_terms_beside_large_ones():
    terms = np.ones(4099, "float32")
    terms[0], terms[-1] = 2**30, -(2**30)
    x = cl.asarray(terms)
    # Only the 15 terms that are loaded together with a large one can be lost.
    assert 4097 - 15 <= float(blas.dot(x, xp.ones_like(x))) <= 4097


def test_a_sum_does_not_depend_on_how_its_elements_are_stored(small):
    size = 9001 if small else 300_001
    x = random(size + 1, "float32")[1:]
    assert bits(x.sum()) == bits(x.copy().sum())
    counts = xp.arange(size, dtype="int32").astype("int16")
    fused = xp.fuse(lambda x, counts: xp.sum(x * counts))
    assert bits(fused(x, counts)) == bits((x * counts).sum())

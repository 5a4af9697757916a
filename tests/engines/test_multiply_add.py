"""The product that updates its target, in every layout. On NVIDIA, its matrix instructions."""

import itertools

import numpy as np
import pytest
from agreement import require
from numpy.testing import assert_array_equal

import pyocl.array as xp
from pyocl._engines.dense import multiply_add
from pyocl.array._base import as_view

pytestmark = pytest.mark.usefixtures("device_kernels")
FLOATS = ["float32", "float64", "complex64", "complex128"]


def whole(dtype, *shape):
    """Numbers whose sums of products are exact, whatever their order."""
    real, imaginary = np.random.default_rng(shape).integers(-2, 3, (2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def placed(host, transposed=False, offset=0):
    """Return a device copy amid NaNs, with lines that start ``offset`` past a multiple of 8."""
    lying = host.mT if transposed else host
    *stack, rows, columns = lying.shape
    around = np.full((*stack, rows + 1, (columns + 16) // 8 * 8), np.nan, host.dtype)
    part = np.s_[..., :rows, offset : offset + columns]
    around[part] = lying
    return xp.asarray(around)[part].mT if transposed else xp.asarray(around)[part]


def update(*arrays, **options):
    multiply_add(*(as_view("update", each) for each in arrays), **options)


@pytest.mark.parametrize("depth", [0, 11, pytest.param(530, marks=pytest.mark.thorough)])
def test_scales_and_conjugates(depth):
    a, b = whole("complex64", 2, 7, depth), whole("complex64", depth, 5)
    c = whole("complex64", 2, 7, 5)
    for conjugate_a, conjugate_b in [(True, False), (False, True), (True, True)]:
        target = placed(c, transposed=conjugate_b, offset=1)
        options = {"conjugate_a": conjugate_a, "conjugate_b": conjugate_b}
        update(target, placed(a), placed(b), alpha=2 - 1j, beta=3j, **options)
        product = (a.conj() if conjugate_a else a) @ (b.conj() if conjugate_b else b)
        assert_array_equal(target.get(), (2 - 1j) * product + 3j * c)


@pytest.mark.parametrize("depth", [9, 530])
def test_beta_0_does_not_read_the_target(depth):
    a, b = whole("float32", 6, depth), whole("float32", depth, 7)
    target = xp.full((6, 7), np.nan, "float32")
    update(target, placed(a), placed(b), alpha=-1)
    assert_array_equal(target.get(), -a @ b)


def test_updates_a_part_of_its_operands_matrix():
    host = whole("float32", 41, 43)
    m = xp.asarray(host)
    update(m[5:-1, 5:-1], m[5:-1, :5], m[:5, 5:-1], alpha=-1, beta=1)
    host[5:-1, 5:-1] -= host[5:-1, :5] @ host[:5, 5:-1]
    assert_array_equal(m.get(), host)


@pytest.mark.parametrize(
    "side, depth", [(35, 3), pytest.param(35, 530, marks=pytest.mark.thorough)]
)
def test_lower_updates_the_diagonal_and_all_below(side, depth):
    a, c = whole("float32", side, depth), whole("float32", side, side)
    target, x = xp.asarray(c), placed(a)
    update(target, x, x.T, alpha=-1, beta=1, lower=True)
    got, expected = target.get(), c - a @ a.T
    assert_array_equal(np.tril(got), np.tril(expected))
    assert np.all((got == expected) | (got == c))


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", FLOATS)
def test_many_tiles_and_slices(dtype):
    require(dtype)
    for rows, depth, columns in [(601, 37, 135), (20, 9000, 33)]:
        a, b = whole(dtype, rows, depth), whole(dtype, depth, columns)
        target = placed(c := whole(dtype, rows, columns))
        update(target, placed(a, transposed=True), placed(b), alpha=-1, beta=2)
        assert_array_equal(target.get(), 2 * c - a @ b)


@pytest.mark.gpu_only
@pytest.mark.parametrize(
    "left, right", [((250, 30_001), (30_001, 512)), ((70, 99), (99,)), ((99,), (2, 99, 70))]
)
def test_halves_in_slices_and_with_vectors(left, right):
    a, b = whole("float16", *left), whole("float16", *right)
    expected = (a.astype("float32") @ b.astype("float32")).astype("float16")
    assert_array_equal((xp.asarray(a) @ xp.asarray(b)).get(), expected)


@pytest.mark.gpu_only
@pytest.mark.parametrize(
    "rows, depth, columns", [(45, 2100, 51), (523, 77, 601), (1300, 410, 1096)]
)
@pytest.mark.parametrize("dtype", ["float16", *FLOATS])
def test_every_layout_on_a_gpu(dtype, rows, depth, columns):
    require(dtype)
    a, b = whole(dtype, 2, rows, depth), whole(dtype, depth, columns)
    wide = np.result_type(dtype, "float32")
    expected = (a.astype(wide) @ b.astype(wide)).astype(dtype)
    for flip_a, flip_b, offset in itertools.product([False, True], [False, True], [0, 1]):
        x, y = placed(a, flip_a, offset), placed(b, flip_b, offset)
        assert_array_equal((x @ y).get(), expected)
    assert_array_equal((x[:, ::-2] @ y[:, ::3]).get(), expected[:, ::-2, ::3])

"""A GPU's kernel for short products, with the blocks and loads that it has for large ones."""

import numpy as np
import pytest
from agreement import require
from numpy.testing import assert_array_equal

import pyocl.array as xp
from pyocl._engines.dense import contraction, matmul_direct
from pyocl.array._base import as_view

# Each cuts the same left factor from a larger array, with other strides or another alignment.
PARTS = {
    "aligned": np.s_[:, :19, :8],
    "offset": np.s_[:, :19, 1:9],
    "half aligned": np.s_[:, :19, 2:10],
    "reversed rows": np.s_[::-1, 18::-1, :8],
    "stepped": np.s_[:, :19, ::2],
}


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64"])
def test_blocks_at_the_edges_in_any_layout(dtype, part, device_kernels, monkeypatch):
    require(dtype)
    monkeypatch.setattr(matmul_direct, "GPU_OWN_KERNEL_PRODUCTS", 1)
    real, imaginary = np.random.default_rng(0).integers(-3, 4, (2, 2, 20, 16))
    host = (real + 1j * imaginary if dtype == "complex64" else real).astype(dtype)
    expected = host[PARTS[part]] @ host[:, :17, :8].mT
    whole, frame = xp.asarray(host), xp.full(expected.size + 2, 99, dtype)
    operands = frame[1:-1].reshape(expected.shape), whole[PARTS[part]], whole[:, :17, :8].mT
    matmul_direct.multiply_directly(*(as_view("matmul", each) for each in operands))
    assert_array_equal(frame.get(), np.pad(expected.ravel(), 1, constant_values=99), strict=True)


@pytest.mark.parametrize("sides", [(50, 8, 1), (1, 8, 50), (5, 1, 7), (33, 3, 16)], ids=str)
def test_sides_that_the_compiler_knows(sides, device_kernels, monkeypatch):
    monkeypatch.setattr(matmul_direct, "GPU_OWN_KERNEL_PRODUCTS", 1)
    a, b = (np.random.default_rng(0).integers(1, 9, s, "int32") for s in (sides[:2], sides[1:]))
    assert_array_equal((xp.asarray(a) @ xp.asarray(b)).get(), a @ b, strict=True)


@pytest.mark.parametrize(
    ("first", "second"),
    [((40, 32), (32, 9)), ((3, 5, 6), (6, 4)), ((9,), (9,)), ((3, 70), (70, 2)), ((4, 0), (0, 3))],
    ids=str,
)
def test_thin_halves_are_rounded_once_on_any_route(first, second, device_kernels, monkeypatch):
    monkeypatch.setattr(contraction, "has_matrix_instructions", lambda _, dtype: dtype == "float16")
    # Many of the products need more than float16's 11 bits.
    a, b = (np.random.default_rng(0).integers(-63, 64, s).astype("e") for s in (first, second))
    a /= 16
    expected = (a.astype("f") @ b.astype("f")).astype("e")
    assert_array_equal((xp.asarray(a) @ xp.asarray(b)).get(), expected, strict=True)

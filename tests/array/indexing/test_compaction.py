"""`nonzero` and its kin, and `compact`, beside NumPy."""

import numpy as np
import pytest
from agreement import assert_agrees, dtype_cases, require, shapes, twins, values
from hypothesis import given, settings, strategies as st

import pyocl as cl
import pyocl.array as xp

FEW = settings(max_examples=10)


@pytest.mark.parametrize(
    "dtype", dtype_cases(["bool"], ["bool", "int8", "uint64", "float32", "complex128"])
)
@FEW
@given(data=st.data())
def test_nonzero_and_its_kin_agree(dtype, data):
    require(dtype)
    host, x = data.draw(twins(dtype, shapes(), special=True))
    assert_agrees(xp.flatnonzero(x), np.flatnonzero(host))
    assert_agrees(xp.argwhere(x), np.argwhere(host))
    if host.ndim:
        for got, expected in zip(xp.nonzero(x), np.nonzero(host), strict=True):
            assert_agrees(got, expected)


@pytest.mark.parametrize("density", [0, 0.001, 0.5, 0.9, 1])
def test_masks_of_every_density_and_length(density, small):
    for size in (1, 15, 16, 4096, 4097, 8300) if small else (1, 15, 16, 4097, 65536, 1_000_003):
        mask = np.random.default_rng(size).random(size) < density
        host = np.arange(size, dtype="int32")
        assert_agrees(xp.compact(host, mask), host[mask])
        assert_agrees(xp.flatnonzero(mask), np.flatnonzero(mask))


@pytest.mark.parametrize(
    "dtype", dtype_cases(["int32"], ["bool", "float16", "int32", "int64", "complex128"])
)
@FEW
@given(data=st.data())
def test_compact_takes_any_layout(dtype, data):
    require(dtype)
    host, x = data.draw(twins(dtype, shapes()))
    host_mask, mask = data.draw(twins("bool", host.shape))
    assert_agrees(xp.compact(x, mask), host[host_mask])


@pytest.mark.parametrize("fields", ["u1,u1,u1", pytest.param("f4,i8", marks=pytest.mark.thorough)])
def test_structs_are_kept_whole(fields):
    dtype = np.dtype(fields)
    host = values("uint8", 100 * dtype.itemsize).view(dtype)
    mask = values("bool", 100)
    assert_agrees(xp.compact(host, mask), host[mask])


@pytest.mark.parametrize("row", [(), (3,), (2, 5)], ids=["elements", "short", "long"])
def test_masks_read_and_store_rows(row, small):
    size = 4200 if small else 70_001
    host = values("int32", (2, size, *row))
    x, chosen = cl.asarray(host), np.random.default_rng(0).random(size) < 0.3
    chosen[100:400], chosen[1000:3000] = True, False
    mask = cl.asarray(chosen)
    assert_agrees(x[1, mask], host[1, chosen])
    x[0, mask], host[0, chosen] = x[1, mask][::-1], host[1, chosen][::-1]
    count = chosen.sum()
    x[1, ::-1][mask], host[1, ::-1][chosen] = x[1, :count], host[1, :count].copy()
    with pytest.raises(cl.InvalidValue, match=f"in shape \\({count},"):
        x[0, mask] = x[1, : count + 1]
    assert_agrees(x, host)


def test_a_mask_may_be_the_target_of_its_values():
    host = np.arange(5000) % 3 > 0
    x, new = cl.asarray(host), np.arange(host.sum()) % 2 > 0
    x[x[::-1]] = host[host[::-1].copy()] = new
    assert_agrees(x, host)


def test_any_byte_but_zero_is_true():
    raw = np.arange(300).astype("uint8")
    assert_agrees(xp.flatnonzero(raw.view(bool)), np.flatnonzero(raw))


def test_compact_by_an_expression():
    host = values("int32", (30, 50))
    kept = xp.compact(
        host,
        "is_odd(x) && index % 3  // not every third",
        preamble="T is_odd(T n) { return n & 1; }",
    )
    flat = host.ravel()
    assert_agrees(kept, flat[(flat % 2 == 1) & (np.arange(flat.size) % 3 != 0)])


@pytest.mark.thorough
def test_an_expression_is_true_as_in_c():
    host = np.array([0, 0.25, 256, np.nan], "float32")
    assert_agrees(xp.compact(host, "x"), host[1:])
    assert_agrees(xp.compact(host[:0], "x"), host[:0])


def test_mistakes():
    x = cl.asarray(np.ones((2, 3), "int32"))
    with pytest.raises(cl.BuildError, match="misspelt"):
        xp.compact(x, "x > misspelt")
    with pytest.raises(cl.ArgumentError, match="int32, not bool"):
        xp.compact(x, x)
    with pytest.raises(cl.InvalidValue, match=r"shape \(2,\), but 'values' \(2, 3\)"):
        xp.compact(x, [True, False])
    with pytest.raises(cl.ArgumentError, match="pass a mask"):
        xp.compact(x, lambda value: value > 0)
    with pytest.raises(cl.ArgumentError, match="preamble"):
        xp.compact(x, [True], preamble="#define N 1")
    with pytest.raises(cl.InvalidValue, match="0-d"):
        xp.nonzero(x[0, 0])
    with pytest.raises(cl.ArgumentError, match="structs"):
        xp.nonzero(np.zeros(3, "i4,i4"))


@pytest.mark.gpu_only
def test_more_than_32_bits_of_elements():
    mask = xp.zeros((2, 2**31 + 8), dtype=bool)
    places = [[0, 5], [0, 2**31 + 1], [1, 0], [1, 2**31 + 7]]
    for row, column in places:
        mask[row, column] = True
    assert_agrees(xp.argwhere(mask), places)
    assert_agrees(xp.compact(mask, mask), [True] * 4)

"""Offsets and counts beyond 32 bits. The tests of each engine have more of these for GPUs."""

import numpy as np
import pytest
from agreement import assert_agrees

import pyocl as cl
import pyocl.array as xp
from pyocl import blas
from pyocl._engines.sort import histogram

SIZE = 2**32 + 5


def repeated(value, dtype, size=SIZE):
    return xp.broadcast_to(xp.full(1, value, dtype), (size,))


@pytest.fixture
def roomy(device, small):
    if small or device.max_mem_alloc_size < SIZE:
        pytest.skip("the device cannot hold, or is too slow for, 4 GiB")


def test_few_elements_that_lie_far_apart(roomy):
    # A CPU gives memory only to the pages that are touched.
    x = xp.empty(SIZE, "uint8")[4 :: 2**26]
    host = np.arange(x.size, dtype="uint8")
    x[...] = host
    x += 1
    host += 1
    assert_agrees(x.sum(), host.sum())
    assert_agrees(x[::-1].argmin(), host[::-1].argmin())
    assert_agrees(xp.cumsum(x), np.cumsum(host))
    assert_agrees(x[np.array([64, 33])], host[[64, 33]])
    assert_agrees(x[x > 60], host[host > 60])
    assert_agrees(x[1:].reshape(8, 8) @ x[1:].reshape(8, 8), (a := host[1:].reshape(8, 8)) @ a)


@pytest.mark.parametrize("axis", [None, 0, 2, (0, 1)], ids=str)
def test_reductions_of_rows_that_lie_far_apart(axis, roomy, either_path):
    x = xp.empty((4, 8, 2**25), "int32")[::-1, 1:, 1:132]
    host = np.random.default_rng(0).permutation(x.size).astype("int32").reshape(x.shape)
    x[...] = host
    assert_agrees(x.sum(axis), host.sum(axis))
    if axis != (0, 1):
        assert_agrees(x.argmax(axis), host.argmax(axis))


@pytest.mark.thorough
def test_reductions_of_a_broadcast_view(roomy):
    assert repeated(1, "int8").sum().item() == SIZE
    assert repeated(1, "float32").mean().item() == pytest.approx(1)
    # The exponent outgrows 32 bits too.
    assert repeated(4, "float32", 2**31).prod().item() == np.inf


@pytest.mark.gpu_only
def test_a_dot_product():
    ones = repeated(1, "float32")
    assert blas.dot(ones, ones).item() == pytest.approx(SIZE, rel=1e-5)
    assert blas.nrm2(ones).item() == pytest.approx(2**16, rel=1e-5)


@pytest.mark.gpu_only
def test_random_numbers():
    x = xp.random.default_rng(0).integers(1, 256, SIZE + 2**20, dtype="uint8")
    assert x.min().item() == 1
    assert x[2**32 :].mean().item() == pytest.approx(128, abs=1)
    assert not xp.array_equal(x[2**32 :][:99], x[:99])


@pytest.mark.gpu_only
def test_membership():
    x = xp.zeros(SIZE, "uint8")
    x[2**31 + 1] = x[-2] = 3
    assert xp.flatnonzero(xp.isin(x, [3])).tolist() == [2**31 + 1, SIZE - 2]


def test_counts_by_bin_are_taken_in_parts(device_kernels, monkeypatch):
    monkeypatch.setattr(histogram, "MAX_ATOMIC_COUNT", 40)
    host = np.arange(101, dtype="int16") % 7
    assert_agrees(xp.bincount(xp.asarray(host)), np.bincount(host))


@pytest.mark.gpu_only
def test_counts_by_bin():
    x = xp.ones(SIZE, "uint8")
    x[-1] = 0
    assert xp.bincount(x).tolist() == [1, SIZE - 1]


@pytest.mark.gpu_only
def test_a_transposed_copy():
    x = xp.zeros((66000, 66000), "uint8")
    x[-1, -2], x[3, -1] = 7, 5
    assert xp.argwhere(x.T.copy()).tolist() == [[65998, 65999], [65999, 3]]


@pytest.mark.gpu_only
def test_a_thin_product():
    rows = xp.broadcast_to(xp.ones(2, "uint8"), (SIZE, 2))
    product = rows @ xp.asarray([2, 3], "uint8")
    assert (product.min().item(), product.max().item()) == (5, 5)


@pytest.mark.gpu_only
def test_transfers():
    host, far = np.zeros(SIZE, "uint8"), [2**31 + 1, SIZE - 1]
    host[far] = 9
    x = cl.asarray(host)
    del host
    assert xp.flatnonzero(x.view(bool)).tolist() == far
    assert x.get()[far].tolist() == [9, 9]

"""The product and the transpose of compressed rows, on every route."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyocl.array as xp
from pyocl.sparse._algebra import multiply_into, product_pattern, product_sorting
from pyocl.sparse._formats import Rows, transposed_rows

sp = pytest.importorskip("scipy.sparse")


def with_lengths(lengths, columns, dtype="float32"):
    """Small positive integers, whose sums are exact and never cancel."""
    rng = np.random.default_rng(len(lengths))
    indices = np.concatenate([np.sort(rng.choice(columns, n, replace=False)) for n in lengths])
    data = rng.integers(1, 4, indices.size).astype(dtype)
    if data.dtype.kind == "c":
        data += 1j * rng.integers(4, 7, indices.size)
    return sp.csr_array((data, indices, np.cumsum([0, *lengths])), (len(lengths), columns))


def rows_from(host, index="int32"):
    parts = (host.data, host.indices.astype(index), host.indptr.astype(index))
    return Rows(*map(xp.asarray, parts), host.shape)


def assert_same(rows, host):
    host = host.tocsr().sorted_indices()
    assert (rows.shape, rows.data.dtype) == (host.shape, host.dtype)
    assert rows.indices.dtype == rows.indptr.dtype
    for found, expected in zip(rows[2::-1], (host.indptr, host.indices, host.data), strict=True):
        assert_array_equal(found.get(), expected)


def product(a, b):
    c = product_pattern(a, b)
    multiply_into(c, a, b)
    return c


def check(a, b, index="int32"):
    c = product(rows_from(a, index), rows_from(b))
    assert c.indices.dtype == "int32"
    assert_same(c, a @ b)
    for host in (a, b):
        transpose, order = transposed_rows(rows_from(host, index))
        assert_same(transpose, host.T)
        assert_array_equal(host.data[order.get()], transpose.data.get())


def test_rows_of_mixed_lengths():
    check(with_lengths([0, 1, 3, 25, 0, *[2] * 20, 9, 0], 30), with_lengths([0, 3, 14] * 10, 230))


@pytest.mark.parametrize("lengths", [([0, 0], [1, 2]), ([1, 2], [0, 0])])
def test_a_factor_without_entries(lengths):
    check(with_lengths(lengths[0], 2), with_lengths(lengths[1], 3))


def test_cancelled_entries_stay():
    a, b = (rows_from(sp.csr_array(np.float32(each))) for each in ([[1, -1]], [[2], [2]]))
    assert product(a, b).data.get().tolist() == [0]


@pytest.mark.thorough
def test_rows_of_mixed_lengths_in_teams(device_kernels):
    test_rows_of_mixed_lengths()


@pytest.mark.thorough
def test_complex_values_and_wide_indices():
    check(with_lengths([0, 3, 25, 2], 30), with_lengths([0, 3, 14] * 10, 230, "complex64"), "int64")


@pytest.mark.thorough
def test_long_rows_and_columns(either_path, monkeypatch):
    monkeypatch.setattr(product_sorting, "MIN_BATCH_TERMS", 1)
    a = with_lengths([*range(0, 600, 53), *[3] * 600, 700], 700)
    check(a, with_lengths([5000, 300, 0, *[4] * 697], 70_000))
    check(a, with_lengths([2] * 700, 2))


@pytest.mark.thorough
def test_a_wide_factor_needs_no_memory_for_each_column(device_kernels):
    b = sp.csr_array((np.float32([2, 3, 4]), [5, 2**62, 2**62], [0, 2, 3]), (2, 2**62 + 1))
    c = product(rows_from(sp.csr_array(np.ones((3, 2), "float32"))), rows_from(b, "int64"))
    assert c.indices.get().tolist() == [5, 2**62] * 3
    assert c.data.get().tolist() == [2, 7] * 3


@pytest.mark.thorough
def test_indices_widen_when_the_product_outgrows_them(either_path, monkeypatch):
    monkeypatch.setattr("pyocl.sparse._formats.format.MAX_INT32_INDEX", 400)
    a, b = with_lengths([1] * 30 + [40], 40), with_lengths([9] * 40, 300)
    c = product(rows_from(a), rows_from(b))
    assert c.indices.dtype == "int64"
    assert_same(c, a @ b)


@pytest.mark.thorough
def test_bits_repeat(either_path):
    a = with_lengths([*range(0, 400, 4), *[8] * 300], 400)
    a.data = np.random.default_rng(0).standard_normal(a.nnz, "float32")
    a = rows_from(a)
    assert len({product(a, a).data.get().tobytes() for _ in range(3)}) == 1

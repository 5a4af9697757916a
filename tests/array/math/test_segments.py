"""The methods of ufuncs on lines that take several tiles or launches."""

import numpy as np
import pytest

import pyocl.array as xp


@pytest.mark.parametrize("columns", [1, 3])
def test_reduceat_of_long_and_short_segments(columns, small, either_path):
    rng = np.random.default_rng(0)
    length = 700 if small else 300_000
    host = rng.integers(-99, 99, (2, length, columns))
    edges = [0, 32, 256, 257, length - 1, 3, length // 2, 256, 512, 1]
    starts = np.concatenate([edges, np.sort(rng.integers(0, length, 20))])
    got = xp.add.reduceat(xp.asarray(host), xp.asarray(starts), axis=1)
    np.testing.assert_array_equal(got.get(), np.add.reduceat(host, starts, axis=1))


def test_long_lines_keep_numpy_s_order(small):
    host = np.random.default_rng(0).random(300 if small else 70_000, "float32")
    x = xp.asarray(host)
    np.testing.assert_array_equal(xp.subtract.accumulate(x).get(), np.subtract.accumulate(host))
    assert float(xp.subtract.reduce(x)) == np.subtract.accumulate(host)[-1]


def test_wide_rows_keep_numpy_s_order():
    host = np.random.default_rng(0).random((3, 2100), "float32")
    for part in (np.s_[:], np.s_[:, ::2]):
        got = xp.subtract.reduce(xp.asarray(host)[part])
        np.testing.assert_array_equal(got.get(), np.subtract.reduce(host[part]))


def test_loops_within_elements_do_not_cut_a_reduction_short(small):
    size = 40 if small else 1 << 20
    # Neighbours in Fibonacci's sequence take Euclid's algorithm longest.
    a, b = xp.full(size, 1836311903, "int32"), xp.full(size, 1134903170, "int32")
    assert int(xp.fuse(lambda a, b: xp.gcd(a, b).sum())(a, b)) == size

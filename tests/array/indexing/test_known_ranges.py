"""Indices whose maker knows their range are not checked, and all others are."""

import numpy as np
import pytest

import pyocl.array as xp
from pyocl._engines.indexing import Flag
from pyocl.array._base import view_of

HOST = np.array([7, -30, 4, 11, 9, 2])
# Each makes indices for an axis of 6, and not of 5.
MAKERS = [
    lambda m, i: i % 6,
    lambda m, i: i & 5,
    lambda m, i: i.clip(0, 5),
    lambda m, i: m.argsort(i)[::-1],
    lambda m, i: m.flatnonzero(i),
    lambda m, i: m.searchsorted(m.arange(5), i),
    lambda m, i: m.arange(5, -1, -1),
]


@pytest.mark.parametrize(
    "make", [MAKERS[0], *(pytest.param(x, marks=pytest.mark.thorough) for x in MAKERS[1:])]
)
def test_only_a_range_that_fits_spares_the_wait(make, monkeypatch):
    x, expected = xp.asarray(HOST), make(np, HOST)
    with pytest.raises(IndexError, match="index 5 is out"):
        x[:5][make(xp, xp.asarray(np.array([5, 5, 5, 5, 5, 5])))]
    changed = make(xp, x)
    x[changed]
    changed[-1] = 6
    with pytest.raises(IndexError, match="index 6 is out"):
        x[changed]
    if view_of(x).stream.defers:
        monkeypatch.delattr(Flag, "is_set")
    for _ in range(6):  # until scripts have taken over
        np.testing.assert_array_equal(x[make(xp, x)].get(), HOST[expected])


@pytest.mark.thorough
def test_random_integers_know_their_range(monkeypatch):
    x, drawn = xp.asarray(HOST), xp.random.default_rng(0).integers(1, 6, 99)
    with pytest.raises(IndexError, match="index 5 is out"):
        x[:5][drawn]
    monkeypatch.delattr(Flag, "is_set")
    np.testing.assert_array_equal(x[drawn].get(), HOST[drawn.get()])


@pytest.mark.thorough
@pytest.mark.usefixtures("device_kernels")
def test_indices_of_several_rows_are_not_taken_for_distinct():
    order = xp.argsort(xp.zeros((3000, 2), "f4")).reshape(-1)
    x = xp.zeros(2, "f4")
    x[order] = xp.arange(6000, dtype="f4")
    assert x.get().tolist() == [5998, 5999]


@pytest.mark.thorough
def test_negative_bounds_tell_nothing():
    x = xp.asarray(HOST)
    for make in (lambda: x % -40, lambda: x & -1, lambda: x.clip(-30, 2)):
        with pytest.raises(IndexError, match="out of bounds"):
            x[make()]

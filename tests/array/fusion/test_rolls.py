"""A roll is read in place by the kernel that uses it."""

import numpy as np
import pytest

import pyocl as cl
import pyocl.array as xp


def laplacian(np, u):
    return sum(np.roll(u, by, axis) for axis in range(u.ndim) for by in (1, -1)) - 2 * u.ndim * u


def in_place(np, u):
    u = u.copy()
    u += laplacian(np, u)
    return u


def onto_itself(np, u):
    u = u.copy()
    u[0] = np.roll(np.roll(u[0], 2, 0), -1, -1)
    return u


def changed_after(np, u):
    u = u.copy()
    moved = np.roll(u, 1, 0)
    u[...] = 0
    return moved + 1


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (laplacian, (5, 7)),
        (laplacian, (3, 4, 5)),  # too many parts for so few elements
        (in_place, (5, 7)),
        (onto_itself, (3, 4, 5)),
        (changed_after, (5, 7)),
        (lambda np, u: np.roll(u, 2, 1).T - np.roll(u[0], 1)[:, None], (5, 7)),
        (lambda np, u: np.roll(u * 2, 3) + u, (5, 7)),
        (lambda np, u: (np.roll(u, 1, 0) * u).sum(axis=1), (5, 7)),
        (lambda np, u: np.roll(u, 1, 0) + u, (0, 7)),
    ],
)
def test_rolls_in_chains_agree_with_numpy(function, shape):
    for seed in range(6):  # the last calls are replayed
        host = np.random.default_rng(seed).integers(-9, 9, shape).astype("float32")
        np.testing.assert_array_equal(function(xp, xp.asarray(host)).get(), function(np, host))


def test_a_periodic_stencil_needs_no_memory_for_its_rolls(context):
    queue = cl.Queue(context)
    u, pool = xp.ones((32, 32), "float32", queue=queue), cl.memory_pool(queue)
    pool.reset_peak()
    result = laplacian(xp, u)
    assert pool.peak == u.nbytes + result.nbytes
    assert not result.get().any()


def test_a_roll_keeps_the_bytes_of_bools():
    mask = xp.asarray(np.array([0, 2, 255], "uint8")).view(bool)
    assert xp.roll(xp.roll(mask, 1), 1).view("uint8").tolist() == [2, 255, 0]

"""Joins and long sums give no memory to their parts."""

import numpy as np
import pytest
from agreement import assert_agrees

import pyocl as cl
import pyocl.array as xp
from pyocl._engines.elementwise import fusion_rules

HOST = np.arange(1024, dtype="float32")


@pytest.fixture
def x():
    """A new queue fuses its first small chains at once."""
    with cl.use(cl.Queue()):
        yield xp.asarray(HOST)


def arrays_needed(function, x):
    """Check the result, and return the most memory that it took, in arrays like ``x``."""
    pool = cl.memory_pool()
    pool.reset_peak()
    before = pool.in_use
    result = function(xp, x)
    x.queue.finish()
    peak = pool.peak - before
    assert_agrees(result, function(np, HOST))
    return peak / x.nbytes


@pytest.mark.parametrize("join", ["array", "concatenate", "stack"])
def test_a_join_computes_its_parts_in_place(join, x):
    def joined(module, x):
        return getattr(module, join)([x + 1, x + 2, x + 3])

    for _ in range(6):
        assert arrays_needed(joined, x) == 3


@pytest.mark.parametrize("join", ["array", "concatenate"])
def test_a_named_part_outlives_its_join_and_its_input(join, x):
    for _ in range(6):
        source = x.copy()
        part = source + 1
        joined = getattr(xp, join)([part, x, part])
        assert_agrees(joined, getattr(np, join)([HOST + 1, HOST, HOST + 1]))
        joined[...] = source[...] = 0
        assert_agrees(part, HOST + 1)


def test_rolls_by_many_distances_are_added_in_parts(x, monkeypatch):
    def total(module, x):
        return sum(module.roll(x, k) for k in range(1, 17))

    monkeypatch.setattr(fusion_rules, "MAX_DISTANCES", 4)
    monkeypatch.setattr(fusion_rules, "DISTANCES_LIMITED_FROM", 0)
    assert arrays_needed(total, x) <= 5


@pytest.mark.thorough
@pytest.mark.parametrize(
    "term",
    [
        lambda x, k: (x * k).reshape(1024, -1),
        lambda x, k: x[x > -k],
        lambda x, k: xp.exp(x * k) * x[:2, None],
    ],
    ids=["reshaped", "masked", "broadcast"],
)
def test_the_terms_of_a_long_sum_do_not_all_get_memory_at_once(term, x):
    x, pool = xp.ones(1 << 21, "float32"), cl.memory_pool()
    pool.reset_peak()
    total = sum(term(x, k) for k in range(24))
    assert total.size >= x.size
    assert pool.peak < 12 * x.nbytes

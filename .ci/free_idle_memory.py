"""A pytest plugin for Oclgrind, which frees the pools' idle memory after each test.

Its search for races clears a record of every allocated byte after each launch. So what one test
leaves in a pool would slow all later ones.
"""

import pytest

import pyocl as cl
from pyocl._core.memory import pressure


@pytest.fixture(autouse=True)
def _free_idle_memory():
    yield
    for _, pool in pressure.caches.items():
        if isinstance(pool, cl.MemoryPool):
            # Not `release_idle`, which would also compute whatever the test has left pending.
            limit, pool.idle_limit = pool.idle_limit, 0
            pool.idle_limit = limit

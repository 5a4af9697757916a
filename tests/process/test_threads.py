"""Several threads work on one queue at once."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyocl as cl
import pyocl.array as xp
from pyocl import blas, solvers, sparse

THREADS = 4


def arrow_matrix(size, format):
    """Positive definite. In CSR its first row is long enough to be split among work-groups."""
    if format == "sell":
        return sparse.asmatrix(
            (np.full(size, 2, "f4"), np.arange(size), np.arange(size + 1)), shape=(size, size)
        )
    rest = np.arange(1, size)
    columns = np.r_[np.arange(size), np.c_[0 * rest, rest].ravel()]
    values = np.r_[4, np.full(size - 1, 1 / size), np.tile([1 / size, 2], size - 1)]
    starts = np.r_[0, size + 2 * np.arange(size)]
    return sparse.asmatrix((values.astype("f4"), columns, starts), shape=(size, size), format="csr")


def operations(size):
    """Each takes a thread's own vector. The matrices and preconditioners are shared."""
    A, D = arrow_matrix(size, "csr"), arrow_matrix(size, "sell")
    chebyshev, blocks = solvers.Chebyshev(A, 2, (1, 5)), solvers.BlockJacobi(A, 2)
    places = xp.arange(size)[::-1].copy()
    return [
        lambda x: xp.full(6, 42, "f4"),
        lambda x: x * x + x,
        lambda x: x.sum(),
        lambda x: x.reshape(-1, 4).sum(axis=0),
        lambda x: xp.cumsum(x),
        lambda x: x[x > 0.5],
        lambda x: x[places],
        lambda x: xp.sort(x[:200]),
        lambda x: xp.bincount((x * 8).astype("i4")),
        lambda x: x.reshape(4, -1) @ x.reshape(4, -1).T,
        lambda x: xp.random.default_rng(1).random(size, dtype="f4"),
        lambda x: blas.nrm2(x),
        lambda x: blas.dot(x[:8], x[:8]),
        lambda x: A @ x,
        lambda x: A.T @ x,
        lambda x: D @ x,
        lambda x: chebyshev @ x,
        lambda x: solvers.cg(A, x, rtol=1e-3, M=chebyshev).x,
        lambda x: solvers.gmres(A, x, rtol=1e-3, M=blocks).x,
    ]


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def test_threads_get_the_bits_that_one_alone_gets(queue, small, eager_switching):
    size, rounds = (64, 1) if small else (40_000, 8)
    steps = operations(size)
    inputs = [xp.asarray(np.random.default_rng(n).random(size, "f4")) for n in range(THREADS)]
    expected = [[step(x).get().tobytes() for step in steps] for x in inputs]

    def work(thread):
        order = [*range(len(steps))] * rounds
        random.Random(thread).shuffle(order)
        with cl.use(queue):
            results = [(at, steps[at](inputs[thread])) for at in order]
        return [at for at, result in results if result.get().tobytes() != expected[thread][at]]

    with ThreadPoolExecutor(THREADS) as pool:
        assert list(pool.map(work, range(THREADS))) == [[]] * THREADS


def test_a_sum_keeps_its_scratch_wherever_it_is_paused(context, small):
    with cl.use(cl.Queue(context)):
        size = 2000 if small else 200_000
        x, z, made = xp.ones(size, "f4"), xp.ones(4 * size, "f4"), []
        x.sum(), blas.nrm2(z[:8])

        def cut_in(*_):
            """What another thread could do at this point."""
            blas.nrm2(z[: z.size if len(made) > 300 else 8])
            made.extend(xp.full(n, 42, "f4") for n in (1, 6, 12))

        sys.setprofile(cut_in)
        try:
            total = x.sum()
        finally:
            sys.setprofile(None)
    assert float(total) == size
    assert all((each.get() == 42).all() for each in made)


def test_threads_that_share_a_generator_draw_different_numbers(eager_switching):
    shared, alone = (xp.random.default_rng(5) for _ in range(2))
    expected = {alone.random(4, dtype="f4").get().tobytes() for _ in range(40)}
    with ThreadPoolExecutor(THREADS) as pool:
        drawn = pool.map(lambda _: shared.random(4, dtype="f4").get().tobytes(), range(40))
        assert set(drawn) == expected

"""The time and the memory that ten times the data take, from a size beyond the caches."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import pyocl as cl
import pyocl.array as xp
from pyocl import solvers, sparse

from .harness import Contender, Report, close, race, require
from .matrices import poisson_arrays

SIDE, ITERATIONS = 100, 10
SCATTER = np.uint32(2654435761)


def run(report: Report) -> None:
    require()
    length = 1 << (23 if report.is_cpu else 24)
    rows = partial(grow, report, length)
    # The data is made on the device, and so that its results are known.
    counting = partial(xp.arange, dtype="float64")
    rows(
        counting,
        {
            "2*x + x*x - x": (lambda x: 2 * x + x * x - x, lambda x, y: ends(y, x.size, 1)),
            "sum": (xp.sum, lambda x, y: close(y, x.size * (x.size - 1) / 2, 1e-12)),
            "cumulative sum": (xp.cumsum, lambda x, y: ends(y, x.size, 0.5)),
        },
    )
    rows(lambda n: xp.arange(n, dtype="uint32") * SCATTER, {"sort": (xp.sort, is_sorted)})
    products = {"SpMV": (lambda s: s[0] @ s[1], is_flux), "CG": (solve, has_its_residual)}
    grow(report, SIDE**3, system, products)


def grow(
    report: Report, length: int, make: Callable[[int], Any], cases: dict[str, tuple[Any, Any]]
) -> None:
    """Each case has an operation on what ``make`` returns, and a check of its result."""
    queue, pool = cl.current_queue(), cl.memory_pool()
    inputs, held = {}, {}
    for who, count in (("small", length), ("large", 10 * length)):
        before = pool.in_use
        inputs[who] = make(count)
        held[who] = pool.in_use - before
    for name, (operation, check) in cases.items():
        peaks, correct = {}, True
        for who, data in inputs.items():
            pool.reset_peak()
            before = pool.in_use
            result = operation(data)
            peaks[who] = held[who] + pool.peak - before
            correct &= bool(check(data, result))
            del result
        calls = {who: Contender(partial(operation, x), queue.finish) for who, x in inputs.items()}
        for cost, each in (("time", race(calls, rounds=3)), ("memory", peaks)):
            title, ratio = f"{cost} for 10 times the data: {name}", each["large"] / each["small"]
            report.amount(title, ratio, "times", correct=correct, size=f"from {length:,}", **each)


def ends(result: cl.Array, length: int, factor: float) -> bool:
    """Whether a sample that includes the last element is ``factor * i * (i + 1)``."""
    places = np.arange(length - 1, 0, -9973.0)
    return close(result[::-9973].get()[: len(places)], factor * places * (places + 1), 1e-12)


def is_sorted(keys: cl.Array, result: cl.Array) -> bool:
    """The keys are distinct."""
    return bool(xp.all(result[1:] > result[:-1])) and int(result.sum()) == int(keys.sum())


def system(rows: int) -> tuple[Any, cl.Array]:
    matrix = sparse.asmatrix(poisson_arrays(SIDE, rows // SIDE**2), shape=(rows, rows))
    return matrix, xp.ones(rows)


def is_flux(data: Any, result: cl.Array) -> bool:
    """A row of the stencil adds up to the number of its cell's faces on the boundary."""
    return float(result.sum()) == 2 * SIDE**2 + 4 * result.size // SIDE


def solve(data: Any) -> Any:
    return solvers.cg(*data, rtol=0, maxiter=ITERATIONS)


def has_its_residual(data: Any, result: Any) -> bool:
    matrix, b = data
    residual = float(cl.blas.nrm2(b - matrix @ result.x)) / float(cl.blas.nrm2(b))
    return result.iterations == ITERATIONS and close(result.residual, residual, 1e-6)

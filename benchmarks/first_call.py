"""A process's first call of an operation, with every compile cache cold and then warm.

With ``--released``, release 0.1.0 makes the same calls.
"""

from __future__ import annotations

import statistics

from .harness import Report, fresh_caches, require
from .targets import RELEASE

SCRIPT = """
import sys, time
sys.path[:0] = sys.argv[1:]
import numpy as np, pyocl as cl, pyocl.array as xp
from pyocl import solvers, sparse
n = 100_000
host, order = np.random.default_rng(0).uniform(1, 2, n), np.arange(n)[::-1].copy()
square, diagonal = host[:65536].reshape(256, 256), (host, np.arange(n), np.arange(n + 1))
x, m, inner, i = map(cl.asarray, (host, square, square[1:-1, 1:-1].copy(), order))
start = time.perf_counter()
{call}
result = result.get()
print(time.perf_counter() - start, int({check}))
"""
CLOSE = "np.allclose(result, {}, rtol=1e-6, atol=0)".format
CASES = {
    "x + x": ("result = x + x", CLOSE("2 * host")),
    "sum": ("result = x.sum()", CLOSE("host.sum()")),
    "strided assignment": (
        "m[2:, 2:] = inner; result = m",
        "np.array_equal(result[2:, 2:], square[1:-1, 1:-1])",
    ),
    "sort": ("result = xp.sort(x)", CLOSE("np.sort(host)")),
    "cumsum": ("result = xp.cumsum(x)", CLOSE("host.cumsum()")),
    "matmul": ("result = m @ m", CLOSE("square @ square")),
    "random": ("result = xp.random.default_rng(0).random(n)", "abs(result.mean() - 0.5) < 0.01"),
    "indexing": ("result = x[i]", CLOSE("host[order]")),
    "CG solve": (
        "result = solvers.cg(sparse.asmatrix(diagonal, shape=(n, n)), x, rtol=1e-10).x",
        CLOSE("1"),
    ),
}
MEASURES = ("cold caches", "warm caches")


def run(report: Report) -> None:
    require()
    rounds = 5 if report.full else 1
    checkouts: dict[str, list[str]] = {"pyocl": []}
    if report.released:
        checkouts[RELEASE] = [str(report.released)]
    for name, (call, check) in CASES.items():
        script = SCRIPT.format(call=call, check=check)
        runs = [
            {who: sample(script, *path) for who, path in checkouts.items()} for _ in range(rounds)
        ]
        for at, measure in enumerate(MEASURES):
            report.row(
                f"first {name}, {measure}",
                {who: statistics.median(each[who][at] for each in runs) for who in checkouts},
                against=RELEASE if report.released else None,
                size="100,000 float64",
                correct=all(found[-1] for each in runs for found in each.values()),
                rounds=rounds,
            )


def sample(script: str, *arguments: str) -> list[float]:
    """The seconds of each of `MEASURES`, and whether the results were right."""
    with fresh_caches() as printed:
        cold, is_right = printed(script, *arguments)
        warm, is_right_again = printed(script, *arguments)
    return [cold, warm, is_right and is_right_again]

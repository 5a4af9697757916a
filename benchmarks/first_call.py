"""A process's first call of an operation, with every compile cache cold and then warm."""

from __future__ import annotations

import statistics

from .harness import Report, fresh_caches, require

SCRIPT = """
import time, numpy as np, pyocl as cl, pyocl.array as xp
from pyocl import solvers, sparse
n = 100_000
host = np.random.default_rng(0).uniform(1, 2, n)
x, diagonal = cl.asarray(host), (host, np.arange(n), np.arange(n + 1))
start = time.perf_counter()
result = ({call}).get()
print(time.perf_counter() - start, int(np.allclose(result, {expected}, rtol=1e-6, atol=0)))
"""
CASES = {
    "x + x": ("x + x", "2 * host"),
    "sort": ("xp.sort(x)", "np.sort(host)"),
    "CG solve": ("solvers.cg(sparse.asmatrix(diagonal, shape=(n, n)), x, rtol=1e-10).x", "1"),
}


def run(report: Report) -> None:
    require()
    rounds = 5 if report.full else 1
    for name, (call, expected) in CASES.items():
        script = SCRIPT.format(call=call, expected=expected)
        runs: dict[str, list[list[float]]] = {"cold caches": [], "pyocl": []}
        for _ in range(rounds):
            with fresh_caches() as printed:
                for each in runs.values():
                    each.append(printed(script))
        report.row(
            f"first {name}, warm caches",
            {who: statistics.median(seconds for seconds, _ in each) for who, each in runs.items()},
            against="cold caches",
            size="100,000 float64",
            correct=all(is_right for each in runs.values() for _, is_right in each),
            rounds=rounds,
        )

"""Products of sparse matrices and their transposes, beside SciPy or CuPy."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pyocl import sparse

from .harness import Contender, Report, ours, peer, race, require, rival
from .matrices import poisson, power_law


def run(report: Report) -> None:
    require("scipy")
    side = 100 if report.is_cpu else 160
    A, size = poisson(side), f"{side}^3"
    P = prolongator(A, side)
    row(report, "A @ A", size, lambda A: A @ A, A)
    row(report, "coarse matrix", size, lambda R, A, P: R @ (A @ P), P.T.tocsr(), A, P)
    row(report, "transpose", size, transposed, A)
    if report.full:
        uneven = power_law(2_000_000)
        row(report, "A @ A, power-law rows", "2M entries", lambda A: A @ A, uneven)
        row(report, "transpose, power-law rows", "2M entries", transposed, uneven)


def transposed(A: Any) -> Any:
    return A.T.copy() if isinstance(A, sparse.Matrix) else A.T.tocsr()


def prolongator(A: Any, side: int) -> Any:
    """Return aggregates of eight cells after a step of Jacobi's method."""
    cells = np.arange(side**3)
    coarse = np.ravel_multi_index(np.indices((side,) * 3) // 2, (side // 2,) * 3).ravel()
    tentative = peer("scipy.sparse").csr_matrix((np.ones(side**3), (cells, coarse)))
    return (tentative - A @ tentative / 9).sorted_indices()


def row(report: Report, name: str, size: str, function: Callable[..., Any], *hosts: Any) -> None:
    on_cupy = rival().name == "CuPy"
    theirs = map(peer("cupyx.scipy.sparse").csr_matrix, hosts) if on_cupy else hosts
    against = "CuPy" if on_cupy else "SciPy"
    mine = partial(function, *(sparse.asmatrix(host, format="csr") for host in hosts))
    other = partial(function, *theirs)
    found, expected = mine(), other()
    x = np.random.default_rng(0).random(found.shape[1])
    y = rival().get(expected @ rival().put(x))
    correct = bool(abs((found @ x).get() - y).max() <= 1e-12 * abs(y).max())
    del found, expected
    contenders = {"pyocl": Contender(mine, ours().wait), against: Contender(other, rival().wait)}
    report.row(name, race(contenders, rounds=3), correct=correct, against=against, size=size)

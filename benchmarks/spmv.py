"""The sparse product in the format that `asmatrix` picks, beside SciPy or CuPy."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyocl import sparse

from .harness import Report, compare, ours, peer, require, rival
from .matrices import blocks, poisson, power_law

POWER_LAW_ENTRIES = 20_000_000


def run(report: Report) -> None:
    require("scipy")
    side, rng = 128 if report.is_cpu else 192, np.random.default_rng(0)
    stencil, uneven = poisson(side), power_law(POWER_LAW_ENTRIES)
    row(report, "Poisson", stencil, f"{side}^3")
    row(report, "power-law rows", uneven)
    if not report.full:
        return
    row(report, "power-law rows, 4 vectors", uneven, columns=(4,))
    row(report, "Poisson as CSR", stencil, format="csr")
    stencil.data = rng.random(stencil.nnz)
    row(report, "varying coefficients", stencil)
    row(report, "varying, single precision", stencil.astype(np.float32))
    row(report, "varying, shuffled rows", stencil[rng.permutation(side**3)])
    for size, cells in ((3, side // 2), (20, side // 8)):
        row(report, f"{size} x {size} blocks", blocks(cells, size))


def row(
    report: Report,
    name: str,
    host: Any,
    size: str = "",
    columns: tuple[int, ...] = (),
    format: str | None = None,
) -> None:
    # Every matrix here is positive or holds whole numbers, so no sum loses digits.
    x = np.random.default_rng(1).integers(1, 1000, (host.shape[1], *columns)).astype(host.dtype)
    matrix, on_cupy = sparse.asmatrix(host, format=format), rival().name == "CuPy"
    theirs = peer("cupyx.scipy.sparse").csr_matrix(host) if on_cupy else host
    compare(
        report,
        f"SpMV, {name}",
        lambda _, x: theirs @ x,
        x,
        others=[(ours(), lambda _, x: matrix @ x)],
        reference=rival() if on_cupy else rival()._replace(name="SciPy"),
        rtol=1e-10 if host.dtype == np.float64 else 1e-5,
        size=size or f"{host.nnz / 1e6:.1f}M entries",
        nbytes=matrix.nbytes + 2 * x.nbytes,
        format=matrix.format,
    )

"""The sparse product in the chosen format, beside CSR and beside SciPy or CuPy."""

from __future__ import annotations

from typing import Any

import numpy as np

import pyocl as cl
from pyocl import sparse

from .harness import Report, batch, cupy_for, measure, peer


def run(report: Report) -> None:
    device = cl.current_queue().device
    if peer("scipy") is None or not device.has_fp64:
        report.skip("spmv", "needs SciPy and a device with double precision")
        return
    side, target = (128, 1.6) if device.is_cpu else (192, 1.7)
    rng = np.random.default_rng(0)
    host = poisson(side)
    compare(report, f"Poisson {side}^3", host, target)
    host.data = rng.random(host.nnz)
    compare(report, "the same with varying coefficients", host)
    compare(report, "the same in float32", host.astype(np.float32))
    compare(report, "the same with shuffled rows", host[rng.permutation(host.shape[0])])
    for size, cells in ((3, side // 2), (20, side // 8)):
        compare(report, f"{size} x {size} blocks on {cells}^3 cells", blocks(cells, size))


def poisson(side: int) -> Any:
    """Return the seven-point stencil on a cube, without the cost of Kronecker products."""
    cells = np.arange(side**3, dtype=np.int32)
    steps = np.array([-side * side, -side, -1, 0, 1, side, side * side], np.int32)
    inside = np.ones((side, side, side, 7), bool)
    for axis in range(3):
        np.moveaxis(inside, axis, 0)[0, ..., axis] = False
        np.moveaxis(inside, axis, 0)[-1, ..., 6 - axis] = False
    by_row = inside.reshape(-1, 7)
    indptr = np.zeros(side**3 + 1, np.int32)
    np.cumsum(by_row.sum(axis=1), out=indptr[1:])
    data = np.broadcast_to(np.where(steps == 0, 6.0, -1.0), by_row.shape)[by_row]
    return peer("scipy.sparse").csr_array((data, (cells[:, None] + steps)[by_row], indptr))


def blocks(side: int, size: int) -> Any:
    """Return, as CSR, the same stencil with a dense block for each pair of neighbours."""
    cells = poisson(side)
    data = np.random.default_rng(0).random((cells.nnz, size, size))
    return peer("scipy.sparse").bsr_array((data, cells.indices, cells.indptr)).tocsr()


def compare(report: Report, name: str, host: Any, target: float | None = None) -> None:
    queue = cl.current_queue()
    calls = 4 if queue.device.is_cpu else 20
    host_x = np.random.default_rng(1).random(host.shape[1]).astype(host.dtype)
    chosen, csr, x = sparse.asmatrix(host), sparse.asmatrix(host, format="csr"), cl.asarray(host_x)
    out, csr_out = chosen @ x, csr @ x
    contenders = {
        "pyocl": batch(lambda: chosen.matvec(x, out), calls, queue.finish),
        "as CSR": batch(lambda: csr.matvec(x, csr_out), calls, queue.finish),
    }
    if cupy := cupy_for(queue.device):
        theirs, their_x = peer("cupyx.scipy.sparse").csr_matrix(host), cupy.asarray(host_x)
        contenders["CuPy"] = batch(lambda: theirs @ their_x, calls, cupy.cuda.Device().synchronize)
    elif queue.device.is_cpu:
        contenders["SciPy"] = batch(lambda: host @ host_x, calls, lambda: None)
    seconds = measure(contenders, rounds=7, calls=calls)
    expected = host @ host_x
    tolerance = 100 * np.finfo(host.dtype).eps * np.abs(expected).max()
    csr_nbytes = host.data.nbytes + host.indices.nbytes + host.indptr.nbytes
    report.row(
        f"product, {name}",
        seconds,
        against="SciPy" if queue.device.is_cpu else "CuPy",
        min_speedup=target,
        correct=all(np.abs(y.get() - expected).max() <= tolerance for y in (out, csr_out)),
        format=chosen.format,
        size_over_csr=round(chosen.nbytes / csr_nbytes, 2),
    )

"""Sparse products with very uneven rows."""

import functools
from typing import Any

import numpy as np
import scipy.sparse

import pyocl as cl
import pyocl.array as xp
from pyocl import sparse

from .harness import Report, batch, close, cupy_for, measure, peer

ENTRIES = 20_000_000
COLUMNS = 4


def power_law(entries: int = ENTRIES, mean: int = 10) -> Any:
    """Row lengths follow Pareto's law, and each row's columns are spread over the whole width."""
    rng = np.random.default_rng(0)
    size = entries // mean
    weights = rng.pareto(1.3, size) + 1
    lengths = np.clip(weights * (entries / weights.sum()) + 0.5, 1, size).astype(np.int32)
    indptr = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    # One random column from each of a row's equal stretches keeps them sorted and distinct.
    stretch = np.repeat(size // lengths, lengths)
    place = np.arange(indptr[-1], dtype=np.int32) - np.repeat(indptr[:-1], lengths)
    indices = place * stretch + rng.integers(0, size, len(place), np.int32) % stretch
    return scipy.sparse.csr_array((rng.random(len(place)), indices, indptr), shape=(size, size))


def run(report: Report) -> None:
    queue = cl.current_queue()
    if not queue.device.has_fp64:
        report.skip("SpMV, power-law rows", "the device has no fp64")
        return
    host = power_law()
    matrix = sparse.asmatrix(host)
    cupy = cupy_for(queue.device)
    if cupy:
        rival, calls, finish = (
            peer("cupyx.scipy.sparse").csr_matrix(host),
            20,
            cupy.cuda.Device().synchronize,
        )
    else:
        rival, calls, finish = host, 1, lambda: None
    against = "CuPy" if cupy else "SciPy"
    size = host.shape[0]
    for name, shape, target in [
        ("SpMV, power-law rows", (size,), 0.9 if cupy else 1.0),
        (f"{COLUMNS} right-hand sides, power-law rows", (size, COLUMNS), None),
    ]:
        x = np.random.default_rng(1).random(shape)
        ours = functools.partial(matrix.matvec, cl.asarray(x), xp.empty(shape))
        theirs = functools.partial(rival.__matmul__, cupy.asarray(x) if cupy else x)
        seconds = measure(
            {"pyocl": batch(ours, calls, queue.finish), against: batch(theirs, calls, finish)},
            rounds=7,
            calls=calls,
        )
        report.row(
            name,
            seconds,
            against=against,
            min_speedup=target,
            correct=close(ours().get(), host @ x),
            entries=host.nnz,
            longest_row=int(np.diff(host.indptr).max()),
            format=matrix.format,
        )

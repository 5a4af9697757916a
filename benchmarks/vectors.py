"""Vector operations beside the memory limit: a device copy, and on a CPU also a plain kernel."""

from __future__ import annotations

from typing import Any

import pyocl as cl
from pyocl import blas

from .harness import (
    BLAS_SPIN_SECONDS,
    Report,
    compare,
    copying,
    ours,
    pyopencl_library,
    require,
    uniform,
)
from .targets import COPY

PLAIN_AXPY = """
    kernel void axpy(double a, global const double2 *x, global double2 *y) {
        size_t i = get_global_id(0);
        y[i] += a * x[i];
    }"""
# One element in 2^26 left out of a sum changes it by a hundred times as much.
RTOL = 1e-10


def run(report: Report) -> None:
    require()
    # y stays near 1, so that repeated products neither overflow nor become subnormal.
    x, y = uniform(), 0.999 + 0.002 * uniform(1)
    kernel, pyopencl = cl.Program(PLAIN_AXPY).axpy, pyopencl_library()

    def row(name: str, reads: int, writes: int, mine: Any, form: Any, *others: Any) -> None:
        """``mine`` returns its result, or else leaves it in its first argument."""
        nbytes = (reads + writes) * x.nbytes

        def in_pyocl(_: Any, *arrays: cl.Array) -> Any:
            result = mine(*arrays)
            return arrays[0] if result is None else result

        compare(
            report,
            name,
            form,
            *(x, y)[:reads],
            others=[(ours(), in_pyocl), *others],
            beside={} if report.is_cpu else {COPY: copying(nbytes)},
            rtol=RTOL,
            rounds=9,
            pause=BLAS_SPIN_SECONDS if report.is_cpu and name in ("dot", "nrm2") else 0,
            nbytes=nbytes,
        )

    def axpy(_: Any, x: Any, y: Any) -> Any:
        x += 0.5 * y
        return x

    def plain(_: Any, x: cl.Array, y: cl.Array) -> cl.Array:
        kernel(0.5, y.buffer, x.buffer, global_size=x.size // 2, local_size=256)
        return x

    def dot(lib: Any, x: Any, y: Any) -> Any:
        return lib.dot(x, y)

    def total(lib: Any, x: Any) -> Any:
        return lib.sum(x)

    row("scale", 1, 1, lambda x: blas.scale(0.999, x), lambda lib, x: lib.multiply(x, 0.999, out=x))
    rivals = (ours("a plain kernel"), plain), (pyopencl, lambda _, x, y: x.mul_add(1, y, 0.5))
    row("axpy", 2, 1, lambda x, y: blas.axpy(0.5, y, x), axpy, *rivals)
    row("multiply", 2, 1, blas.multiply, lambda lib, x, y: lib.multiply(x, y, out=x))
    row("dot", 2, 0, blas.dot, dot, (pyopencl, dot))
    row("nrm2", 1, 0, blas.nrm2, lambda lib, x: lib.linalg.norm(x))
    row("sum", 1, 0, cl.array.sum, total, (pyopencl, total))

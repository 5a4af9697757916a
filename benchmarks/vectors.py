"""Vector operations beside the memory limit: a device copy on a GPU, plain code on a CPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import pyocl as cl
from pyocl import blas

from .harness import BLAS_SPIN_SECONDS, Report, batch, close, cupy_for, measure

PLAIN_AXPY = """
    kernel void axpy(REAL a, global const REAL2 *x, global REAL2 *y) {
        size_t i = get_global_id(0);
        y[i] += a * x[i];
    }"""
COPY = "a copy of as many bytes"


def run(report: Report) -> None:
    queue = cl.current_queue()
    device = queue.device
    real, c_type, rtol = (
        ("float64", "double", 1e-9) if device.has_fp64 else ("float32", "float", 1e-4)
    )
    length = 1 << (24 if device.is_cpu else 26)
    calls = 4 if device.is_cpu else 20
    rng = np.random.default_rng(0)
    # y stays near 1, so that repeated products neither overflow nor become subnormal.
    host_x, host_y = rng.random(length).astype(real), rng.uniform(0.999, 1.001, length).astype(real)
    x, y, spare = cl.asarray(host_x), cl.asarray(host_y), cl.asarray(host_x)

    def timed(call: Callable[[], object]) -> Callable[[], None]:
        return batch(call, calls, queue.finish)

    def row(
        name: str,
        vectors_moved: int,
        call: Callable[[], Any],
        expected: Any,
        peers: dict[str, Callable[[], None]],
        cpu_target: float | None = None,
    ) -> None:
        x.set(host_x)
        result = call()
        correct = close(x if result is None else result, expected, rtol)
        contenders = {"pyocl": timed(call), **peers}
        if device.is_cpu:
            against, target = next(iter(peers)), cpu_target
            seconds = measure(contenders, rounds=9, calls=calls, pause=BLAS_SPIN_SECONDS)
        else:
            against, target = COPY, 0.9
            contenders[COPY] = timed(lambda: queue.copy(y.buffer, spare.buffer))
            seconds = measure(contenders, calls=calls)
            seconds[COPY] *= vectors_moved / 2
        report.row(
            f"{name}, {length:,} {real}",
            seconds,
            against=against,
            min_speedup=target,
            correct=correct,
            gb_per_s=round(vectors_moved * x.nbytes / seconds["pyocl"] / 1e9, 1),
        )

    cupy = cupy_for(device)
    library = np if device.is_cpu else cupy
    if library is not None:
        peer_x, peer_y = library.array(host_x), library.array(host_y)

    def beside(call: Callable[[Any], object]) -> dict[str, Callable[[], None]]:
        """Return NumPy on a CPU, or CuPy on a GPU if it is there, making the same call."""
        if library is None:
            return {}
        name, wait = (
            ("NumPy", lambda: None) if library is np else ("CuPy", cupy.cuda.Device().synchronize)
        )
        return {name: batch(lambda: call(library), calls, wait)}

    plain = cl.Program(PLAIN_AXPY, defines={"REAL": c_type, "REAL2": f"{c_type}2"}).axpy.bind(
        0.5, y.buffer, x.buffer, global_size=length // 2, local_size=256
    )
    scale = beside(lambda xp: xp.multiply(peer_x, 0.999, out=peer_x))
    row("scale", 2, lambda: blas.scale(0.999, x), 0.999 * host_x, scale)
    axpy = {"a plain kernel": timed(plain)}
    row("axpy", 3, lambda: blas.axpy(0.5, y, x), host_x + 0.5 * host_y, axpy, cpu_target=0.9)
    multiply = beside(lambda xp: xp.multiply(peer_x, peer_y, out=peer_x))
    row("multiply", 3, lambda: blas.multiply(x, y), host_x * host_y, multiply)
    dot = beside(lambda xp: xp.dot(peer_x, peer_y))
    row("dot", 2, lambda: blas.dot(x, y), (host_x * host_y).sum(), dot, cpu_target=0.95)
    nrm2 = beside(lambda xp: xp.linalg.norm(peer_x))
    row("nrm2", 1, lambda: blas.nrm2(x), np.sqrt((host_x * host_x).sum()), nrm2)

"""Matrix products beside CLBlast, and beside NumPy on a CPU or CuPy on a GPU."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import pyocl as cl
import pyocl.array as xp

from .harness import BLAS_SPIN_SECONDS, Report, batch, cupy_for, measure

SIDE = 2048
CLBLAST = "libclblast.so.1"
ROW_MAJOR, NOT_TRANSPOSED = 101, 111


def clblast_sgemm(a: cl.Array, b: cl.Array, c: cl.Array) -> Callable[[], None]:
    """Return a function that enqueues CLBlast's ``c = a @ b``, for square matrices."""
    sgemm, queue = ctypes.CDLL(CLBLAST).CLBlastSgemm, ctypes.c_void_p(a.queue.int_ptr)
    side = ctypes.c_size_t(len(a))
    a_place, b_place, c_place = (
        (ctypes.c_void_p(each.buffer.int_ptr), ctypes.c_size_t(0), side) for each in (a, b, c)
    )
    form = (ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, side, side, side, ctypes.c_float(1))
    arguments = (*form, *a_place, *b_place, ctypes.c_float(0), *c_place, ctypes.byref(queue), None)

    def enqueue() -> None:
        if status := sgemm(*arguments):
            raise RuntimeError(f"CLBlastSgemm returned status {status}")

    return enqueue


def is_product(actual: cl.Array, a: Any, b: Any) -> bool:
    """Whether ``actual`` is ``a @ b``, for positive values; large ones are checked in part."""
    rows = np.s_[:: 1 + len(a) // 61] if a.ndim == 2 and b.ndim <= 2 else np.s_[:]
    expected = a[rows].astype("float64") @ b.astype("float64")
    return bool(np.allclose(actual.get()[rows] if actual.ndim else actual.get(), expected, 1e-4, 0))


def run(report: Report) -> None:
    queue = cl.current_queue()
    device = queue.device
    rng = np.random.default_rng(0)
    cupy = cupy_for(device)
    calls, pause = (1, BLAS_SPIN_SECONDS) if device.is_cpu else (5, 0.0)

    def row(name: str, *shapes: tuple[int, ...], turn: bool = False, target: bool = False) -> None:
        hosts = [rng.random(shape, "float32") for shape in shapes]

        def operands(asarray: Callable[[Any], Any]) -> list[Any]:
            return [asarray(host).T if turn else asarray(host) for host in hosts]

        (a, b), (host_a, host_b) = operands(cl.asarray), operands(np.asarray)
        c = xp.matmul(a, b)
        correct = is_product(c, host_a, host_b)
        contenders = {"pyocl": batch(lambda: xp.matmul(a, b), calls, queue.finish)}
        if cupy is None:
            against, contenders["NumPy"] = "NumPy", batch(lambda: host_a @ host_b, calls, int)
        else:
            (peer_a, peer_b), wait = operands(cupy.asarray), cupy.cuda.Device().synchronize
            against, contenders["CuPy"] = "CuPy", batch(lambda: peer_a @ peer_b, calls, wait)
        if target:
            against, theirs = "CLBlast", xp.zeros_like(c)
            try:
                contenders[against] = batch(clblast_sgemm(a, b, theirs), calls, queue.finish)
            except OSError as error:
                report.skip(against, str(error))
        # CLBlast takes many seconds on a CPU.
        rounds = 1 if target and device.is_cpu else 5
        seconds = measure(contenders, rounds=rounds, calls=calls, pause=pause)
        if "CLBlast" in seconds:
            correct = correct and is_product(theirs, host_a, host_b)
        report.row(
            f"{name}, float32 {a.shape} @ {b.shape}",
            seconds,
            against=against,
            min_speedup=0.7 if target else None,
            correct=correct,
            gflops=round(2 * math.prod(c.shape) * a.shape[-1] / seconds["pyocl"] / 1e9, 1),
            gb_per_s=round((a.nbytes + b.nbytes + c.nbytes) / seconds["pyocl"] / 1e9, 1),
        )

    odd, wide = (1023, 4096) if device.is_cpu else (2047, 8192)
    row("square", (SIDE, SIDE), (SIDE, SIDE), target=True)
    row("odd and transposed", (odd, odd), (odd, odd), turn=True)
    row("matrix-vector", (wide, wide), (wide,))
    row("vector-matrix", (wide,), (wide, wide))
    row("inner product", (wide**2,), (wide**2,))
    row("long and thin", (3, 10**7), (10**7, 3))
    row("small matrices", (10**6, 3, 3), (10**6, 3, 3))

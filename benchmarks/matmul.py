"""Matrix products, beside CLBlast too."""

from __future__ import annotations

import ctypes
import ctypes.util
from functools import partial
from typing import Any

import numpy as np

import pyocl as cl

from .harness import BLAS_SPIN_SECONDS, Report, compare, ours

SIDE = 2048
ROW_MAJOR, NOT_TRANSPOSED = 101, 111


def product(_: Any, a: Any, b: Any) -> Any:
    return a @ b


def run(report: Report) -> None:
    rng = np.random.default_rng(0)

    def row(
        name: str,
        *shapes: tuple[int, ...],
        form: Any = product,
        dtype: str = "float32",
        **options: Any,
    ) -> None:
        # Sums of small whole numbers are exact in any order.
        hosts = [rng.integers(-4, 5, shape, np.int8).astype(dtype) for shape in shapes]
        if dtype.startswith("complex"):
            hosts = [each + 1j * each[::-1] for each in hosts]
        pause = BLAS_SPIN_SECONDS if report.is_cpu else 0
        compare(
            report, name, form, *hosts, rounds=3 if report.is_cpu else 7, pause=pause, **options
        )

    row("matmul", (SIDE, SIDE), (SIDE, SIDE), others=clblast())
    square = (SIDE, SIDE) if report.is_cpu else (4096, 4096)
    # NumPy has no BLAS for float16.
    for dtype in ["float16"] * (not report.is_cpu) + ["float32", "float64", "complex128"]:
        if dtype in ("float16", "float32") or cl.current_queue().device.has_fp64:
            row(f"large, {dtype}", square, square, dtype=dtype)
    if not report.full:
        return
    odd, wide = (1023, 4096) if report.is_cpu else (2047, 8192)
    row("odd and transposed", (odd, odd), (odd, odd), form=lambda _, a, b: a.T @ b.T)
    row("matrix-vector", (wide, wide), (wide,), nbytes=4 * wide**2)
    row("vector-matrix", (wide,), (wide, wide), nbytes=4 * wide**2)
    row("inner product", (wide**2,), (wide**2,), nbytes=8 * wide**2)
    row("long and thin", (3, 10**7), (10**7, 3), nbytes=24 * 10**7)
    row("small matrices", (10**6, 3, 3), (10**6, 3, 3), nbytes=108 * 10**6)


def clblast() -> list[Any]:
    """Return CLBlast's entry for `compare`, if it is installed."""
    try:
        library = ctypes.CDLL(ctypes.util.find_library("clblast") or "libclblast.so.1")
    except OSError:
        return []
    out = cl.array.zeros((SIDE, SIDE), "float32")
    return [(ours("CLBlast"), partial(sgemm, library, out))]


def sgemm(library: Any, c: cl.Array, _: Any, a: cl.Array, b: cl.Array) -> cl.Array:
    queue, side = ctypes.c_void_p(a.queue.int_ptr), ctypes.c_size_t(SIDE)
    a_place, b_place, c_place = (
        (ctypes.c_void_p(each.buffer.int_ptr), ctypes.c_size_t(0), side) for each in (a, b, c)
    )
    form = (ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, side, side, side, ctypes.c_float(1))
    arguments = (*form, *a_place, *b_place, ctypes.c_float(0), *c_place, ctypes.byref(queue), None)
    if status := library.CLBlastSgemm(*arguments):
        raise RuntimeError(f"CLBlastSgemm returned status {status}")
    return c

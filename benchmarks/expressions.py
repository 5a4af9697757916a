"""A compound expression, fused and not, and elementwise work on layouts that are not contiguous."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import pyocl as cl
import pyocl.array as xp

from .harness import Report, batch, cupy_for, measure, peer, pyopencl_queue

# Each takes a square array, and moves this many times its bytes.
LAYOUTS: dict[str, tuple[int, Callable[[Any], Any]]] = {
    "broadcast add of a row": (2, lambda s: s + s[0]),
    "broadcast add of a column": (2, lambda s: s + s[:, :1]),
    "transposed copy": (2, lambda s: s.T.copy()),
    "s - s.T": (3, lambda s: s - s.T),
    "u[1:-1, 2:] + u[1:-1, :-2]": (2, lambda u: u[1:-1, 2:] + u[1:-1, :-2]),
    "v[1:] - v[:-1]": (2, lambda s: s.reshape(-1)[1:] - s.reshape(-1)[:-1]),
}
AS_FAST_AS_CUPY = ("broadcast add of a row", "broadcast add of a column", "transposed copy")


def expression(x: Any, y: Any) -> Any:
    return 2 * x + y * y - x


def run(report: Report) -> None:
    queue = cl.current_queue()
    device, cupy = queue.device, cupy_for(queue.device)
    side, calls = (4096, 2) if device.is_cpu else (8192, 20)
    rng = np.random.default_rng(0)
    hosts = [rng.random(side * side, "float32") for _ in "xy"]

    def libraries(*data: Any) -> dict[str, tuple[list[Any], Callable[[], object]]]:
        """Return each contender's copies of the data, and its way to wait."""
        found: dict[str, Any] = {"pyocl": ([*map(cl.asarray, data)], queue.finish)}
        if device.is_cpu:
            found["NumPy"] = (data, lambda: None)
        if cupy:
            found["CuPy"] = ([*map(cupy.asarray, data)], cupy.cuda.Device().synchronize)
        return found

    def timed(function: Callable[..., Any], arrays: Any, wait: Any) -> Callable[[], None]:
        return batch(lambda: function(*arrays), calls, wait)

    fused = xp.fuse(expression)
    for real in ("float64", "float32") if device.has_fp64 else ("float32",):
        data = [host.astype(real) for host in hosts]
        found = libraries(*data)
        if not device.is_cpu and (twin := pyopencl_queue(device)):
            pool = peer("pyopencl.tools").MemoryPool(
                peer("pyopencl.tools").ImmediateAllocator(twin)
            )
            copies = [peer("pyopencl.array").to_device(twin, each, pool) for each in data]
            found["PyOpenCL"] = (copies, twin.finish)
        contenders = {name: timed(expression, *each) for name, each in found.items()}
        contenders["fused"] = timed(fused, *found["pyocl"])
        seconds = measure(contenders, rounds=5, calls=calls)
        expected = expression(*data)
        is_right = {
            subject: np.array_equal(function(*found["pyocl"][0]).get(), expected)
            for subject, function in (("fused", fused), ("pyocl", expression))
        }
        on_cpu = [("fused", "NumPy", 3), ("pyocl", "NumPy", 1)]
        on_gpu = [("fused", "PyOpenCL", 3), ("fused", "CuPy", 3)]
        for subject, against, target in on_cpu if device.is_cpu else on_gpu:
            report.row(
                f"2*x + y*y - x, {'' if subject == 'fused' else 'un'}fused, {side**2:,} {real}",
                seconds,
                subject=subject,
                against=against,
                min_speedup=target,
                correct=is_right[subject],
            )

    square = hosts[0].reshape(side, side)
    found = libraries(square)
    for name, (moved, function) in LAYOUTS.items():
        contenders = {who: timed(function, *each) for who, each in found.items()}
        seconds = measure(contenders, rounds=5, calls=calls)
        report.row(
            f"{name}, {side} x {side} float32",
            seconds,
            against="NumPy" if device.is_cpu else "CuPy",
            min_speedup=1 if name in AS_FAST_AS_CUPY and not device.is_cpu else None,
            correct=np.array_equal(function(*found["pyocl"][0]).get(), function(square)),
            gb_per_s=round(moved * square.nbytes / seconds["pyocl"] / 1e9, 1),
        )

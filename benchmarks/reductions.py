"""Reductions, whole and by axis, beside NumPy on a CPU and beside CuPy and a copy on a GPU."""

from __future__ import annotations

from typing import Any

import numpy as np

import pyocl as cl
import pyocl.array as xp

from .harness import Report, batch, close, cupy_for, measure

COPY = "a copy of as many bytes"


def run(report: Report) -> None:
    queue = cl.current_queue()
    device, rng = queue.device, np.random.default_rng(0)
    cupy = cupy_for(device)
    library, peer_name = (np, "NumPy") if device.is_cpu else (cupy, "CuPy")
    side, calls = (4096, 1) if device.is_cpu else (8192, 20)

    def row(name: str, function: str, pair: Any, axis: Any = None, *, spare: Any = None) -> None:
        """Time ``function`` of our array and the peer's; with ``spare``, against a copy to it."""
        ours, theirs = pair

        def call() -> Any:
            return getattr(xp, function)(ours, axis=axis)

        def peer_call() -> Any:
            return getattr(library or np, function)(theirs, axis=axis)

        contenders = {"pyocl": batch(call, calls, queue.finish)}
        if library is np:
            contenders[peer_name] = peer_call
        elif library is not None:
            contenders[peer_name] = batch(peer_call, 1, cupy.cuda.Device().synchronize)
            # Some of CuPy's take tens of milliseconds, and need no batch.
            peer_calls = 1 if measure(contenders, rounds=1)[peer_name] > 2e-3 else calls
            contenders[peer_name] = batch(peer_call, peer_calls, cupy.cuda.Device().synchronize)
        if spare is not None:
            copy = batch(lambda: queue.copy(ours.buffer, spare.buffer), calls, queue.finish)
            contenders[COPY] = copy
        seconds = measure(contenders, rounds=5, calls=calls)
        if cupy is not None:
            seconds[peer_name] *= calls / peer_calls
        if spare is not None:
            seconds[COPY] /= 2
        expected = peer_call()
        report.row(
            f"{function}, {name}, {ours.dtype}",
            seconds,
            against=peer_name if spare is None else COPY,
            min_speedup=1.0 if spare is None else 0.9,
            # NumPy adds the rows of a tall array one by one, and so is not very accurate.
            correct=close(call(), expected.get() if cupy else expected, 2e-3),
            gb_per_s=round(ours.nbytes / seconds["pyocl"] / 1e9, 1),
        )

    host = rng.random(side * side, "float32")
    for dtype in ["float32", *["float64"] * device.has_fp64]:
        flat = (cl.asarray(host).astype(dtype), (library or np).asarray(host).astype(dtype))
        square = [each.reshape(side, side) for each in flat]
        row(f"{host.size:,}", "sum", flat, spare=None if device.is_cpu else xp.empty_like(flat[0]))
        for function in ("sum", "max", "argmax", "var") if dtype == "float32" else ("sum",):
            if function != "sum":
                row(f"{host.size:,}", function, flat)
            for axis in (0, 1):
                row(f"{side}^2, axis {axis}", function, square, axis)
        if dtype != "float32":
            continue
        row(f"{host.size - 1:,} from an odd offset", "sum", [each[1:] for each in flat])
        row(f"{side}^2 transposed, axis 0", "sum", [each.T for each in square], 0)
        odd = [each[: (side - 1) ** 2].reshape(side - 1, side - 1) for each in flat]
        for axis in (0, 1):
            row(f"{side - 1}^2, axis {axis}", "sum", odd, axis)
        length = min(10**7, host.size // 4)
        for shape in ((length, 3), (3, length), (length // 16, 48)):
            for axis in (0, 1):
                narrow = [each[: 3 * length].reshape(shape) for each in flat]
                row(f"{shape}, axis {axis}", "sum", narrow, axis)
        cube = [each.reshape(256, 256, -1) for each in flat]
        for axes in (1, (0, 2)):
            row(f"{cube[0].shape}, axis {axes}", "sum", cube, axes)
        row(f"{host.size:,}", "any", [each > 2 for each in flat])
        row(f"{host.size:,}", "sum", [each > 0.5 for each in flat])
    accuracy(report, rng)


def accuracy(report: Report, rng: np.random.Generator) -> None:
    host = rng.random(10**8, "float32")
    values, truth = cl.asarray(host), host.sum(dtype="float64")
    ours, theirs = (abs(float(each.sum()) - truth) / truth for each in (values, host))
    report.row(
        f"accuracy of a sum of {host.size:,} float32",
        measure({"pyocl": lambda: float(values.sum()), "NumPy": host.sum}, rounds=1),
        correct=bool(ours <= theirs),
        relative_error=f"{ours:.1e}",
        relative_error_of_numpy=f"{theirs:.1e}",
    )

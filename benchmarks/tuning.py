"""The local size that `Kernel.tune` picks, beside the best and worst of a sweep by the clock."""

from __future__ import annotations

import itertools
import math
import time
from typing import Any

import numpy as np

import pyocl as cl

from .harness import Report, batch, format_seconds, measure

SOURCE = """
kernel void add(global const float *in, global float *out) {
    out[get_global_id(0)] += in[get_global_id(0)];
}
kernel void group_sums(global const float *in, global float *out, local float *sums) {
    size_t i = get_local_id(0);
    sums[i] = in[get_global_id(0)];
    for (size_t step = get_local_size(0) / 2; step; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < step) sums[i] += sums[i + step];
    }
    if (!i) out[get_global_id(0)] = sums[0];
}
kernel void transpose(global const float *in, global float *out) {
    size_t x = get_global_id(0), y = get_global_id(1), n = get_global_size(0);
    out[x * n + y] = in[y * n + x];
}
kernel void blur(global const float *in, global float *out) {
    size_t n = get_global_size(0), i = get_global_id(1) * n + get_global_id(0);
    out[i] = in[i] + in[i + 1] + in[i + n] + in[i + n + 1];
}
kernel void columns(global const float *in, global float *out) {
    size_t n = get_global_size(0), i = get_global_id(0) * n + get_global_id(1);
    out[i] = in[i] + in[i + 1];
}
kernel void stencil(global const float *in, global float *out) {
    size_t n = get_global_size(0);
    size_t i = (get_global_id(2) * n + get_global_id(1)) * n + get_global_id(0);
    out[i] = in[i] + in[i + 1] + in[i + n] + in[i + n * n];
}"""
SWEEP = {1: [2**power for power in range(2, 13)], 2: [1, 4, 16, 64, 256], 3: [1, 8, 64]}


def run(report: Report) -> None:
    queue, program = cl.current_queue(), cl.Program(SOURCE)
    line, side, edge = (1 << 22, 2048, 128) if queue.device.is_cpu else (1 << 25, 4096, 256)
    square, cube = (side, side), (edge, edge, edge)
    cases = {"add": (line,), "group_sums": (line,), "stencil": cube}
    cases |= dict.fromkeys(("transpose", "blur", "columns"), square)
    host = np.arange(line + edge * edge, dtype="float32")
    for name, whole in cases.items():
        compare(report, program.kernels[name], whole, host)


def compare(report: Report, kernel: cl.Kernel, whole: tuple[int, ...], host: Any) -> None:
    queue, x, y = cl.current_queue(), cl.asarray(host), cl.asarray(host)
    scratch: list[Any] = [lambda size: cl.local(size[0])] * (kernel.num_args - 2)
    start = time.perf_counter()
    chosen = kernel.tune(x, y, *scratch, global_size=whole)
    spent, is_intact = time.perf_counter() - start, np.array_equal(y.get(), host)

    most = min(kernel.work_group_info().size, queue.device.max_work_group_size)
    sweep = itertools.product(SWEEP[len(whole)], repeat=len(whole))
    sizes = [size for size in sweep if 4 <= math.prod(size) <= most] + [None] * (not scratch)
    calls, contenders = 1 if queue.device.is_cpu else 4, {}
    for size in {*sizes, chosen}:
        arguments = [x, y, *(each(size) for each in scratch)]
        launch = kernel.bind(*arguments, global_size=whole, local_size=size)
        contenders[str(size)] = batch(launch, calls, queue.finish)
    swept = measure(contenders, rounds=3, calls=calls)
    best, *_, worst = sorted(swept, key=swept.__getitem__)
    # Timed afresh, since the least of many noisy times is too low.
    finalists = {"pyocl": str(chosen), "the sweep's best": best, "the driver's choice": "None"}
    finalists = {who: size for who, size in finalists.items() if size in contenders}
    again = measure({size: contenders[size] for size in finalists.values()}, calls=calls)
    report.row(
        f"tuned {kernel.name}",
        {who: again[size] for who, size in finalists.items()} | {"the worst": swept[worst]},
        size=" x ".join(map(str, whole)),
        correct=is_intact,
        against="the sweep's best",
        picked=chosen,
        best=best,
        tuning=format_seconds(spent),
    )

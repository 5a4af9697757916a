"""What a new process waits for: the import, and a program from source or from the cache."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pyocl as cl

from .harness import Report

IMPORT_BUDGET_SECONDS = 0.030
ROUNDS = 5

IMPORT = """
import time, numpy
start = time.perf_counter()
import pyocl
print(time.perf_counter() - start)
"""
# The first program of a process also pays for loading the compiler, and for cold code paths.
BUILD = """
import sys, time, numpy as np, pyocl as cl
x, y = (cl.Buffer.from_host(np.ones(64, "float32")) for _ in range(2))
for name in ("first", "later"):
    start = time.perf_counter()
    kernel = cl.Program('''
        kernel void NAME(float a, global const float *x, global float *y) {
            size_t i = get_global_id(0);
            y[i] += a * x[i];
        }'''.replace("NAME", name + sys.argv[1])).kernels[name + sys.argv[1]]
    launch = kernel.bind(2.0, x, y, global_size=64)
    print(time.perf_counter() - start)
    launch()
out = np.empty(64, "float32")
cl.current_queue().read(y, out)
print(int(all(out == 5)))
"""


def run(report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder:
        variables = {
            **os.environ,
            "PYOCL_CACHE_DIR": folder,
            "PYOCL_CACHE_SIZE": "",
            # An installed package has its bytecode.
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(Path(folder, "bytecode")),
        }

        def printed(*arguments: str) -> list[float]:
            command = [sys.executable, "-c", *arguments]
            return list(map(float, subprocess.check_output(command, env=variables).split()))

        printed(IMPORT)
        seconds = statistics.median(printed(IMPORT)[0] for _ in range(2 * ROUNDS))
        times = {"pyocl": seconds, "the budget": IMPORT_BUDGET_SECONDS}
        report.row("import, after NumPy", times, against="the budget", max_cost=1, correct=True)

        if cl.current_queue().context._quirks.needs_the_source:
            return report.skip("cached program", "this driver's programs are not cached")
        cold, warm = [], []
        for _ in range(ROUNDS):
            name = uuid.uuid4().hex  # no driver's own cache knows a kernel of this name
            cold.append(printed(BUILD, name))
            warm.append(printed(BUILD, name))
    for index, which in enumerate(("first", "later")):
        times = {
            who: statistics.median(each[index] for each in runs)
            for who, runs in (("pyocl", warm), ("from source", cold))
        }
        correct = all(each[2] for each in cold + warm)
        title = f"cached program, {which} in its process"
        report.row(title, times, against="from source", min_speedup=20, correct=correct)

"""What a new process waits for: the import, and a program from source or from the cache."""

from __future__ import annotations

import statistics
import uuid

import pyocl as cl

from .harness import Report, Unavailable, fresh_caches, peer

ROUNDS = 5
IMPORT = """
import importlib, sys, time, numpy
for name in sys.argv[1:]:
    start = time.perf_counter()
    importlib.import_module(name)
    print(time.perf_counter() - start)
"""
# The first program of a process also pays for loading the compiler, and for cold code paths.
BUILD = """
import sys, time, numpy as np, pyocl as cl
x, y = (cl.Buffer.from_host(np.ones(64, "float32")) for _ in range(2))
kept = []  # so that no release is timed
for name in ("first", *(f"later{number}_" for number in range(5))):
    start = time.perf_counter()
    kernel = cl.Program('''
        kernel void NAME(float a, global const float *x, global float *y) {
            size_t i = get_global_id(0);
            y[i] += a * x[i];
        }'''.replace("NAME", name + sys.argv[1])).kernels[name + sys.argv[1]]
    launch = kernel.bind(2.0, x, y, global_size=64)
    print(time.perf_counter() - start)
    launch()
    kept.append((kernel, launch))
out = np.empty(64, "float32")
cl.current_queue().read(y, out)
print(int(all(out == 13)))
"""
FIRST_LAUNCH = """
import sys, time, numpy as np, pyocl as cl
for name in ("first", "later"):
    bodies = cl.asarray(np.ones(64, [("mass", "float32"), ("id", "int32")]))
    start = time.perf_counter()
    kernel = cl.Program('''
        typedef float real;
        typedef struct { real mass; int id; } body;
        kernel void NAME(real a, global body *all) { all[get_global_id(0)].mass *= a; }
        '''.replace("NAME", name + sys.argv[1])).kernels[name + sys.argv[1]]
    built = time.perf_counter()
    kernel(2.0, bodies, global_size=64).wait()
print(built - start, time.perf_counter() - start, int(all(bodies.get()["mass"] == 2)), sep="\\n")
"""


def run(report: Report) -> None:
    imports(report)
    first_launch(report)
    programs(report)


def imports(report: Report) -> None:
    """``import pyocl`` leaves most modules until their first use, so the arrays are timed too."""
    packages = {"pyocl": "pyocl", **({"PyOpenCL": "pyopencl"} if peer("pyopencl") else {})}
    with fresh_caches() as printed:
        _, *rounds = (
            {who: printed(IMPORT, name, f"{name}.array") for who, name in packages.items()}
            for _ in range(1 + ROUNDS)
        )
    bare = {who: statistics.median(each[who][0] for each in rounds) for who in packages}
    whole = {who: statistics.median(sum(each[who]) for each in rounds) for who in packages}
    # A failed import raises, so there is nothing more to check.
    report.amount("import, after NumPy", 1e3 * bare["pyocl"], "ms", correct=True, all_seconds=bare)
    report.row("import, with the array module", whole, against="PyOpenCL", correct=True)


def first_launch(report: Report) -> None:
    """A kernel's typedefs and structs must be resolved without another build."""
    with fresh_caches() as printed:
        runs = [printed(FIRST_LAUNCH, uuid.uuid4().hex) for _ in range(ROUNDS)]
    ratio = statistics.median(whole / build for build, whole, _ in runs)
    correct = all(each[2] for each in runs)
    report.amount("build and first launch, over the build", ratio, "times", correct=correct)


def programs(report: Report) -> None:
    if cl.current_queue().context._quirks.needs_the_source:
        raise Unavailable("this driver's programs are not cached")
    cold, warm = [], []
    with fresh_caches() as printed:
        for _ in range(ROUNDS):
            name = uuid.uuid4().hex  # no cache knows a kernel of this name
            cold.append(printed(BUILD, name))
            warm.append(printed(BUILD, name))
    # Several later ones, because Python's collector runs at the same point in each process.
    for part, which in ((slice(1), "a process's first"), (slice(1, -1), "a later one")):
        times = {
            who: statistics.median(seconds for each in runs for seconds in each[part])
            for who, runs in (("pyocl", warm), ("from source", cold))
        }
        report.row(f"cached program, {which}", times, correct=all(each[-1] for each in cold + warm))

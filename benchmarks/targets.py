"""Every target, by benchmark and by the name of its row."""

from __future__ import annotations

from typing import NamedTuple

from .programs import NAMES as PROGRAMS

COPY = "a device copy"
CPU, GPU = "cpu", "gpu"
WAITS = ("event.wait", "queue.finish")
WAITED_KERNELS = ("empty", "short", "longer")
HANDLES = (
    *("launch", "array", "Buffer", "sub-buffer", "Image", "Pipe", "SVM", "Sampler"),
    *("Event", "UserEvent", "Kernel", "Queue", "Context", "Program"),
)
SCALED = ("2*x + x*x - x", "sum", "cumulative sum", "sort", "SpMV", "CG")
SOLVERS = ("cg", "bicgstab", "gmres", "jacobi")
MULTIGRID_ITERATIONS = {"Poisson 3-D": 25, "jumps 3-D": 40, "Poisson 2-D": 25}
SIZES = ("small", "large")
# Only programs with 100,000 elements a statement must each keep up with their peer.
SHORT_STATEMENTS = ("row_sweep",)
STENCIL = "five-point stencil"
STATEMENTS = {
    statement: statement
    for statement in (
        *("a + b", "2.5 * a", "a[1:] - a[:-1]", "a[1:-1] = b[2:]", "a += b", "a[1:-1]", "a[3]"),
        *("a[3] = 1.0", "xp.exp(a)", "xp.where(a > 0.5, a, b)", "xp.sum(a)", "m.sum(axis=0)"),
        *("m + m[0]", "m @ m", "m @ m[0]", "xp.zeros(64)", "a.copy()", "a.astype('float32')"),
        *("xp.concatenate([a, b])", "xp.roll(m, 1, 0)", "a[i]", "float(a[0])"),
    )
} | {STENCIL: "m[1:-1, 1:-1] = 0.25 * (m[2:, 1:-1] + m[:-2, 1:-1] + m[1:-1, 2:] + m[1:-1, :-2])"}
# A third of a statement's time in release 0.1.0, or two checked launches if that is more.
LIMIT = "its limit"
RELEASE = "0.1.0"
PEER_OPTIONS = {LIMIT: "needs --released", RELEASE: "needs --released", "hypre": "needs --hypre"}
FIRST_CALLS = (
    *("x + x", "sum", "strided assignment", "sort", "cumsum", "matmul", "random", "indexing"),
    "CG solve",
)
# The shape on a GPU and on a CPU, how many of the last axes are transformed, and the dtype.
FFT_SHAPES = {
    "lines of 1024": ((65536, 1024), (4096, 1024), 1, "complex64"),
    "lines of 4096": ((16384, 4096), (1024, 4096), 1, "complex128"),
    "lines of 1000": ((65536, 1000), (4096, 1000), 1, "complex64"),
    "lines of 1009": ((65536, 1009), (4096, 1009), 1, "complex64"),
    "one long line": ((1 << 26,), (1 << 22,), 1, "complex64"),
    "square": ((8192, 8192), (2048, 2048), 2, "complex64"),
    "cube, double": ((256, 256, 256), (128, 128, 128), 3, "complex128"),
    "cube, single": ((512, 512, 512), (128, 128, 128), 3, "complex64"),
}
# Allocators keep a few pages; a leak of 8 bytes in each of a million cycles shows above this.
FLAT_KIB = 4096


class Target(NamedTuple):
    """A least speed or a greatest time relative to ``peer``, or without one a greatest amount."""

    row: str
    peer: str | None = None
    at_least: float | None = None
    at_most: float | None = None
    on: str | None = None
    """The kind of device, if not all."""


TARGETS: dict[str, list[Target]] = {
    "launch": [
        Target("checked launch", "PyOpenCL unchecked", at_most=1.15),
        Target("launch by name", "checked", at_most=1.5),
        Target("launch with a new array", "checked", at_most=1.5),
        Target("bound launch", "raw C", at_most=1.25),
        Target("replay of 100 launches", "raw C", at_most=1.1),
    ],
    "waits": [
        Target(f"{kernel} launch and {wait}", "clFinish", at_most=1.2)
        for kernel in WAITED_KERNELS
        for wait in WAITS
    ],
    "operators": [Target("a + a", "PyOpenCL", at_most=0.7)],
    "statements": [
        *(Target(name, LIMIT, at_most=1, on=CPU) for name in STATEMENTS),
        *(
            Target(name, "CuPy", at_most=0.5 if name == STENCIL else 1, on=GPU)
            for name in STATEMENTS
        ),
    ],
    "startup": [
        Target("import, after NumPy", at_most=30),
        Target("build and first launch, over the build", at_most=1.3),
        Target("cached program, a process's first", "from source", at_least=20),
        Target("cached program, a later one", "from source", at_least=20),
    ],
    "first_call": [
        Target(f"first {name}, cold caches", RELEASE, at_most=0.5, on=CPU) for name in FIRST_CALLS
    ],
    "vectors": [
        *(
            Target(row, COPY, at_least=0.9, on=GPU)
            for row in ("scale", "axpy", "multiply", "dot", "nrm2", "sum")
        ),
        Target("axpy", "a plain kernel", at_least=0.9, on=CPU),
        Target("dot", "NumPy", at_least=0.95, on=CPU),
    ],
    "expressions": [
        Target("2*x + y*y - x, fused", "PyOpenCL", at_least=3, on=GPU),
        Target("2*x + y*y - x, fused", "CuPy", at_least=3, on=GPU),
        Target("2*x + y*y - x, fused", "NumPy", at_least=3, on=CPU),
        Target("2*x + y*y - x, as written", "NumPy", at_least=1, on=CPU),
    ],
    "whole_programs": [
        *(
            Target(f"{name}, {size}", peer, at_least=1, on=kind)
            for name in PROGRAMS
            if name not in SHORT_STATEMENTS
            for size in SIZES
            for peer, kind in (("NumPy", CPU), ("CuPy", GPU))
        ),
        Target("geometric mean", "NumPy", at_least=3, on=CPU),
        Target("geometric mean", "CuPy", at_least=2, on=GPU),
        Target("peak memory of a statement", at_most=1.01),
    ],
    "layouts": [
        Target(row, "CuPy", at_least=1, on=GPU)
        for row in ("broadcast of a row", "broadcast of a column", "transposed copy")
    ],
    "reductions": [Target(f"sum over axis {axis}", "CuPy", at_least=1, on=GPU) for axis in (0, 1)],
    "scans": [Target("cumulative sum", "CuPy", at_least=1.5, on=GPU)],
    "sorting": [
        Target("sort", "PyOpenCL", at_least=4, on=GPU),
        Target("sort", "PyOpenCL", at_least=10, on=CPU),
    ],
    "matmul": [
        Target("matmul", "CLBlast", at_least=0.7),
        *(
            Target(f"large, {dtype}", "CuPy", at_least=0.9, on=GPU)
            for dtype in ("float16", "float32", "float64", "complex128")
        ),
        *(
            Target(f"large, {dtype}", "NumPy", at_least=0.85, on=CPU)
            for dtype in ("float32", "float64", "complex128")
        ),
    ],
    "factorizations": [
        Target(function, peer, at_least=least, on=kind)
        for function in ("solve", "cholesky", "qr", "qr, tall")
        for peer, least, kind in (("NumPy", 0.85, CPU), ("CuPy", 0.6, GPU))
    ],
    "small_matrices": [
        Target(f"{function}, stack of {side} x {side}", peer, at_least=least, on=kind)
        for function, side in (("solve", 8), ("cholesky", 8), ("inv", 8), ("eigh", 3), ("svd", 3))
        for peer, least, kind in (("NumPy", 2, CPU), ("CuPy", 1.5, GPU))
    ],
    "fft": [
        *(Target(row, "CuPy", at_least=0.6, on=GPU) for row in FFT_SHAPES),
        *(Target(row, "NumPy", at_least=0.85, on=CPU) for row in FFT_SHAPES),
        Target("geometric mean", "CuPy", at_least=0.85, on=GPU),
        Target("a new length, cold caches", at_most=1),
        Target("scratch memory", at_most=1, on=GPU),
    ],
    "transfers": [Target("upload, pageable", "PyOpenCL", at_least=2.5, on=GPU)],
    "spmv": [
        Target("SpMV, Poisson", "CuPy", at_least=1.7, on=GPU),
        Target("SpMV, Poisson", "SciPy", at_least=1.6, on=CPU),
        Target("SpMV, power-law rows", "CuPy", at_least=0.9, on=GPU),
    ],
    "sparse_algebra": [
        Target(row, "CuPy", at_least=0.7, on=GPU) for row in ("A @ A", "coarse matrix", "transpose")
    ],
    "cg": [
        Target("CG iteration, large", "CuPy", at_least=2, on=GPU),
        Target("CG iteration, small", "CuPy", at_least=8, on=GPU),
        Target("CG iteration, large", "SciPy", at_least=1.8, on=CPU),
    ],
    "multigrid": [
        *(
            Target(f"{problem}, set-up and solve", peer, at_least=least, on=CPU)
            for problem in MULTIGRID_ITERATIONS
            for peer, least in (("PyAMG", 3), ("hypre", 1))
        ),
        Target("Poisson 3-D, set-up and solve", "Jacobi", at_least=1, on=GPU),
        Target("jumps 3-D, set-up and solve", "Jacobi", at_least=2.5, on=GPU),
        *(
            Target(f"{problem}, {row}", peer, at_most=most, on=CPU if "2-D" in problem else None)
            for problem, iterations in MULTIGRID_ITERATIONS.items()
            for row, peer, most in (
                ("iterations", None, iterations),
                ("growth of iterations", None, 1.5),
                ("memory", None, 2.5),
                ("peak memory", None, 6),
                ("refresh", "a set-up", 0.5),
            )
        ),
    ],
    "distributed": [
        Target("CG iteration, 1 rank", "local", at_most=1.1),
        Target("CG iteration, 2 ranks", "local", at_most=1.25, on=CPU),
        # The boundary of a cube grows fourfold when its volume grows eightfold.
        Target("bytes sent for 8 times the rows", at_most=4),
    ],
    "multigrid_ranks": [
        Target(f"{name}, iterations on 8 ranks over 1", at_most=1.5)
        for name in ("Poisson 3-D", "jumps 3-D", "Poisson 2-D")
    ],
    "leaks": [Target(f"memory grown: {name}", at_most=FLAT_KIB) for name in HANDLES],
    "footprints": [
        *(Target(f"allocations per iteration: {name}", at_most=0) for name in SOLVERS),
        Target("CG's vectors", at_most=6),
        Target("CG's vectors, with Jacobi", at_most=6),
        Target("stored matrix over its CSR size", at_most=1.5),
    ],
    "scaling": [
        Target(f"{cost} for 10 times the data: {name}", at_most=12)
        for name in SCALED
        for cost in ("time", "memory")
    ],
    "pool": [
        Target("idle memory over its limit", at_most=1),
        Target("idle memory after a request", at_most=0),
        Target("idle memory under pressure", at_most=0),
    ],
}


def targets_of(benchmark: str, is_cpu: bool) -> list[Target]:
    return [each for each in TARGETS.get(benchmark, ()) if each.on != (GPU if is_cpu else CPU)]

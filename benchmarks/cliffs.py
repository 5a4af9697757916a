"""Look for cliffs: the other benchmarks' operations on lengths, types and shapes unlike theirs.

Each row gives its throughput as a share of the same operation's first row, ``of_usual``, and is
timed and checked beside CuPy on NVIDIA's devices and NumPy or SciPy elsewhere.
``python -m benchmarks.cliffs PATTERN`` runs the rows whose names match a regular expression.
"""

from __future__ import annotations

import functools
import inspect
import math
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

import pyocl as cl
import pyocl.array as xp
from pyocl import blas, solvers, sparse

from .harness import BLAS_SPIN_SECONDS, Report, batch, cupy_for, measure, peer, require
from .matrices import poisson

USUAL, TENFOLD = "usual", "ten times"
CG_ITERATIONS = 20


@dataclass(frozen=True)
class Inputs:
    """The arrays of one row. With ``offset``, each is a view that starts at a second element."""

    shapes: tuple[tuple[int, ...], ...]
    dtype: str = "float64"
    offset: bool = False

    def make(self, library: Any) -> list[Any]:
        """Return the same scrambled values in any library, computed where they will live."""
        arrays = []
        for seed, shape in enumerate(self.shapes):
            stored = (*shape[:-1], shape[-1] + self.offset)
            bits = library.arange(seed, seed + math.prod(stored), dtype="uint32")
            bits *= 2654435761
            bits ^= bits >> 15
            bits *= 2246822519
            values = bits.astype(self.dtype).reshape(stored)
            if values.dtype.kind == "f":
                values *= 2.0**-32
            arrays.append(values[..., 1:] if self.offset else values)
        return arrays


@dataclass(frozen=True)
class Operation:
    """``call`` takes a library and its arrays. ``ours`` replaces it for pyocl."""

    variants: dict[str, Inputs]
    call: Callable[..., Any]
    ours: Callable[..., Any] | None = None
    uses_blas: bool = False
    counts_flops: bool = False


def variants(usual: Inputs, **others: Inputs) -> dict[str, Inputs]:
    """Return the usual inputs, the departures that every operation has, and ``others``."""
    shapes, other_type = usual.shapes, "float32" if usual.dtype != "float32" else "float64"
    growth = 10 ** (1 / max(map(len, shapes)))
    return {
        USUAL: usual,
        "odd": replace(usual, shapes=tuple(tuple(n - 3 for n in shape) for shape in shapes)),
        other_type: replace(usual, dtype=other_type),
        "offset": replace(usual, offset=True),
        **others,
        TENFOLD: replace(usual, shapes=tuple(tuple(int(n * growth) for n in s) for s in shapes)),
    }


def expression(x: Any, y: Any) -> Any:
    return 2 * x + y * y - x


def axpy(x: Any, y: Any) -> Any:
    blas.axpy(0.5, y, x)
    return x


def operations(is_cpu: bool) -> dict[str, Operation]:
    side = 4096 if is_cpu else 8192
    size = side * side
    one, two = variants(Inputs(((size,),))), variants(Inputs(((size,), (size,))))
    thin = {"tall": (size // 3, 3), "wide": (3, size // 3), "narrow": (size // 100, 100)}
    oblong = {name: Inputs((shape,)) for name, shape in thin.items()}
    matrix = variants(Inputs(((side, side),)), **oblong)
    with_bytes = matrix | {"uint8": Inputs(((2 * side, 2 * side),), "uint8")}

    def with_vector(axis: int) -> dict[str, Inputs]:
        return {
            name: replace(each, shapes=(*each.shapes, (each.shapes[0][axis],)))
            for name, each in matrix.items()
        }

    def product(rows: int, inner: int, columns: int) -> Inputs:
        return Inputs(((rows, inner), (inner, columns)), "float32")

    products = variants(
        product(2048, 2048, 2048),
        tall=product(size // 64, 64, 64),
        wide=product(64, 1 << 18, 64),
        thin=product(size // 64, 16, 16),
    )
    products[TENFOLD] = product(4412, 4412, 4412)
    return {
        "axpy": Operation(two, lambda _, x, y: x + 0.5 * y, axpy),
        "dot": Operation(two, lambda lib, x, y: lib.dot(x, y), blas.dot, uses_blas=True),
        "nrm2": Operation(one, lambda lib, x: lib.linalg.norm(x), blas.nrm2, uses_blas=True),
        "as written": Operation(two, lambda _, x, y: expression(x, y)),
        "fused": Operation(two, lambda _, x, y: expression(x, y), xp.fuse(expression)),
        "sum": Operation(one, lambda _, x: x.sum()),
        "cumsum": Operation(one, lambda lib, x: lib.cumsum(x)),
        "sort": Operation(variants(Inputs(((size // 4,),), "uint32")), lambda lib, x: lib.sort(x)),
        "sum of columns": Operation(matrix, lambda _, m: m.sum(axis=0)),
        "sum of rows": Operation(matrix, lambda _, m: m.sum(axis=1)),
        "broadcast row": Operation(matrix, lambda _, m: m + m[0]),
        "broadcast column": Operation(matrix, lambda _, m: m + m[:, :1]),
        "transpose": Operation(with_bytes, lambda _, m: m.T.copy()),
        "matrix-vector": Operation(with_vector(1), lambda _, m, v: m @ v, uses_blas=True),
        "vector-matrix": Operation(with_vector(0), lambda _, m, v: v @ m, uses_blas=True),
        "matmul": Operation(products, lambda _, a, b: a @ b, uses_blas=True, counts_flops=True),
    }


def matrices(side: int) -> Iterator[tuple[str, Callable[[], Any], bool]]:
    """Yield a name, a function that builds a SciPy matrix, and whether CG can solve with it."""
    usual, rng = functools.cache(lambda: poisson(side)), np.random.default_rng(0)
    rows = side**3

    def like_usual(data: Any, indices: Any) -> Any:
        return type(usual())((data, indices, usual().indptr))

    def varying() -> Any:
        host, weights = usual(), 1 + rng.random(rows)
        by_row = np.repeat(weights, np.diff(host.indptr))
        return like_usual(host.data * by_row * weights[host.indices], host.indices)

    def renumbered() -> Any:
        order = rng.permutation(rows)
        new_numbers = np.empty(rows, np.int32)
        new_numbers[order] = np.arange(rows)
        return like_usual(usual().data, new_numbers[usual().indices])[order]

    yield USUAL, usual, True
    yield "odd", lambda: poisson(side - 1), True
    yield "float32", lambda: like_usual(usual().data.astype("float32"), usual().indices), True
    yield "offset", usual, True
    yield "varying coefficients", varying, True
    yield "shuffled rows", lambda: usual()[rng.permutation(rows)], False
    yield "shuffled rows and columns", renumbered, True
    yield TENFOLD, lambda: poisson(round(side * 10 ** (1 / 3))), True


def sample(result: Any) -> Any:
    """Return, on the host, a few thousand elements from all over a result, and its last ones."""
    flat = result.reshape(-1)
    parts = (flat[:: flat.size // 4099 | 1], flat[-64:])
    return np.concatenate([part.get() if hasattr(part, "get") else part for part in parts])


@dataclass
class Survey:
    report: Report
    pattern: str
    queue: cl.Queue
    cupy: Any
    usual_rates: dict[str, float] = field(default_factory=dict)

    def wants(self, operation: str, variant: str) -> bool:
        return re.search(self.pattern, f"{operation}, {variant}") is not None

    def row(
        self,
        operation: str,
        variant: str,
        ours: Callable[[], Any],
        theirs: Callable[[], Any],
        *,
        expected: Any,
        work: float,
        uses_blas: bool,
        host_library: str = "NumPy",
        **details: Any,
    ) -> None:
        got = sample(ours())
        rtol = {"float32": 1e-3, "float64": 1e-9}.get(got.dtype.name, 0)
        correct = np.allclose(got, expected, rtol, atol=rtol * np.abs(expected).mean())
        against = "CuPy" if self.cupy else host_library
        wait = self.cupy.cuda.Device().synchronize if self.cupy else lambda: None
        calls = 1 if variant == TENFOLD or operation == "CG" else 4 if self.cupy else 2
        seconds = measure(
            {"pyocl": batch(ours, calls, self.queue.finish), against: batch(theirs, calls, wait)},
            rounds=3,
            calls=calls,
            pause=BLAS_SPIN_SECONDS if uses_blas and not self.cupy else 0,
        )
        rate = work / seconds["pyocl"]
        if variant == USUAL:
            self.usual_rates[operation] = rate
        elif operation in self.usual_rates:
            details["of_usual"] = round(rate / self.usual_rates[operation], 2)
        name = f"{operation}, {variant}"
        self.report.row(name, seconds, against=against, correct=bool(correct), **details)

    def dense(self, name: str, operation: Operation, variant: str, inputs: Inputs) -> None:
        device, library = self.queue.device, self.cupy or np
        sizes = [math.prod(shape) * np.dtype(inputs.dtype).itemsize for shape in inputs.shapes]
        # Two sets of operands, with results and temporaries.
        if max(sizes) > device.max_mem_alloc_size or 10 * max(sizes) > device.global_mem_size:
            self.report.skip(f"{name}, {variant}", "the device has too little memory")
            return
        ours = functools.partial(
            operation.ours or functools.partial(operation.call, xp), *inputs.make(xp)
        )
        arrays = inputs.make(library)
        is_single = inputs.dtype == "float32"
        exact = operation.call(library, *(a.astype("float64") if is_single else a for a in arrays))
        expected, nbytes = sample(exact), sum(sizes) + exact.size * arrays[0].itemsize
        del exact
        flops = math.prod(inputs.shapes[0]) * inputs.shapes[-1][-1]
        self.row(
            name,
            variant,
            ours,
            lambda: operation.call(library, *arrays),
            expected=expected,
            work=flops if operation.counts_flops else nbytes,
            uses_blas=operation.uses_blas,
            size=" x ".join(f"{n:,}" for n in inputs.shapes[0]),
            nbytes=None if operation.counts_flops else nbytes,
        )

    def sparse(self, variant: str, host: Any, names: list[str]) -> None:
        inputs = Inputs(((host.shape[1],),), host.dtype.name, offset=variant == "offset")
        (x,), (their_x,) = inputs.make(xp), inputs.make(self.cupy or np)
        package = "cupyx.scipy.sparse" if self.cupy else "scipy.sparse"
        matrix, their_matrix = sparse.asmatrix(host), peer(package).csr_matrix(host)
        cg = peer(f"{package}.linalg").cg
        # CuPy's name for the tolerance depends on its version.
        endless = {"rtol" if "rtol" in inspect.signature(cg).parameters else "tol": 0}
        calls: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
            "SpMV": (lambda: matrix @ x, lambda: their_matrix @ their_x),
            "CG": (
                lambda: solvers.cg(matrix, x, rtol=0, maxiter=CG_ITERATIONS).x,
                lambda: cg(their_matrix, their_x, maxiter=CG_ITERATIONS, **endless)[0],
            ),
        }
        for name in names:
            ours, theirs = calls[name]
            self.row(
                name,
                variant,
                ours,
                theirs,
                expected=sample(theirs()),
                work=host.nnz,
                uses_blas=name == "CG",
                host_library="SciPy",
                format=matrix.format,
            )


def run(report: Report, pattern: str = "") -> None:
    queue = cl.current_queue()
    device = queue.device
    require("scipy")
    survey = Survey(report, pattern, queue, cupy_for(device))
    for name, operation in operations(device.is_cpu).items():
        for variant, inputs in operation.variants.items():
            if survey.wants(name, variant):
                survey.dense(name, operation, variant, inputs)
                if survey.cupy and variant == TENFOLD:
                    survey.cupy.get_default_memory_pool().free_all_blocks()
    for variant, build, is_definite in matrices(128 if device.is_cpu else 192):
        names = [name for name in ("SpMV", "CG")[: 1 + is_definite] if survey.wants(name, variant)]
        if variant == TENFOLD and not device.is_cpu and not pattern:
            report.skip(f"SpMV and CG, {variant}", "slow to build on the host; ask by name")
        elif names:
            survey.sparse(variant, build(), names)


if __name__ == "__main__":
    chosen = Report("cliffs")
    run(chosen, "|".join(sys.argv[1:]))
    raise SystemExit(not chosen.all_correct)

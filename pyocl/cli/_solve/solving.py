"""The work of ``pyocl solve``: choosing a method, running it, and advice if it fails."""

from __future__ import annotations

import argparse
import contextlib
import math
import sys
import time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyocl import solvers
from pyocl._core.queues import current
from pyocl.cli._base import Job, exit_status, output
from pyocl.cli._solve import convergence, vector_files
from pyocl.errors import InvalidValue
from pyocl.sparse._files import read_host

# Files often hold the two triangles rounded apart.
_SYMMETRY_TOLERANCE = 1e-12


class Structure(NamedTuple):
    is_hermitian: bool
    has_positive_diagonal: bool
    has_full_diagonal: bool


def structure_of(host: Any) -> Structure:
    rows = host.astype(np.result_type(host.dtype, float)).tocsr()
    gap, largest = (abs(each.data).max(initial=0) for each in (rows - rows.conj().T, rows))
    diagonal = rows.diagonal()
    is_hermitian = bool(gap <= _SYMMETRY_TOLERANCE * largest)
    return Structure(is_hermitian, bool((diagonal.real > 0).all()), bool(diagonal.all()))


def choices(options: argparse.Namespace, structure: Structure) -> tuple[str, str]:
    """Return the method and the preconditioner: those asked for, or else those that suit.

    With neither, the method is ``solve``, which makes its own choices.
    """
    if not (options.method or options.preconditioner):
        return "solve", "none"
    is_positive = structure.has_positive_diagonal
    method = options.method or (
        "bicgstab" if not structure.is_hermitian else "cg" if is_positive else "minres"
    )
    suits = is_positive if method in ("cg", "minres") else structure.has_full_diagonal
    return method, options.preconditioner or ("jacobi" if suits and method != "jacobi" else "none")


def advice(method: str, reason: str, structure: Structure) -> str:
    if method in ("cg", "minres") and not structure.is_hermitian:
        return f"{method} needs a symmetric matrix, so try --method bicgstab or gmres"
    if reason == "iteration limit":
        return "raise --maxiter, or try another --preconditioner or --method"
    if reason == "stagnation" and method == "gmres":
        return "restarts can stall gmres, so try --method bicgstab, or else raise --rtol"
    if reason == "stagnation":
        return "rounding may allow no better, so raise --rtol or try another --preconditioner"
    others = {"cg": "minres", "gmres": "bicgstab"}
    return f"try --method {others.get(method, 'gmres')}, or another --preconditioner"


def run(options: argparse.Namespace, default_rtol: dict[str, float]) -> int:
    job: Job = options.job
    job.on_first(lambda: _check(options))
    queue = job.queue(options.device)
    device = queue.device
    names, doubles, limits = zip(
        *job.gather((device.name, device.has_fp64, device.max_mem_alloc_size)), strict=True
    )
    precision = options.precision or ("double" if all(doubles) else "single")
    rtol = default_rtol[precision] if options.rtol is None else options.rtol

    def load() -> tuple[Any, NDArray[Any] | None, tuple[str, Structure]]:
        host, b = _system(options, min(limits) * job.size)
        if precision == "double" and not all(doubles):
            name = names[doubles.index(False)]
            raise InvalidValue(f"{name} has no double precision; pass --precision single")
        return host, b, (_dtype(precision, host, b), structure_of(host))

    host, b, facts = job.on_first(load) or (None, None, None)
    dtype, structure = next(filter(None, job.gather(facts)))
    method, preconditioner = choices(options, structure)
    title = method if preconditioner == "none" else f"{method} with {preconditioner}"
    title = "automatic" if method == "solve" else title
    with current.use(queue), contextlib.ExitStack() as stack:
        matrix, b = job.system(host, b, dtype)
        size = matrix.shape[0]
        where = f"shared by {job.size} ranks" if job.size > 1 else f"storing it as {matrix.format}"
        print(f"matrix    {options.matrix}: {size:,} rows, {matrix.nnz:,} entries, {matrix.dtype}")
        print(f"device    {' and '.join(dict.fromkeys(names))}, {where}")
        print(f"b         {options.rhs or 'A times a vector of ones'}")
        print(f"method    {title}, to a relative residual of {rtol:g}", flush=True)
        start = time.perf_counter()
        bar = job.on_first(lambda: stack.enter_context(convergence.progress_bar(title, rtol)))
        result = getattr(solvers, method)(
            matrix,
            b,
            rtol=rtol,
            maxiter=options.maxiter,
            M=None if preconditioner == "none" else preconditioner.replace("-", "_"),
            callback=bar,
        )
    seconds = time.perf_counter() - start
    for attempt in result.attempts[: -1 if result else None]:
        print(f"tried     {attempt}")
    if result and result.method:
        print(f"used      {result.method}")
    print(f"result    {result.reason} after {result.iterations:,} iterations in {seconds:.2f} s")
    print(f"residual  {result.residual:.2e}", flush=True)
    if options.output and result.converged:
        x = job.whole(result.x)
        job.on_first(lambda: vector_files.write_vector(options.output, x))
    if options.plot:
        heading = f"{options.matrix.name}: {result.method or title}"
        job.on_first(lambda: convergence.write_plot(options.plot, heading, result, rtol))
    if result.converged:
        return 0
    unsaved = f", so {options.output} was not written" if options.output else ""
    hint = advice(method, result.reason, structure)
    if method == "solve":
        hint = result.note.removeprefix("not solved: ").replace("rtol", "--rtol")
        hint = "raise --maxiter" if result.reason == "iteration limit" else hint
    print(f"pyocl: no convergence ({result.reason}){unsaved}; {hint}", file=sys.stderr)
    return exit_status.FAILED


def _check(options: argparse.Namespace) -> None:
    """Find what would otherwise fail only after the solve."""
    if options.rtol is not None and not 0 <= options.rtol < math.inf:
        raise InvalidValue(f"--rtol must be a number from 0 up, such as 1e-8, not {options.rtol}")
    if options.maxiter is not None and options.maxiter < 0:
        raise InvalidValue(f"--maxiter must be 0 or more, not {options.maxiter}")
    inputs = (options.matrix, options.rhs)
    if options.output:
        output.check_target("--output", options.output, vector_files.WRITABLE, inputs)
    if options.plot:
        output.check_target("--plot", options.plot, convergence.PLOTTABLE, inputs)
        convergence.figure_module()


def _system(options: argparse.Namespace, max_bytes: int) -> tuple[Any, NDArray[Any] | None]:
    """Read the matrix and the right-hand side, if there is one."""
    host = read_host(options.matrix, max_bytes)
    rows = host.shape[0]
    if host.shape != (rows, rows):
        raise InvalidValue(f"{options.matrix} has shape {host.shape}, but must be square")
    # This also keeps a false size from being allocated.
    if host.nnz < rows:
        raise InvalidValue(
            f"{options.matrix} has {rows:,} rows but only {host.nnz:,} entries, so it is singular"
        )
    b = options.rhs and vector_files.read_vector(options.rhs, rows, max_bytes)
    for path, values in ((options.matrix, host.data), (options.rhs, b)):
        if values is not None and not np.isfinite(values).all():
            raise InvalidValue(f"{path} holds NaN or infinity; replace those values")
    return host, b


def _dtype(precision: str, *values: Any) -> str:
    if any(each is not None and each.dtype.kind == "c" for each in values):
        return "complex128" if precision == "double" else "complex64"
    return "float64" if precision == "double" else "float32"

"""``pyocl solve``: solve the system in a matrix file."""

from __future__ import annotations

import argparse
import math
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyocl._core import current
from pyocl._core.device import Device
from pyocl.errors import InvalidValue

METHODS = ("cg", "minres", "bicgstab", "gmres", "jacobi")
PRECONDITIONERS = ("none", "jacobi", "block-jacobi", "chebyshev")
NOT_CONVERGED = 1
_DEFAULT_RTOL = {"double": 1e-8, "single": 1e-5}
# Files often hold the two triangles rounded apart.
_SYMMETRY_TOLERANCE = 1e-12


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "solve",
        help="solve a sparse linear system",
        description="Solve A x = b on an OpenCL device.",
        epilog="The exit status is 0 if the solve converged, 1 if not, and 2 for bad input.",
        allow_abbrev=False,
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("matrix", type=Path, metavar="MATRIX", help="A, in a .mtx, .mtx.gz or SciPy .npz file")
    add("--rhs", type=Path, metavar="FILE", help="b, as .mtx, .npy or text (default: A times ones)")
    add("--method", type=str.lower, choices=METHODS, help="default: chosen by A's symmetry")
    add(
        "--preconditioner",
        type=lambda name: name.lower().replace("_", "-"),
        choices=PRECONDITIONERS,
        help="default: jacobi, if A's diagonal allows it",
    )
    add("--rtol", type=float, help="relative residual to reach (default: 1e-8; single: 1e-5)")
    add("--maxiter", type=int, help="most iterations (default: ten per unknown)")
    add("--precision", choices=_DEFAULT_RTOL, help="default: double, if the device has it")
    add("--device", help="gpu, cpu, an index, or part of a name (default: PYOCL_DEVICE)")
    add("--output", type=Path, metavar="FILE", help="save a converged x, as .npy, .mtx or .txt")
    add("--plot", type=Path, metavar="FILE", help="draw the residuals, as .png, .svg or .pdf")


class _Structure(NamedTuple):
    is_hermitian: bool
    diagonal: NDArray[Any]


def run(options: argparse.Namespace) -> int:
    # These load the array library, which the other commands and --help can do without.
    from pyocl import solvers, sparse
    from pyocl.cli import _convergence, _vector_files

    _check(options)
    device = _device(options.device)
    precision = options.precision or ("double" if device.has_fp64 else "single")
    rtol = _DEFAULT_RTOL[precision] if options.rtol is None else options.rtol
    host, b = _system(options, device)
    with current.use(device):
        matrix = sparse.asmatrix(host, dtype=_dtype(precision, device, host, b))
        structure = _structure(host)
        method, preconditioner = _choices(options, structure)
        title = method if preconditioner == "none" else f"{method} with {preconditioner}"
        size = matrix.shape[0]
        print(f"matrix    {options.matrix}: {size:,} rows, {matrix.nnz:,} entries, {matrix.dtype}")
        print(f"device    {device.name}, storing it as {matrix.format}")
        print(f"b         {options.rhs or 'A times a vector of ones'}")
        print(f"method    {title}, to a relative residual of {rtol:g}", flush=True)
        start = time.perf_counter()
        with _convergence.progress_bar(title, rtol) as callback:
            result = getattr(solvers, method)(
                matrix,
                matrix @ np.ones(size, matrix.dtype) if b is None else b,
                rtol=rtol,
                maxiter=options.maxiter,
                M=None if preconditioner == "none" else preconditioner.replace("-", "_"),
                callback=callback,
            )
    seconds = time.perf_counter() - start
    print(f"result    {result.reason} after {result.iterations:,} iterations in {seconds:.2f} s")
    print(f"residual  {result.residual:.2e}")
    if options.output and result.converged:
        _vector_files.write_vector(options.output, result.x.get())
    if options.plot:
        _convergence.write_plot(options.plot, f"{options.matrix.name}: {title}", result, rtol)
    if result.converged:
        return 0
    unsaved = f", so {options.output} was not written" if options.output else ""
    advice = _advice(method, result.reason, structure)
    print(f"pyocl: no convergence ({result.reason}){unsaved}; {advice}", file=sys.stderr)
    return NOT_CONVERGED


def _check(options: argparse.Namespace) -> None:
    """Find what would otherwise fail only after the solve."""
    from pyocl.cli import _convergence, _output, _vector_files

    if options.rtol is not None and not 0 <= options.rtol < math.inf:
        raise InvalidValue(f"--rtol must be a number from 0 up, such as 1e-8, not {options.rtol}")
    if options.maxiter is not None and options.maxiter < 0:
        raise InvalidValue(f"--maxiter must be 0 or more, not {options.maxiter}")
    inputs = (options.matrix, options.rhs)
    if options.output:
        _output.check_target("--output", options.output, _vector_files.WRITABLE, inputs)
    if options.plot:
        _output.check_target("--plot", options.plot, _convergence.PLOTTABLE, inputs)
        _convergence.figure_module()


def _device(wish: str | None) -> Device:
    if wish is None:
        return current.current_queue().device
    return current.select_device(wish, "--device")


def _system(options: argparse.Namespace, device: Device) -> tuple[Any, NDArray[Any] | None]:
    """Read the matrix and the right-hand side, if there is one."""
    from pyocl.cli._vector_files import read_vector
    from pyocl.sparse._files import read_host

    host = read_host(options.matrix, device.max_mem_alloc_size)
    rows = host.shape[0]
    if host.shape != (rows, rows):
        raise InvalidValue(f"{options.matrix} has shape {host.shape}, but must be square")
    # This also keeps a false size from being allocated.
    if host.nnz < rows:
        raise InvalidValue(
            f"{options.matrix} has {rows:,} rows but only {host.nnz:,} entries, so it is singular"
        )
    b = options.rhs and read_vector(options.rhs, rows, device.max_mem_alloc_size)
    for path, values in ((options.matrix, host.data), (options.rhs, b)):
        if values is not None and not np.isfinite(values).all():
            raise InvalidValue(f"{path} holds NaN or infinity; replace those values")
    return host, b


def _dtype(precision: str, device: Device, *values: Any) -> str:
    if precision == "double" and not device.has_fp64:
        raise InvalidValue(f"{device.name} has no double precision; pass --precision single")
    if any(each is not None and each.dtype.kind == "c" for each in values):
        return "complex128" if precision == "double" else "complex64"
    return "float64" if precision == "double" else "float32"


def _structure(host: Any) -> _Structure:
    rows = host.astype(np.result_type(host.dtype, float)).tocsr()
    gap, largest = (abs(each.data).max(initial=0) for each in (rows - rows.conj().T, rows))
    return _Structure(bool(gap <= _SYMMETRY_TOLERANCE * largest), rows.diagonal())


def _choices(options: argparse.Namespace, structure: _Structure) -> tuple[str, str]:
    """Return the method and the preconditioner: those asked for, or else those that suit."""
    is_positive = bool((structure.diagonal.real > 0).all())
    method = options.method or (
        "bicgstab" if not structure.is_hermitian else "cg" if is_positive else "minres"
    )
    suits = is_positive if method in ("cg", "minres") else structure.diagonal.all()
    return method, options.preconditioner or ("jacobi" if suits and method != "jacobi" else "none")


def _advice(method: str, reason: str, structure: _Structure) -> str:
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

"""``pyocl solve``: solve the system in a matrix file."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

METHODS = ("cg", "minres", "bicgstab", "gmres", "fgmres", "jacobi")
PRECONDITIONERS = ("none", "jacobi", "block-jacobi", "chebyshev", "ilu", "amg")
DEFAULT_RTOL = {"double": 1e-8, "single": 1e-5}


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "solve",
        help="solve a sparse linear system",
        description="Solve A x = b on an OpenCL device.",
        epilog="The exit status is 0 if the solve converged, 1 if not, and 2 for bad input.",
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("matrix", type=Path, metavar="MATRIX", help="A, in a .mtx, .mat, .rb, .hb or .npz file")
    add(
        "--rhs",
        type=Path,
        metavar="FILE",
        help="b, as .mtx, .mat, .npy or text (default: A times ones)",
    )
    add("--method", type=str.lower, choices=METHODS, help="default: one that suits A")
    add(
        "--preconditioner",
        type=lambda name: name.lower().replace("_", "-"),
        choices=PRECONDITIONERS,
        help="default: as strong as A needs; with --method, jacobi if A's diagonal allows it",
    )
    add("--rtol", type=float, help="relative residual to reach (default: 1e-8; single: 1e-5)")
    add("--maxiter", type=int, help="most iterations (default: ten per unknown for each method)")
    add("--precision", choices=DEFAULT_RTOL, help="default: double, if the device has it")
    add("--device", help="gpu, cpu, an index, or part of a name (default: PYOCL_DEVICE)")
    add("--output", type=Path, metavar="FILE", help="save a converged x, as .npy, .mtx or .txt")
    add("--plot", type=Path, metavar="FILE", help="draw the residuals, as .png, .svg or .pdf")


def run(options: argparse.Namespace) -> int:
    # It loads the array library, which the other commands and --help can do without.
    from pyocl.cli._solve import solving

    return solving.run(options, DEFAULT_RTOL)

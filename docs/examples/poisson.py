"""Solve Poisson's equation on the unit square, check the solution and plot it.

The problem is -Δu = f, with u = 0 on the boundary. poisson_mpi.py solves it on many ranks.
"""

import argparse
from pathlib import Path

import numpy as np
import scipy.sparse
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

import pyocl as cl
from pyocl import solvers, sparse


def laplacian(side: int) -> scipy.sparse.csr_array:
    """The five-point stencil for -Δ, with the grid's points numbered line by line."""
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return scipy.sparse.kronsum(line, line, format="csr") * (side + 1) ** 2


def problem(side: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """u and f at each point. The stencil is exact for this u, so any error is the solver's."""
    i, j = np.divmod(np.arange(side**2), side)
    x, y = (j + 1) / (side + 1), (i + 1) / (side + 1)
    return x**2 * (1 - x) * y * (1 - y), (6 * x - 2) * y * (1 - y) + 2 * x**2 * (1 - x)


def plot(u: NDArray[np.floating], history: ArrayLike, path: Path) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    points = np.linspace(0, 1, len(u) + 2)
    levels = left.contourf(points, points, np.pad(u, 1), levels=10)
    left.set(title="Solution", xlabel="x", ylabel="y", aspect="equal")
    figure.colorbar(levels, label="u")
    right.semilogy(history)
    right.set(title="Convergence of CG", xlabel="Iteration", ylabel="Relative residual")
    right.grid(alpha=0.3)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=64, help="interior points along x and y (64)")
    parser.add_argument("--rtol", type=float, help="the relative residual (1e-8; in float32, 1e-3)")
    parser.add_argument("--preconditioner", choices=["block_jacobi", "chebyshev"], help="(none)")
    parser.add_argument("--plot", type=Path, default="poisson.png", help="(poisson.png)")
    options = parser.parse_args()
    if options.side < 2:
        parser.error("--side must be at least 2")
    if not options.plot.parent.is_dir():
        parser.error(f"there is no folder {options.plot.parent} for {options.plot.name}")

    device = cl.current_queue().device
    dtype, rtol = ("float64", 1e-8) if device.has_fp64 else ("float32", 1e-3)
    rtol = options.rtol or rtol

    A = sparse.asmatrix(laplacian(options.side), dtype=dtype)
    exact, f = problem(options.side)
    result = solvers.cg(A, f, rtol=rtol, M=options.preconditioner)

    u = result.x.get()
    error = np.linalg.norm(u - exact) / np.linalg.norm(exact)
    print(f"{A.shape[0]} unknowns in {dtype}, stored as {A.format}, on {device.name}")
    print(f"{result.reason} after {result.iterations} iterations, with an error of {error:.1e}")
    if not (result.converged and error < 10 * rtol):
        raise SystemExit(f"The solve missed --rtol {rtol:g}")

    plot(u.reshape(options.side, options.side), result.history, options.plot)
    print(f"Wrote {options.plot}")


if __name__ == "__main__":
    main()

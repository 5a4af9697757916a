"""Solve a nonlinear diffusion equation with finite elements, check the solution and plot it.

The problem is du/dt = div(grad(u) / u) on a square, with given values on the boundary. The
conductivity 1 / u changes, so each implicit step assembles the matrix again, on the device.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import pyocl as cl
import pyocl.array as xp
from pyocl import solvers, sparse

DURATION = 0.25


def exact(squared_radius: xp.Array, time: float) -> xp.Array:
    return 1 / (squared_radius + float(np.exp(4 * time)))


def mesh(side: int) -> tuple[NDArray[np.float64], NDArray[np.int64], int]:
    """Points, triangles, and the number of interior points, which come first."""
    line = np.linspace(-2, 2, side + 1)
    points = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
    grid = np.arange(len(points)).reshape(side + 1, side + 1)
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    triangles = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    order = np.argsort(abs(points).max(axis=1) == 2, kind="stable")
    points, interior = points[order], (side - 1) ** 2
    points[:interior] += np.random.default_rng(0).uniform(-0.6, 0.6, (interior, 2)) / side
    return points, np.argsort(order)[triangles], interior


def element_matrices(corners: NDArray[np.float64]) -> tuple[NDArray[np.float64], ...]:
    """Each linear triangle's lumped mass matrix and its stiffness matrix, both 3 x 3."""
    edges = np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1)
    x, y = edges[..., 0], edges[..., 1]
    areas = abs(x[:, 0] * y[:, 1] - x[:, 1] * y[:, 0])[:, None, None] / 2
    products = x[:, :, None] * x[:, None] + y[:, :, None] * y[:, None]
    return areas / 3 * np.eye(3), products / (4 * areas)


def simulate(
    points: NDArray[np.float64], cells: NDArray[np.int64], interior: int, steps: int, dtype: str
) -> tuple[xp.Array, list[float]]:
    """Return the last u, and the largest error after each step."""
    rows, columns = np.repeat(cells, 3), np.tile(cells, 3).ravel()
    is_inside = (rows < interior) & (columns < interior)
    mass, stiffness = (cl.asarray(each, dtype) for each in element_matrices(points[cells]))
    triangles, inside = cl.asarray(cells), cl.asarray(np.flatnonzero(is_inside))
    squared_radius = cl.asarray((points**2).sum(axis=1), dtype)
    dt, rtol = DURATION / steps, 1e-8 if dtype == "float64" else 1e-4

    def triplet_values(u: xp.Array) -> xp.Array:
        conductivity = 1 / u[triangles].mean(axis=1)
        return (mass + dt * conductivity[:, None, None] * stiffness).ravel()

    # The sorting of the triplets and the choice of the coarse levels happen once.
    u = exact(squared_radius, 0)
    values = triplet_values(u)
    masses = sparse.asmatrix((mass.ravel(), (rows, columns)))
    whole = sparse.asmatrix((values, (rows, columns)))
    A = sparse.asmatrix((values[inside], (rows[is_inside], columns[is_inside])))
    M = solvers.AMG(A)

    errors = []
    for step in range(1, steps + 1):
        values = triplet_values(u)
        whole.reassemble(values)
        A.reassemble(values[inside])
        M.refresh()

        # Set the new boundary values, and solve for the change inside.
        wanted, before = exact(squared_radius, step * dt), masses @ u
        u[interior:] = wanted[interior:]
        result = solvers.cg(A, (before - whole @ u)[:interior], rtol=rtol, M=M)
        if not result.converged:
            raise SystemExit(f"Step {step}: {result.reason}")
        u[:interior] += result.x
        errors.append(float(abs(u - wanted).max()))
        print(f"t = {step * dt:.3f}: {result.iterations} iterations, error {errors[-1]:.1e}")
    return u, errors


def plot(
    points: NDArray[np.float64],
    triangles: NDArray[np.int64],
    u: NDArray[np.floating],
    errors: list[float],
    path: Path,
) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    levels = left.tricontourf(*points.T, triangles, u, levels=10)
    left.set(title=f"Solution at t = {DURATION}", xlabel="x", ylabel="y", aspect="equal")
    figure.colorbar(levels, label="u")
    right.plot(np.linspace(0, DURATION, len(errors) + 1), [0, *errors], marker=".")
    right.set(title="Distance from the exact solution", xlabel="t", ylabel="Largest error")
    right.grid(alpha=0.3)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=48, help="cells along x and y (48)")
    parser.add_argument("--steps", type=int, default=20, help="time steps (20)")
    parser.add_argument("--plot", type=Path, default="diffusion.png", help="(diffusion.png)")
    options = parser.parse_args()
    if options.side < 2 or options.steps < 1:
        parser.error("--side must be at least 2, and --steps at least 1")
    if not options.plot.parent.is_dir():
        parser.error(f"there is no folder {options.plot.parent} for {options.plot.name}")

    device = cl.current_queue().device
    dtype = "float64" if device.has_fp64 else "float32"
    points, triangles, interior = mesh(options.side)
    print(f"{interior} unknowns in {dtype} on {device.name}")
    u, errors = simulate(points, triangles, interior, options.steps, dtype)
    # The method is of first order in time, and of second order in space.
    if not max(errors) < 2 * DURATION / options.steps + 4 / options.side**2:
        raise SystemExit(f"An error of {max(errors):.1e} is too large for this mesh and step")

    plot(points, triangles, u.get(), errors, options.plot)
    print(f"Wrote {options.plot}")


if __name__ == "__main__":
    main()

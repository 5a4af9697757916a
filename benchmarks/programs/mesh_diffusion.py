"""Diffusion between the triangles of a mesh, gathered through fixed index arrays."""

# mypy: allow-untyped-defs, allow-untyped-calls

import numpy

STEPS = 2


def setup(n, rng):
    # As in a mesh that has been renumbered well, neighbours are near in memory.
    reach = round(n**0.5)
    neighbours = (numpy.arange(n)[:, None] + rng.integers(-reach, reach, (n, 3))) % n
    return rng.random(n), neighbours, rng.uniform(0.5, 1, (n, 3)), rng.integers(0, n, reach)


def run(np, steps, u, neighbours, conductance, boundary):
    for _ in range(steps):
        flux = conductance * (u[neighbours] - u[:, None])
        u = u + 0.1 * flux.sum(axis=1)
        u[boundary] = 0.0
    return [u]

"""Sound from a point source in a damping medium, recorded along a line."""

# mypy: allow-untyped-defs, allow-untyped-calls

import math

STEPS = 4


def setup(n, rng):
    shape = (round(n**0.5),) * 2
    return rng.random(shape), rng.uniform(1, 2, shape), rng.uniform(0.99, 1, shape)


def run(np, steps, initial, speed, damping):
    rows, columns = initial.shape
    dt = 0.25
    courant = (speed * dt) ** 2
    previous, u = initial.copy(), initial.copy()
    traces = np.zeros((steps, columns))
    for step in range(steps):
        laplacian = np.zeros_like(u)
        laplacian[1:-1, 1:-1] = (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        )
        following = 2 * u - previous + courant * laplacian
        following[rows // 2, columns // 2] += math.sin(step * dt)
        following *= damping
        previous, u = u, following
        traces[step] = u[2]
    return [u, traces]

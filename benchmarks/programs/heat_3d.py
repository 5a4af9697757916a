"""Heat in a cube, in single precision, with two arrays that swap."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 6


def setup(n, rng):
    side = round(n ** (1 / 3))
    return [rng.random((side, side, side), "float32")]


def run(np, steps, initial):
    u, new = initial.copy(), initial.copy()
    for _ in range(steps):
        centre = u[1:-1, 1:-1, 1:-1]
        uxx = u[2:, 1:-1, 1:-1] - 2 * centre + u[:-2, 1:-1, 1:-1]
        uyy = u[1:-1, 2:, 1:-1] - 2 * centre + u[1:-1, :-2, 1:-1]
        uzz = u[1:-1, 1:-1, 2:] - 2 * centre + u[1:-1, 1:-1, :-2]
        new[1:-1, 1:-1, 1:-1] = centre + 0.1 * (uxx + uyy + uzz)
        u, new = new, u
    return [u]

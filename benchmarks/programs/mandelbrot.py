"""Escape times, iterating only the points that a mask says are still inside."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 5


def setup(n, rng):
    side = round(n**0.5)
    return [side]


def run(np, steps, side):
    x, y = np.linspace(-2, 0.6, side), np.linspace(-1.2, 1.2, side)
    c = x[None, :] + 1j * y[:, None]
    z = np.zeros_like(c)
    counts = np.zeros(c.shape, "int32")
    for _ in range(steps):
        inside = np.abs(z) < 2.1
        z[inside] = z[inside] ** 2 + c[inside]
        counts += inside
    return [counts]

"""Reaction and diffusion of two chemicals on a periodic grid."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 2


def setup(n, rng):
    shape = (round(n**0.5),) * 2
    return rng.uniform(0.5, 1, shape), rng.uniform(0, 0.25, shape)


def laplacian(np, a):
    return np.roll(a, 1, 0) + np.roll(a, -1, 0) + np.roll(a, 1, 1) + np.roll(a, -1, 1) - 4 * a


def run(np, steps, u, v):
    u, v = u.copy(), v.copy()
    feed, kill = 0.035, 0.065
    for _ in range(steps):
        reaction = u * v**2
        u += 0.16 * laplacian(np, u) - reaction + feed * (1 - u)
        v += 0.08 * laplacian(np, v) + reaction - (feed + kill) * v
    return [u, v]

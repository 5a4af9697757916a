"""Poisson's equation by Jacobi's method, with a test of convergence every few steps."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 8


def setup(n, rng):
    side = round(n**0.5)
    return [rng.random((side, side))]


def run(np, steps, source):
    h = 1 / (len(source) - 1)
    u = np.zeros_like(source)
    u[0, :] = 1.0
    for step in range(steps):
        old = u.copy()
        u[1:-1, 1:-1] = 0.25 * (
            old[2:, 1:-1]
            + old[:-2, 1:-1]
            + old[1:-1, 2:]
            + old[1:-1, :-2]
            + h**2 * source[1:-1, 1:-1]
        )
        if step % 4 == 3 and np.abs(u - old).max() < 1e-8:
            break
    return [u]

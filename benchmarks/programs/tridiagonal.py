"""Implicit diffusion in many columns at once: Thomas's algorithm, looping over long rows."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 2
SHRINK = 4
LEVELS = 8


def setup(n, rng):
    return rng.random((LEVELS, n)), rng.uniform(0.1, 1, (LEVELS, n))


def run(np, steps, temperature, mixing):
    t = temperature.copy()
    c, d = np.empty_like(t), np.empty_like(t)
    for _ in range(steps):
        c[0] = -mixing[0] / (1 + mixing[0])
        d[0] = t[0] / (1 + mixing[0])
        for k in range(1, LEVELS):
            lower, upper = -mixing[k - 1], -mixing[k]
            pivot = 1 - lower - upper - lower * c[k - 1]
            c[k] = upper / pivot
            d[k] = (t[k] - lower * d[k - 1]) / pivot
        t[-1] = d[-1]
        for k in range(LEVELS - 2, -1, -1):
            t[k] = d[k] - c[k] * t[k + 1]
    return [t]

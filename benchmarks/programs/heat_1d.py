"""Heat along a rod whose conductivity varies, by explicit steps."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 12


def setup(n, rng):
    return rng.random(n), rng.uniform(0.5, 1.0, n - 1)


def run(np, steps, initial, conductivity):
    u = initial.copy()
    dx, dt = 0.1, 0.002
    for _ in range(steps):
        flux = -conductivity * np.diff(u) / dx
        u[1:-1] -= dt / dx * (flux[1:] - flux[:-1])
        u[0] = 1.0
        u[-1] = u[-2]
    return [u]

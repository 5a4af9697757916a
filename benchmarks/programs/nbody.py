"""Gravity between all pairs of bodies, by broadcasting."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 3


def setup(n, rng):
    bodies = round(n**0.5)
    return rng.normal(size=(bodies, 3)), rng.normal(size=(bodies, 3)), rng.random(bodies) / bodies


def acceleration(np, position, mass):
    x, y, z = position.T
    dx = x[None, :] - x[:, None]
    dy = y[None, :] - y[:, None]
    dz = z[None, :] - z[:, None]
    pull = mass * (dx**2 + dy**2 + dz**2 + 0.01) ** -1.5
    return np.stack([(pull * d).sum(axis=1) for d in (dx, dy, dz)], axis=1)


def run(np, steps, position, velocity, mass):
    position, velocity = position.copy(), velocity.copy()
    dt = 0.01
    for _ in range(steps):
        velocity += dt * acceleration(np, position, mass)
        position += dt * velocity
    return [position, velocity, 0.5 * np.sum(mass[:, None] * velocity**2)]

"""Stars in the potential of Henon and Heiles. The loop only binds names anew."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 2


def setup(n, rng):
    return [rng.uniform(-0.2, 0.2, n) for _ in range(4)]


def force(x, y):
    return -x - 2 * x * y, -y - x**2 + y**2


def run(np, steps, x, y, vx, vy):
    dt = 0.01
    for _ in range(steps):
        x = x + 0.5 * dt * vx
        y = y + 0.5 * dt * vy
        ax, ay = force(x, y)
        vx = vx + dt * ax
        vy = vy + dt * ay
        x = x + 0.5 * dt * vx
        y = y + 0.5 * dt * vy
    return [x, y, vx, vy]

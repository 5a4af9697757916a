"""Flow in a box with a moving lid, by Chorin's projection method."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 1
SHRINK = 2


def setup(n, rng):
    shape = (round(n**0.5),) * 2
    return rng.uniform(-0.1, 0.1, shape), rng.uniform(-0.1, 0.1, shape)


def ddx(f, h):
    return (f[1:-1, 2:] - f[1:-1, :-2]) / (2 * h)


def ddy(f, h):
    return (f[2:, 1:-1] - f[:-2, 1:-1]) / (2 * h)


def neighbours(f):
    return f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1]


def run(np, steps, u, v):
    u, v, p = u.copy(), v.copy(), np.zeros_like(u)
    h, dt, viscosity = 0.05, 0.001, 0.1
    for _ in range(steps):
        uc, vc = u[1:-1, 1:-1], v[1:-1, 1:-1]
        du = viscosity * (neighbours(u) - 4 * uc) / h**2 - uc * ddx(u, h) - vc * ddy(u, h)
        dv = viscosity * (neighbours(v) - 4 * vc) / h**2 - uc * ddx(v, h) - vc * ddy(v, h)
        uc += dt * du
        vc += dt * dv
        divergence = (ddx(u, h) + ddy(v, h)) / dt
        for _ in range(8):
            p[1:-1, 1:-1] = (neighbours(p) - h**2 * divergence) / 4
            p[:, 0] = p[:, 1]
            p[:, -1] = p[:, -2]
            p[0, :] = p[1, :]
            p[-1, :] = 0
        uc -= dt * ddx(p, h)
        vc -= dt * ddy(p, h)
        for f in (u, v):
            f[0, :] = f[-1, :] = 0
            f[:, 0] = f[:, -1] = 0
        u[-1, :] = 1
    return [u, v, p]

"""Waves in a basin, by finite volumes with Rusanov's flux and an adaptive time step."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 1
SHRINK = 3
G = 9.81


def setup(n, rng):
    shape = (round(n**0.5),) * 2
    return rng.uniform(1, 1.1, shape), rng.uniform(-0.1, 0.1, shape), rng.uniform(-0.1, 0.1, shape)


def fluxes(np, h, along, across):
    """Through the faces between rows."""
    velocity = along / h
    speed = np.abs(velocity) + np.sqrt(G * h)
    fastest = np.maximum(speed[1:], speed[:-1])
    pairs = (h, along), (along, along * velocity + 0.5 * G * h**2), (across, across * velocity)
    return [0.5 * (f[1:] + f[:-1]) - 0.5 * fastest * (q[1:] - q[:-1]) for q, f in pairs]


def run(np, steps, h, hu, hv):
    h, hu, hv = h.copy(), hu.copy(), hv.copy()
    dx = 1.0
    for _ in range(steps):
        dt = 0.2 * dx / float(np.sqrt(G * h).max())
        fh, fu, fv = fluxes(np, h, hu, hv)
        gh, gv, gu = (g.T for g in fluxes(np, h.T, hv.T, hu.T))
        for q, f, g in ((h, fh, gh), (hu, fu, gu), (hv, fv, gv)):
            q[1:-1, 1:-1] -= dt / dx * (f[1:, 1:-1] - f[:-1, 1:-1] + g[1:-1, 1:] - g[1:-1, :-1])
            q[0], q[-1] = q[1], q[-2]
            q[:, 0], q[:, -1] = q[:, 1], q[:, -2]
        hu[0] *= -1
        hu[-1] *= -1
        hv[:, 0] *= -1
        hv[:, -1] *= -1
    return [h, hu, hv]

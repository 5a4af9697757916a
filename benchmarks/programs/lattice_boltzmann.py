"""Flow past a cylinder on a lattice with nine velocities."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 1
SHRINK = 3
CX = [0, 1, 0, -1, 0, 1, -1, -1, 1]
CY = [0, 0, 1, 0, -1, 1, 1, -1, -1]
WEIGHTS = [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4
OPPOSITE = [0, 3, 4, 1, 2, 7, 8, 5, 6]


def setup(n, rng):
    rows = round((n / 4) ** 0.5)
    f = rng.uniform(0.99, 1.01, (9, rows, 4 * rows))
    for i, weight in enumerate(WEIGHTS):
        f[i] *= weight * (1 + 0.15 * CX[i])
    return [f]


def run(np, steps, f):
    f = f.copy()
    _, rows, columns = f.shape
    x, y = np.meshgrid(np.arange(columns), np.arange(rows))
    cylinder = (x - columns / 4) ** 2 + (y - rows / 2) ** 2 < (rows / 4) ** 2
    cx, cy = np.array(CX)[:, None, None], np.array(CY)[:, None, None]
    tau = 0.8
    for _ in range(steps):
        density = f.sum(axis=0)
        ux = (f * cx).sum(axis=0) / density
        uy = (f * cy).sum(axis=0) / density
        speed2 = ux**2 + uy**2
        equilibrium = np.empty_like(f)
        for i, weight in enumerate(WEIGHTS):
            cu = CX[i] * ux + CY[i] * uy
            equilibrium[i] = weight * density * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * speed2)
        collided = f - (f - equilibrium) / tau
        for i in range(9):
            collided[i, cylinder] = f[OPPOSITE[i], cylinder]
        for i in range(9):
            f[i] = np.roll(collided[i], (CY[i], CX[i]), axis=(0, 1))
    return [f]

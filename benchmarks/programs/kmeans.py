"""Lloyd's algorithm, with all distances by broadcasting."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 4
CLUSTERS, FEATURES = 8, 4


def setup(n, rng):
    return [rng.normal(size=(n // (CLUSTERS * FEATURES), FEATURES))]


def run(np, steps, points):
    centres = points[:CLUSTERS].copy()
    for _ in range(steps):
        distances = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
        labels = distances.argmin(axis=1)
        moved = np.stack([points[labels == k].mean(axis=0) for k in range(CLUSTERS)])
        if np.allclose(moved, centres):
            break
        centres = moved
    return [centres, labels]

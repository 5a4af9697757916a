"""Histograms of events that pass a cut, and a mean for each ring around the origin."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 2


def setup(n, rng):
    return rng.normal(size=n), rng.normal(size=n), rng.exponential(size=n)


def run(np, steps, x, y, energy):
    spectrum, profiles = np.zeros(100, "int64"), []
    for step in range(steps):
        radius = np.sqrt((x - 0.01 * step) ** 2 + y**2)
        passed = (radius < 2) & (energy > 0.1)
        spectrum += np.histogram(energy[passed], bins=100, range=(0, 10))[0]
        ring = np.minimum(radius * 16, 63).astype("int64")
        totals = np.bincount(ring, weights=energy, minlength=64)
        profiles.append(totals / np.maximum(np.bincount(ring, minlength=64), 1))
    return [spectrum, np.stack(profiles)]

"""Asian and barrier options over random paths, for several volatilities."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 3
DATES = 50


def setup(n, rng):
    return [rng.standard_normal((n // DATES, DATES))]


def run(np, steps, noise):
    spot, strike, barrier, rate, dt = 100.0, 105.0, 80.0, 0.03, 1 / DATES
    prices = []
    for step in range(steps):
        volatility = 0.2 + 0.005 * step
        returns = (rate - 0.5 * volatility**2) * dt + volatility * dt**0.5 * noise
        paths = spot * np.exp(np.cumsum(returns, axis=1))
        asian = np.maximum(paths.mean(axis=1) - strike, 0)
        survives = (paths > barrier).all(axis=1)
        knock_out = np.maximum(paths[:, -1] - strike, 0) * survives
        prices.append([float(asian.mean()), float(asian.std()), float(knock_out.mean())])
    return [np.array(prices), paths]

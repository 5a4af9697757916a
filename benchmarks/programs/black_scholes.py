"""Prices of European options under several rates of interest."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 1


def setup(n, rng):
    return rng.uniform(10, 50, n), rng.uniform(10, 50, n), rng.uniform(0.25, 2, n)


def normal_cdf(np, x):
    """Formula 26.2.17 of Abramowitz and Stegun."""
    k = 1 / (1 + 0.2316419 * np.abs(x))
    series = k * (
        0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429)))
    )
    tail = np.exp(-0.5 * x**2) / (2 * np.pi) ** 0.5 * series
    return np.where(x > 0, 1 - tail, tail)


def run(np, steps, spot, strike, years):
    volatility, values = 0.3, []
    for step in range(steps):
        rate = 0.02 + 0.001 * step
        spread = volatility * np.sqrt(years)
        d1 = (np.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
        d2 = d1 - spread
        discounted = strike * np.exp(-rate * years)
        call = spot * normal_cdf(np, d1) - discounted * normal_cdf(np, d2)
        put = call - spot + discounted
        values.append(call.sum() + put.sum())
    return [call, put, np.stack(values)]

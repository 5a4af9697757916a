"""The cheapest path down an image, row by row. A statement has only one row's elements."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 1


def setup(n, rng):
    side = round(n**0.5)
    return [rng.random((side, side))]


def run(np, steps, energy):
    for _ in range(steps):
        cost = energy.copy()
        for i in range(1, len(cost)):
            above = cost[i - 1]
            cost[i, 1:-1] += np.minimum(np.minimum(above[:-2], above[2:]), above[1:-1])
            cost[i, 0] += above[0]
            cost[i, -1] += above[-1]
        energy = energy + 0.01 * cost / cost.max()
    return [cost]

"""Conway's game on bytes, with a count of the living."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 24


def setup(n, rng):
    side = round(n**0.5)
    return [rng.integers(0, 2, (side, side), "uint8")]


def run(np, steps, board):
    population = []
    for _ in range(steps):
        p = np.pad(board, 1, mode="wrap")
        neighbours = (
            p[:-2, :-2]
            + p[:-2, 1:-1]
            + p[:-2, 2:]
            + p[1:-1, :-2]
            + p[1:-1, 2:]
            + p[2:, :-2]
            + p[2:, 1:-1]
            + p[2:, 2:]
        )
        board = ((neighbours == 3) | ((board == 1) & (neighbours == 2))).astype("uint8")
        population.append(board.sum())
    return [board, np.stack(population)]

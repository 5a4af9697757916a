"""A script that was recorded for some places is right for others, which may overlap."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyocl.array as xp


@pytest.mark.parametrize(
    "statement",
    [
        "c[...] = a * b",
        "c[...] = m.roll(a, 1, 0) + b",
        "c[0] = (a + b).max(0)",
        "c[...] = m.concatenate([a, b])[2:6]",
        "mask = a > 0; c[mask] = b[mask] + c[mask]",
    ],
)
def test_other_offsets_and_overlaps(statement):
    rng = np.random.default_rng(0)
    apart = [(4, 12, 20)] * 6
    for rows in [*apart, (20, 4, 12), (8, 8, 8), (9, 20, 8), (20, 7, 8), (1, 2, 8), (0, 12, 20)]:
        host = rng.integers(-4, 5, (24, 4)).astype("float32")
        x = xp.asarray(host)
        for module, whole in (np, host), (xp, x):
            views = {name: whole[at : at + 4] for name, at in zip("abc", rows, strict=True)}
            exec(statement, {"m": module, **views})
        assert_array_equal(x.get(), host, str(rows))

"""The table notices each kind of disagreement."""

import numpy as np
import pytest
from rows import agrees, refused, row, table

test_rows = table(
    row(lambda m, a: m.reshape(a, -1), on="S E s", everywhere=True),
    refused(lambda m, M: m.swapaxes(M, 0, 2), everywhere=True),
)


@pytest.mark.parametrize(
    "call",
    [
        lambda m, S: S[0] if m is np else S[1],
        lambda m, S: S if m is np else S[None],
        lambda m, S: S if m is np else S.get(),
        lambda m, e: e if m is np else e.view("int32"),
        lambda m, S: (S, 1 if m is np else 2),
        lambda m, S: S[4] if m is np else S[3],
        lambda m, S: S.fill(0) if m is np else None,
    ],
)
def test_a_difference_is_noticed(call):
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        agrees(row(call), None)

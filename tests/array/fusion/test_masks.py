"""Work on ``x[mask]`` that is stored under the same mask needs no compaction."""

import numpy as np
import pytest

import pyocl as cl
import pyocl.array as xp

STATEMENTS = [
    "x[m] = x[m] ** 2 + y[m]",
    "x[m] += y[0, 0]",
    "x[m] = y[m]",
    "x.T[m.T] = y.T[m.T] * 2",
    "x[1:][m[1:]] = x[:-1][m[1:]] + 1",
    "r = x[m] * 2; x[m] = r; x[...] = 0",
    "t = x[m] * 2; r = t + 1; x[m] = t",
    "t = x[m]; x[m] = t + 1; r = t",
    "t = x[m] + 1; m = m[::-1].copy(); x[m] = t",
    "t = x[m] + 1; m[...] = m[::-1].copy(); x[m] = t",
    "r = x[m]; x += 1; r = r - r[0]",
    "x[m] = x[m][::-1] + y[m].sum()",
    "x[m] = np.roll(y[m], 1) + x[m]",
    "x = x.astype('int32'); x[m] = y[m] / 2",
]


@pytest.mark.parametrize("statement", STATEMENTS)
def test_masked_statements_agree_with_numpy(statement):
    for seed in range(6):  # the last calls are replayed, with other counts
        x, y = np.random.default_rng(seed).integers(-9, 9, (2, 17, 16)).astype("float32")
        theirs = {"x": x, "y": y, "m": x > y, "r": x}
        ours = {name: xp.asarray(host) for name, host in theirs.items()}
        ours["r"] = ours["x"]
        exec(statement, {"np": np}, theirs)
        exec(statement, {"np": xp}, ours)
        for name, host in theirs.items():
            np.testing.assert_array_equal(ours[name].get(), host, err_msg=name)


def test_an_update_under_a_mask_is_one_kernel_after_the_count(context):
    z = xp.arange(64, dtype="float32", queue=cl.Queue(context))
    inside = z < 40
    with cl.profile(show=False) as profile:
        z[inside] = z[inside] * 2 + 1
    kernels = [each.name for each in profile.records if each.kind == "kernel"]
    assert kernels == ["getitem: count", "multiply+add+setitem"]
    assert z[38:42].tolist() == [77, 79, 40, 41]


def test_a_pending_selection_of_another_length_is_refused():
    x = xp.arange(32, dtype="float32")
    with pytest.raises(ValueError, match="cannot store"):
        x[x < 5] = x[x < 7] + 1
    assert x.tolist() == [*range(32)]

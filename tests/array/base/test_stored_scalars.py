"""Scalars that are stored in, or joined to, an array of a narrower dtype."""

import numpy as np
import pytest
from agreement import assert_agrees

import pyocl as cl
import pyocl.array as xp

STORES = [
    "x[0] = value",
    "x[:] = value",
    "x[0, ...] = value",
    "x[:] = [value, value]",
    "x[[0]] = value",
    "x[x == 0] = value",
    "x[0] += value",
    "x.fill(value)",
    "x = xp.asarray(x.max(initial=value))",
    "x = xp.full(2, value, x.dtype)",
    "x = xp.full_like(x, value)",
    "x = xp.pad(x, 1, constant_values=value)",
    "x = xp.asarray(value, x.dtype)",
    "x = xp.asarray([[value], [1]], x.dtype)",
    "x = xp.arange(value, value + 1, dtype=x.dtype)",
    "xp.copyto(x, value, casting='unsafe')",
    "xp.fill_diagonal(x[None], value)",
    "xp.put_along_axis(x, np.array([0]), value, 0)",
]
VALUES = [np.int32(100), np.int32(300), np.int32(-200), np.float32(2.5), np.float32(300)]


def stored(statement, module, dtype, value):
    names = {"xp": module, "np": np, "x": module.zeros(2, dtype), "value": value}
    exec(statement, names)
    return names["x"]


@pytest.mark.parametrize("statement", STORES)
def test_a_scalar_is_stored_or_refused_as_by_numpy(statement):
    for value in VALUES:
        for given in (value, xp.asarray([value])[0]):
            try:
                expected = stored(statement, np, "int8", value)
            except OverflowError:
                with pytest.raises(OverflowError):
                    stored(statement, xp, "int8", given)
            else:
                assert_agrees(stored(statement, xp, "int8", given), expected)


def test_a_refused_scalar_changes_nothing_and_an_array_still_wraps():
    counts = xp.ones(2, "int8")
    with pytest.raises(ValueError, match="NaN"):
        counts[:] = xp.asarray([np.nan], "float32")[0]
    counts[0] = xp.asarray(300, "int32")
    assert counts.tolist() == [44, 1]


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x[0].fill(5),
        lambda x: x[0].__setitem__(..., 5),
        lambda x: xp.add(x[1], x[1], out=x[0]),
        lambda x: x.sum(out=x[0]),
        lambda x: xp.copyto(x[0], 5),
    ],
)
def test_a_write_to_the_copy_of_an_element_is_refused(write):
    with pytest.raises(cl.ArgumentError, match=r"x\[i, \.\.\.\]"):
        write(xp.ones(2, "float32"))


def test_an_array_made_from_a_scalar_is_its_own():
    total = xp.ones(2, "float32").sum()
    running = xp.asarray(total)
    running += 1
    assert (float(total), float(running)) == (2, 3)


@pytest.mark.parametrize(
    "join",
    [
        "xp.concatenate([x, number], axis=None)",
        "xp.concatenate((number, x, 1, np.int8(2), [True]), axis=None)",
        "xp.concatenate([x, number], axis=None, dtype='complex64')",
        "xp.concatenate([x, number], axis=None, out=xp.zeros(3, 'complex64'))",
        "xp.concatenate([number, 1], axis=None)",
        "xp.append(x, number)",
        "xp.hstack([x, number])",
        "xp.stack([x[0], number])",
        "xp.diff(x, prepend=number)",
    ],
)
def test_python_numbers_are_promoted_as_by_numpy(join):
    for dtype in ("int8", "float32"):
        for number in (3, 0.1, 2j, True):
            got, expected = (
                eval(join, {"xp": module, "np": np, "x": module.ones(2, dtype), "number": number})
                for module in (xp, np)
            )
            assert_agrees(got, expected)


def test_a_joined_integer_must_fit():
    with pytest.raises(OverflowError):
        xp.concat([xp.ones(2, "int8"), 300], axis=None)

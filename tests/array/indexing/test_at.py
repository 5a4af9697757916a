"""``ufunc.at``, on the kernels of both a CPU and a GPU."""

import numpy as np
import pytest

import pyocl as cl
import pyocl.array as xp
from pyocl._runtime import stream_for

pytestmark = pytest.mark.usefixtures("either_path")
rng = np.random.default_rng(0)
ROWS = rng.integers(-5, 5, 150)


def on_device(key):
    if isinstance(key, tuple):
        return tuple(map(on_device, key))
    return xp.asarray(key) if isinstance(key, np.ndarray) else key


def numbers(shape, dtype):
    """Small whole numbers, whose sums are exact in any order."""
    return rng.integers(1, 4, shape).astype(dtype)


def check(name, host, key, *b, part=...):
    x = xp.asarray(host)
    assert getattr(np, name).at(x[part], on_device(key), *on_device(b)) is None
    with np.errstate(all="ignore"):
        getattr(np, name).at(host[part], key, *b)
    np.testing.assert_array_equal(x.get(), host, err_msg=f"{name} at {key}")


@pytest.mark.thorough
def test_add_at_takes_every_kind_of_key():
    every, mask = slice(None), rng.random((5, 6, 7)) < 0.5
    for key in [
        ROWS,
        ROWS.reshape(10, 15),
        ROWS[:0],
        (every, ROWS),
        (..., ROWS),
        (ROWS, every, ROWS[::-1]),
        (ROWS[:9, None], ROWS[:20], 2),
        (slice(None, None, -2), None, [0, 0, 1]),
        mask,
        (every, mask[0, :, 0]),
        (1, slice(2, 5)),
        (1, 2, 3),
        (),
    ]:
        host = numbers((5, 6, 7), "f4")
        shape = host[key].shape
        check("add", host, key, numbers(shape, "f4"))
        check("add", host, key, numbers(shape[-1:], "f4"), part=np.s_[::-1, :, ::-1])


def test_integers_carry_and_other_functions_keep_the_order():
    check("subtract", numbers(5, "i8"), ROWS, rng.integers(-(2**40), 2**40, 150))
    check("copysign", numbers(5, "f4"), ROWS, rng.normal(size=150).astype("f4"))


def test_changed_indices_are_sorted_again_and_unchanged_ones_are_not():
    x, i, one = xp.zeros((5, 5), "f4"), xp.asarray(ROWS), np.float32(1)
    j, host = i.copy(), np.zeros((5, 5), "f4")
    for change in (*[None] * 6, i, j):
        if change is not None:
            change[:70] = 2
        xp.add.at(x, (i, j), one)
        np.add.at(host, (i.get(), j.get()), one)
    np.testing.assert_array_equal(x.get(), host)
    with cl.profile() as unchanged:
        xp.add.at(x, (i, j), one)
    with cl.profile() as new:
        xp.add.at(x, (i.copy(), j), one)
    assert "sort" not in str(unchanged)
    assert ("sort" in str(new)) != stream_for(None).traits.is_cpu


def test_an_error_leaves_the_array_as_it_was():
    x = xp.zeros(4, "f4")
    with pytest.raises(IndexError, match="index -5 is out"):
        xp.add.at(x, xp.asarray([0, -5]), np.float32(1))
    with pytest.raises(ValueError, match="shape"):
        xp.add.at(x, [0], x)
    with pytest.raises(ValueError, match="second operand"):
        xp.add.at(x, [0])
    with pytest.raises(ValueError, match="negative"):
        xp.power.at(x.view("i4"), [0], -1)
    with pytest.raises(ValueError, match="two results"):
        xp.modf.at(x, [0])
    assert not x.get().any()


def test_operands_are_read_before_the_writes():
    host = numbers(5, "f4")
    x = xp.asarray(host)
    before = x + 0
    xp.add.at(x, [1, 2, 3, 4, 4], x)
    np.testing.assert_array_equal(before.get(), host)
    np.add.at(host, [1, 2, 3, 4, 4], host.copy())
    np.testing.assert_array_equal(x.get(), host)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "dtype", "b"),
    [
        ("add", "i4", 1),
        ("add", "u1", -3),
        ("add", "f2", np.float16(0.1)),
        ("add", "c8", np.complex64(1 + 2j)),
        ("add", "i4", np.float32(1.5)),
        ("add", "?", True),
        ("maximum", "f4", np.where(ROWS == 0, np.nan, ROWS).astype("f4")),
        ("minimum", "i1", ROWS * 100),
        ("bitwise_xor", "i8", ROWS),
        ("less", "i4", ROWS),
        ("power", "i8", np.arange(150) % 2 + 1),
        ("negative", "f4", None),
    ],
)
def test_functions_and_dtypes(name, dtype, b):
    check(name, numbers(5, dtype), ROWS, *([] if b is None else [b]))


@pytest.mark.parametrize(
    ("extent", "columns"),
    [(1, 1), (5, 1), (200, 20), pytest.param(65_537, 1, marks=pytest.mark.thorough)],
)
def test_many_collisions(small, extent, columns):
    count = (600 if small else 70_001) // columns
    key = rng.integers(-min(extent, 300), min(extent, 300), count)
    check("add", numbers((extent, columns), "f4"), key, numbers((count, columns), "f4"))

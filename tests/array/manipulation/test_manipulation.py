"""Rearranging agrees with NumPy: in values, in what is a view, and in what is refused."""

import numpy as np
import pytest
from agreement import assert_agrees, shapes, twins, values
from hypothesis import given, settings, strategies as st

import pyocl as cl
import pyocl.array as xp
from pyocl.errors import ArgumentError, InvalidValue

axis = st.integers(-3, 2)
axes = axis | st.lists(axis, max_size=3).map(tuple)
counts = st.integers(0, 3)
extents = st.lists(st.sampled_from([-1, -1, 0, 1, 2, 2, 3, 4]), max_size=3).map(tuple)
order = st.sampled_from("CF")
cuts = st.integers(1, 3) | st.lists(st.integers(-4, 6), max_size=3)
widths = st.integers(0, 9) | st.tuples(counts, st.integers(0, 9))

ARGUMENTS = {
    "reshape": (extents, order),
    "ravel": (order,),
    "copy": (order,),
    "transpose": (st.none() | st.permutations(range(3)) | st.permutations([-1, 0]),),
    "moveaxis": (axes, axes),
    "swapaxes": (axis, axis),
    "expand_dims": (axes,),
    "squeeze": (st.none() | axis.map(lambda each: (each,)),),
    "atleast_1d": (),
    "atleast_2d": (),
    "flip": (st.none() | axes,),
    "fliplr": (),
    "flipud": (),
    "broadcast_to": (shapes(max_side=4),),
    "split": (cuts, axis),
    "array_split": (cuts, axis),
    "diagonal": (st.integers(-5, 5), axis, axis),
    "roll": (st.integers(-9, 9) | st.tuples(counts, counts), axis | st.tuples(axis, axis)),
    "tile": (counts | st.lists(counts, max_size=3),),
    "pad": (widths, st.sampled_from(["constant", "edge", "wrap", "reflect", "symmetric"])),
}


def numpys_reshape(host, shape, order="C"):
    """NumPy 2.1.0 takes no order by position."""
    return np.reshape(host, shape, order=order)


def compare(name, host, array, *arguments):
    try:
        theirs = numpys_reshape if name == "reshape" else getattr(np, name)
        expected = theirs(host, *arguments)
    except (ValueError, IndexError):
        with pytest.raises((ValueError, IndexError)):
            getattr(xp, name)(array, *arguments)
        return []
    got = getattr(xp, name)(array, *arguments)
    many = isinstance(expected, list)
    pairs = list(zip(got, expected, strict=True)) if many else [(got, expected)]
    for mine, numpys in pairs:
        assert_agrees(mine, numpys)
    return pairs


@pytest.mark.parametrize("name", ARGUMENTS)
@pytest.mark.parametrize("max_rank", [2, pytest.param(3, marks=pytest.mark.thorough)])
@given(data=st.data())
def test_one_array(name, max_rank, data):
    ranks = (name in ("roll", "pad"), max_rank)
    host, array = data.draw(twins("int32", shapes(*ranks, max_side=4)))
    arguments = [data.draw(each) for each in ARGUMENTS[name]]
    for got, expected in compare(name, host, array, *arguments):
        if got.size and host.ndim:
            assert (got._view.block is array._view.block) == np.shares_memory(expected, host)


@pytest.mark.thorough
@settings(max_examples=150)
@given(pair=twins("int32", shapes(1, 4, 1, 4)), data=st.data())
def test_reshape_is_a_view_exactly_when_numpys_is(pair, data):
    host, array = pair
    factors = [f for n in host.shape for f in ((2, 2) if n == 4 else (n,))]
    at = data.draw(st.integers(0, len(factors)))
    shape = (-1, *data.draw(st.permutations(factors))[:at])
    [(got, expected)] = compare("reshape", host, array, shape)
    assert (got._view.block is array._view.block) == np.shares_memory(expected, host)


@pytest.mark.parametrize("name", ["concatenate", "stack", "hstack", "vstack", "column_stack"])
@given(data=st.data())
def test_joining(name, data):
    shape = data.draw(shapes(0, 2, max_side=3))
    longer = st.sampled_from([shape, shape, (*shape[:-1], 2)])
    hosts, arrays = zip(
        *data.draw(st.lists(twins("int32", longer), min_size=1, max_size=3)), strict=True
    )
    where = {"concatenate": [st.none() | axis], "stack": [axis]}.get(name, [])
    compare(name, hosts, arrays, *map(data.draw, where))


@pytest.mark.thorough
def test_joining_promotes_uploads_and_fills_out():
    a, b = values("int8", (2, 3)), values("float32", (1, 3))
    assert_agrees(xp.concat([cl.asarray(a), b]), np.concatenate([a, b]))
    assert_agrees(xp.append(cl.asarray(a), 7), np.append(a, 7))
    out = cl.asarray(values("int32", 6))
    expected = np.roll(out.get(), 2)
    assert xp.concatenate([out[4:], out[:4]], out=out) is out
    assert_agrees(out, expected)


def test_joining_many_parts(either_path):
    host = np.arange(43 * 6, dtype="int32").reshape(43, 2, 3)

    def results(m):
        x = m.asarray(host)
        parts = [each.copy() if n % 2 else each for n, each in enumerate(x)]
        mixed = [*parts, x[0] + 1, x[1, ::-1], x[2].astype("int8"), x[3] > 20]
        return [
            m.array(parts),
            m.array([(each[1, 2], each[0, 1]) for each in parts], "float32"),
            m.stack(mixed, -1, dtype="float32"),
            m.hstack([each[:, : n % 4] for n, each in enumerate(parts)]),
            m.concatenate(mixed, None),
        ]

    for found, expected in zip(results(xp), results(np), strict=True):
        np.testing.assert_array_equal(found.get(), expected, strict=True)


@pytest.mark.parametrize("dtype", ["bool", "int16", "complex64", "u1, f4"])
def test_joining_many_parts_again_at_other_offsets(either_path, dtype):
    host = (np.arange(800).reshape(20, 40) % 7).astype(dtype)
    x = xp.asarray(host)
    for start in range(0, 40, 4):  # the later calls are replayed
        found, expected = (
            m.hstack([whole[::-1, start + n % 4 : start + 4] for n in range(35)])
            for m, whole in ((xp, x), (np, host))
        )
        np.testing.assert_array_equal(found.get(), expected, strict=True)


@pytest.mark.parametrize(
    "part", [lambda x: x.T, lambda x: 2 * x, lambda x: x.view("int32")], ids=["T", "2*", "int"]
)
def test_joining_many_parts_takes_no_temporaries(device_kernels, part):
    host = np.arange(20 * 64 * 64, dtype="float32").reshape(20, 64, 64)
    x, pool = xp.asarray(host), cl.memory_pool()
    pool.reset_peak()
    before = pool.in_use
    result = xp.stack([part(each) for each in x], dtype="float32").get()
    assert pool.peak - before < 1.5 * host.nbytes
    np.testing.assert_array_equal(result, np.stack([*map(part, host)], dtype="float32"))


def test_rolling_flat_and_padding_with_values():
    host = values("int32", (3, 4))
    assert_agrees(xp.roll(cl.asarray(host), 5), np.roll(host, 5))
    options = {"pad_width": ((1, 2), (2, 0)), "constant_values": ((1, 2), (3, 4))}
    assert_agrees(xp.pad(cl.asarray(host), **options), np.pad(host, **options))


def test_every_lossy_padding_warns():
    x = xp.zeros(3, "float32")
    for _ in range(8):
        with pytest.warns(RuntimeWarning, match="overflow"):
            assert xp.pad(x, 1, constant_values=1e300).tolist() == [np.inf, 0, 0, 0, np.inf]


def test_broadcasting_and_unstacking():
    host = values("int32", (3, 1))
    column, row = xp.broadcast_arrays(cl.asarray(host), host.T)
    assert_agrees(column, np.tile(host, 3))
    assert_agrees(xp.stack(xp.unstack(row, axis=1)), np.tile(host, 3))
    assert xp.broadcast_shapes((3, 1), 4, ()) == (3, 4)
    assert (xp.shape(row), xp.ndim([[1]]), xp.size(row), xp.size(row, -1)) == ((3, 3), 2, 9, 3)


def test_a_broadcast_view_is_read_only():
    wide = xp.broadcast_to(xp.zeros(3, "int32"), (2, 3))
    assert not wide.flags.writeable
    for write in (lambda: wide.set(1), lambda: wide.fill(1), lambda: wide.__setitem__(0, 1)):
        with pytest.raises(InvalidValue, match="read-only"):
            write()


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda m: m.reshape(4, -1), InvalidValue, r"6 elements do not fit shape \(4, -1\)"),
        (lambda m: m.reshape(-1, -1), InvalidValue, "one -1"),
        (lambda m: m.reshape(2.0, 3), ArgumentError, "integer"),
        (lambda m: m.T.reshape(6, copy=False), InvalidValue, "drop copy=False"),
        (lambda m: m.reshape(6, order="K"), InvalidValue, "use ravel"),
        (lambda m: m.squeeze(0), InvalidValue, "length 1"),
        (lambda m: m.transpose(0), InvalidValue, "each of the 2 axes"),
        (lambda m: m[0].mT, InvalidValue, "2 axes"),
        (lambda m: xp.flip(m, 2), np.exceptions.AxisError, "axis 2"),
        (lambda m: xp.concat([m, m.T]), InvalidValue, r"array 1 has shape \(3, 2\)"),
        (lambda m: xp.broadcast_to(m, (2**61, 2, 3)), InvalidValue, "63 bits"),
        (lambda m: xp.concat([]), InvalidValue, "at least one"),
        (lambda m: xp.concat([m], dtype=bool), ArgumentError, "astype"),
        (lambda m: xp.stack([m, m.to_device(cl.Queue())]), ArgumentError, "belongs to"),
        (lambda m: xp.split(m, 2, 1), InvalidValue, "array_split"),
        (lambda m: xp.pad(m, 1, "mirror"), InvalidValue, "edge"),
        (lambda m: xp.pad(m, (1, 2, 3)), InvalidValue, "pair"),
        (lambda m: xp.pad(m, -1), InvalidValue, "negative"),
    ],
)
def test_mistakes_raise(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(xp.zeros((2, 3), "int32"))

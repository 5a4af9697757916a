"""Indexing with integer arrays, masks and field names, and the functions built on it."""

import numpy as np
import pytest
from agreement import INTEGERS, assert_agrees, shapes, twins, values
from hypothesis import given, settings, strategies as st

import pyocl as cl
import pyocl.array as xp
from pyocl._engines.indexing import gather_scatter as gather
from pyocl.array._indexing import selection as _selection

PACKED = np.dtype([("tag", "u1"), ("count", "<u2")])
PARTICLE = np.dtype([("at", "f4", (3,)), ("id", "i4"), ("spin", [("up", "f4"), ("down", "f4")])])
thorough = pytest.mark.thorough


def pair(shape, dtype="int32"):
    host = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)
    return host, cl.asarray(host)


def on_device(key):
    entries = key if isinstance(key, tuple) else (key,)
    return tuple(cl.asarray(e) if isinstance(e, np.ndarray) else e for e in entries)


@st.composite
def keys(draw, shape):
    """A key for NumPy, and the same with some arrays as lists or on the device. Mostly valid."""
    rng, common = np.random.default_rng(draw(st.integers(0, 999))), draw(shapes(0, 2, 0, 4))
    entries, axis, has_ellipsis = [], 0, False
    while axis < len(shape) or not entries:
        kinds = ["array", "array", "mask", "slice", "int", "new", "...", "bool"]
        kind = rng.choice(kinds if axis < len(shape) else ["new", "bool"])
        extent = shape[axis] if axis < len(shape) else 0
        if kind == "array":
            own = [n if rng.random() < 0.7 else 1 for n in common[rng.random() < 0.2 :]]
            dtype = np.dtype(rng.choice([*INTEGERS, *["int64", "int32"] * 4]))
            high = max(1, extent + (rng.random() < 0.1))
            entry = rng.integers(-high * (dtype.kind == "i"), high, own).astype(dtype)
        elif kind == "mask":
            entry = np.array(rng.random(shape[axis : axis + rng.integers(4)]) < 0.6)
        elif kind == "slice":
            entry = draw(st.slices(extent)) if rng.random() < 0.5 else slice(None)
        elif kind == "int":
            entry = int(rng.integers(-extent, max(extent, 1)))
        elif kind == "..." and not has_ellipsis:
            entry, has_ellipsis = ..., True
        else:
            entry = bool(rng.random() < 0.8) if kind == "bool" else None
        entries.append(entry)
        if entry is ...:
            axis += int(rng.integers(len(shape) - axis + 1))
        elif entry is not None and kind != "bool":
            axis += entry.ndim if kind == "mask" else 1
    if not has_ellipsis and rng.random() < 0.3:
        entries = entries[:-1]

    def disguised(entry):
        if not isinstance(entry, np.ndarray) or rng.random() < 0.2:
            return entry
        if entry.size and rng.random() < 0.2:
            return entry.tolist()
        return cl.asarray(entry.T.copy()).T if rng.random() < 0.3 else cl.asarray(entry)

    return tuple(entries), tuple(map(disguised, entries))


@thorough
@settings(max_examples=500)
@given(st.data(), st.sampled_from(["float32", "float32", "uint8", "complex64"]))
def test_any_key_reads_and_writes_what_numpy_does(data, dtype):
    host, x = data.draw(twins(dtype, shapes(0, 4, data.draw(st.sampled_from([2, 1, 0])), 4)))
    host_key, key = data.draw(keys(host.shape))
    try:
        expected = host[host_key]
    except IndexError:
        with pytest.raises(IndexError):
            x[key]
        with pytest.raises(IndexError):
            x[key] = 1
        assert_agrees(x, host)
        return
    assert_agrees(x[key], expected)

    kept = np.shape(expected)[data.draw(st.integers(0, np.ndim(expected))) :]
    new = values(dtype, tuple(data.draw(st.sampled_from([n, n, 1])) for n in kept), 1)
    host[host_key] = new
    x[key] = cl.asarray(new) if data.draw(st.booleans()) else new
    assert_agrees(x, host)


ROWS = np.array([2, -1, 0, 2, 1])
MASK = np.arange(12).reshape(4, 3) % 5 < 2


@pytest.mark.parametrize(
    "key",
    [
        ROWS,
        (slice(None), ROWS.astype("int32")),
        (ROWS, ROWS[::-1]),
        (ROWS, slice(None), 1),
        (..., ROWS[:, None], ROWS),
        (np.array(1), np.array(-2)),
        MASK,
        (MASK, 3),
        (slice(None), MASK[0]),
        np.arange(60).reshape(4, 3, 5) % 3 == 0,
        True,
        (0, False),
        np.array([], int),
    ],
)
@pytest.mark.parametrize("place", [lambda key: key, on_device], ids=["host", "device"])
def test_everyday_keys(key, place):
    host, x = pair((4, 3, 5))
    assert_agrees(x[place(key)], host[key])
    new = -1 - pair(host[key].shape)[0]
    host[key] = x[place(key)] = new
    assert_agrees(x, host)


def test_an_array_index_copies_and_a_basic_one_does_not():
    host, x = pair((3, 4))
    copy, view = x[np.array(1)], x[np.int8(1)]
    x[1] = 7
    assert_agrees(copy, host[1])
    assert_agrees(view, np.full(4, 7, "int32"))


@pytest.mark.parametrize("place", [np.asarray, cl.asarray], ids=["host", "device"])
@pytest.mark.parametrize("bad", [5, -6, 2**40, -(2**63), 2**63 - 1])
def test_an_index_out_of_range_is_named_and_changes_nothing(place, bad):
    host, x = pair((4, 5))
    indices, message = place([0, 1, bad, 2]), f"index {bad} is out of bounds for axis 1 with size 5"
    for key in ((slice(None), indices), (place([0, 1, 2, 3]), indices), (slice(0), indices)):
        with pytest.raises(IndexError, match=message):
            x[key]
        with pytest.raises(IndexError, match=message):
            x[key] = -1
        with pytest.raises(IndexError, match=message):
            x[key] = [-1, -2, -3, -4]
    assert_agrees(x, host)


def test_indices_are_checked_apart_or_as_they_are_followed(monkeypatch):
    monkeypatch.setattr(_selection, "CHECKED_APART_BYTES", 0)
    host, x = pair((4, 64))
    stray = cl.asarray([1, 4])
    for key in (stray, (stray, 1), (stray, cl.asarray([0, 0]))):
        with pytest.raises(IndexError, match="index 4 is out of bounds for axis 0"):
            x[key]
        assert_agrees(x[cl.asarray(ROWS)], host[ROWS])
        assert_agrees(x[cl.asarray(ROWS), 1], host[ROWS, 1])


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda x: x[1.0], IndexError, "not float"),
        (lambda x: x["name"], IndexError, "not str"),
        (lambda x: x[[0.5]], IndexError, "float64.*astype"),
        (lambda x: x[cl.asarray(np.zeros(2, "f4"))], IndexError, "float32"),
        (lambda x: x[[True, False]], IndexError, "2 elements along axis 0.*has 4"),
        (lambda x: x[[0, 1], [0, 1, 2]], IndexError, r"\(2,\), \(3,\).*ix_"),
        (lambda x: x[MASK, 0], IndexError, "too many"),
        (lambda x: x[(True,) * 1000], IndexError, "too many indices: 1,000"),
        (lambda x: x[:0][cl.asarray([0])], IndexError, "index 0 .* size 0"),
        (lambda x: x[cl.asarray([0], queue=cl.Queue(x.queue.context))], TypeError, "belongs to"),
        (lambda x: x.__setitem__([0, 1], [1, 2]), ValueError, r"shape \(2,\) in shape \(2, 5\)"),
        (lambda x: x.__setitem__([0], 2**40), OverflowError, "int32"),
        (lambda x: xp.broadcast_to(x, (2, 4, 5)).__setitem__((0, 0), 1), ValueError, "read-only"),
        (lambda x: xp.take(x, [20]), IndexError, "index 20 .* size 20"),
        (lambda x: xp.take(x, [0], axis=2), np.exceptions.AxisError, "axis 2"),
        (lambda x: xp.take(x, [0], mode="drop"), ValueError, "wrap"),
        (lambda x: xp.take(x[:0], [0], axis=0, mode="wrap"), IndexError, "size 0"),
        (lambda x: xp.take_along_axis(x, [0]), ValueError, "needs 2 axes"),
        (lambda x: xp.take_along_axis(x, [[0], [1]]), IndexError, "outside axis 1"),
        (lambda x: xp.put_along_axis(x, cl.asarray([[1, 5]]), 0, 1), IndexError, "index 5"),
        (lambda x: xp.repeat(x, -1), ValueError, "-1"),
        (lambda x: xp.repeat(x, [1, -2, 3, 1], axis=0), ValueError, "-2"),
        (lambda x: xp.repeat(x, [2**62] * 4, axis=0), ValueError, "huge"),
        (lambda x: xp.repeat(x, [1, 2], axis=0), ValueError, "one count, or 4"),
        (lambda x: xp.repeat(x, 1.5), TypeError, "integers"),
        (lambda x: xp.compress([0, 0, 0, 0, 1], x, axis=0), IndexError, "index 4"),
    ],
)
def test_mistakes(action, error, message):
    host, x = pair((4, 5))
    with pytest.raises(error, match=message):
        action(x)
    assert_agrees(x, host)


@pytest.mark.parametrize("row", [(), (68,)], ids=["elements", "rows"])
@pytest.mark.parametrize("spacing", [1, 40], ids=["dense", "sparse"])
def test_the_last_of_repeated_indices_wins(row, spacing, small):
    count = (40 if row else 300) if small else 2_000 if row else 100_000
    host, x = pair((count // 4 * spacing, *row))
    chosen = np.random.default_rng(0).integers(-count // 4, count // 4, count) * spacing
    new = -1 - pair((count, *row))[0]
    host[chosen] = new
    x[cl.asarray(chosen)] = cl.asarray(new)
    assert_agrees(x, host)
    assert_agrees(x[cl.asarray(chosen)], host[chosen])
    host[chosen] = x[cl.asarray(chosen)] = 7
    assert_agrees(x, host)


def test_the_last_index_wins_in_a_reversed_view_on_a_gpu(device_kernels):
    rng, host = np.random.default_rng(0), np.zeros((9, 20), "int32")
    x, values = xp.asarray(host), np.arange(1, 91, dtype="int32").reshape(9, 10)
    columns = rng.integers(-10, 10, (9, 10))
    for key in ((4, columns), (np.arange(9)[:, None], columns)):
        x[::-1, ::-2][key] = xp.asarray(values)[::-1]
        host[::-1, ::-2][key] = values[::-1].copy()
        assert_agrees(x, host)


def test_more_indices_than_are_settled_at_once(monkeypatch):
    monkeypatch.setattr(gather, "MAX_CLAIMS", 10)
    monkeypatch.setattr(gather, "CPU_MIN_CHUNK", 1)
    host, x = pair((9, 68))
    chosen, new = np.arange(35) ** 2 % 9, -pair((35, 68))[0]
    host[chosen] = x[chosen] = new
    assert_agrees(x, host)


def test_values_and_indices_may_overlap_the_target():
    order = np.random.default_rng(0).permutation(300).astype("int32")
    host, x = order.copy(), cl.asarray(order)
    host[order] = host.copy()
    x[order] = x
    assert_agrees(x, host)
    host[host.copy()] = x[x] = order
    assert_agrees(x, host)
    host[order < 299] = host[1:].copy()
    x[cl.asarray(order < 299)] = x[1:]
    assert_agrees(x, host)


@thorough
def test_a_mask_may_overlap_its_target():
    host = np.arange(3000) % 7 < 3
    x = cl.asarray(host)
    host[host[::-1].copy()] = x[x[::-1]] = False
    assert_agrees(x, host)


@thorough
def test_values_are_converted_as_in_numpy():
    host, x = pair(6)
    for new in (2.9, [-1.5, 3.5], np.array([[[4.5, 5.5]]], "float32"), True):
        host[[1, 4]] = new
        x[[1, 4]] = cl.asarray(new) if isinstance(new, np.ndarray) else new
        assert_agrees(x, host)


@thorough
def test_lists_of_device_arrays_stay_on_the_device(monkeypatch):
    _, x = pair(4)
    with monkeypatch.context() as patch:
        patch.setattr(cl.Array, "__array__", None)
        x[[x[1], 0]] = [x[3], 9.5]
    assert_agrees(x, np.array([9, 3, 2, 3], "int32"))


@thorough
@pytest.mark.parametrize("key", [slice(2), [0, 1], np.arange(4) < 2])
def test_a_fused_function_may_overwrite_what_it_has_read(key):
    host, x = pair(4)

    @xp.fuse
    def shifted(y):
        total = y + x
        x[on_device(key)] = [7, 8]
        return total

    assert_agrees(shifted(x.copy()), host + host)
    host[key] = [7, 8]
    assert_agrees(x, host)


def test_host_indices_and_masks_with_one_value_do_not_wait(run_python):
    code = """
        queue = cl.current_queue()
        x, mask = cl.asarray(np.arange(6, dtype="i4")), cl.asarray(np.arange(6) < 2)
        gate = cl.UserEvent()
        queue.barrier(wait_for=[gate])
        x[mask] = 9
        x[2] = 8
        chosen, new = np.array([4, 4]), np.array([1, 7], "i4")
        x[chosen] = new
        chosen[:] = new[:] = 0
        picked = x[[0, 2, 4, 5]]
        gate.complete()
        print(*picked.get())
    """
    assert run_python(code, timeout=60).split() == ["9", "8", "7", "5"]


@thorough
@pytest.mark.parametrize("dtype", [PACKED, PARTICLE, np.dtype("float16"), np.dtype("complex64")])
def test_any_dtype_is_moved(dtype):
    host = (np.arange(8 * dtype.itemsize) % 61).astype("u1").view(dtype)
    x, mask = cl.asarray(host), np.arange(8) % 3 == 0
    for key in (np.array([5, 0, -1]), mask):
        assert_agrees(x[on_device(key)], host[key])
        x[on_device(key)] = host[key] = host[1:4].copy()
        x[on_device(key)] = host[key] = host[4]
        assert_agrees(x, host)


def test_a_field_is_a_view():
    host = np.arange(30, dtype="f4").view(PARTICLE)
    x = cl.asarray(host)
    for each in (host, x):
        each["id"] = 3
        each["at"][[1, 3], 2] = [-1, -2]
        each[2]["spin"]["down"] = 0.5
    assert_agrees(x, host)
    assert_agrees(x["at"], host["at"])
    with pytest.raises(ValueError, match=r"no field 'mass'.*at, id, spin"):
        x["mass"]
    with pytest.raises(ValueError, match="align=True"):
        cl.asarray(np.zeros(2, PACKED))["count"]


def test_the_functions():
    host, x = pair((4, 5))
    lines, counts = host * 7 % 3 - 1, np.array([0, 3, 0, 0, 2])
    assert_agrees(xp.take(x, cl.asarray(ROWS), axis=1), np.take(host, ROWS, axis=1))
    assert_agrees(xp.take_along_axis(x, cl.asarray(lines)), np.take_along_axis(host, lines, -1))
    assert_agrees(xp.repeat(x, cl.asarray(counts), axis=1), np.repeat(host, counts, axis=1))
    assert_agrees(xp.compress([0, 2, 1], x, axis=0), np.compress([0, 2, 1], host, axis=0))
    assert_agrees(x[xp.ix_(MASK[:, 0], [4, 0])], host[np.ix_(MASK[:, 0], [4, 0])])
    xp.put_along_axis(x, cl.asarray(lines), -host, 1)
    np.put_along_axis(host, lines, -host, 1)
    assert_agrees(x, host)


@thorough
@settings(max_examples=120)
@given(st.data(), twins("float32", shapes(1, 3, 1, 5)), st.integers(0, 99))
def test_the_functions_agree_with_numpy(data, both, seed):
    (host, x), rng = both, np.random.default_rng(seed)
    axis = data.draw(st.none() | st.integers(-host.ndim, host.ndim - 1))
    extent = host.size if axis is None else host.shape[axis]
    place = data.draw(st.sampled_from([cl.asarray, np.asarray]))

    mode = data.draw(st.sampled_from(["raise", "wrap", "clip"]))
    reach = extent * (1 if mode == "raise" else 3)
    chosen = rng.integers(-reach, reach, data.draw(shapes(0, 2, 0, 3)))
    expected = np.take(host, chosen, axis, mode=mode)
    assert_agrees(xp.take(x, place(chosen), axis, mode=mode), expected)

    counts = rng.integers(0, 4, data.draw(st.sampled_from([(), 1, extent])))
    assert_agrees(xp.repeat(x, place(counts), axis), np.repeat(host, counts, axis))

    shape = [4] if axis is None else [rng.choice([1, n, n]) for n in host.shape]
    shape[axis or 0] = rng.integers(5)
    lines = rng.integers(-extent, extent, shape)
    expected = np.take_along_axis(host, lines, axis)
    assert_agrees(xp.take_along_axis(x, place(lines), axis), expected)
    host, new = host.copy(), values("float32", expected.shape, seed)
    np.put_along_axis(host, lines, new, axis)
    xp.put_along_axis(x, place(lines), place(new), axis)
    assert_agrees(x, host)


def test_repeat_with_long_runs_and_long_gaps(small):
    size = 200 if small else 100_000
    host, x = pair(size)
    counts = np.where((host > size // 4) & (host < size // 2), 0, host % 3)
    counts[-2] = size
    assert_agrees(xp.repeat(x, counts), np.repeat(host, counts))


@pytest.mark.gpu_only
def test_more_than_four_billion_elements():
    size = 2**32 + 5
    x, far = xp.zeros(size, dtype="uint8"), np.array([3, 2**31 + 1, -2, 2**32 + 3])
    x[cl.asarray(far)] = np.array([1, 2, 3, 4], "uint8")
    assert_agrees(x[far], np.array([1, 2, 4, 4], "uint8"))
    rows = x[None][cl.asarray([-1])]
    assert_agrees(rows[0, far], np.array([1, 2, 4, 4], "uint8"))
    del rows
    halves = x[1:].reshape(2, -1)[:, 1:][[1, 0]]
    assert_agrees(halves[[1, 0], [1, -2]], np.array([1, 4], "uint8"))


def test_an_empty_mask_selects_nothing_from_any_length():
    host = np.arange(6, dtype="int32").reshape(2, 3)
    array, empty = cl.asarray(host), np.zeros(0, bool)
    for mask in (empty, cl.asarray(empty)):
        assert_agrees(array[mask], host[empty])
        array[:, mask] = 7
    assert_agrees(array, host)

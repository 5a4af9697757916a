import numpy as np
import pytest
from hypothesis import given, strategies as st

import pyocl as cl
from pyocl._core.memory.boxes import Side, cut


def contents(buffer, like):
    out = np.empty_like(like)
    cl.current_queue().read(buffer, out)
    return out


@st.composite
def placed(draw, shape):
    """Numbered elements, and slices that pick ``shape`` out of them."""
    key, outer = [], []
    for length in shape:
        start, step = draw(st.integers(0, 2)), draw(st.integers(1, 2))
        key.append(slice(start, start + length * step, step))
        outer.append(start + (length - 1) * step + 1 + draw(st.integers(0, 2)))
    return np.arange(np.prod(outer), dtype="int16").reshape(outer), tuple(key)


SHAPES = st.lists(st.integers(1, 3), min_size=1, max_size=4)
PAIRS = SHAPES.flatmap(lambda shape: st.tuples(placed(shape), placed(shape)))


@given(PAIRS, st.sampled_from("CF"))
def test_transfers_agree_with_numpy(pair, order):
    queue, ((a, in_a), (b, in_b)) = cl.current_queue(), pair
    b = -b
    first, second = cl.Buffer.from_host(a), cl.Buffer.from_host(b)
    source, target = first.region("int16", a.shape)[in_a], second.region("int16", b.shape)[in_b]
    host, expected = b.copy(order), b.copy()
    expected[in_b] = a[in_a]
    queue.read(source, host[in_b])
    queue.copy(source, target)
    assert host.tolist() == contents(second, b).tolist() == expected.tolist()
    queue.write(source, b.copy(order)[in_b], blocking=False)
    queue.fill(target, 7)
    a[in_a], expected[in_b] = b[in_b], 7
    assert contents(first, a).tolist() == a.tolist()
    assert contents(second, b).tolist() == expected.tolist()


@given(PAIRS, st.integers(0, 30))
def test_copies_within_one_buffer_may_overlap(pair, shift):
    queue, ((a, in_a), (b, in_b)) = cl.current_queue(), pair
    flat = np.arange(max(a.size, shift + b.size), dtype="int16")
    buffer = cl.Buffer.from_host(flat)
    source = buffer.region("int16", a.shape)[in_a]
    target = buffer.region("int16", b.shape, offset=2 * shift)[in_b]
    queue.copy(source, target)
    flat[shift : shift + b.size].reshape(b.shape)[in_b] = a[in_a]
    assert contents(buffer, flat).tolist() == flat.tolist()


def test_a_halo_is_one_command(queue):
    grid = np.arange(60, dtype="float32").reshape(3, 4, 5)
    region = cl.Buffer.from_host(grid).region("float32", grid.shape)
    for key in (np.s_[..., 0], np.s_[:, 0], np.s_[:2, 1:3, 1:4], np.s_[2, 3, 4]):
        out = np.empty_like(grid[key])
        assert queue.read(region[key], out).command_type == cl.CommandType.READ_BUFFER_RECT
        assert out.tolist() == grid[key].tolist()
    assert len(list(cut((9, 9, 9), 4, Side(0, (400, 40, 4)), Side(0, (324, 36, 4))))) == 1
    queue.read(region[3:], np.empty((0, 4, 5), "float32"))


def test_sub_buffers_of_one_parent(queue, device):
    step = device.mem_base_addr_align // 8
    host = np.arange(step, dtype="int16")
    whole = cl.Buffer.from_host(host)
    low, high = (whole.sub_buffer(at, step).region("int16", (2, 4)) for at in (0, step))
    queue.copy(high[:, 1:], low[:, :3])
    host[:8].reshape(2, 4)[:, :3] = host[step // 2 :][:8].reshape(2, 4)[:, 1:]
    assert contents(whole, host).tolist() == host.tolist()


def test_mistakes_are_named(queue):
    buffer = cl.Buffer(48)
    region, host = buffer.region("int32", (3, 4)), np.zeros((3, 4), "int32")
    for command, error, words in [
        (lambda: buffer.region("int32", (4, 4)), cl.InvalidValue, "48 bytes"),
        (lambda: region[3], IndexError, "length 3"),
        (lambda: region[0, 0, 0], IndexError, "too many"),
        (lambda: region[::-1], cl.InvalidValue, "positive steps"),
        (lambda: region[[0, 1]], cl.InvalidValue, "integers and slices"),
        (lambda: queue.read(region[1:9], host), cl.ArgumentError, r"\(2, 4\)"),
        (lambda: queue.write(region, host.astype("float32")), cl.ArgumentError, "float32"),
        (lambda: queue.read(region, host[::-1]), cl.ArgumentError, "reversed"),
        (lambda: queue.read(region, host, offset=4), cl.ArgumentError, "slice it"),
        (lambda: queue.copy(region, cl.Buffer(48)), cl.ArgumentError, "buffer.region"),
        (lambda: queue.copy(cl.Buffer(48), region), cl.ArgumentError, "same kind"),
        (lambda: queue.fill(region, 0.5), cl.ArgumentError, "int32 holds"),
        (lambda: queue.fill(buffer, 0, shape=(2, 2)), cl.ArgumentError, "buffer.region"),
    ]:
        with pytest.raises(error, match=words):
            command()
    buffer.release()
    with pytest.raises(cl.ReleasedError):
        queue.read(region, host)

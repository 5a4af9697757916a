import numpy as np
import pytest

import pyocl as cl
from pyocl._core.devices.platform import has_version


def contents(buffer, dtype="int32"):
    out = np.empty(buffer.nbytes // np.dtype(dtype).itemsize, dtype)
    cl.current_queue().read(buffer, out)
    return out.tolist()


def test_write_copy_fill_read(queue):
    first, second = cl.Buffer(24), cl.Buffer.from_host(np.zeros(6, "int32"))
    queue.fill(first, np.int32(-1))
    queue.write(first, np.array([1, 2], "int32"), offset=4)
    queue.copy(first, second, 12, target_offset=8)
    queue.fill(first, 0, offset=20)
    assert contents(first) == [-1, 1, 2, -1, -1, 0]
    assert contents(second) == [0, 0, -1, 1, 2, 0]
    out = bytearray(4)
    event = queue.read(second, out, blocking=False, offset=16)
    event.wait()
    assert (event.done, event.status, out) == (True, cl.ExecutionStatus.COMPLETE, b"\2\0\0\0")
    assert (event.command_type, event.queue) == (cl.CommandType.READ_BUFFER, queue)


@pytest.mark.parametrize(
    "host",
    [
        np.arange(12, dtype="int32")[::2],
        np.arange(6, dtype="int32").reshape(2, 3).T,
        np.arange(6, dtype=">i4"),
        np.broadcast_to(np.int32(3), 6),
    ],
)
def test_sources_go_in_c_order_by_value(queue, host):
    buffer = cl.Buffer(24)
    queue.write(buffer, host, blocking=False)
    assert contents(buffer) == contents(cl.Buffer.from_host(host)) == host.ravel().tolist()


@pytest.mark.parametrize(
    "out", [np.zeros(4, "int32")[::2], b"12345678", [0, 0], np.zeros(1, object), np.zeros(2, ">i4")]
)
def test_targets_that_would_lose_the_result_are_refused(queue, out):
    with pytest.raises(cl.ArgumentError, match="out"):
        queue.read(cl.Buffer(8), out)


def test_ranges_are_checked(queue):
    buffer = cl.Buffer(16)
    for command in (
        lambda: queue.read(buffer, np.zeros(5, "int32")),
        lambda: queue.write(buffer, b"abcd", offset=13),
        lambda: queue.write(buffer, b"abcd", offset=-1),
        lambda: queue.copy(cl.Buffer(17), buffer),
        lambda: queue.fill(buffer, np.int8(1), nbytes=17),
        lambda: buffer.sub_buffer(0, 17),
    ):
        with pytest.raises(cl.InvalidValue, match="16 bytes"):
            command()
    with pytest.raises(cl.MemCopyOverlap):
        queue.copy(buffer, buffer, 8, target_offset=4)
    with pytest.raises(cl.InvalidValue, match="multiples"):
        queue.fill(buffer, np.int32(1), offset=2)
    with pytest.raises(cl.ArgumentError, match=r"np.float32\(1.5\)"):
        queue.fill(buffer, 1.5)
    assert queue.read(buffer, np.zeros(0)).done


def test_sizes_are_checked():
    for nbytes in (0, -1):
        with pytest.raises(cl.InvalidBufferSize):
            cl.Buffer(nbytes)
    for nbytes in (2**50, 2**70):
        with pytest.raises(MemoryError, match="split the data"):
            cl.Buffer(nbytes)
    with pytest.raises(cl.ArgumentError, match="integer"):
        cl.Buffer(4.0)


def test_sub_buffers(queue, device):
    step = device.mem_base_addr_align // 8
    whole = cl.Buffer.from_host(np.zeros(3 * step, "uint8"))
    inner = whole.sub_buffer(step, 2 * step).sub_buffer(step, 2)
    queue.write(inner, b"\1\2")
    assert contents(whole, "uint8")[2 * step - 1 : 2 * step + 3] == [0, 1, 2, 0]
    assert (inner.parent, inner.offset, inner.nbytes) == (whole, 2 * step, 2)
    with pytest.raises(cl.MisalignedSubBufferOffset, match=str(step)):
        whole.sub_buffer(4, 4)


def test_another_context_is_named(queue, device, context):
    other = cl.Context(device)
    for command in (
        lambda: queue.fill(cl.Buffer(4, context=other), 0),
        lambda: queue.marker([cl.Queue(other).marker()]),
    ):
        with pytest.raises(cl.ArgumentError) as caught:
            command()
        assert repr(other) in str(caught.value)
        assert repr(context) in str(caught.value)


def test_flags_reach_the_driver():
    buffer = cl.Buffer(4, access="read", host_access="write", pinned=True)
    expected = cl.MemoryFlags.READ_ONLY | cl.MemoryFlags.HOST_WRITE_ONLY
    assert cl.Buffer.flags.ask(buffer) == buffer.flags == expected | cl.MemoryFlags.ALLOC_HOST_PTR
    with pytest.raises(cl.InvalidValue, match="'read_write'"):
        cl.Buffer(4, access="r")
    with pytest.raises(cl.InvalidValue, match="copy=False"):
        cl.Buffer.from_host(np.zeros(1), copy=False, pinned=True)


def test_properties(device):
    if not has_version(device.platform, 3, 0):
        with pytest.raises(cl.UnsupportedError):
            cl.Buffer(4, properties=[])
        return
    buffer = cl.Buffer.from_host(np.int32([5]), properties=[])
    assert (contents(buffer), any(buffer.properties)) == ([5], False)
    with pytest.raises(cl.InvalidValue, match="names and values"):
        cl.Buffer(4, properties=[0x7777])


@pytest.mark.parametrize("to_host", [False, True])
def test_migration_keeps_the_contents(queue, to_host):
    buffers = [cl.Buffer.from_host(np.int32([n])) for n in range(2)]
    event = queue.migrate(*buffers, to_host=to_host)
    event.wait()
    is_skipped = queue.context._quirks.migrates_unsafely
    assert event.command_type.name == ("MARKER" if is_skipped else "MIGRATE_MEM_OBJECTS")
    assert [contents(buffer) for buffer in buffers] == [[0], [1]]
    queue.migrate(buffers[0], discard=True).wait()
    with pytest.raises(cl.ArgumentError, match="argument 2"):
        queue.migrate(buffers[0], np.zeros(1))


def test_every_command_takes_a_sub_buffer(run_python):
    run_python("""
        queue = cl.current_queue()
        step = queue.device.mem_base_addr_align // 8
        wholes = [cl.Buffer.from_host(np.zeros(2 * step, "uint8")) for _ in range(2)]
        first, second = (whole.sub_buffer(step, 8) for whole in wholes)
        queue.fill(first, np.uint8(1))
        queue.write(first.region("uint8", (2, 4))[:, 1], np.uint8([2, 3]))
        queue.migrate(first, second)
        queue.copy(first, second)
        queue.copy(first.region("uint8")[1::4], second.region("uint8")[::4])
        with second.map(offset=7) as view:
            view += 3
        out = np.empty((2, 8), "uint8")
        queue.read(second.region("uint8"), out[0])
        queue.read(wholes[1], out[1], offset=step)
        assert out.tolist() == [[2, 2, 1, 1, 3, 3, 1, 4]] * 2, out
    """)


def test_parts_of_unaligned_host_memory(queue, device):
    step = device.mem_base_addr_align // 8
    host = np.zeros(4 * step, "uint8")
    whole = cl.Buffer.from_host(host[-host.ctypes.data % step + 16 :][: 2 * step], copy=False)
    first, second = whole.sub_buffer(0, 2), whole.sub_buffer(step, 2)
    queue.fill(second, np.uint8(3))
    queue.copy(second, first, 1, target_offset=1)
    assert contents(first, "uint8") == [0, 3]


@pytest.mark.gpu_only
@pytest.mark.parametrize("recorded", [False, True])
def test_fills_reach_beyond_4_gib(queue, device, recorded):
    nbytes = 2**32 + 5
    if device.max_mem_alloc_size < nbytes:
        pytest.skip("needs a buffer of 4 GiB")
    buffer, commands = cl.Buffer(nbytes), cl.Recording() if recorded else queue
    commands.fill(buffer, np.uint8(1))
    commands.fill(buffer, np.uint8(2), offset=2**31 - 1, nbytes=2)
    commands.fill(buffer, np.uint8(3), offset=2**32 + 3, nbytes=1)
    if recorded:
        commands.replay()
    seen = np.zeros((3, 4), "uint8")
    for row, offset in zip(seen, (2, 2**31 - 2, 2**32 + 1), strict=True):
        queue.read(buffer, row, offset=offset)
    assert seen.tolist() == [[1, 1, 1, 1], [1, 2, 2, 1], [1, 1, 3, 1]]


def test_a_driver_that_crashes_in_migrations_is_given_none(run_python):
    printed = run_python("""
        from pyocl._core.devices import quirks
        named = quirks.named
        quirks.named = lambda name: named(name)._replace(migrates_unsafely=True)
        event = cl.current_queue().migrate(cl.Buffer(4), to_host=True)
        event.wait()
        print(event.command_type.name)
    """)
    assert printed == "MARKER\n"

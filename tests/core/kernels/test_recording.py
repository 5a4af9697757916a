"""Record and replay, through the driver's command buffers and through the loop."""

import gc

import numpy as np
import pytest

import pyocl as cl
from pyocl._core.devices import quirks
from pyocl._core.kernels import command_buffer


@pytest.fixture(params=["command buffer", "loop"])
def recording(request, monkeypatch, queue):
    regardless = queue.context._quirks._replace(replays_slowly=False)
    monkeypatch.setattr(quirks, "of", lambda platform: regardless)
    if request.param == "loop":
        monkeypatch.setattr(command_buffer, "properties_for", lambda queue: None)
    elif command_buffer.properties_for(queue) is None:
        pytest.skip("the driver has no command buffers of a version that we know")
    with cl.Recording() as made:
        yield made


@pytest.fixture(scope="module")
def affine():
    return cl.Program("""kernel void affine(global int *x, int a, int b, local int *tile) {
        tile[get_local_id(0)] = a * x[get_global_id(0)];
        x[get_global_id(0)] = tile[get_local_id(0)] + b;
    }""").affine


def record(recording, affine, x, a, b, size=4):
    recording.launch(affine, x, a, b=b, tile=cl.local(2), global_size=size, local_size=2)


def test_commands_replay_in_order_with_their_own_arguments(recording, affine, queue, request):
    x, saved = (cl.asarray(np.zeros(4, "int32")) for _ in range(2))
    other = cl.asarray(np.zeros(4, "int32"))
    record(recording, affine, x, 2, 1)
    record(recording, affine, x, 3, 0, size=2)
    record(recording, affine, x, 9, 9, size=0)
    recording.copy(x, saved)
    recording.fill(saved[3:], 7)
    recording.copy(cl.Buffer.from_host(np.int32([-1, -2])), saved.buffer, 4, source_offset=4)
    gc.collect()
    assert x.get().tolist() == [0] * 4
    for _ in range(3):
        recording.replay()
        affine(other, 1, 5, cl.local(2), global_size=4, local_size=2)
    assert saved.get().tolist() == [-2, 129, 7, 7]
    assert other.get().tolist() == [15] * 4
    assert recording.uses_command_buffer == ("command buffer" in request.node.name)
    recording.fill(x.buffer, np.int32(1))
    recording.replay().wait()
    assert (x.get().tolist(), saved.get()[2]) == ([1] * 4, 15)


def test_wait_for_and_the_event(recording, affine):
    x, gate = cl.asarray(np.zeros(4, "int32")), cl.UserEvent()
    recording.replay().wait()
    record(recording, affine, x, 1, 1)
    record(recording, affine, x, 5, 0)
    event = recording.replay(wait_for=gate)
    assert not event.done
    gate.complete()
    recording.release()
    event.wait()
    assert x.get().tolist() == [5] * 4
    with pytest.raises(cl.ReleasedError):
        recording.replay()


@pytest.mark.parametrize("replays_before", [0, 1])
def test_released_or_mapped_arguments_are_noticed(recording, affine, replays_before):
    buffer = cl.Buffer(16)
    record(recording, affine, cl.Buffer.from_int_ptr(buffer.int_ptr), 1, 1)
    record(recording, affine, buffer, 1, 1)
    for _ in range(replays_before):
        recording.replay()
    with buffer.map("int32"), pytest.raises(cl.InvalidOperation, match="mapped"):
        recording.replay()
    buffer.release()
    with pytest.raises(cl.ReleasedError):
        recording.replay()


def test_arrays_of_another_queue_are_kept_in_step(recording, affine):
    x = cl.asarray(np.zeros(4, "int32"), queue=cl.Queue())
    record(recording, affine, x, 2, 1)
    for _ in range(3):
        x.set(x.get() + 1)
        recording.replay()
    assert x.get().tolist() == [21] * 4


def test_commands_are_checked_when_recorded(affine, device):
    recording, x = cl.Recording(), cl.asarray(np.zeros(4, "int32"))
    for mistake, match in [
        (lambda: record(recording, affine, x, 0.5, 1), "whole number"),
        (lambda: recording.launch("affine", global_size=1), "pyocl.Kernel"),
        (lambda: recording.copy(x, x[:2]), "shape and dtype"),
        (lambda: recording.copy(x[1:], x[:-1]), "share"),
        (lambda: recording.fill(x, 2.5), "2.5"),
        (lambda: recording.fill(x, np.int64(2**40)), "int32"),
        (lambda: recording.fill(x[::2], 0), "contiguous"),
        (lambda: recording.fill(cl.Buffer(4), 0, nbytes=8), "do not fit"),
        (lambda: recording.fill(cl.Buffer(4, context=cl.Context(device)), 0), "belongs to"),
    ]:
        with pytest.raises(cl.Error, match=match):
            mistake()
    assert repr(recording) == "<pyocl.Recording of 0 commands>"

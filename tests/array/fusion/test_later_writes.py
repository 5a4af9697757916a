"""A pending array has the values that its inputs had at its own statement, whatever follows."""

import itertools
import sys
import threading

import numpy as np
import pytest
from agreement import assert_agrees

import pyocl as cl
import pyocl.array as xp
from pyocl import blas, solvers, sparse
from pyocl._core.memory.host_memory import works_in_host_memory


def is_pending(x):
    return bool(x._view.block.step)


@pytest.fixture(scope="module")
def program():
    return cl.Program("kernel void put(global float *x) { x[get_global_id(0)] = 9; }")


def launched_before(state, program):
    program.put(state, global_size=3), state.fill(1)
    return lambda: program.put(state, global_size=3)


def recorded(command):
    def writer(state, program):
        recording = cl.Recording()
        command(recording, state[:], program)
        return recording.replay

    return writer


def through_buffer(command):
    def writer(state, program):
        buffer = state.buffer
        return lambda: command(buffer, state.queue, program)

    return writer


def mapped(buffer, queue, program):
    with buffer.map("float32") as view:
        view[:] = 9


def through_numpy(state, program):
    if not works_in_host_memory(state.queue):
        return lambda: state.set([9, 9, 9])
    host = np.asarray(state, copy=False)
    return lambda: (state.queue.finish(), host.fill(9))


def on_another_queue(state, program):
    other = cl.Queue(state.queue.context)
    return lambda: program.put(state, global_size=3, queue=other)


def identity():
    return sparse.asmatrix((np.ones(3, "float32"), np.arange(3), np.arange(4)), shape=(3, 3))


def nines():
    return xp.full(3, 9, "float32")


WRITERS = {
    "kernel": lambda state, program: lambda: program.put(state, global_size=3),
    "kernel on a view": lambda state, program: lambda: program.put(state[:], global_size=3),
    "kernel again": launched_before,
    "bound kernel": lambda state, program: program.put.bind(state, global_size=3),
    "buffer taken inside": lambda state, _: lambda: state.queue.fill(state.buffer, np.float32(9)),
    "assignment": lambda state, _: lambda: state.set(9),
    "slice": lambda state, _: lambda: state.__setitem__(slice(None, None, -1), nines()),
    "host data": lambda state, _: lambda: state.set(np.full(3, 9, "float32")),
    "index array": lambda state, _: lambda: state.__setitem__([2, 1, 0], 9),
    "+=": lambda state, _: lambda: state.__iadd__(8),
    "out=": lambda state, _: lambda: xp.multiply(nines(), 1, out=state),
    "fuse's out=": lambda state, _: lambda: xp.fuse(lambda x: (x + 8, x))(state, out=(state, None)),
    "kernel on another queue": on_another_queue,
    "mask": lambda state, _: lambda: state.__setitem__(state > 0, 9),
    "scale": lambda state, _: lambda: blas.scale(9, state),
    "axpy": lambda state, _: lambda: blas.axpy(8, xp.ones(3, "float32"), state),
    "scan": lambda state, _: lambda: xp.cumsum(xp.asarray([9, 0, 0], "float32"), out=state),
    "product": lambda state, _: lambda: xp.matmul(xp.eye(3, dtype="float32"), nines(), out=state),
    "sparse": lambda state, _: lambda: identity().apply(nines(), out=state),
    "recorded launch": recorded(lambda r, x, program: r.launch(program.put, x, global_size=3)),
    "recorded fill": recorded(lambda r, x, _: r.fill(x, 9)),
    "recorded copy": recorded(lambda r, x, _: r.copy(nines(), x)),
    "kernel on a buffer": through_buffer(lambda b, _, program: program.put(b, global_size=3)),
    "fill": through_buffer(lambda b, queue, _: queue.fill(b, np.float32(9))),
    "write": through_buffer(lambda b, queue, _: queue.write(b, np.full(3, 9, "float32"))),
    "map": through_buffer(mapped),
    "NumPy": through_numpy,
}


@pytest.mark.parametrize("how", ["plain", "prepared late", "fused argument", "fused capture"])
@pytest.mark.parametrize("name", WRITERS)
def test_a_write_to_what_was_read_keeps_its_place(name, how, program):
    state = xp.ones(3, "float32")
    write = None if how == "prepared late" else WRITERS[name](state, program)

    def function(x):
        before = x + (state if how == "fused capture" else x)
        (write or WRITERS[name](state, program))()
        return 100 * before + state

    argument = xp.ones(3, "float32") if how == "fused capture" else state
    assert (xp.fuse(function) if "fused" in how else function)(argument).tolist() == [209] * 3


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.sort(),
        lambda x: xp.random.default_rng(1).random(dtype="float32", out=x),
        pytest.param(lambda x: xp.random.default_rng(1).shuffle(x), marks=pytest.mark.thorough),
    ],
)
def test_a_reordering_or_a_random_fill(write):
    host = np.arange(16, 0, -1, dtype="float32")
    x = xp.asarray(host)
    doubled = x + x
    assert is_pending(doubled)
    write(x)
    assert_agrees(doubled, host + host)
    assert x.tolist() != host.tolist()


def test_memory_that_numpy_lends_is_read_at_once(queue):
    if not works_in_host_memory(queue):
        pytest.skip("the device has its own memory")
    host = np.asarray(xp.ones(3, "float32"), copy=False)
    x, kept = xp.asarray(host, copy=False), []
    assert not is_pending(x + x)

    @xp.fuse
    def fails(x):
        kept.append(x + x)
        raise KeyError

    with pytest.raises(KeyError):
        fails(x)
    assert not is_pending(kept[0]) and not is_pending(x + x)


@pytest.mark.parametrize("write", ["y[...] = 5", "y.set(np.full(3, 5, 'float32'))", "y += 4"])
def test_two_arrays_in_the_same_host_memory_within_fuse(queue, write):
    if not works_in_host_memory(queue):
        pytest.skip("the device has its own memory")
    host = np.asarray(xp.ones(3, "float32"), copy=False)

    @xp.fuse
    def doubled_before(x, y):
        doubled = x + x
        exec(write, {"y": y, "np": np})
        return doubled

    x, y = (xp.asarray(host, copy=False) for _ in range(2))
    assert (doubled_before(x, y).tolist(), y.tolist()) == ([2] * 3, [5] * 3)


def test_a_write_by_pyopencl():
    pytest.importorskip("pyopencl")
    from pyocl.interop import to_pyopencl

    x = xp.ones(3, "float32", queue=cl.Queue(cl.Context(cl.current_queue().device)))
    before = x + x
    theirs = to_pyopencl(x)
    between = x + x
    theirs.set(np.full(3, 9, "float32"))
    assert (before.tolist(), between.tolist(), x.tolist()) == ([2] * 3, [2] * 3, [9] * 3)


@pytest.mark.thorough
def test_what_a_solvers_callback_makes_of_its_vectors():
    diagonal, seen = xp.asarray([1, 2, 3, 4], "float32"), []

    def product(x, out):
        seen.append((x.get(), x + x))
        out[...] = diagonal * x

    operator = solvers.operator(product, 4, "float32")
    assert_agrees(solvers.cg(operator, diagonal, rtol=1e-5).x, np.ones(4, "float32"), ulps=1000)
    assert len(seen) > 2
    for host, doubled in seen:
        assert_agrees(doubled, host + host)


def test_nothing_is_deferred_on_a_queue_that_others_have():
    x = xp.ones(3, "float32", queue=cl.Queue())
    before = x + x
    assert is_pending(before)
    assert x.queue.int_ptr and not is_pending(before) and not is_pending(x + x)


@pytest.mark.parametrize(
    "wait",
    [
        lambda x: x.queue.finish(),
        lambda x: x.queue.flush(),
        lambda x: x.queue.marker().wait(),
        lambda x: x.queue.barrier().wait(),
        lambda x: x.get(),
        lambda x: float(x[0]),
        lambda x: np.asarray(x),
        lambda x: x.queue.read(cl.Buffer(4), np.empty(1, "float32")),
    ],
)
def test_a_wait_covers_all_that_came_before(wait):
    x, unrelated = xp.ones(3, "float32"), xp.ones(3, "float32")
    doubled = x + x
    assert is_pending(doubled)
    wait(unrelated)
    assert not is_pending(doubled)


def test_another_thread_reads_while_the_input_is_written(small):
    x, rounds = xp.zeros(8, "float32"), 10 if small else 200
    made, got, meeting = [], [], threading.Barrier(2, timeout=60)

    def read():
        for _ in range(rounds):
            meeting.wait()
            got.append(made.pop(0).tolist())

    reader, interval = threading.Thread(target=read), sys.getswitchinterval()
    reader.start()
    try:
        sys.setswitchinterval(1e-5)
        for _ in range(rounds):
            made.append(x + x)
            meeting.wait()
            x += 1
    finally:
        sys.setswitchinterval(interval)
        reader.join()
    assert got == [[2 * step] * 8 for step in range(rounds)]


@pytest.mark.parametrize("statement", ["y.get()", "x[:] = y", "x += y"])
def test_ctrl_c_while_computing_loses_nothing(statement, small):
    code, is_done = compile(statement, "statement", "exec"), False

    def interrupt(frame, event, argument):
        # Python runs a signal's handler as a function starts, and after a call into C.
        is_computing = frame.f_globals.get("__name__", "").endswith("elementwise.pending")
        is_computing &= frame.f_code.co_name != "<genexpr>"  # closing one checks no signals
        if is_computing and event in ("call", "c_return") and next(moments) == chosen:
            raise KeyboardInterrupt

    for chosen in itertools.count(0, 7 if small else 1):
        x, moments = xp.ones(3, "float32"), itertools.count()
        y = x + x + x
        stream = x._view.stream
        for key in [key for key in stream.plans if isinstance(key, bytes)]:
            del stream.plans[key]  # a script would run no Python
        try:
            sys.setprofile(interrupt)
            exec(code, {"x": x, "y": y})
            is_done = True
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
        assert not stream.is_locked and y.tolist() == [3] * 3
        assert x.tolist() in ([1] * 3, [{"x[:] = y": 3, "x += y": 4}.get(statement)] * 3)
        if is_done:
            assert chosen > 5
            break


@pytest.mark.parametrize(
    ("statement", "after"),
    [
        ("x[:] = y", (3, 3)),
        ("y[:] = x + x", (1, 2)),
        ("x[:] = (y + x).max()", (4, 3)),
        ("x[mask] = chosen + chosen", (6, 3)),
    ],
)
def test_a_signal_handler_reads_what_is_being_computed(statement, after, small):
    def handler(frame, event, argument):
        is_computing = frame.f_globals.get("__name__", "").endswith(("pending", "chains", "masked"))
        if is_computing and event in ("call", "c_return") and next(moments) == moment:
            y.get(), chosen.get()

    mask = xp.ones(3, "bool")
    for moment in itertools.count(0, 23 if small else 3):
        x, moments = xp.ones(3, "float32"), itertools.count()
        chosen = (x + x + x)[mask]
        y = x + x + x
        plans = x._view.stream.plans
        for key in [key for key in plans if isinstance(key, bytes)]:
            del plans[key]  # a script would run no Python
        try:
            sys.setprofile(handler)
            exec(statement, {"x": x, "y": y, "mask": mask, "chosen": chosen})
        finally:
            sys.setprofile(None)
        assert (x.tolist(), y.tolist()) == ([after[0]] * 3, [after[1]] * 3)
        if next(moments) <= moment:
            assert moment > 5
            break


def test_a_signal_handler_reads_the_target_while_a_script_allocates(monkeypatch):
    def allocate(nbytes):
        monkeypatch.undo()
        seen.append(y.tolist())
        return stream.allocate(nbytes)

    x, seen = xp.ones(3, "float32", queue=cl.Queue()), []
    stream = x._view.stream
    for call in range(7):
        y = None
        stream.pool.release_idle()
        y = x + x + x
        if call == 6:
            monkeypatch.setattr(stream, "allocate", allocate)
        y[:] = x + x
        assert y.tolist() == [2] * 3
    assert seen == [[3] * 3]


def test_a_result_outlasts_a_lack_of_memory(monkeypatch):
    def refuse(nbytes):
        raise cl.OutOfMemory("no memory")

    x = xp.ones(3, "float32")
    doubled = x + x
    with monkeypatch.context() as patch, pytest.raises(cl.OutOfMemory):
        patch.setattr(x._view.stream, "allocate", refuse)
        x.fill(9)
    assert (doubled.tolist(), x.tolist()) == ([2] * 3, [1] * 3)

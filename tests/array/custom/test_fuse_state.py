"""A fused function gives what it gives unfused, whatever it changes as it runs."""

import itertools
import sys

import numpy as np
import pytest
from agreement import assert_agrees

import pyocl as cl
import pyocl.array as xp
from pyocl import blas, sparse
from pyocl._core.memory.host_memory import works_in_host_memory
from pyocl._engines.base import is_fusing


@pytest.mark.parametrize(
    "made",
    [
        "s * 1",
        "xp.abs(s)",
        "s.copy()",
        "s.astype('float32')",
        "xp.array(s)",
        "xp.asarray(s * 1)",
        "xp.where(s > 0, s, s)",
        "xp.where(s > 0, s, s).copy()",
        "(s * 1).real",
    ],
)
@pytest.mark.parametrize("is_scalar", [True, False])
def test_in_place_on_one_value(made, is_scalar):
    def function(x, s, module=xp):
        t = u = eval(made, {"xp": module, "s": s})
        t += 1
        return x * u + 10 * t + 100 * s

    host = np.float32(2) if is_scalar else np.array(2, "float32")
    s = xp.asarray([host])[0] if is_scalar else xp.asarray(host)
    expected = function(np.ones(3, "float32"), host, np)
    assert_agrees(function(xp.ones(3, "float32"), s), expected)
    assert_agrees(xp.fuse(function)(xp.ones(3, "float32"), s), expected)


def test_a_scalar_argument_takes_any_shape_and_dtype_in_place():
    @xp.fuse
    def function(x, s):
        s += x
        return s

    total = xp.ones(2, "int8").max()
    assert_agrees(function(xp.ones(3, "float32"), total), np.float32([2, 2, 2]))
    assert int(total) == 1
    container = xp.ones((), "int8")
    assert function(xp.ones((), "int8"), container) is container and int(container) == 2


@pytest.fixture(scope="module")
def program():
    return cl.Program("""
        kernel void put(global float *x) { x[get_global_id(0)] = 9; }
        kernel void take(global const float *x, global float *y) { *y = *x; }""")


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


@pytest.mark.parametrize("is_argument", [True, False])
@pytest.mark.parametrize("name", WRITERS)
def test_a_write_to_what_was_read_keeps_its_place(name, is_argument, program):
    state = xp.ones(3, "float32")
    write = WRITERS[name](state, program)

    @xp.fuse
    def function(x):
        before = x + (x if is_argument else state)
        write()
        return 100 * before + (x if is_argument else state)

    assert function(state if is_argument else xp.ones(3, "float32")).tolist() == [209] * 3


def test_a_kernel_may_read_what_was_read_and_write_what_was_not(program):
    state, fresh = xp.ones(1, "float32"), xp.zeros(1, "float32")

    @xp.fuse
    def function(x):
        y = x + state
        program.take(state, fresh, global_size=1)
        return y + fresh

    assert function(state).tolist() == [3]


def test_ctrl_c_at_any_call_leaves_fuse_whole():
    state = xp.ones(3, "float32")
    function = xp.fuse(lambda x: x + state)
    function(state)

    def interrupt(frame, event, argument):
        # Python runs a signal's handler as a function starts, and after a call into C.
        if (
            frame.f_globals["__name__"] == "pyocl.array._custom.fuse"
            and event in ("call", "c_return")
            and next(moments) == chosen
        ):
            raise KeyboardInterrupt

    for chosen in itertools.count():
        moments, kept = itertools.count(), None
        try:
            sys.setprofile(interrupt)
            function(state)
        except KeyboardInterrupt as error:
            kept = error  # as an interactive session keeps it, with its frames
        finally:
            sys.setprofile(None)
        state += 1
        assert not is_fusing() and function(state).tolist() == [2 * (chosen + 2)] * 3
        if kept is None:
            break
    assert chosen > 5

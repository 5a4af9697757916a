"""A fused function gives what it gives unfused, whatever it changes as it runs."""

import itertools
import sys

import numpy as np
import pytest
from agreement import assert_agrees

import pyocl.array as xp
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

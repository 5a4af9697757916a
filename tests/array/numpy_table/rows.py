"""One table of calls, each made in NumPy and in pyocl, on the same awkward inputs.

A section is a file ``test_table_*.py`` beside this one, which imports from ``rows``::

    test_rows = table(
        lambda m, a: m.delete(a, 1),  # on each of USUAL
        lambda m, v, i: m.insert(v, i, 0),  # once, on these inputs
        row(lambda m, a, b: m.cov(a, b), on="M J Z", ulps=64),
        row(lambda m, M: m.rot90(M), everywhere=True),
        refused(lambda m, M: m.rot90(M, axes=(0, 0))),
    )

``m`` is the library. Any other parameter names one of `INPUTS`, except that ``a`` stands for each
input in ``on``, and ``b`` for other values of ``a``'s shape and dtype. The results must agree in
shape, dtype and values, and so must the inputs afterwards. Where NumPy raises, pyocl must raise
the same class. Programs take time to build, so rows are thorough unless ``everywhere``.
"""

import builtins
import inspect
import linecache
import re
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from agreement import assert_agrees, has_fp64, values

import pyocl as cl
import pyocl.array as xp


class Input(NamedTuple):
    dtype: str
    stored: tuple[int, ...]
    view: Callable = lambda x: x
    change: Callable = lambda x: x


def with_specials(x):
    x.flat[1::5], x.flat[2], x.flat[8] = np.nan, np.inf, -np.inf
    return x


def with_nans(x):
    x.flat[1::5] = np.nan
    return x


INPUTS = {
    "v": Input("float32", (15,), lambda x: x[::-2]),  # 8 elements, stepped backwards
    "w": Input("float32", (8,), change=lambda x: abs(x) + 1),  # positive
    "u": Input("float32", (3,)),
    "t": Input("float32", (8,), change=np.sort),  # rising
    "M": Input("float32", (5, 3), lambda x: x[1:].T),  # 3 by 4, offset and transposed
    "S": Input("float32", (4, 4)),
    "T": Input("float32", (2, 3, 4)),
    "n": Input("float32", (9,), change=with_specials),  # NaNs and both infinities
    "N": Input("float32", (3, 4), change=with_nans),
    "e": Input("float32", (0,)),
    "E": Input("float32", (0, 3)),
    "s": Input("float32", ()),
    "d": Input("float64", (8,)),
    "h": Input("float16", (8,)),
    "z": Input("complex64", (8,)),
    "Z": Input("complex64", (3, 4)),
    "D": Input("complex128", (8,)),
    "i": Input("int64", (8,), change=lambda x: x % 3),  # indices from 0 to 2, which repeat
    "j": Input("int32", (8,)),
    "J": Input("int32", (3, 4)),
    "c": Input("uint8", (8,)),
    "p": Input("bool", (8,)),
    "P": Input("bool", (3, 4)),
}
USUAL = "M n E s J"
NUMPY = tuple(int(part) for part in np.__version__.split(".")[:2])


class Row(NamedTuple):
    call: Callable
    on: str = USUAL
    ulps: float = 16
    """The tolerance for floats, relative to the largest finite one expected."""
    everywhere: bool = False
    """Whether every driver runs it, with the first input in ``on``."""
    since: tuple[int, int] = (2, 0)
    """The first version of NumPy that the call agrees with."""
    fails: bool = False
    """Whether NumPy must raise. Otherwise it must return for some input, so a slip cannot pass."""


row = Row


def refused(call, **options):
    return Row(call, fails=True, **options)


def arguments_for(call, chosen, library):
    for name in list(inspect.signature(call).parameters)[1:]:
        dtype, stored, view, change = INPUTS[chosen if name in ("a", "b") else name]
        host = np.asarray(change(values(dtype, stored, seed=ord(name))))
        if host.dtype.char in "dD" and not has_fp64():
            pytest.skip("the device has no fp64")
        yield view(library.asarray(host))


def assert_same(got, expected, ulps):
    if isinstance(expected, (tuple, list)):
        assert isinstance(got, tuple if isinstance(expected, tuple) else list), type(got)
        for mine, theirs in zip(got, expected, strict=True):
            assert_same(mine, theirs, ulps)
    elif isinstance(got, cl.Array) or isinstance(expected, np.ndarray):
        expected = np.asarray(expected)
        finite = abs(expected[np.isfinite(expected)]) if expected.dtype.kind in "fc" else []
        assert_agrees(got, expected, ulps=ulps, scale=float(np.max(finite, initial=0)))
    else:
        np.testing.assert_equal(got, expected)


def catchable(error):
    """The class that a program would catch: NumPy's private ones derive from a built-in one."""
    homes = (builtins, np.exceptions, np.linalg)
    return next(c for c in type(error).__mro__ if any(hasattr(h, c.__name__) for h in homes))


def agrees(entry, chosen):
    """Assert that both libraries do the same, and return whether that is to return."""
    theirs, ours = (list(arguments_for(entry.call, chosen, each)) for each in (np, xp))
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            expected = entry.call(np, *theirs)
    except Exception as error:
        with pytest.raises(catchable(error)):
            entry.call(xp, *ours)
            cl.current_queue().finish()
        return False
    assert_same(entry.call(xp, *ours), expected, entry.ulps)
    assert_same(ours, theirs, entry.ulps)
    return True


def text_of(call):
    line = linecache.getline(call.__code__.co_filename, call.__code__.co_firstlineno)
    return re.sub(r"\s", "", line.partition(":")[2]).rstrip(",")[:70] or call.__name__


def cases_of(entry):
    entry = entry if isinstance(entry, Row) else Row(entry)
    inputs = entry.on.split() if "a" in inspect.signature(entry.call).parameters else [None]
    name = text_of(entry.call)
    if entry.everywhere:
        yield pytest.param(entry, inputs[:1], id=name)
    if not entry.everywhere or len(inputs) > 1:
        yield pytest.param(entry, inputs, id=name, marks=pytest.mark.thorough)


def table(*entries):
    """Return the test of these rows."""

    @pytest.mark.parametrize(("entry", "inputs"), [c for each in entries for c in cases_of(each)])
    def test(entry, inputs):
        if entry.since > NUMPY:
            pytest.skip("needs a newer NumPy")
        returns = []
        for chosen in inputs:
            print("a is", chosen)
            returns.append(agrees(entry, chosen))
        assert any(returns) != entry.fails, "NumPy raises" if not entry.fails else "NumPy returns"

    return test

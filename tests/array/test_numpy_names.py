"""NumPy's own lists of names: each is here, or left out for a reason, and dispatch reaches it."""

import contextlib
import functools
import importlib
import re

import numpy as np
import pytest
from paths import ROOT

import pyocl as cl
import pyocl.array as xp
from pyocl.array import _left_out, _operators

MODULES = ("", ".linalg", ".fft", ".emath", ".lib.stride_tricks")
# These were deprecated in NumPy 2.0, and are gone from 2.4.
REMOVED = {"in1d", "tostring", "trapz"}
LEFT_OUT = {name for names in _left_out.NAMES.values() for name in names.split()}
NO_ATTRIBUTES = {"ctypes", "data"}
NO_ATTRIBUTES |= {f"__array_{n}__" for n in ("finalize", "interface", "priority", "struct", "wrap")}
DISPATCHER = type(np.sum)


def modules(part):
    theirs = functools.reduce(getattr, part.split(".")[1:], np)
    return theirs, importlib.import_module(f"pyocl.array{part}")


def names_in(module):
    names = getattr(module, "__all__", dir(module))
    return {name for name in names if name[0] != "_"} - {"test", *REMOVED}


def functions(kind):
    for part in MODULES:
        theirs, ours = modules(part)
        for name in sorted(names_in(theirs) - LEFT_OUT):
            if type(function := getattr(theirs, name)) is kind:
                yield function, ours, name


@pytest.mark.parametrize("part", MODULES)
def test_every_name_is_here_or_left_out(part):
    theirs, ours = modules(part)
    assert {name for name in names_in(theirs) - LEFT_OUT if not hasattr(ours, name)} == set()


def test_every_attribute_is_here_or_left_out():
    x = xp.empty((2, 2), "float32")
    names = {name for name in dir(np.ndarray) if hasattr(np.empty((2, 2)), name)}
    # Only from Python 3.12 on has the buffer protocol a name.
    names = {name for name in names if not re.match("_[a-z]", name)} - {"__buffer__", *REMOVED}
    assert {name for name in names if not hasattr(x, name)} == NO_ATTRIBUTES


def test_what_is_left_out_says_why():
    for reason, names in _left_out.NAMES.items():
        for name in names.split():
            with pytest.raises(AttributeError, match=re.escape(reason)):
                getattr(xp, name)


def test_the_manual_lists_what_is_left_out():
    page = (ROOT / "docs/numpy-differences.md").read_text("utf-8")
    section = page.partition("## Left out")[2].partition("\n## ")[0]
    cells = " ".join(re.findall(r"^\| (`.*?) \|", section, re.M))
    assert set(re.findall(r"`(?:x\.)?(\w+)`", cells)) == LEFT_OUT | NO_ATTRIBUTES


def first_result(function, x):
    for count in range(1, 5):
        with contextlib.suppress(TypeError):  # too few arguments
            return function(*[x] * count)


def test_dispatch_reaches_every_function(monkeypatch, request):
    request.addfinalizer(_operators._counterpart.cache_clear)
    x, reached = xp.asarray([[1, 2]], "float32"), object()
    every = [*functions(DISPATCHER), *functions(np.ufunc)]
    for function, ours, name in every:
        assert getattr(ours, name) is getattr(ours, function.__name__, None), name
    for _, ours, name in every:
        monkeypatch.setattr(ours, name, lambda *args, **options: reached)
    _operators._counterpart.cache_clear()
    assert len(every) > 350
    assert [name for function, _, name in every if first_result(function, x) is not reached] == []


def test_like_makes_an_array_on_the_same_queue(queue):
    other = cl.Queue(queue.context)
    x = xp.empty(1, "float32", queue=other)
    for made in (
        np.empty(2, "float32", like=x),
        np.array([1, 2], "float32", like=x),
        np.asarray([1, 2], "float32", like=x),
        np.loadtxt(["1 2"], like=x),
        np.ones(2, "float32", like=x),
        np.full(2, 1, "float32", like=x),
        np.frombuffer(bytes(8), "float32", like=x),
        np.fromiter([1, 2], "float32", like=x),
        np.require([1, 2], "float32", like=x),
    ):
        assert made.queue == other and made.shape == (2,)


def test_series_are_evaluated_on_the_device():
    values = xp.polynomial.legendre.legval(xp.arange(3, dtype="float32"), np.float32([1, 2]))
    assert isinstance(values, cl.Array) and values.tolist() == [1, 3, 5]

"""NumPy's own lists of names: each is here, or left out for a reason, and dispatch reaches it."""

import contextlib
import functools
import importlib
import inspect
import re

import numpy as np
import pytest
from paths import ROOT

import pyocl as cl
import pyocl.array as xp
from pyocl.array import _dispatch, _left_out

MODULES = ("", ".linalg", ".fft", ".emath", ".lib.stride_tricks")
# These were deprecated in NumPy 2.0, and are gone from 2.4.
REMOVED = {"in1d", "tostring", "trapz"}
LEFT_OUT = {name for names in _left_out.NAMES.values() for name in names.split()}
NO_ATTRIBUTES = {"ctypes", "data"}
NO_ATTRIBUTES |= {f"__array_{n}__" for n in ("finalize", "interface", "priority", "struct", "wrap")}
DISPATCHER = type(np.sum)
# A later NumPy may add names and parameters on any day. Raise this once they are here or left out.
IS_KNOWN = np.lib.NumpyVersion(np.__version__) < "2.5.0.dev0"
# A private one, one that NumPy lists but refuses, and those that are gone from 2.4.
NO_KEYWORDS = {
    "einsum_path(einsum_call=)",
    "choose(choices=)",
    "corrcoef(bias=)",
    "corrcoef(ddof=)",
}
NO_KEYWORDS |= {"reshape(newshape=)", "save(fix_imports=)"}
NO_KEYWORDS |= {f"{n}{q}(interpolation=)" for n in ("", "nan") for q in ("percentile", "quantile")}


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
            if type(function := getattr(theirs, name)) is kind and (
                IS_KNOWN or hasattr(ours, name)
            ):
                yield function, ours, name


@pytest.mark.parametrize("part", MODULES)
def test_every_name_is_here_or_left_out(part):
    theirs, ours = modules(part)
    missing = {name for name in names_in(theirs) - LEFT_OUT if not hasattr(ours, name)}
    assert not (IS_KNOWN and missing), missing


def test_a_later_numpys_name_is_explained(monkeypatch):
    monkeypatch.setattr(np, "novelty", print, raising=False)
    with pytest.raises(AttributeError, match=r"left out; use np\.novelty"):
        _ = xp.novelty


def keywords(function):
    """The names that a function takes by keyword, with None for any."""
    return {
        None if each.kind is each.VAR_KEYWORD else each.name
        for each in inspect.signature(function).parameters.values()
        if each.kind not in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL)
    }


def test_numpys_keywords_are_here():
    scopes = [*map(modules, (*MODULES, ".random")), (np.ndarray, xp.ndarray)]
    compared, missing = 0, set()
    for theirs, ours in [*scopes, (np.random.Generator, xp.random.Generator)]:
        for name in names_in(theirs) - LEFT_OUT:
            with contextlib.suppress(AttributeError, TypeError, ValueError):  # no signature
                wanted, found = (keywords(getattr(each, name)) for each in (theirs, ours))
                compared += 1
                if None not in found:
                    missing |= {f"{name}({each}=)" for each in wanted - found - {None, "self"}}
    assert compared > 300
    assert not (IS_KNOWN and missing - NO_KEYWORDS), missing - NO_KEYWORDS


def test_numpys_ufunc_methods_take_their_operands_by_name():
    x = xp.asarray([1, 2, 3], "int32")
    assert np.add.reduce(array=x) == 6
    assert np.add.reduceat(array=x, indices=[0, 2]).tolist() == [3, 3]


def test_every_attribute_is_here_or_left_out():
    x = xp.empty((2, 2), "float32")
    names = {name for name in dir(np.ndarray) if hasattr(np.empty((2, 2)), name)}
    # Only from Python 3.12 on has the buffer protocol a name.
    names = {name for name in names if not re.match("_[a-z]", name)} - {"__buffer__", *REMOVED}
    missing = {name for name in names if not hasattr(x, name)}
    assert missing == NO_ATTRIBUTES if IS_KNOWN else missing >= NO_ATTRIBUTES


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
    request.addfinalizer(_dispatch._counterpart.cache_clear)
    x, reached = xp.asarray([[1, 2]], "float32"), object()
    every = [*functions(DISPATCHER), *functions(np.ufunc)]
    for function, ours, name in every:
        assert getattr(ours, name) is getattr(ours, function.__name__, None), name
    for _, ours, name in every:
        monkeypatch.setattr(ours, name, lambda *args, **options: reached)
    _dispatch._counterpart.cache_clear()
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
        xp.loadtxt(["1 2"], like=x),
        xp.fromstring("1 2", sep=" ", like=x),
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

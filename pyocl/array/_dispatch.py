"""NumPy's dispatch protocols: its functions and ufuncs call those of the same name here."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Collection
from typing import Any

import numpy as np

from pyocl._core.queues import use
from pyocl._imports import load
from pyocl.array._base import ON_THE_HOST, Array, call_with_downloads, view_of
from pyocl.errors import ArgumentError

_DISPATCHING = ("", ".linalg", ".fft", ".emath", ".lib.stride_tricks")
_Dispatcher = type(np.sum)


def array_function(
    self: Any,
    function: Any,
    types: Collection[Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Run a NumPy function on the device, or raise."""
    others = [each for each in types if not issubclass(each, Array)]
    if any(each.__array_function__ is not np.ndarray.__array_function__ for each in others):
        return NotImplemented
    counterpart = _counterpart(function)
    if counterpart is None:
        raise ArgumentError(
            f"{function.__module__}.{function.__name__} has no counterpart on the device; "
            f"to run it on the host, {ON_THE_HOST}"
        )
    if type(function) is _Dispatcher:
        return counterpart(*args, **kwargs)
    with use(view_of(self).stream.queue):  # it makes an array, and this one is its like=
        return counterpart(*args, **kwargs)


def array_ufunc(self: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """Run a NumPy ufunc on the device or raise, unless its target is on the host."""
    if any(overrides(each, "__array_ufunc__") for each in inputs):
        return NotImplemented
    # If these were passed by name, NumPy leaves them here although it has put them in `inputs`.
    options.pop("array", None)
    options.pop("indices", None)
    targets = inputs[:1] if method == "at" else options.get("out", ())
    if targets and all(isinstance(each, np.ndarray) for each in targets):  # as in host += x
        return call_with_downloads(getattr(ufunc, method), *inputs, **options)
    name, function = ufunc.__name__, _counterpart(ufunc)
    if method != "__call__":
        name, function = f"{name}.{method}", getattr(function, method, None)
    if function is None:
        raise ArgumentError(
            f"the ufunc {name} has no device version; to compute on the host, {ON_THE_HOST}"
        )
    if len(options.get("out", ())) == 1:
        (options["out"],) = options["out"]
    return function(*inputs, **options)


@functools.lru_cache(maxsize=1024)
def _counterpart(function: Any) -> Any:
    """Return what stands for a function of NumPy's on the device, or None."""
    name = function.__name__
    for part in _DISPATCHING:
        if getattr(functools.reduce(getattr, part.split(".")[1:], np), name, None) is function:
            ours: Any = getattr(load(__package__ + part), name, None)
            # One that reads no elements is NumPy's own, and must not dispatch again.
            return function.__wrapped__ if ours is function else ours
    return _special_counterpart(function)


def _special_counterpart(ufunc: np.ufunc) -> Any:
    """Return what stands for a ufunc of ``scipy.special`` on the device, or None."""
    theirs: Any = getattr(sys.modules.get("scipy.special"), ufunc.__name__, None)
    # With SCIPY_ARRAY_API set, the public names wrap the ufuncs.
    if inspect.unwrap(theirs) is not ufunc:
        return None
    name = "jn" if ufunc.__name__ == "jv" else ufunc.__name__  # SciPy's jn is its jv
    return getattr(load("pyocl.array.special"), name, None)


def overrides(other: object, method: str) -> bool:
    """Whether ``other`` is of a subclass of NumPy's array that gives ``method`` a new meaning."""
    if not isinstance(other, np.ndarray) or type(other) is np.ndarray:
        return False
    return getattr(type(other), method) not in (getattr(np.ndarray, method), None)

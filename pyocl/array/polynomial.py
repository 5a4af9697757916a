"""``numpy.polynomial``, whose series are a few coefficients that belong on the host.

Its evaluations take what is no ``ndarray`` for a single point, so they are wrapped here.
"""

import functools as _functools
import sys as _sys
import types as _types
import typing as _typing

import numpy as _np
from numpy.polynomial import (
    Chebyshev as Chebyshev,
    Hermite as Hermite,
    HermiteE as HermiteE,
    Laguerre as Laguerre,
    Legendre as Legendre,
    Polynomial as Polynomial,
    set_default_printstyle as set_default_printstyle,
)

from pyocl.array import _base

_Function = _typing.Callable[..., _typing.Any]


def _at_every_point(function: _Function) -> _Function:
    """Give a stack of series the axes that pair each with every point."""

    @_functools.wraps(function)
    def evaluate(x: _typing.Any, c: _typing.Any, tensor: bool = True) -> _typing.Any:
        if isinstance(x, _base.Array) and tensor and _np.ndim(c) > 1:
            c = _np.asarray(c)[(..., *(None,) * x.ndim)]
        return function(x, c, tensor)

    return evaluate


def _on_the_host(function: _Function) -> _Function:
    @_functools.wraps(function)
    def evaluate(*args: _typing.Any, **options: _typing.Any) -> _typing.Any:
        return _base.call_with_downloads(function, *args, **options)

    return evaluate


def _wrapped(kind: str) -> _types.ModuleType:
    theirs, ours = getattr(_np.polynomial, kind), _types.ModuleType(f"{__name__}.{kind}")
    for name, value in vars(theirs).items():
        if name.endswith(("val", "valfromroots", "valnd", "2d", "3d")):
            value = _at_every_point(value) if name.endswith("val") else _on_the_host(value)
            value.__module__ = ours.__name__  # where pickle looks for it
        if name == "__all__" or not name.startswith("_"):
            setattr(ours, name, value)
    _sys.modules[ours.__name__] = ours  # so that names can be imported from it
    return ours


chebyshev = _wrapped("chebyshev")
hermite = _wrapped("hermite")
hermite_e = _wrapped("hermite_e")
laguerre = _wrapped("laguerre")
legendre = _wrapped("legendre")
polynomial = _wrapped("polynomial")
polyutils = _wrapped("polyutils")
__all__ = [name for name in globals() if name[0] != "_"]

"""The assertions of ``numpy.testing``, on host copies of device arrays."""

import functools as _functools
import typing as _typing

import numpy.testing as _numpys

from pyocl.array._base import Array as _Array, is_scalar as _is_scalar

__all__ = [
    "assert_",
    "assert_allclose",
    "assert_almost_equal",
    "assert_approx_equal",
    "assert_array_almost_equal",
    "assert_array_almost_equal_nulp",
    "assert_array_equal",
    "assert_array_less",
    "assert_array_max_ulp",
    "assert_equal",
]


def _on_host(value: object) -> object:
    if isinstance(value, _Array):
        return value.get()[()] if _is_scalar(value) else value.get()
    if isinstance(value, dict):
        return {key: _on_host(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_on_host, value))
    return value


def _downloading(check: _typing.Any) -> _typing.Callable[..., _typing.Any]:
    @_functools.wraps(check)
    def checked(*args: object, **options: object) -> _typing.Any:
        __tracebackhide__ = True
        return check(*map(_on_host, args), **{key: _on_host(x) for key, x in options.items()})

    return checked


assert_ = _downloading(_numpys.assert_)
assert_allclose = _downloading(_numpys.assert_allclose)
assert_almost_equal = _downloading(_numpys.assert_almost_equal)
assert_approx_equal = _downloading(_numpys.assert_approx_equal)
assert_array_almost_equal = _downloading(_numpys.assert_array_almost_equal)
assert_array_almost_equal_nulp = _downloading(_numpys.assert_array_almost_equal_nulp)
assert_array_equal = _downloading(_numpys.assert_array_equal)
assert_array_less = _downloading(_numpys.assert_array_less)
assert_array_max_ulp = _downloading(_numpys.assert_array_max_ulp)
assert_equal = _downloading(_numpys.assert_equal)


def __getattr__(name: str) -> _typing.Any:
    """The rest, such as ``assert_raises``, takes no arrays."""
    if name not in _numpys.__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_numpys, name)

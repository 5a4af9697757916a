"""Questions about what an array is, and where it lies."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike

from pyocl._dtypes import DType
from pyocl.array._base import Array, is_scalar, shared_with_host, view_of

__all__ = [
    "isfortran",
    "isscalar",
    "may_share_memory",
    "min_scalar_type",
    "mintypecode",
    "shares_memory",
]


def isscalar(element: object) -> bool:
    """Return whether this is a number, or a 0-d array that stands for one, such as a sum."""
    return is_scalar(element) if isinstance(element, Array) else np.isscalar(element)


def isfortran(a: Any) -> bool:
    """Return whether an array is contiguous in Fortran order, and not in C order."""
    return bool(a.flags.f_contiguous and not a.flags.c_contiguous)


def min_scalar_type(a: Array | ArrayLike, /) -> DType:
    """Return an array's dtype, or wait and return the least dtype that holds a 0-d one's value."""
    if isinstance(a, Array):
        return a.dtype if a.ndim else np.min_scalar_type(a.get())
    return np.min_scalar_type(a)


def mintypecode(typechars: Iterable[Any], typeset: str = "GDFgdf", default: str = "d") -> str:
    """Return the code of the least dtype in ``typeset`` that these codes or arrays fit in."""
    codes = [each.dtype.char if isinstance(each, Array) else each for each in typechars]
    return np.mintypecode(codes, typeset, default)


def shares_memory(a: object, b: object, /, max_work: Any = -1) -> bool:
    """Return whether two arrays have a byte in common."""
    return np.shares_memory(*_comparable(a, b), max_work)


def may_share_memory(a: object, b: object, /, max_work: Any = 0) -> bool:
    """Return whether the ranges of memory that two arrays span overlap."""
    return np.may_share_memory(*_comparable(a, b), max_work)


def _comparable(a: object, b: object) -> tuple[Any, Any]:
    """Return host arrays that overlap as these do. They may be compared, but never read."""
    if not (isinstance(a, Array) and isinstance(b, Array) and view_of(a).block is view_of(b).block):
        return _host_memory(a), _host_memory(b)
    origin = np.empty(1, np.uint8)
    first, second = (
        as_strided(origin, (2, *x.shape, x.itemsize), (x.offset, *x.strides, 1))[1] for x in (a, b)
    )
    return first, second


def _host_memory(value: object) -> object:
    if not isinstance(value, Array):
        return value
    shared = shared_with_host(view_of(value)) if view_of(value).block.is_shared else None
    return () if shared is None else shared

"""NumPy's rules for a transform's lengths, axes, scaling and precision."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import View
from pyocl.array._base import checked_axis, default_dtype, integer, integers
from pyocl.errors import ArgumentError, InvalidValue

Axes = int | Sequence[int] | None
Lengths = int | Sequence[int | None] | None
Plan = list[tuple[int, int | None]]
"""Each axis to transform, and the length that was asked for."""


def one_axis(function: str, x: View, n: int | None, axis: int) -> Plan:
    axis = checked_axis(function, axis, len(x.shape))
    return [(axis, None if n is None else integer(function, "n", n))]


def many_axes(function: str, x: View, s: Lengths, axes: Axes) -> Plan:
    rank = len(x.shape)
    lengths = None if s is None else [*np.atleast_1d(np.array(s, object))]
    if axes is None:
        axes = range(-(rank if lengths is None else len(lengths)), 0)
    axes = [checked_axis(function, axis, rank) for axis in integers(f"{function}: axes", axes)]
    if lengths is None:
        return [(axis, None) for axis in axes]
    if len(lengths) != len(axes):
        raise InvalidValue(
            f"{function}: 's' has {len(lengths)} lengths for {len(axes)} axes; give one for each"
        )
    asked = [None if n is None else integer(function, "s", n) for n in lengths]
    return [(axis, x.shape[axis] if n == -1 else n) for axis, n in zip(axes, asked, strict=True)]


def checked_length(function: str, axis: int, n: int | None, default: int, least: int = 1) -> int:
    length = default if n is None else n
    if length < least:
        raise InvalidValue(
            f"{function}: the transform along axis {axis} would have {length} points, but needs "
            f"at least {least}; ask for more with n= or s="
        )
    return length


def check_norm(function: str, norm: object) -> None:
    if not (norm is None or (isinstance(norm, str) and norm in ("backward", "ortho", "forward"))):
        raise InvalidValue(
            f"{function}: norm must be 'backward', 'ortho', 'forward' or None, not {norm!r}"
        )


def spectrum_dtype(function: str, x: View) -> DType:
    """Return the complex dtype of the precision in which ``x`` is transformed."""
    if x.dtype.kind == "V":
        raise ArgumentError(f"{function} takes numbers, not {x.dtype}; pass one field")
    return default_dtype(canonical(np.result_type(x.dtype, 1j)), x.stream)

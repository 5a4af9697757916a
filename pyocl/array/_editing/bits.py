"""Bits packed into bytes. Eight flags are one 64-bit word, with the first in its lowest byte."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from pyocl._engines.base import UINT64, Expression, Node, element, formula, planned, scalar
from pyocl._engines.elementwise import evaluated
from pyocl.array._base import Array, array_of, as_view, checked_axis, integer, view_of
from pyocl.array._editing.padding import pad
from pyocl.array._manipulation import moveaxis
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["packbits", "unpackbits"]

UINT8 = np.dtype(np.uint8)
_ONES, _LOW_SEVEN = "0x0101010101010101UL", "0x7f7f7f7f7f7f7f7fUL"
# Byte n of the first has bit n set, and of the second bit 7 - n.
_RISING, _FALLING = 0x8040201008040201, 0x0102040810204080


@planned
def packbits(a: Array | ArrayLike, /, axis: int | None = None, bitorder: str = "big") -> Array:
    """Return a byte for every eight elements, with a bit set for each that is not zero."""
    x, axis = _lines("packbits()", a, axis, bitorder)
    if x.dtype.kind not in "biu":
        raise ArgumentError(f"packbits() takes bools or integers, not {x.dtype}; pass a != 0")
    x = x if x.itemsize == 1 else x != 0
    if x.shape[-1] % 8 or not x.flags.c_contiguous or view_of(x).offset % 8:
        x = pad(x, {-1: (0, -x.shape[-1] % 8)})
    words = x.reshape(-1).view(UINT64).reshape(*x.shape[:-1], x.shape[-1] // 8)
    # The product has each flag once in its top byte, and no carries.
    flags = _nonzero_bytes(element(0, UINT64))
    byte = formula("flags * order >> 56", UINT8, flags=flags, order=scalar(1, UINT64))
    return _restored(_mapped(byte, words, _RISING if bitorder == "big" else _FALLING), axis)


@planned
def unpackbits(
    a: Array | ArrayLike,
    /,
    axis: int | None = None,
    count: int | None = None,
    bitorder: str = "big",
) -> Array:
    """Return each byte's bits as eight elements, cut or padded with zeros to ``count``."""
    x, axis = _lines("unpackbits()", a, axis, bitorder)
    if x.dtype != UINT8:
        raise ArgumentError(f"unpackbits() takes uint8, not {x.dtype}; use view() or astype()")
    length = 8 * x.shape[-1]
    count = length if count is None else integer("unpackbits()", "count", count)
    if count < -length:
        raise InvalidValue(f"unpackbits(): count={count} drops more than the {length} bits")
    spread = formula(f"b * {_ONES} & order", UINT64, b=element(0, UINT8), order=scalar(1, UINT64))
    words = _mapped(_nonzero_bytes(spread), x, _FALLING if bitorder == "big" else _RISING)
    bits = words.reshape(-1).view(UINT8).reshape(*x.shape[:-1], length)
    bits = pad(bits, {-1: (0, count - length)}) if count > length else bits[..., :count]
    return _restored(bits, axis)


def _nonzero_bytes(word: Node) -> Node:
    """Return a word with 1 in each byte that is not zero."""
    return formula(f"(((w & {_LOW_SEVEN}) + {_LOW_SEVEN}) | w) >> 7 & {_ONES}", UINT64, w=word)


def _mapped(node: Node, x: Array, order: int) -> Array:
    view = view_of(x)
    return array_of(evaluated(Expression(node, (view, order), view.shape, view.stream)))


def _lines(function: str, a: object, axis: int | None, bitorder: str) -> tuple[Array, int]:
    if bitorder not in ("big", "little"):
        raise InvalidValue(f"{function}: bitorder must be 'big' or 'little', not {bitorder!r}")
    x = array_of(as_view(function, a))
    x = x.reshape(-1) if axis is None or not x.ndim else x
    axis = 0 if axis is None else checked_axis(function, axis, x.ndim)
    return moveaxis(x, axis, -1), axis


def _restored(lines: Array, axis: int) -> Array:
    result = moveaxis(lines, -1, axis)
    return result if result.flags.c_contiguous else result.copy()

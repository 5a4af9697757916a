"""What the blocked algorithms share. Their views have three axes: matrices, rows and columns."""

from __future__ import annotations

import numpy as np

from pyocl._dtypes import DType
from pyocl._engines.base import KernelSpec, View, defines, real_part
from pyocl._runtime import Traits


def element_macros(traits: Traits, T: DType, **others: int) -> str:
    """Return what ``elements.cl`` needs."""
    real = real_part(T)
    return defines({"REAL": real, "BITS": np.dtype(f"i{real.itemsize}"), "IS_COMPLEX": real != T})


def spec_of(file: str, *constants: str) -> KernelSpec:
    """Declare kernels that use ``elements.cl``, and so take the dtype as ``T``."""
    return KernelSpec(__file__, file, constants=("T", *constants), generate=element_macros)


def block(view: View, top: int, bottom: int, left: int, right: int) -> View:
    """Return ``view[:, top:bottom, left:right]``. The bounds are in range."""
    offset = view.offset + top * view.strides[1] + left * view.strides[2]
    return view.rearranged((view.shape[0], bottom - top, right - left), view.strides, offset)


def transposed(view: View) -> View:
    """Return the view with its last two axes exchanged. It may have any number of others."""
    shape, strides = view.shape, view.strides
    return view.rearranged(shape[:-2] + shape[:-3:-1], strides[:-2] + strides[:-3:-1], view.offset)


def steps(view: View) -> list[int]:
    """Return the strides in elements."""
    return [stride // view.dtype.itemsize for stride in view.strides]


def first_half(n: int, unit: int) -> int:
    """Return where to split ``n > unit`` rows: near the middle, after whole units."""
    return -(-n // (2 * unit)) * unit

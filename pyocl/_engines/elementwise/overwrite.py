"""Storing one host value, or another array, everywhere or where a mask is true."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._dtypes import DType, c_name
from pyocl._engines.base import Node, View, element, formula, scalar
from pyocl._engines.elementwise.kernel import ElementwiseKernel, kernel_storing

_WORDS: dict[int, DType] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def is_one_word(dtype: DType) -> bool:
    """Whether `fill` can pass such an element to its kernel."""
    return dtype.itemsize in _WORDS


def fill_where(target: View, value: NDArray[Any], mask: View | None = None) -> None:
    """Store the one element of ``value``, which has the target's dtype. ``mask`` has its shape."""
    word = _WORDS[target.dtype.itemsize]
    words = View(target.stream, target.block, word, target.shape, target.strides, target.offset)
    bits = int(np.frombuffer(value.tobytes(), word)[0])
    if mask is None:
        kernel_storing(scalar(1, word), 0, word, "fill")(words, bits)
    else:
        _masked(scalar(2, word))(words, mask, bits)


def assign_where(target: View, source: View, mask: View) -> None:
    """Copy where ``mask`` is true. All have one shape, and may overlap."""
    words = target.as_words()
    repeated = mask.rearranged(words.shape, (*mask.strides, 0), mask.offset)
    _masked(element(2, words.dtype))(words, repeated, source.as_words())


@cache
def _masked(value: Node) -> ElementwiseKernel:
    word, mask = value.dtype, element(1, np.dtype(bool))
    # Arithmetic, because a CPU would mispredict the branch that a choice can become.
    code = f"old + (value - old) * ({c_name(word)})mask"
    chosen = formula(code, word, old=element(0, word), mask=mask, value=value)
    return ElementwiseKernel({0: chosen}, name="masked copy")

"""Storing one host value, or another array, everywhere or where a mask is true."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._dtypes import DType, c_name
from pyocl._engines.base.view import View
from pyocl._engines.elementwise.elementwise import Elementwise
from pyocl._engines.elementwise.traversal import Parameter, Role

_WORDS: dict[int, DType] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def is_one_word(dtype: DType) -> bool:
    """Whether `fill` can pass such an element to its kernel."""
    return dtype.itemsize in _WORDS


def fill(target: View, value: NDArray[Any], mask: View | None = None) -> None:
    """Store the one element of ``value``, which has the target's dtype. ``mask`` has its shape."""
    word = _WORDS[target.dtype.itemsize]
    words = View(target.stream, target.block, word, target.shape, target.strides, target.offset)
    bits = int(np.frombuffer(value.tobytes(), word)[0])
    if mask is None:
        _filler(word)(words, bits)
    else:
        _chooser(word, Role.SCALAR)(words, mask, bits)


def assign_where(target: View, source: View, mask: View) -> None:
    """Copy where ``mask`` is true. All have one shape, and may overlap."""
    words = target.as_words()
    spread = mask.rearranged(words.shape, (*mask.strides, 0), mask.offset)
    _chooser(words.dtype, Role.READ)(words, spread, source.as_words())


@cache
def _filler(word: DType) -> Elementwise:
    parameters = [Parameter(Role.WRITE, "target", word), Parameter(Role.SCALAR, "value", word)]
    return Elementwise(parameters, "target = value")


@cache
def _chooser(word: DType, role: Role) -> Elementwise:
    parameters = [
        Parameter(Role.UPDATE, "target", word),
        Parameter(Role.READ, "mask", np.dtype(bool)),
        Parameter(role, "value", word),
    ]
    # Arithmetic, because a CPU would mispredict the branch that a choice can become.
    return Elementwise(parameters, f"target += (value - target) * ({c_name(word)})mask")

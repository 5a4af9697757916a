"""A cache of what is known about index arrays and masks, which holds until they are written."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyocl._engines.base import Scalar, View
from pyocl._engines.elementwise import Step
from pyocl._runtime import Block

MAX_VIEWS_OF_A_BLOCK = 32
_BOUNDING = ("remainder", "bitwise_and", "clip")
_SERIALS = itertools.count()


class Facts:
    """Get these before enqueuing the kernel that computes one, so that a later write drops it."""

    fits_extent: float = math.inf
    """As indices, they are in range for an axis of at least this length."""
    is_unique = False
    """Whether none of them is negative or repeats."""
    largest: int | None = None
    """The largest of integers of which none is negative."""
    order: tuple[Any, ...] | None = None
    """As indices of ``ufunc.at``: how they were last used, and what sorting them gave."""

    def __init__(self) -> None:
        self.serial = next(_SERIALS)
        """Stands for these elements in the facts of others."""
        self.trues: dict[int, tuple[View, int]] = {}
        """As a mask, by the length of a tile: the trues up to the end of each, and in all."""


def facts_of(view: View) -> Facts:
    """Return what is known of the present elements, which are computed if they are pending."""
    block = view.block
    if step := block.step:
        extent = _extent_after(step, block.inputs)
        _ = block.buffer_to_read
        if extent is not None:
            _of_block(block)[step.result] = extent, False
    by_view, key = _of_block(block), (view.offset, view.key)
    facts: Facts | None = by_view.get(key)
    if facts is None:
        whole = by_view.get(view.dtype)
        if len(by_view) >= MAX_VIEWS_OF_A_BLOCK:
            by_view.clear()
        facts = by_view[key] = Facts()
        if whole:
            facts.fits_extent = whole[0]
            facts.is_unique = whole[1] and len(view.shape) == 1 and view.strides != (0,)
    return facts


def note_indices(view: View, extent: int, *, is_unique: bool = False) -> View:
    """Note that all of a new block holds integers from 0 to below ``extent``, and return it.

    A script does not repeat this, so call it outside the planned function.
    """
    _of_block(view.block)[view.dtype] = extent, is_unique
    return view


def _of_block(block: Block) -> dict[object, Any]:
    """Return the `Facts` by view, and what `note_indices` was told by dtype."""
    version, known = block.version, getattr(block, "facts", None)
    if version is None:
        return {}
    if not known or known[0] != version:
        block.facts = known = version, {}
    by_view: dict[object, Any] = known[1]
    return by_view


def _extent_after(step: Step, inputs: Sequence[object] | None) -> int | None:
    """Return a length that the results are indices for, if the ufunc's numbers tell one."""
    if step.name not in _BOUNDING or step.result.kind not in "iu" or not inputs:
        return None
    bounds = [np.frombuffer(bytes(x), step.result).item() for x in inputs[1:] if type(x) is Scalar]
    if len(bounds) < len(inputs) - 1 or min(bounds) < 0:
        return None
    # A remainder by 0 is 0.
    return int(max(bounds[-1] + (step.name != "remainder"), 1))

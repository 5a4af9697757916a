"""New arrays whose elements follow from their position."""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyocl._dtypes import DType, c_name
from pyocl._engines.base import (
    INDEX,
    View,
    added,
    converted,
    formula,
    multiplied,
    real_part,
    scalar,
)
from pyocl._engines.elementwise import overwrite
from pyocl._engines.elementwise.copying import assign
from pyocl._engines.elementwise.kernel import ElementwiseKernel

# A driver's fill needs no build, but Intel's, and NVIDIA's of bytes, are ten times slower.
KERNEL_FROM_BYTES = 1 << 18


def fill(target: View, element: NDArray[Any]) -> None:
    """Set a contiguous view to copies of a 0-d ``element`` of its dtype. This does not wait."""
    if not target.size:
        return
    unit, stream, nbytes = element.tobytes(), target.stream, target.nbytes
    width = math.gcd(8, nbytes, target.offset)
    word = (unit * width)[:width]
    if word * len(unit) != unit * width:
        one = View.empty(stream, target.dtype, ())
        stream.queue.write(one.block.buffer, np.frombuffer(unit, np.uint8), blocking=False)
        assign(target, one.broadcast(target.shape))
        return
    pattern = np.frombuffer(word, f"u{width}")
    if nbytes < KERNEL_FROM_BYTES:
        stream.queue.fill(target.block.buffer, pattern, offset=target.offset, nbytes=nbytes)
    else:
        words = View(stream, target.block, pattern.dtype, (nbytes // width,), None, target.offset)
        overwrite.fill_where(words, pattern)


class Ramp(NamedTuple):
    """``index / divisor * step + origin``, but for two given elements. Numbers of one dtype."""

    origin: Any
    step: Any
    first: Any
    pinned: Any
    pinned_at: int
    divisor: int = 1
    floors: bool = False


def fill_ramp(target: View, ramp: Ramp) -> None:
    """Compute in the ramp's dtype, rounding after each operation as NumPy does, and convert."""
    if target.size:
        kernel = _ramp(target.dtype, ramp.step.dtype, ramp.divisor != 1, ramp.floors)
        kernel(target, *ramp[:-1])


@cache
def _ramp(target: DType, work: DType, divides: bool, floors: bool) -> ElementwiseKernel:
    real = c_name(real_part(work))
    position = f"({real})index / ({real})divisor" if divides else f"({real})index"
    if work.kind == "c":
        value = f"{position} * stride + origin"
    else:
        value = added(multiplied(position, "stride", work), "origin", work)
    inputs: dict[str, Any] = {
        "pinned_at": scalar(5, INDEX.dtype),
        "divisor": scalar(6, INDEX.dtype),
    }
    for at, name in enumerate(("origin", "stride", "first", "pinned"), 1):
        inputs[name] = scalar(at, work)
    value = f"index == 0 ? first : index == pinned_at ? pinned : {value}"
    ramp = formula(f"floor({value})" if floors else value, work, index=INDEX, **inputs)
    return ElementwiseKernel({0: converted(ramp, target)}, name="ramp")

"""Storing one value or a ramp in an array, and storing where a mask is true."""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyocl._dtypes import DType, c_name
from pyocl._engines.base import (
    INDEX,
    Node,
    Scalar,
    View,
    added,
    converted,
    element,
    formula,
    is_recording,
    multiplied,
    real_part,
    scalar,
)
from pyocl._engines.elementwise.copying import assign
from pyocl._engines.elementwise.kernel import ElementwiseKernel, kernel_storing

# A driver's fill needs no build, but Intel's, and NVIDIA's of bytes, are ten times slower.
KERNEL_FROM_BYTES = 1 << 18
_WORDS: dict[int, DType] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def fill(target: View, value: NDArray[Any]) -> None:
    """Set a contiguous view to copies of a 0-d ``value`` of its dtype. This does not wait."""
    if not target.size:
        return
    unit, stream, nbytes = value.tobytes(), target.stream, target.nbytes
    width = math.gcd(8, nbytes, target.offset)
    word = (unit * width)[:width]
    if word * len(unit) != unit * width:
        one = View.empty(stream, target.dtype, ())
        stream.queue.write(one.block.buffer, np.frombuffer(unit, np.uint8), blocking=False)
        assign(target, one.broadcast(target.shape))
        return
    pattern = np.frombuffer(word, f"u{width}")
    if nbytes < KERNEL_FROM_BYTES and not is_recording():
        stream.queue.fill(target.block.buffer, pattern, offset=target.offset, nbytes=nbytes)
    else:
        words = target.rearranged((nbytes // width,), None, target.offset, pattern.dtype)
        fill_where(words, pattern)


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
    names = ("origin", "stride", "first", "pinned")
    inputs: dict[str, Any] = {name: scalar(at, work) for at, name in enumerate(names, 1)}
    inputs.update(pinned_at=scalar(5, INDEX.dtype), divisor=scalar(6, INDEX.dtype))
    value = f"index == 0 ? first : index == pinned_at ? pinned : {value}"
    ramp = formula(f"floor({value})" if floors else value, work, index=INDEX, **inputs)
    return ElementwiseKernel({0: converted(ramp, target)}, name="ramp")


def is_one_word(dtype: DType) -> bool:
    """Whether `fill_where` can pass such an element to its kernel."""
    return dtype.itemsize in _WORDS


def fill_where(target: View, value: NDArray[Any] | Scalar, mask: View | None = None) -> None:
    """Store the one element of ``value``, which has the target's dtype. ``mask`` has its shape."""
    word = _WORDS[target.dtype.itemsize]
    words = target.retyped(word)
    bits = value if isinstance(value, Scalar) else Scalar(value.tobytes())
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

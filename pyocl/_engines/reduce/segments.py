"""Reductions of segments of lines, and those that must take their elements in order."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pyocl._dtypes import DType, c_name
from pyocl._engines.base import (
    CPU_MIN_CHUNK,
    KernelSpec,
    Node,
    View,
    converted,
    element,
    graph_of,
    stored_type,
)
from pyocl._runtime import Traits

# A long segment is its whole tiles' totals, and fewer than two tiles of single elements.
CPU_TILE_BITS, GPU_TILE_BITS = 8, 5
# Up to this length, `fold` adds a segment's terms one by one on any device.
SHORT_SEGMENT = 2 << min(CPU_TILE_BITS, GPU_TILE_BITS)
# Columns that a CPU work-item walks together, so that it reads whole pages.
CPU_WIDTH = 1024
# The most loop steps that one element takes: those of Euclid's algorithm.
STEPS_PER_ELEMENT = 96
# A display's driver ends a kernel that runs for seconds.
GPU_LONGEST_RUN = 1 << 18


class Segments(NamedTuple):
    """Each runs up to the next one's start, but has at least one element."""

    starts: View
    """Contiguous int64, all in range."""
    longest: int
    tile_totals: Callable[[View], View] | None
    """Reduces the third of four axes. None if the elements must be taken in order."""


def fold(
    step: Node,
    lines: View,
    target: View,
    *,
    segments: Segments | None = None,
    mask: View | None = None,
    is_running: bool = False,
    has_initial: bool = False,
) -> None:
    """Combine the elements along the middle one of three axes into a new target.

    ``step`` joins the total so far, operand 0, and the next element. The target has one total for
    each segment, or if ``is_running`` for each element. If ``has_initial``, it holds the first
    totals, and a contiguous ``mask`` may choose the elements.
    """
    if target.size and lines.size:
        options = (segments, mask, is_running, has_initial)
        _fold_level(step, lines, target, lines.shape[1], 0, *options)


def _fold_level(
    step: Node,
    lines: View,
    target: View,
    whole: int,
    level: int,
    segments: Segments | None,
    mask: View | None = None,
    is_running: bool = False,
    has_initial: bool = False,
) -> None:
    stream, traits = lines.stream, lines.stream.traits
    rows, length, columns = lines.shape
    budget = traits.max_loop_steps // STEPS_PER_ELEMENT if traits.is_cpu else GPU_LONGEST_RUN
    has_room = traits.is_cpu and budget > CPU_WIDTH << CPU_TILE_BITS + 1
    bits = CPU_TILE_BITS if has_room else GPU_TILE_BITS
    longest = segments.longest >> level * bits if segments else length
    is_nested = False
    if segments and segments.tile_totals and longest > 2 << bits:
        row_step, one, column_step = lines.strides
        shape = (rows, length >> bits, 1 << bits, columns)
        tiles = lines.rearranged(shape, (row_step, one << bits, one, column_step), lines.offset)
        _fold_level(step, segments.tile_totals(tiles), target, whole, level + 1, segments)
        is_nested, longest = True, 2 << bits

    width = CPU_WIDTH if has_room and columns > 1 else 1
    kernel = FOLD.on(
        stream,
        step=step,
        source=lines.dtype,
        WIDTH=width,
        DENSE=width > 1 and lines.strides[2] == lines.dtype.itemsize,
        TILE_BITS=bits,
        SEGMENTED=segments is not None,
        MASKED=mask is not None,
        RUNNING=is_running,
    )["fold_segments"]
    count = segments.starts.size if segments else 1
    tasks, most = rows * count * -(-columns // width), min(longest, budget // width)
    batch = 1
    if traits.is_cpu:
        usual = -(-length // count) * min(width, columns)
        batch = max(1, min(CPU_MIN_CHUNK // usual, budget // (most * width)))
    # A view that the kernel does not read stands in for a missing one.
    starts, chosen = segments.starts if segments else lines, mask or lines
    arguments = (target, lines, *lines.strides, *lines.shape, starts, count, whole, chosen, level)
    for done in range(0, longest, most):
        kernel(*arguments, is_nested, has_initial, done, most, batch, items=-(-tasks // batch))


def _generate(traits: Traits, step: Node, source: DType, **_: object) -> str:
    load = converted(element(0, source), step.dtype)
    return f"""{graph_of(step, load).helpers}
typedef {stored_type(source)} Stored;
typedef {c_name(step.dtype)} Total;
{graph_of(load).function("loaded_")}
{graph_of(step).function("step_")}"""


FOLD = KernelSpec(
    __file__,
    "segments.cl",
    constants=("step", "source", "WIDTH", "DENSE", "TILE_BITS", "SEGMENTED", "MASKED", "RUNNING"),
    generate=_generate,
    main="fold_segments",
)

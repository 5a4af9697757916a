"""One pass over an array: the kernel's constants, and its launch."""

from __future__ import annotations

import itertools
import math
import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from pyocl._engines.base import KernelSpec, View, defines
from pyocl._engines.fft import tiles
from pyocl._engines.fft.tiles import Limits, Tile, held_by_item, tile_for
from pyocl._runtime import Block, Traits

KERNEL_AXES = 4


class Form(IntEnum):
    """What a pass reads or writes."""

    COMPLEX_VALUES = 0
    REAL_VALUES = 1
    HALF_SPECTRUM = 2
    SPECTRUM_OF_PAIRS = 3
    """Half a spectrum too, whose real values the other side has as half as many complex ones."""


class Factor(IntEnum):
    """What a pass multiplies its results by."""

    NO_FACTOR = 0
    TWIDDLE = 1
    """Cooley and Tukey's. The results then go to consecutive places, for the next pass."""
    BLUESTEIN = 2
    """For lines of length 1: the conjugate of a table or, without one, the chirp. Values beyond
    the whole transform's end count as zeros."""


class Axis(NamedTuple):
    """One along which there are more lines: the strides in bytes, and within the transform."""

    extent: int
    source: int
    target: int
    position: int = 0


class Side(NamedTuple):
    """The source or the target of a pass. Only the start of its view counts."""

    view: View
    stride: int
    """The bytes from one value of the whole transform to the next."""
    form: Form = Form.COMPLEX_VALUES
    conjugates: bool = False
    scale: float = 1.0
    """Only for a target."""


def _steps(radices: tuple[int, ...], ends: bool) -> str:
    run = radices[0] if radices[0] >= tiles.SHORTEST_RUN and radices[0] % 2 == 0 else 0
    steps = [f"JOIN(reader, {radices[0]}, 1)"]
    for i in range(1, len(radices)):
        place = "writer" if ends and i == len(radices) - 1 else "reader"
        done = math.prod(radices[:i])
        steps.append(f"STEP(reader, {radices[i - 1]}, {place}, {radices[i]}, {done}, {run})")
    return "\n".join(steps)


def _generate(_: Traits, *, tile: Tile, REAL: np.dtype[Any], LENGTH: int, **__: Any) -> str:
    def literal(value: Any) -> str:
        return float(REAL.type(value)).hex() + "f" * (REAL.itemsize == 4)

    def roots(n: int) -> str:
        angles = -8 * np.arctan(np.longdouble(1)) * np.arange(n) / n
        return ", ".join(f"(COMPLEX)({literal(np.cos(a))}, {literal(np.sin(a))})" for a in angles)

    radices, size = tile.radices, math.prod(tile.radices)
    used = {n for radix in radices for n in range(1, radix + 1) if radix % n == 0}
    terms = 5 if REAL.itemsize == 4 else 9
    is_direct = size == LENGTH
    macros = {
        **{each.name: each.value for each in (*Form, *Factor)},
        "HALF_PI": literal(math.pi / 2),
        "TAYLOR_TERMS": terms,
        "INVERSE_FACTORIAL_LIST": ", ".join(
            literal(1 / math.factorial(k)) for k in range(2 * terms)
        ),
        "ROOT_ROWS": ", ".join(f"[{n}] = {{{roots(n)}}}" for n in sorted(used)),
        "SIZE": size,
        "ITEMS": tile.items,
        "LINES": tile.lines,
        "PARTS": tile.parts,
        "HELD": max(held_by_item(radices, tile.items)),
        "PITCH": tile.pitch,
        "FIRST_RADIX": radices[0],
        "MIDDLE_RADIX": radices[-1],
        "LAST_RADIX": radices[-1 if is_direct else 0],
        "STEPS": _steps(radices, ends=is_direct),
        "STEPS_BACK": _steps(radices[::-1], ends=True),
    }
    return defines(macros)


PASS = KernelSpec(
    __file__,
    "passes.cl",
    constants=(
        *("tile", "REAL", "COMPLEX", "LENGTH", "IS_PART", "FACTOR"),
        *("SOURCE", "TARGET", "READS_ACROSS", "WRITES_ACROSS"),
    ),
    generate=_generate,
    main="fft",
)


def lies_across(stride: int, others: Sequence[int]) -> bool:
    """Whether the next line is nearer in memory than a line's next value."""
    return any(0 < abs(other) < abs(stride) for other in others)


def _merged(axes: list[Axis]) -> list[Axis]:
    merged: list[Axis] = []
    for axis in axes:
        if merged and axis[1:] == tuple(merged[-1].extent * step for step in merged[-1][1:]):
            merged[-1] = merged[-1]._replace(extent=merged[-1].extent * axis.extent)
        else:
            merged.append(axis)
    return merged


def run_pass(
    source: Side,
    target: Side,
    axes: Sequence[Axis],
    limits: Limits,
    length: int,
    whole: int,
    factor: Factor = Factor.NO_FACTOR,
    table: Block | None = None,
    period: int = 0,
) -> None:
    """Transform lines of ``length``, whose values are spread evenly over a transform of ``whole``.

    ``period`` is the length of the first pass over real values, if that kept half of its results.
    """
    axes = [axis for axis in axes if axis.extent > 1]
    spacing = whole // length
    source_step = source.stride * (spacing if factor is Factor.TWIDDLE else 1)
    target_step = target.stride * (1 if factor is Factor.TWIDDLE else spacing)
    reads_across = lies_across(source_step, [axis.source for axis in axes])
    writes_across = lies_across(target_step, [axis.target for axis in axes])
    follows_source = reads_across and not writes_across
    axes = _merged(sorted(axes, key=lambda a: abs(a.source if follows_source else a.target)))

    stream, real = source.view.stream, np.dtype(f"f{limits.itemsize // 2}")
    tile = tile_for(length, reads_across or writes_across, limits)
    kernel = PASS.on(
        stream,
        tile.lines * tile.items,
        tile=tile,
        REAL=real,
        COMPLEX="float2" if real.itemsize == 4 else "double2",
        LENGTH=length,
        IS_PART=spacing > 1,
        FACTOR=factor.value,
        SOURCE=source.form.value,
        TARGET=target.form.value,
        READS_ACROSS=reads_across and tile.items > 1,
        WRITES_ACROSS=writes_across and tile.items > 1,
    )["fft"]

    inner, outer = axes[:KERNEL_AXES], axes[KERNEL_AXES:]
    lines = math.prod(axis.extent for axis in inner)
    inner += [Axis(1, 0, 0)] * (KERNEL_AXES - len(inner))
    scale = (target.scale, -target.scale if target.conjugates else target.scale)
    for index in itertools.product(*(range(axis.extent) for axis in outer)):
        views, position = [source.view, target.view], 0
        for i, axis in zip(index, outer, strict=True):
            views = [
                view.retyped(view.dtype, i * step)
                for view, step in zip(views, (axis.source, axis.target), strict=True)
            ]
            position += i * axis.position
        kernel(
            *views,
            table,
            lines,
            struct.pack("16q", *itertools.chain(*inner)),
            position,
            source.stride,
            target.stride,
            whole,
            period,
            math.pi / (2 * whole),
            -1.0 if source.conjugates else 1.0,
            struct.pack(2 * real.char, *scale),
            groups=-(-lines // tile.lines),
        )

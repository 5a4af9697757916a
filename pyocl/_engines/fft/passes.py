"""One pass over an array: the kernel's constants, and its launch."""

from __future__ import annotations

import itertools
import math
import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from pyocl._core.kernels import Launch
from pyocl._engines.base import KernelSpec, View, defines, real_part
from pyocl._engines.fft import tiles
from pyocl._engines.fft.tiles import Limits, Tile, held_by_item, tile_for
from pyocl._runtime import Block, Traits

KERNEL_AXES = 4
# The values that a work-item multiplies by the chirp.
CHIRP_RUN = 4


class Form(IntEnum):
    """What a pass reads or writes."""

    COMPLEX_VALUES = 0
    REAL_VALUES = 1
    HALF_SPECTRUM = 2
    SPECTRUM_OF_PAIRS = 3
    """Half a spectrum too, whose real values the other side has as half as many complex ones."""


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


def _literal(value: Any, real: np.dtype[Any]) -> str:
    return float(real.type(value)).hex() + "f" * (real.itemsize == 4)


def _line_macros(_: Traits, *, REAL: np.dtype[Any], **__: Any) -> str:
    terms = 5 if REAL.itemsize == 4 else 9
    inverses = (_literal(1 / math.factorial(k), REAL) for k in range(2 * terms))
    macros = {
        **{form.name: form.value for form in Form},
        "COMPLEX": "float2" if REAL.itemsize == 4 else "double2",
        "HALF_PI": _literal(math.pi / 2, REAL),
        "TAYLOR_TERMS": terms,
        "INVERSE_FACTORIAL_LIST": ", ".join(inverses),
    }
    return defines(macros)


def _pass_macros(traits: Traits, *, tile: Tile, REAL: np.dtype[Any], LENGTH: int, **_: Any) -> str:
    def roots(n: int) -> str:
        angles = -8 * np.arctan(np.longdouble(1)) * np.arange(n) / n
        parts = ((_literal(np.cos(a), REAL), _literal(np.sin(a), REAL)) for a in angles)
        return ", ".join(f"(COMPLEX)({x}, {y})" for x, y in parts)

    radices, size = tile.radices, math.prod(tile.radices)
    used = {n for radix in radices for n in range(1, radix + 1) if radix % n == 0}
    is_direct = size == LENGTH
    macros = {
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
    return _line_macros(traits, REAL=REAL) + defines(macros)


_SHARED = ("REAL", "SOURCE", "TARGET", "TWIDDLES")
PASS = KernelSpec(
    __file__,
    "passes.cl",
    constants=(*_SHARED, "tile", "LENGTH", "IS_PART", "READS_ACROSS", "WRITES_ACROSS"),
    generate=_pass_macros,
    main="fft",
)
CHIRP = KernelSpec(
    __file__, "chirp.cl", constants=(*_SHARED, "RUN"), generate=_line_macros, wide=True
)


def lies_across(stride: int, others: Sequence[int]) -> bool:
    """Whether the next line is nearer in memory than a line's next value."""
    return any(0 < abs(other) < abs(stride) for other in others)


def _ordered(axes: Sequence[Axis], by_source: bool) -> list[Axis]:
    """Return as few axes as possible, from the shortest stride to the longest."""
    merged: list[Axis] = []
    for axis in sorted(axes, key=lambda each: abs(each.source if by_source else each.target)):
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
    table: Block | None,
    *,
    twiddles: bool = False,
    period: int = 0,
) -> None:
    """Transform lines of ``length``, whose values are spread evenly over a transform of ``whole``.

    With ``twiddles``, the results take Cooley and Tukey's factors, and go to consecutive places.
    ``period`` is the length of the first pass over real values, if that kept half of its results.
    """
    axes = [axis for axis in axes if axis.extent > 1]
    spacing = whole // length
    source_step = source.stride * (spacing if twiddles else 1)
    target_step = target.stride * (1 if twiddles else spacing)
    reads_across = lies_across(source_step, [axis.source for axis in axes])
    writes_across = lies_across(target_step, [axis.target for axis in axes])
    tile = tile_for(length, reads_across or writes_across, limits)
    kernel = PASS.on(
        source.view.stream,
        tile.lines * tile.items,
        **_shared_constants(source, target, twiddles),
        tile=tile,
        LENGTH=length,
        IS_PART=spacing > 1,
        READS_ACROSS=reads_across and tile.items > 1,
        WRITES_ACROSS=writes_across and tile.items > 1,
    )["fft"]
    axes = _ordered(axes, by_source=reads_across and not writes_across)
    _launch(kernel, tile.lines, source, target, axes, whole, table, period)


def multiply_by_chirp(
    source: Side,
    target: Side,
    axes: Sequence[Axis],
    count: int,
    whole: int,
    table: Block | None = None,
) -> None:
    """Store ``count`` values, times the chirp of length ``whole`` or the conjugate of a table.

    The source has ``whole`` values, and zeros follow.
    """
    constants = _shared_constants(source, target, False)
    kernels = CHIRP.on(source.view.stream, **constants, RUN=CHIRP_RUN)
    values = Axis(-(-count // CHIRP_RUN), source.stride, target.stride, 1)
    axes = _ordered([*axes, values], by_source=False)
    _launch(kernels["multiply"], kernels.group_size, source, target, axes, whole, table, count)


def _shared_constants(source: Side, target: Side, twiddles: bool) -> dict[str, Any]:
    values = real_part(source.view.dtype), source.form.value, target.form.value, twiddles
    return dict(zip(_SHARED, values, strict=True))


def _launch(
    kernel: Launch,
    lines_per_group: int,
    source: Side,
    target: Side,
    axes: list[Axis],
    whole: int,
    *others: object,
) -> None:
    """Launch once for each place along the axes that the kernel has no room for."""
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
            lines,
            struct.pack("16q", *itertools.chain(*inner)),
            position,
            source.stride,
            target.stride,
            whole,
            math.pi / (2 * whole),
            -1.0 if source.conjugates else 1.0,
            struct.pack(2 * real_part(source.view.dtype).char, *scale),
            *others,
            groups=-(-lines // lines_per_group),
        )

"""A CPU's transposed copy, whose elements the elementwise engine would move one at a time."""

from __future__ import annotations

from typing import NamedTuple

from pyocl._engines.base.layout import Layout
from pyocl._engines.base.source import read_beside, specialise
from pyocl._engines.base.view import View, require_unread
from pyocl._engines.elementwise.traversal import runs_long_loops

# Below this count, a kernel of its own takes longer to build than it saves.
TURNED_FROM = 1 << 16


class Tiling(NamedTuple):
    item: str
    square_side: int
    tile_side: int
    """A tile stays in the second-level cache, and takes less than 200 KiB of stack."""


TILINGS = {
    1: Tiling("uchar", 16, 256),
    2: Tiling("ushort", 16, 256),
    4: Tiling("uint", 16, 192),
    8: Tiling("ulong", 8, 128),
}
"""By item size."""


def copy_turned(target: View, source: View) -> bool:
    """Enqueue a copy if it transposes large matrices, and return whether it does."""
    stream, itemsize = target.stream, target.dtype.itemsize
    tiling = TILINGS.get(itemsize)
    if not tiling or target.size < TURNED_FROM or not runs_long_loops(stream.traits):
        return False
    layout = Layout.of(target.shape, (target.strides, source.strides))
    if not layout.densest_axis(1) or len(layout.axes) > 3 or target.may_overlap(source):
        return False
    columns, rows, stack = layout.moved(layout.densest_axis(1), 1).padded(3).axes
    is_dense = columns.strides[0] == rows.strides[1] == itemsize
    if not is_dense or min(rows.extent, columns.extent) < tiling.square_side:
        return False
    values = [rows.extent, columns.extent]
    down, across = ((extent - tiling.square_side) // tiling.tile_side + 1 for extent in values)
    for at, (view, step) in enumerate(((target, rows.strides[0]), (source, columns.strides[1]))):
        values += (view.block.address, view.offset + layout.starts[at], step, stack.strides[at])
    require_unread(target)
    kernels = stream.kernels((copy_turned, itemsize), lambda: _source(*tiling))
    kernels["turn"](down * across * stack.extent, 1, *values)
    return True


def _source(item: str, square_side: int, tile_side: int) -> str:
    defines = {"ITEM": item, "LINE": f"{item}{square_side}", "SIDE": square_side, "TILE": tile_side}
    return specialise(defines, read_beside(__file__, "transpose.cl"))

"""A CPU's transposed copy, whose elements the elementwise engine would move one at a time."""

from __future__ import annotations

from typing import NamedTuple

from pyocl._engines.base import KernelSpec, Layout, View, runs_long_loops

# Below this count, a kernel of its own takes longer to build than it saves.
TRANSPOSED_FROM = 1 << 16
TRANSPOSE = KernelSpec(
    __file__, "transpose.cl", constants=("ITEM", "LINE", "SIDE", "TILE"), main="transpose"
)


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


def copy_transposed(target: View, source: View) -> bool:
    """Enqueue a copy if it transposes large matrices, and return whether it does."""
    stream, itemsize = target.stream, target.dtype.itemsize
    tiling = TILINGS.get(itemsize)
    if not tiling or target.size < TRANSPOSED_FROM or not runs_long_loops(stream.traits):
        return False
    layout = Layout.of(target.shape, (target.strides, source.strides))
    if not layout.densest_axis(1) or len(layout.axes) > 3 or target.may_overlap(source):
        return False
    columns, rows, stack = layout.moved(layout.densest_axis(1), 1).padded(3).axes
    is_dense = columns.strides[0] == rows.strides[1] == itemsize
    if not is_dense or min(rows.extent, columns.extent) < tiling.square_side:
        return False
    item, square, tile = tiling
    down, across = ((axis.extent - square) // tile + 1 for axis in (rows, columns))
    kernels = TRANSPOSE.on(stream, 1, ITEM=item, LINE=f"{item}{square}", SIDE=square, TILE=tile)
    kernels["transpose"](
        *(rows.extent, columns.extent),
        *(target, layout.starts[0], rows.strides[0], stack.strides[0]),
        *(source, layout.starts[1], columns.strides[1], stack.strides[1]),
        groups=down * across * stack.extent,
    )
    return True

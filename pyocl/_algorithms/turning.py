"""A CPU's transposed copy of bytes, which the elementwise engine would move one at a time."""

from __future__ import annotations

from pyocl._algorithms.layout import Layout
from pyocl._algorithms.traversal import runs_long_loops
from pyocl._algorithms.view import View, require_unread
from pyocl._runtime.source import read_beside, specialise

# Below this count, a kernel of its own takes longer to build than it saves.
TURNED_FROM = 1 << 16
SQUARE_SIDE = 16
# A tile stays in the second-level cache.
TILE_SIDE = 256


def copy_turned(target: View, source: View) -> bool:
    """Enqueue a copy if it transposes large matrices of bytes, and return whether it does."""
    stream = target.stream
    if target.dtype.itemsize > 1 or target.size < TURNED_FROM or not runs_long_loops(stream.traits):
        return False
    layout = Layout.of(target.shape, (target.strides, source.strides))
    if not layout.densest_axis(1) or len(layout.axes) > 3 or target.may_overlap(source):
        return False
    columns, rows, stack = layout.moved(layout.densest_axis(1), 1).padded(3).axes
    is_dense = columns.strides[0] == rows.strides[1] == 1
    if not is_dense or min(rows.extent, columns.extent) < SQUARE_SIDE:
        return False
    values = [rows.extent, columns.extent]
    down, across = ((extent - SQUARE_SIDE) // TILE_SIDE + 1 for extent in values)
    for at, (view, step) in enumerate(((target, rows.strides[0]), (source, columns.strides[1]))):
        values += (view.block.address, view.offset + layout.starts[at], step, stack.strides[at])
    require_unread(target)
    stream.kernels(copy_turned, _source)["turn"](down * across * stack.extent, 1, *values)
    return True


def _source() -> str:
    return specialise({"TILE": TILE_SIDE}, read_beside(__file__, "turning.cl"))

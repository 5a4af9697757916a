"""LU factorisation with partial pivoting, by recursion down to panels that one work-group takes."""

from __future__ import annotations

from functools import partial

from pyocl._engines.base import View, on_host, planned, within_limits
from pyocl._engines.dense import multiply_add
from pyocl._engines.factorization import scipy_lapack
from pyocl._engines.factorization.blocks import block, first_half, spec_of, steps, transposed
from pyocl._engines.factorization.triangular import substitute, swap_rows
from pyocl._runtime import Traits
from pyocl.errors import UnsupportedError

PANEL = spec_of("lu_panel.cl", "WIDTH", "ROWS", "STRIP")
TALL_PANEL = spec_of("lu_tall_panel.cl")
# A panel's time grows with the square of its width, and narrower ones take more launches.
PANEL_WIDTH = 32
TALL_PANEL_WIDTH = 16
# How many rows a work-item may hold. Each choice is a program to build.
ROWS_PER_ITEM = (1, 4, 8, 16, 32)
MAX_STRIP = 8
# The registers for a work-item's part of a strip: on NVIDIA's GPUs, and on others.
WARP_STRIP_BYTES, STRIP_BYTES = 512, 128
SMALL_GROUP_SIZE = 64


@planned
def factor_lu(a: View, pivots: View) -> None:
    """Overwrite column-major matrices with L and U, and fill in LAPACK's pivots, counted from 0.

    A singular matrix gets a zero on the diagonal of U.
    """
    if not a.size:
        return
    if scipy_lapack.can_take(a):
        on_host(scipy_lapack.factor_lu, [], [a, pivots])
        return
    _, rows, columns = a.shape
    _factor_columns(a, pivots, 0, min(rows, columns))
    if columns > rows:
        right = block(a, 0, rows, rows, columns)
        substitute(block(a, 0, rows, 0, rows), right, True, True, False)


def _factor_columns(a: View, pivots: View, start: int, end: int) -> None:
    if within_limits(a.stream, partial(_factor_panel, a, pivots, start, end)):
        swap_rows(a, pivots, range(start, end), spared=range(start, end))
        return
    middle = start + first_half(end - start, PANEL_WIDTH if end - start > PANEL_WIDTH else 1)
    _factor_columns(a, pivots, start, middle)
    upper, below = block(a, start, middle, middle, end), (middle, a.shape[1])
    substitute(block(a, start, middle, start, middle), upper, True, True, False)
    lower, rest = block(a, *below, start, middle), block(a, *below, middle, end)
    multiply_add(transposed(rest), transposed(upper), transposed(lower), -1, 1)
    _factor_columns(a, pivots, middle, end)


def _factor_panel(a: View, pivots: View, start: int, end: int, traits: Traits) -> bool:
    """Factor these columns in one launch, if they are few enough for that."""
    height, width, size = a.shape[1] - start, end - start, traits.wide_group_size
    if a.shape[1] <= SMALL_GROUP_SIZE:
        size = min(size, SMALL_GROUP_SIZE)
    held = (WARP_STRIP_BYTES if traits.has_warps else STRIP_BYTES) // a.dtype.itemsize
    rows = next((each for each in ROWS_PER_ITEM if height <= each * size), held)
    if 2 * rows <= held:
        # Half of the local memory is left for the search and the padding.
        fits = 2 * PANEL_WIDTH**2 * a.dtype.itemsize <= traits.local_bytes
        widest = min(size, PANEL_WIDTH if fits else PANEL_WIDTH // 2)
        spec, shape = PANEL, {"WIDTH": widest, "ROWS": rows, "STRIP": min(MAX_STRIP, held // rows)}
    else:
        if height // size > traits.max_loop_steps:
            raise UnsupportedError(
                f"this device's driver cuts long loops short, so it can factor at most "
                f"{size * traits.max_loop_steps} rows, not {height}; use another device"
            )
        is_short = height // size * TALL_PANEL_WIDTH**2 <= traits.max_loop_steps
        spec, shape, widest = TALL_PANEL, {}, min(size, TALL_PANEL_WIDTH) if is_short else 1
    if width > widest:
        return False
    matrix_step, _, pitch = steps(a)
    spec.on(a.stream, size, T=a.dtype, name="", role="", **shape)["factor_panel"](
        a, matrix_step, pitch, pivots, pivots.shape[1], start, height, width, groups=a.shape[0]
    )
    return True


def solve_lu(lu: View, pivots: View, b: View, transpose: bool, conjugate: bool) -> None:
    """Overwrite ``b`` with the solution for the matrix that was factored, or for its transpose.

    Only a transpose can be conjugated.
    """
    if b.size and scipy_lapack.can_take(b):
        on_host(partial(scipy_lapack.solve_lu, transpose + conjugate), [lu, pivots], [b])
        return
    rows = range(b.shape[1])
    if transpose:
        lu = transposed(lu)
    else:
        swap_rows(b, pivots, rows)
    substitute(lu, b, True, not transpose, conjugate)
    substitute(lu, b, False, transpose, conjugate)
    if transpose:
        swap_rows(b, pivots, rows[::-1])

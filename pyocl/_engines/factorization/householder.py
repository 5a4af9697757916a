"""Householder QR of a narrow panel, of any height, in a few launches.

A work-group factors as many rows as its registers hold. In a taller panel, the rows below the top
square are cut into chunks, and each chunk is factored as Q R. An orthogonal change of those rows
changes neither the panel's R nor its T, and turns its reflectors along with it. So the top square
is factored with the chunks' R below it, and their Q then carry the reflectors back. Unlike those
of a plain tree of factorisations (TSQR), these are LAPACK's reflectors, with its signs.

All views are stacks with one axis, whose rows are contiguous.
"""

from __future__ import annotations

from typing import NamedTuple

from pyocl._dtypes import DType, c_name
from pyocl._engines.base import (
    Kernels,
    KernelSpec,
    View,
    defines,
    real_part,
    scaling_source,
    within_limits,
)
from pyocl._engines.factorization.blocks import block, element_macros, steps
from pyocl._runtime import Traits

WIDTH = 32
NARROW_WIDTH = 8
# What a work-item keeps in registers. NVIDIA's has 1020 bytes of them, and others' far fewer.
WARP_ITEM_BYTES, ITEM_BYTES = 512, 128
MOST_ROWS = 64
GROUPS_PER_UNIT = 2


def _generate(traits: Traits, T: DType, **_: int) -> str:
    real = real_part(T)
    casts = {"AS_BITS": f"as_{c_name(f'i{real.itemsize}')}", "AS_REAL": f"as_{c_name(real)}"}
    return f"{scaling_source(real)}\n{defines(casts)}{element_macros(traits, T)}"


HOUSEHOLDER = KernelSpec(
    __file__, "householder.cl", constants=("T", "WIDTH", "ROWS"), generate=_generate
)


class Panels(NamedTuple):
    """How a work-group holds a panel."""

    group_size: int
    width: int
    rows: int
    """The most that a work-item holds."""

    @property
    def height(self) -> int:
        return self.group_size // self.width * self.rows


def panels_for(a: View, columns: int) -> Panels:
    """Return the largest panels that fit the device, and suit so many columns of ``a``."""

    def plan(traits: Traits) -> Panels:
        size, room = traits.wide_group_size, traits.local_bytes // a.dtype.itemsize
        width = min(NARROW_WIDTH if columns <= NARROW_WIDTH else WIDTH, size)
        held = (WARP_ITEM_BYTES if traits.has_warps else ITEM_BYTES) // a.dtype.itemsize
        rows = min(MOST_ROWS, held)
        # A chunk must shrink to a small part of itself, and `expand_panel` keeps two squares.
        while size // width * rows < 4 * width or 3 * width * width > room:
            width //= 2
        while 4 * (size // width) * rows > room:
            rows //= 2
        panels = Panels(size, width, rows)
        # Building now tells whether the group is too large, before anything is overwritten.
        _kernels(panels, a, a.shape[1])
        return panels

    return within_limits(a.stream, plan)


def _kernels(panels: Panels, like: View, height: int) -> Kernels:
    # Only two sizes, because each is another build.
    rows = panels.rows // 4 if 4 * height <= panels.height else panels.rows
    return HOUSEHOLDER.on(
        like.stream, panels.group_size, T=like.dtype, WIDTH=panels.width, ROWS=rows
    )


def factor_panel(panels: Panels, a: View, v: View, t: View) -> None:
    """Enqueue ``a = (I - v t v^H) r``. The top of ``a`` becomes r, and the rest is spoilt."""
    width = a.shape[2]
    top, rest = _split(a, width)
    _factor(panels, top, rest, *_split(v, width), t)


def _factor(panels: Panels, top: View, rest: View, v_top: View, v_rest: View, t: View) -> None:
    stream, dtype, (count, rows, width) = top.stream, top.dtype, rest.shape
    height, kernels = panels.height, _kernels(panels, top, width + rows)
    if width + rows <= height:
        stacks = _arguments(top, rest, v_top, v_rest, top, t)
        kernels["factor_panel"](width + rows, width, 1, *stacks, groups=count)
        return

    chunks = -(-rows // height)
    chunk_r, chunk_t, small_v = (
        View.empty(stream, dtype, (count, chunks * width, width)) for _ in range(3)
    )
    halves = _split(rest, width)
    stacks = _arguments(*halves, *halves, chunk_r, chunk_t)
    kernels["factor_panel"](rows, width, chunks, *stacks, groups=count * chunks)
    _factor(panels, top, chunk_r, v_top, small_v, t)
    wanted = GROUPS_PER_UNIT * stream.traits.compute_units // (count * chunks)
    shares = max(1, min(wanted, panels.rows // 4))
    stacks = _arguments(rest, chunk_t, small_v, v_rest)
    kernels["expand_panel"](rows, width, chunks, shares, *stacks, groups=count * chunks * shares)


def _split(view: View, row: int) -> tuple[View, View]:
    _, rows, columns = view.shape
    return block(view, 0, row, 0, columns), block(view, row, rows, 0, columns)


def _arguments(*views: View) -> list[object]:
    return [each for view in views for each in (view, *steps(view)[:2])]

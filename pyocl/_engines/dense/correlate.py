"""Sliding sums of products, computed directly: a transform would lose the digits of small ones."""

from __future__ import annotations

from pyocl._engines.base import (
    CPU_CHUNKS_PER_UNIT,
    Expression,
    KernelSpec,
    View,
    runs_long_loops,
)
from pyocl._engines.dense.contraction import contract
from pyocl._engines.elementwise import reshaped
from pyocl._engines.reduce import reduced, total

CORRELATE = KernelSpec(
    __file__, "correlate.cl", constants=("T", "LANES", "PACKS", "TEAM"), main="correlate"
)

PACKS = 4
# With more packs a GPU reuses more of its loads, but has fewer teams to keep it busy.
GPU_LONG_PACKS, GPU_LONG_FROM_PRODUCTS = 8, 1 << 28
CPU_PACK_BYTES, GPU_TEAM = 64, 32
GPU_TEAMS_PER_UNIT = 64
# Fewer results would leave most of a tile empty, so each is a reduction of its own.
FEW_RESULTS = 8
# Fewer taps do not pay for another row of partial sums, nor fewer products for waking a core.
MIN_DEPTH, CPU_MIN_PRODUCTS = 512, 1 << 17


def correlated(signal: View, taps: View, start: int, count: int) -> View:
    """Return ``sum(signal[start + i + k] * taps[k])`` over the ``k`` in range, for ``count`` ``i``.

    Both views are contiguous, and hold real floats or unsigned integers of 32 or 64 bits.
    """
    stream, dtype, traits = signal.stream, signal.dtype, signal.stream.traits
    if count <= FEW_RESULTS and start == 0 and count + taps.size - 1 <= signal.size:
        windows = signal.rearranged((count, taps.size), (dtype.itemsize,) * 2, signal.offset)
        column = reshaped(taps, (taps.size, 1))
        return reshaped(contract(windows, column, (), dtype, None), (count,))
    is_serial = traits.is_cpu and runs_long_loops(traits)
    lanes, team = (CPU_PACK_BYTES // dtype.itemsize, 1) if is_serial else (1, GPU_TEAM)
    is_long = not traits.is_cpu and count * taps.size >= GPU_LONG_FROM_PRODUCTS
    packs = GPU_LONG_PACKS if is_long else PACKS
    tile = packs * lanes * team
    tiles = -(-count // tile)
    wanted = traits.compute_units * (CPU_CHUNKS_PER_UNIT if traits.is_cpu else GPU_TEAMS_PER_UNIT)
    depth = max(MIN_DEPTH, -(-taps.size // -(-wanted // tiles)))
    depth = min(depth, taps.size, traits.max_loop_steps // (4 * packs))
    run = -(-CPU_MIN_PRODUCTS // (tile * depth)) if is_serial else 1
    slices, teams = -(-taps.size // depth), -(-tiles // run)
    sums = View.empty(stream, dtype, (slices, count) if slices > 1 else (count,))
    kernels = CORRELATE.on(stream, T=dtype, LANES=lanes, PACKS=packs, TEAM=team)
    inputs = (signal, signal.size, taps, taps.size, start)
    kernels["correlate"](*inputs, sums, count, teams, run, depth, items=slices * teams * team)
    return sums if slices == 1 else reduced(total(dtype), Expression.of(sums), (0,))

"""The Krylov basis of GMRES on this rank's device, and the kernels that work on it."""

from __future__ import annotations

from functools import partial
from typing import Generic

import numpy as np

from pyocl._dtypes import DType, c_name
from pyocl._engines.base import (
    CPU_PACK_BYTES,
    GPU_PACK_BYTES,
    KernelSpec,
    View,
    real_literal,
    real_part,
)
from pyocl._engines.elementwise import dense
from pyocl._runtime import Traits
from pyocl.errors import InvalidValue
from pyocl.solvers._base import Space, Step, V, preamble

# A tile of each of 30 vectors fits a core's second-level cache, and gives a GPU thread one load.
TILE_BYTES = 4096


class Basis(Generic[V]):
    """Up to ``rows`` orthonormal vectors, with their least-squares problem.

    It takes each new vector from ``w``, and leaves the latest one in ``z``, times ``weights``.
    A flexible one also keeps what ``M`` made of each, and combines those.
    Methods return launches, which do nothing once the device has stopped the iteration.
    """

    def __init__(
        self,
        space: Space[V],
        state: View,
        rows: int,
        w: V,
        z: V,
        weights: V | None,
        is_flexible: bool,
    ) -> None:
        self._space, self._state = space, state
        self._w, self._z = space.part(w), space.part(z)
        self._weights = self._w if weights is None else dense(space.part(weights))
        self._is_weighted = int(weights is not None)
        stream, dtype = self._w.stream, space.dtype
        self._tiles = tiles = max(1, -(-self._w.nbytes // TILE_BYTES))
        self._reals = self._w.nbytes // real_part(dtype).itemsize
        self._rows = rows
        _check_limits(space.function, stream.traits, rows, tiles, dtype)
        self._kernels = GMRES.on(stream, dtype=dtype)

        def numbers(count: int) -> View:
            return View.empty(stream, dtype, (count,))

        self._vectors = numbers(rows * tiles * TILE_BYTES // dtype.itemsize)
        self._combined = numbers(self._vectors.size) if is_flexible else self._vectors
        self._partials = numbers((rows + 1) * tiles)
        self._sums = numbers(rows + 1), numbers(rows + 1)
        self._triangle = numbers(rows * (rows + 1) // 2)
        self._rotations, self._right, self._probe = numbers(2 * rows), numbers(rows), numbers(rows)

    def extend(self, count: int) -> list[Step]:
        """Orthogonalise ``w`` against the first ``count`` vectors, and make it the next one."""
        steps = [*self._projection(count, 0), *self._projection(count, 1)]
        if count:
            tables = (self._triangle, self._rotations, self._right, self._probe)
            steps.append(self._serial("rotate_column", *self._sums, *tables, count))
        else:
            steps.append(self._serial("open_cycle", *self._sums))
        if count < self._rows:
            vectors = (self._w, self._z, self._weights)
            steps.append(
                self._over_basis("extend", *vectors, self._is_weighted, count, self._sums[1])
            )
        return steps

    def keep(self, count: int, preconditioned: V) -> Step:
        """Keep the product of ``M`` with vector number ``count``."""
        return self._over_combined("keep", self._space.part(preconditioned), count)

    def expand(self, target: V, *, is_added: bool) -> list[Step]:
        """Put the best combination of the vectors, times the weights, in or onto ``target``."""
        vectors = (self._space.part(target), self._weights)
        return [
            self._serial("solve_triangle", self._triangle, self._right),
            self._over_combined("expand", *vectors, self._is_weighted, int(is_added), self._right),
        ]

    def add_correction(self, x: V) -> Step:
        """Add ``w`` to ``x``, unless there was nothing to expand."""
        target = self._space.part(x)
        return self._launch("add_correction", self._tiles, self._reals, self._w, target)

    def _projection(self, count: int, is_second: int) -> list[Step]:
        sums = self._sums[is_second]
        sums = sums.rearranged((count + 1,), sums.strides, 0)
        shares = sums if self._tiles == 1 else self._partials
        steps = [self._over_basis("project", self._w, count, is_second, self._sums[0], shares)]
        if self._tiles > 1:
            steps.append(self._launch("total", count + 1, shares, self._tiles, sums))
        return [*steps, partial(self._space.add_across, sums)]

    def _over_basis(self, name: str, *values: View | int) -> Step:
        basis = (self._vectors, self._rows, self._reals)
        return self._launch(name, self._tiles, *basis, *values)

    def _over_combined(self, name: str, *values: View | int) -> Step:
        return self._launch(name, self._tiles, self._combined, self._rows, self._reals, *values)

    def _launch(self, name: str, groups: int, *values: View | int) -> Step:
        return partial(self._kernels[name], self._state, *values, groups=groups)

    def _serial(self, name: str, *values: View | int) -> Step:
        return partial(self._kernels[name], self._state, *values, groups=1, group_size=1)


def _pack_bytes(traits: Traits) -> int:
    return CPU_PACK_BYTES if traits.is_cpu else GPU_PACK_BYTES


def _check_limits(function: str, traits: Traits, rows: int, tiles: int, dtype: DType) -> None:
    nbytes = max(rows * tiles * TILE_BYTES, rows * (rows + 1) // 2 * dtype.itemsize)
    if nbytes > traits.max_allocation:
        raise InvalidValue(
            f"{function}: restart={rows} needs {nbytes:,} bytes in one piece, but the device "
            f"allows {traits.max_allocation:,}; lower 'restart', or use bicgstab"
        )
    per_row = max(rows, 2 * TILE_BYTES // _pack_bytes(traits) // traits.group_size)
    if (steps := max(rows * per_row, tiles // traits.group_size)) > traits.max_loop_steps:
        raise InvalidValue(
            f"{function}: restart={rows} needs loops of {steps:,} steps, but the driver is "
            f"reliable up to {traits.max_loop_steps:,}; lower 'restart', or use bicgstab"
        )


def _source(traits: Traits, dtype: DType) -> str:
    real = real_part(dtype)
    lanes, info = _pack_bytes(traits) // real.itemsize, np.finfo(real)
    total = " + ".join(f"(pack).s{lane:x}" for lane in range(lanes))
    defines = {
        "TILE_PACKS": TILE_BYTES // _pack_bytes(traits),
        "LANES": lanes,
        "PACK": f"{c_name(real)}{lanes}",
        "VLOAD": f"vload{lanes}",
        "VSTORE": f"vstore{lanes}",
        "SUM(pack)": f"({total})",
        # GMRES needs orthogonality to about the square root of the precision; this leaves a margin.
        "HARMLESS_LOSS": real_literal(real, float(info.eps) ** (2 / 3)),
        "DEPENDENT": real_literal(real, 8 * float(info.eps)),
    }
    return preamble(dtype, **defines)


GMRES = KernelSpec(__file__, "gmres.cl", "gmres_basis.cl", constants=("dtype",), generate=_source)

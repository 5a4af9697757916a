"""A multigrid hierarchy on one device: from a matrix's rows to a bound cycle."""

from __future__ import annotations

import math
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pyocl.array as xp
from pyocl._dtypes import DType
from pyocl._engines.base import real_part
from pyocl.array import Array
from pyocl.array._base import array_of, uploaded, view_of
from pyocl.errors import InvalidValue
from pyocl.solvers._base import SINGLE_PROCESS, Step
from pyocl.solvers._multigrid import passes
from pyocl.solvers._multigrid.coarsest import dense_inverse, dense_rows
from pyocl.solvers._multigrid.cycle import CycleLevel, v_cycle
from pyocl.solvers._multigrid.equilibration import column_power, equilibrated
from pyocl.solvers._multigrid.galerkin import Galerkin, Level
from pyocl.solvers._multigrid.scaling import Scales, noise_of, scaled, scales_of, single_precision
from pyocl.solvers._multigrid.smoother import CONVECTIVE, smoother_for, still_suits
from pyocl.sparse import Matrix
from pyocl.sparse._algebra import matrix_from
from pyocl.sparse._formats import Rows

# The cycle's rounding errors count about as much as their size times the root of the condition
# number. Those of the dense inverse count with all of its own. The coarse levels show the
# condition number only if the matrix is Hermitian.
MAX_SINGLE_CONDITION = 1e8
MAX_SINGLE_INVERSE = 1e6
# The largest diagonal entry over the smallest.
MAX_SINGLE_SPREAD = 1e40


def checked_scales(function: str, a: Rows, first_row: int = 0) -> Scales:
    """Refuse values that are not finite, and zeros on the diagonal."""
    scales = scales_of(a)
    if math.isfinite(scales.ratio):
        return scales
    if len(bad := np.flatnonzero(~np.isfinite(values := a.data.get()))):
        row = first_row + int(np.searchsorted(a.indptr.get(), bad[0], "right")) - 1
        raise InvalidValue(
            f"{function}: row {row} of 'A' holds {values[bad[0]]}; replace the values that are "
            "not finite"
        )
    row = first_row + int(np.argmin(scales.magnitudes.get()))
    raise InvalidValue(
        f"{function}: multigrid divides by the diagonal, but in row {row} that is zero or has "
        "no finite inverse; use ILU, or for a saddle-point system AMG on its first block"
    )


def constants(a: Rows, block_size: int) -> Array:
    """Return the default near-null-space: a constant for each of a node's unknowns."""
    dtype = a.data.dtype
    if block_size == 1:
        return xp.ones((a.shape[0], 1), dtype, like=a.data)
    node = xp.asarray(np.eye(block_size, dtype=dtype), queue=a.data.queue)
    return xp.tile(node, (a.shape[0] // block_size, 1))


class Hierarchy:
    """Approximates the inverse of ``a`` by a V-cycle of smoothed aggregation.

    The coarse matrices are computed in the dtype of ``a``. The cycle works on scaled copies, in
    single precision where that is accurate enough. Errors name ``function``.
    """

    def __init__(
        self,
        function: str,
        a: Rows,
        nullspace: Array | None = None,
        block_size: int = 1,
    ) -> None:
        self._lock = threading.Lock()
        finest = checked_scales(function, a)
        self._may_equilibrate = nullspace is None and block_size == 1 and not Level(a).is_small
        a, finest, outer = self._equilibrated(function, a, finest)
        nullspace = constants(a, block_size) if nullspace is None else nullspace
        # The aggregates of a system are coarser for the smoother than those of one equation.
        self._factors = 1 if nullspace.shape[1] == 1 else 2
        self._galerkin = Galerkin()
        self.levels: list[CycleLevel] = []
        levels = self._galerkin.set_up(a, nullspace, block_size, finest.is_hermitian)
        self._build(function, levels, finest, outer)

    @property
    def dtype(self) -> DType:
        """That of the cycle."""
        return self.levels[0].space.dtype

    def refresh(self, function: str, a: Rows) -> None:
        """Follow new values on the same pattern. What was bound follows too."""
        a, finest, outer = self._equilibrated(function, a, checked_scales(function, a))
        with self._lock:
            self._build(function, self._galerkin.refresh(a, finest.is_hermitian), finest, outer)

    def bind(self, b: Array, out: Array) -> Step:
        """Return what enqueues a cycle from zero, for contiguous vectors of the matrix's dtype."""
        cycle, steps = self._cycle, self._steps(b, out)

        def enqueue() -> None:
            nonlocal cycle, steps
            with self._lock:
                if cycle is not self._cycle:
                    cycle, steps = self._cycle, self._steps(b, out)
                for step in steps:
                    step()

        return enqueue

    def __str__(self) -> str:
        lines = ["level      unknowns       entries  solved by"]
        for depth, (level, entries) in enumerate(zip(self.levels, self._entries, strict=True)):
            method = (
                f"smoothing of degree {2 * len(level.smoother)}"
                if level.smoother
                else "its inverse"
            )
            lines.append(f"{depth:5} {level.space.size:13,} {entries:13,}  {method}")
        complexity = sum(self._entries) / max(self._entries[0], 1)
        return "\n".join([*lines, f"operator complexity {complexity:.2f}, cycle in {self.dtype}"])

    def _equilibrated(
        self, function: str, a: Rows, scales: Scales
    ) -> tuple[Rows, Scales, tuple[Array, Array]]:
        """Return the matrix to coarsen, its scales, and the factors before and after the cycle."""
        power = column_power(a, scales) if self._may_equilibrate else None
        if power is None:
            return a, scales, (scales.left, scales.left)
        a, left, right = equilibrated(a, scales, power)
        scales = checked_scales(function, a)
        return a, scales, (left * scales.left, right * scales.right)

    def _steps(self, b: Array, out: Array) -> list[Step]:
        if not b.size:
            return []
        fine, dtypes = self.levels[0], (b.dtype, self.dtype)
        bind, (left, right), units = fine.space.bind, self._outer, self._units
        steps = [
            bind(passes.enter(*dtypes), left, b, units, fine.r, fine.x),
            *self._cycle,
            bind(passes.leave(*dtypes), right, fine.x, units, out),
        ]
        if self.dtype != b.dtype:
            steps.insert(0, bind(passes.find_unit(b.dtype), left, b, units))
        return steps

    def _build(
        self, function: str, levels: list[Level], finest: Scales, outer: tuple[Array, Array]
    ) -> None:
        dtype, scales = finest.left.dtype, [finest]
        for depth in range(1, len(levels)):
            scales.append(scales_of(levels[depth].a, levels[depth - 1].restrictor, scales[-1]))
        condition = max((each.ratio for each in scales[1:]), default=1.0)
        if not math.isfinite(condition):
            raise InvalidValue(
                f"{function}: the coarse matrices overflow in {dtype}; scale the rows and columns "
                "of 'A' so that its diagonal is near 1"
            )
        is_dense, inverse_size = levels[-1].is_small, 0.0
        if is_dense:
            inverse, lowest = dense_inverse(levels[-1].a, scales[-1].magnitudes, noise_of(dtype))
            inverse *= _reciprocal(scales[-1].right)[:, None]
            inverse *= _reciprocal(scales[-1].left)
            condition, inverse_size = max(condition, lowest), abs(inverse).max(initial=0)
        fits_single = (
            len(levels) > 1
            and finest.is_hermitian
            and condition < MAX_SINGLE_CONDITION
            and inverse_size < MAX_SINGLE_INVERSE
            and finest.spread < MAX_SINGLE_SPREAD
        )
        working = single_precision(dtype) if fits_single else dtype
        olds = self.levels if self.levels and self.dtype == working else []
        built, self._entries = [], [level.a.data.size for level in levels]
        for depth, (left, right, *_) in enumerate(scales):
            # Each level's rows are let go as soon as the cycle has its own.
            a, p, r = levels.pop(0)
            old = iter(olds[depth].matrices if olds else ())
            space = SINGLE_PROCESS.space(function, a.shape[0], working, view_of(a.data).stream)
            if is_dense and not levels:
                a = dense_rows(inverse, a, working)
                built.append(CycleLevel(space, _stored(a, next(old, None), "csr"), [], None, None))
                break
            matrix = _stored(scaled(a, left, right, working), next(old, None))
            prolongator = restrictor = None
            if p is not None and r is not None:
                coarse = scales[depth + 1]
                p = scaled(p, right, coarse.right, working, divides="left")
                prolongator = _stored(p, next(old, None))
                r = scaled(r, coarse.left, left, working, divides="right")
                restrictor = _stored(r, next(old, None))
            if not finest.is_hermitian:
                smoother = CONVECTIVE
            elif olds and not depth and still_suits(olds[0].smoother, finest.bound):
                smoother = olds[0].smoother
            else:
                smoother = smoother_for(matrix, space, self._factors)
            built.append(CycleLevel(space, matrix, smoother, prolongator, restrictor))
        self._outer, self.levels, self._cycle = outer, built, v_cycle(built)
        self._units = array_of(uploaded(np.ones(2, real_part(dtype)), view_of(finest.left).stream))


def _reciprocal(scale: Array) -> NDArray[Any]:
    host = scale.get()
    return np.asarray(np.divide(1, host, out=np.zeros_like(host), where=host != 0))


def _stored(rows: Rows, old: Matrix | None, format: str | None = None) -> Matrix:
    """Return the rows as a matrix: the ``old`` one, if there is one with their pattern."""
    if old is None:
        return matrix_from(rows, format)
    old.set_values(rows.data, order="csr")
    return old

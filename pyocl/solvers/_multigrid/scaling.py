"""Scale a level's matrix to a unit diagonal, which makes it fit single precision's range."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import pyocl.array as xp
from pyocl._dtypes import DType, c_name
from pyocl._engines.base import KernelSpec, real_part, runs_long_loops
from pyocl.array import Array
from pyocl.array._base import view_of
from pyocl.solvers._base import preamble
from pyocl.sparse._formats import Rows

# Rows or entries per work-item. A CPU's must be enough to pay for starting it.
CPU_RUN = 1 << 10
# What rounding leaves of a zero, relative to the magnitudes that cancelled.
NOISE_IN_EPSILONS = 4
# Symmetry is judged by the first entries of a sample of rows. Rounding stays far below the limit.
SAMPLED_ROWS, MAX_COMPARED, MAX_ASYMMETRY = 2048, 64, 1e-4
SCALING = KernelSpec(
    __file__,
    "scaling.cl",
    constants=("dtype", "INDEX", "STORED", "RUN"),
    generate=lambda traits, dtype, STORED, **_: preamble(
        dtype, TO_STORED=f"convert_{c_name(STORED)}", MAX_COMPARED=MAX_COMPARED
    ),
    main="scale",
    role="multigrid scaling",
    on_demand=("imbalances",),
)


def single_precision(dtype: DType) -> DType:
    return np.dtype("complex64" if dtype.kind == "c" else "float32")


class Scales(NamedTuple):
    """A level's matrix has a unit diagonal between ``diag(left)`` and ``diag(right)``.

    If it is not Hermitian, a row whose diagonal does not dominate is scaled by half its 1-norm
    instead, so that no eigenvalue exceeds 2.
    """

    left: Array
    right: Array
    """The magnitudes of ``left``. Both are 0 for an unknown whose diagonal entry is mere noise."""
    magnitudes: Array
    """What the diagonal would be if the finest matrix were only its own, and positive."""
    ratio: float
    """The largest magnitude over its diagonal entry, or on the finest level 1 over an entry.

    It is infinite if any value is not finite.
    """
    is_hermitian: bool
    """Whether the finest matrix is."""
    spread: float
    """On the finest level, the largest diagonal entry over the smallest."""
    bound: float
    """Gershgorin's, which no scaled eigenvalue exceeds."""


def noise_of(dtype: DType) -> float:
    return NOISE_IN_EPSILONS * float(np.finfo(dtype).eps)


def scales_of(a: Rows, restrictor: Rows | None = None, finer: Scales | None = None) -> Scales:
    """Wait, and return the scales of the finest level, or of that to which ``restrictor`` leads."""
    dtype, real, rows = a.data.dtype, real_part(a.data.dtype), a.shape[0]
    stored = single_precision(dtype)
    left, right = (xp.empty(rows, dtype, like=a.data) for _ in range(2))
    measures = xp.empty((3, rows), real, like=a.data)
    magnitudes, ratios, bounds = measures
    is_hermitian = _is_hermitian(a) if finer is None else finer.is_hermitian
    if restrictor is not None and finer is not None:
        _launch("coarse_magnitudes", rows, restrictor, stored, finer.magnitudes, magnitudes)
    settings = (int(finer is None), int(is_hermitian), noise_of(dtype))
    _launch("find_scales", rows, a, stored, *settings, magnitudes, left, right, ratios, bounds)
    largest, ratio, bound = measures.max(axis=1).tolist() if rows else (0.0, 0.0, 0.0)
    return Scales(left, right, magnitudes, ratio, is_hermitian, largest * ratio, bound)


def _is_hermitian(a: Rows) -> bool:
    return bool(sampled("asymmetries", a, 1).max(initial=0) <= MAX_ASYMMETRY)


def sampled(kernel: str, a: Rows, width: int, *arguments: Array) -> NDArray[Any]:
    """Wait, and return the ``width`` numbers that a kernel finds for each of a sample of rows."""
    dtype, count = a.data.dtype, min(a.shape[0], SAMPLED_ROWS)
    found = xp.empty((count, width), real_part(dtype), like=a.data)
    _launch(kernel, count, a, single_precision(dtype), count, *arguments, found)
    return found.get()


def scaled(a: Rows, left: Array, right: Array, dtype: DType, divides: str = "") -> Rows:
    """Return ``diag(left) @ a @ diag(right)`` in ``dtype``. ``divides`` names a side to invert."""
    data = xp.empty(a.data.size, dtype, like=a.data)
    sides = (int(divides == "left"), int(divides == "right"))
    _launch("scale", data.size, a, dtype, *sides, left, right, data)
    return a._replace(data=data)


def _launch(name: str, count: int, a: Rows, stored: DType, *arguments: Array | float) -> None:
    stream = view_of(a.data).stream
    run = CPU_RUN if runs_long_loops(stream.traits) else 1
    kernels = SCALING.on(stream, dtype=a.data.dtype, INDEX=a.indices.dtype, STORED=stored, RUN=run)
    values = (view_of(each) if isinstance(each, Array) else each for each in (*a[:3], *arguments))
    if count:
        kernels[name](a.shape[0], *values, items=-(-count // run))

"""Solving with ``A - shift * B`` by SciPy's sparse LU, where its factors are small.

Lanczos needs about a hundred solves to full precision, which repays factors on the host.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pyocl._imports import load
from pyocl.array import Array
from pyocl.solvers._eigen.blocks import BlockOperator, fetched, uploaded
from pyocl.solvers._eigen.pencil import Pencil
from pyocl.sparse._algebra import Matrix

# The products that factoring the band would take. A 3-d mesh has this many at 12,000 unknowns,
# where iterating becomes as fast.
ALWAYS_ALLOWED_PRODUCTS = 2 * 10**9
# The square of the bandwidth, over the rows. That is about 1 for a 2-d mesh of any size.
MAX_RELATIVE_WIDTH = 8
# The entries of the band. The factors take far fewer, and at most seconds and a gigabyte or so.
MAX_BAND_ENTRIES = 10**8
# Finding the band takes some 50 bytes on the host for each entry of the matrix.
MAX_ENTRIES = 5 * 10**6


class Factors:
    """The LU factors of a SciPy matrix."""

    def __init__(self, matrix: Any) -> None:
        self._matrix, self._lu = matrix, load("scipy.sparse.linalg").splu(matrix)

    def solve(self, b: Array) -> tuple[Array, float]:
        """Return the solution and its relative residual."""
        host = fetched(b)
        with np.errstate(all="ignore"):
            x = self._lu.solve(host)
            residual = np.linalg.norm(host - self._matrix @ x) / np.linalg.norm(host)
            return uploaded(x, b), float(residual)


def factors_of(pencil: Pencil, shift: float) -> Factors | None:
    """Return None without SciPy, for an operator that is no matrix, or if factors may be large."""
    parts = [part.operator for part in (pencil.A, pencil.B) if part]
    if not all(isinstance(part, Matrix) and part.nnz <= MAX_ENTRIES for part in parts):
        return None
    try:
        shifted = _on_host(pencil, shift)
        width, rows = _bandwidth(shifted), pencil.size
        is_cheap = width**2 <= max(ALWAYS_ALLOWED_PRODUCTS / rows, MAX_RELATIVE_WIDTH * rows)
        if not is_cheap or width * rows > MAX_BAND_ENTRIES:
            return None
    except (ImportError, MemoryError):
        return None
    try:
        return Factors(shifted)
    except (RuntimeError, MemoryError):  # If it is singular, the iterations will say so.
        return None


def _on_host(pencil: Pencil, shift: float) -> Any:
    sparse, dtype = load("scipy.sparse"), np.result_type(pencil.space.dtype, np.float64)

    def scaled(part: BlockOperator) -> Any:
        matrix: Any = part.operator
        return matrix.to_scipy().astype(dtype) / part.unit

    mass = scaled(pencil.B) if pencil.B else sparse.eye_array(pencil.size)
    return (scaled(pencil.A) - shift * mass).tocsc()


def _bandwidth(matrix: Any) -> int:
    """Return how far entries lie from the diagonal, after the reverse Cuthill-McKee ordering."""
    order = load("scipy.sparse.csgraph").reverse_cuthill_mckee(matrix, symmetric_mode=True)
    places, entries = np.argsort(order), matrix.tocoo()
    return int(abs(places[entries.row] - places[entries.col]).max(initial=0))

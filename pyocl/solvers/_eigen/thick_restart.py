"""The Lanczos process with full reorthogonalisation and thick restarts."""

from __future__ import annotations

import math

import numpy as np

import pyocl.array as xp
from pyocl.array import Array
from pyocl.solvers._eigen.blocks import Host, combined, components, fetched, inner, projected
from pyocl.solvers._eigen.pencil import Basis
from pyocl.solvers._eigen.transformation import Regular


class Lanczos:
    """A Krylov basis of up to ``length`` vectors and the next, orthogonal to the locked ones."""

    def __init__(self, operator: Regular, start: Array, locked: Basis, length: int) -> None:
        self._operator, self._locked = operator, locked
        self._pencil = pencil = operator.pencil
        self._room = pencil.size - len(locked.vectors)
        self.length = min(length, self._room)
        shape = (self.length + 1, pencil.size)
        vectors = xp.zeros(shape, start.dtype, queue=start.queue)
        self._basis = Basis(vectors, xp.zeros_like(vectors) if pencil.B else vectors)
        self._matrix = np.zeros((self.length + 1, self.length + 1))
        """The operator in this basis, in the lower triangle."""
        self._kept = 0
        self._store(0, pencil.completed(pencil.orthonormal(start, locked), 1, locked))

    def cycle(self) -> tuple[Host, Host, Host]:
        """Fill the basis. Return the ascending Ritz values, their coefficients and residuals."""
        for row in range(self._kept, self.length):
            self._step(row)
        values, coefficients = np.linalg.eigh(self._matrix[:-1, :-1])
        return values, coefficients, abs(self._matrix[-1, :-1] @ coefficients)

    def vectors(self, coefficients: Host) -> Array:
        return combined(self._basis.vectors[:-1], coefficients)

    def restart(self, values: Host, coefficients: Host) -> None:
        """Keep these Ritz pairs, and go on from the last vector."""
        self._kept = kept = len(values)
        self._store(0, self._rows(0, self.length).combined(coefficients))
        self._store(kept, self._rows(self.length, self.length + 1))
        couplings = self._matrix[-1, :-1] @ coefficients
        self._matrix[...] = 0
        self._matrix[:kept, :kept] = np.diag(values)
        self._matrix[kept, :kept] = couplings

    def _step(self, row: int) -> None:
        pencil, known = self._pencil, self._rows(0, row + 1)
        image = self._operator(self._rows(row, row + 1))
        for attempt in range(3):
            on_device = components(image, known.duals)
            image = projected(image - on_device @ known.vectors, *self._locked)
            parts = pencil.finite(fetched(on_device)[0])
            self._matrix[row, row] += parts[row].real
            if row + 1 == self._room:
                return
            if attempt:
                new = Basis(image, pencil.mass(image))
                square = float(pencil.finite(inner(*new))[0, 0].real)
                # What remains is orthogonal only if this round removed little.
                if square > max(float(np.vdot(parts, parts).real), pencil.eps**4):
                    self._matrix[row + 1, row] = length = math.sqrt(square)
                    self._store(row + 1, new.mapped(lambda block: block * (1 / length)))  # noqa: B023
                    return
        # The basis spans an invariant subspace, so any other direction may follow.
        self._store(row + 1, pencil.completed(pencil.empty, 1, self._locked, known))

    def _rows(self, start: int, stop: int) -> Basis:
        return self._basis.mapped(lambda block: block[start:stop])

    def _store(self, start: int, new: Basis) -> None:
        rows = slice(start, start + len(new.vectors))
        self._basis.vectors[rows] = new.vectors
        if self._pencil.B:
            self._basis.duals[rows] = new.duals

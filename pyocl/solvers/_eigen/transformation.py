"""The operator that Lanczos iterates with, and the inner solves that it needs."""

from __future__ import annotations

from functools import cached_property

import numpy as np

import pyocl.array as xp
from pyocl.array import Array
from pyocl.errors import InvalidValue
from pyocl.solvers._base import Operator, for_space, has_diagonal, operator
from pyocl.solvers._eigen.blocks import Host
from pyocl.solvers._eigen.direct import factors_of
from pyocl.solvers._eigen.pencil import Basis, Pencil
from pyocl.solvers._iterative import METHODS
from pyocl.solvers._preconditioners import Jacobi

INNER_TOLERANCE_IN_EPSILONS = 10


class Regular:
    """``inv(B) @ (A - shift * B)``, which is Hermitian in the inner product of ``B``."""

    def __init__(self, pencil: Pencil, shift: float = 0.0) -> None:
        self.pencil, self.shift = pencil, shift
        self._rtol = INNER_TOLERANCE_IN_EPSILONS * pencil.eps

    @cached_property
    def _scaling(self) -> Jacobi[Array] | None:
        mass = self.pencil.B
        try:
            return Jacobi(mass.operator) if mass and has_diagonal(mass.operator) else None
        except InvalidValue:  # a zero on the diagonal
            raise self.pencil.indefinite_mass() from None

    def __call__(self, basis: Basis) -> Array:
        """Return the product with a block of one vector."""
        pencil = self.pencil
        image = pencil.A(basis.vectors)
        if pencil.B:
            solved = METHODS["cg"](pencil.B.operator, image[0], rtol=self._rtol, M=self._scaling)
            if not solved.residual <= pencil.eps**0.25:
                raise pencil.indefinite_mass()
            image = solved.x[None] * pencil.B.unit
        return image - self.shift * basis.vectors if self.shift else image

    def transformed(self, values: Host) -> Host:
        """Return the operator's eigenvalues for the pencil's."""
        return values - self.shift

    def goals(self, ritz_values: Host, tol: float) -> Host:
        """Return the operator's residuals at which the pencil's should meet ``tol``."""
        rounding = self.pencil.eps * abs(ritz_values).max()
        return np.asarray(np.maximum(tol * abs(ritz_values + self.shift), rounding))


class ShiftInvert(Regular):
    """``inv(A - shift * B) @ B``, whose largest eigenvalues are for those nearest the shift."""

    def __init__(self, pencil: Pencil, shift: float, inverse: Operator[Array] | None) -> None:
        super().__init__(pencil, shift)
        self._preconditioner, space = inverse, pencil.space
        self._factors = factors_of(pencil, shift) if inverse is None else None
        self._method = "cg"
        self._shifted = for_space(pencil.A.operator, space)
        if shift:
            self._shifted = operator(self._multiply, space.size, space.dtype)

    def _multiply(self, x: Array, out: Array) -> None:
        pencil = self.pencil
        difference = pencil.A(x[None])[0] - self.shift * pencil.mass(x[None])[0]
        xp.multiply(difference, pencil.A.unit, out=out)

    def __call__(self, basis: Basis) -> Array:
        pencil = self.pencil
        if self._factors:
            x, residual = self._factors.solve(basis.duals[0])
            if residual <= pencil.eps**0.25:
                return x[None]
            self._factors = None
        while True:
            solved = METHODS[self._method](
                self._shifted, basis.duals[0], rtol=self._rtol, M=self._preconditioner
            )
            is_close = solved.residual <= pencil.eps**0.25
            if self._method == "cg" and not (is_close and solved.reason != "breakdown"):
                self._method = "minres"  # The shift lies among the eigenvalues.
            elif is_close:
                image: Array = solved.x[None] * pencil.A.unit
                return image
            else:
                raise InvalidValue(
                    f"{pencil.function}: a solve with A - sigma * M for sigma="
                    f"{self.shift * pencil.value_unit:g} ended in {solved.reason} at a residual "
                    f"of {solved.residual:.1e}; pass a 'sigma' further from the eigenvalues "
                    "(below 0 for a singular 'A'), or a positive definite 'preconditioner'"
                )

    def transformed(self, values: Host) -> Host:
        distances = values - self.shift
        return 1 / np.where(distances, distances, np.finfo(float).tiny)

    def goals(self, ritz_values: Host, tol: float) -> Host:
        # The pencil's residual is A - shift * B times the operator's, over the Ritz value.
        pencil = self.pencil
        size = pencil.A.size / pencil.mass_size + abs(self.shift)
        scaled = tol * abs(1 + self.shift * ritz_values) / size
        return np.maximum(scaled, pencil.eps * abs(ritz_values))

"""The checked problem ``A @ x = value * B @ x``, and the steps that both eigensolvers take."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import pyocl.array as xp
from pyocl._engines.base import real_part
from pyocl.array import Array
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._base import (
    Operator,
    Space,
    checked_operator,
    operator_and_space,
    process_group_of,
    solver_dtype,
)
from pyocl.solvers._eigen.blocks import (
    BlockOperator,
    Host,
    combined,
    inner,
    joined,
    norms,
    projected,
    uploaded,
)
from pyocl.solvers._eigen.result import EigenResult, Reason
from pyocl.solvers._preconditioners import preconditioner_for

# Not a seed that users pick, or their start would equal the vectors that are to complete it.
SEED = 0x5EED_E16E
PROBES = 3
# The residual that rounding may leave after many iterations, in units of one product's error.
ROUNDING_ALLOWANCE = 100


class Basis(NamedTuple):
    """Vectors that are orthonormal in ``B``, and their products with ``B``."""

    vectors: Array
    duals: Array

    def extended(self, other: Basis) -> Basis:
        vectors = joined(self.vectors, other.vectors)
        is_standard = self.duals is self.vectors and other.duals is other.vectors
        return Basis(vectors, vectors if is_standard else joined(self.duals, other.duals))

    def mapped(self, function: Callable[[Array], Array]) -> Basis:
        vectors = function(self.vectors)
        return Basis(vectors, vectors if self.duals is self.vectors else function(self.duals))

    def combined(self, coefficients: Host) -> Basis:
        return self.mapped(lambda block: combined(block, coefficients))


class Pairs(NamedTuple):
    """Approximate eigenpairs, with what new products say about them."""

    values: Host
    basis: Basis
    images: Array
    residuals: Array
    errors: Host
    """The norms of the residuals."""
    weights: Host
    """The norms of ``B @ x``."""
    rounding: Host
    """The part of each error that rounding one product explains."""


class Pencil:
    """``A`` and ``B``, each in its own unit, as all values and vectors are until ``result``."""

    def __init__(self, function: str, A: Any, mass_name: str, B: Any, *others: Any) -> None:
        if process_group_of(A, B, *others).partition is not None:
            raise ArgumentError(
                f"{function}: an argument is distributed, but the eigensolvers run on one device; "
                "pass the whole problem on one rank"
            )
        self.function, self._mass_name = function, mass_name
        A, self._own_space = operator_and_space(function, process_group_of(), A, B, *others)
        space: Space[Array] = self._own_space
        if not space.size:
            raise InvalidValue(f"{function}: 'A' is empty, and has no eigenvalues")
        real = real_part(space.dtype)
        if B is not None:
            B = checked_operator(function, mass_name, B, real, space.stream)
            dtype = solver_dtype(function, mass_name, B.dtype)
            if B.shape[0] != space.size or real_part(dtype) != real:
                raise InvalidValue(
                    f"{function}: '{mass_name}' is {dtype} of shape {B.shape}, but 'A' is "
                    f"{space.dtype} of shape {A.shape}; give both one size and precision"
                )
        if any(np.dtype(getattr(each, "dtype", real)).kind == "c" for each in (B, *others)):
            space = replace(space, dtype=np.result_type(real, np.complex64))
        self.space, self.size, self.eps = space, space.size, float(np.finfo(real).eps)
        self._generator = np.random.default_rng(SEED)
        nothing = xp.empty((0, self.size), space.dtype, queue=space.stream.queue)
        self.empty = Basis(nothing, nothing)
        self._probes = self.random(PROBES)
        self.A = self._hermitian("A", A)
        self.B = None if B is None else self._hermitian(mass_name, B)
        self.mass_unit, self.mass_size = (self.B.unit, self.B.size) if self.B else (1.0, 1.0)
        self.value_unit = self.A.unit / self.mass_unit
        self.error_unit = self.A.unit / math.sqrt(self.mass_unit)
        if self.B and self.B.trace <= 0:
            raise self.indefinite_mass()

    def _hermitian(self, name: str, given: Operator[Array]) -> BlockOperator:
        operator = self.on_blocks(name, given)
        if not operator.is_hermitian:
            raise InvalidValue(
                f"{self.function}: '{name}' is not symmetric or Hermitian; if boundary conditions "
                "replaced rows, remove those rows and their columns, and otherwise use SciPy's eigs"
            )
        return operator

    def indefinite_mass(self) -> InvalidValue:
        return InvalidValue(
            f"{self.function}: '{self._mass_name}' is not positive definite, as a mass matrix "
            "must be; check its sign, and remove unknowns without mass"
        )

    def on_blocks(self, name: str, operator: Operator[Array]) -> BlockOperator:
        return BlockOperator(name, operator, self.space, self._probes)

    def preconditioner(self, function: str, given: Any) -> Operator[Array] | None:
        """Check an approximate inverse, or build the one of this name from ``A``."""
        operator, weights = preconditioner_for(
            function, given, self.A.operator, self._own_space, self.space
        )
        return operator if weights is None else _Diagonal(weights)

    def iteration_limit(self, maxiter: int | None) -> int:
        if maxiter is None:
            return 10 * max(self.size, 10)
        return checked_count(self.function, "maxiter", maxiter, 0)

    def columns(self, name: str, given: Host) -> Array:
        """Check the caller's columns, and return them as a block."""
        if given.ndim != 2 or len(given) != self.size or given.dtype.kind not in "biufc":
            raise InvalidValue(
                f"{self.function}: '{name}' is {given.dtype} of shape {given.shape}, but must hold "
                f"numbers in shape ({self.size}, k), with a vector in each column"
            )
        if not np.isfinite(given).all():
            raise InvalidValue(f"{self.function}: '{name}' holds a NaN or an infinity")
        largest = abs(given).max(axis=0)
        return uploaded((given / np.where(largest, largest, 1)).T, self.empty.vectors)

    def random(self, count: int) -> Array:
        values: Host = self._generator.standard_normal((count, self.size))
        if self.space.dtype.kind == "c":
            values = values + 1j * self._generator.standard_normal(values.shape)
        return uploaded(values, self.empty.vectors)

    def mass(self, block: Array) -> Array:
        return self.B(block) if self.B else block

    def orthonormal(self, block: Array, *others: Basis) -> Basis:
        """Return a basis for what ``block`` adds to the others, without what is lost in rounding.

        The eigenvectors of the Gram matrix find dependent vectors, where Cholesky would fail.
        """
        basis = self.empty
        for is_first in (True, False, False):
            for other in others:
                block = projected(block, *other)
            basis = Basis(block, self.mass(block))
            gram = self.finite(inner(*basis))
            lengths = np.sqrt(abs(gram.diagonal())) if is_first else np.ones(len(gram))
            scales = 1 / np.where(lengths, lengths, np.inf)
            squares, axes = np.linalg.eigh(gram * scales * scales[:, None])
            if (squares < -0.1).any():
                raise self.indefinite_mass()
            # A unit vector that shrinks much in a later pass was only the others' rounding error.
            kept = squares > (10 * self.eps * len(gram) if is_first else 1e-4)
            if not kept.any():
                return self.empty
            basis = basis.combined(scales[:, None] * axes[:, kept] / np.sqrt(squares[kept]))
            block = basis.vectors
            if not is_first and squares[kept].min() > 0.25:
                break
        return basis

    def completed(self, basis: Basis, count: int, *others: Basis) -> Basis:
        """Fill a basis up to ``count`` vectors with random ones."""
        for _ in range(8):
            if missing := count - len(basis.vectors):
                basis = basis.extended(self.orthonormal(self.random(missing), *others, basis))
        if len(basis.vectors) < count:
            raise self.indefinite_mass()
        return basis

    def rayleigh_ritz(self, basis: Basis, images: Array) -> tuple[Host, Host, Host]:
        """Return the ascending Ritz values, and their vectors in an exactly orthonormal basis.

        The third matrix turns coordinates in that basis into coefficients of the given one. It
        is upper triangular, so the first vectors of both span the same space.
        """
        forms = np.tril(self.finite(inner(basis.vectors, images)))
        forms = forms + np.tril(forms, -1).conj().T
        try:
            change = np.linalg.inv(np.linalg.cholesky(inner(*basis))).conj().T
        except np.linalg.LinAlgError:
            raise self.indefinite_mass() from None
        values, coordinates = np.linalg.eigh(change.conj().T @ forms @ change)
        return values, coordinates, change

    def measured(self, vectors: Array, constraints: Basis) -> Pairs:
        """Return the Rayleigh quotients and true residuals, apart from the constraints' forces."""
        images, duals = self.A(vectors), self.mass(vectors)
        values = self.finite(inner(vectors, images).diagonal() / inner(vectors, duals).diagonal())
        residuals = images - uploaded(values.real[:, None], vectors) * duals
        residuals = projected(residuals, constraints.duals, constraints.vectors)
        lengths, weights = (norms(vectors), norms(duals)) if self.B else np.ones((2, len(values)))
        rounding = self.eps * (self.A.size + abs(values) * self.mass_size) * lengths
        basis = Basis(vectors, duals)
        return Pairs(values.real, basis, images, residuals, norms(residuals), weights, rounding)

    def finite(self, values: Host) -> Host:
        if not np.isfinite(values).all():
            raise InvalidValue(
                f"{self.function}: a product overflows {self.space.dtype} or holds a NaN; "
                "remove rows with a huge penalty, or use double precision"
            )
        return values

    def result(self, pairs: Pairs, order: Host, reason: Reason, iterations: int) -> EigenResult:
        block = pairs.basis.vectors
        values = (pairs.values[order] * self.value_unit).astype(real_part(block.dtype))
        rows = joined(*(block[row : row + 1] for row in order.tolist()))
        vectors = xp.ascontiguousarray(rows.T * self.mass_unit**-0.5)
        errors = pairs.errors[order] * self.error_unit
        on_device = xp.asarray(values, queue=block.queue)
        return EigenResult(on_device, vectors, reason, iterations, errors)


class _Diagonal:
    def __init__(self, weights: Array) -> None:
        self._weights, self.shape, self.dtype = weights, (len(weights),) * 2, weights.dtype

    def apply(self, x: Array, *, out: Array) -> None:
        xp.multiply(self._weights, x, out=out)

    def elementwise_weights(self) -> Array:
        return self._weights


def checked_count(function: str, name: str, value: Any, low: int, high: float = math.inf) -> int:
    if isinstance(value, int | np.integer) and low <= value <= high:
        return int(value)
    bounds = f">= {low}" if high == math.inf else f"from {low} to {high}"
    raise InvalidValue(f"{function}: '{name}' must be an integer {bounds}, not {value!r}")


def checked_tolerance(function: str, tol: object) -> float:
    """Return 0 for the default."""
    if tol is None:
        return 0.0
    if isinstance(tol, numbers.Real) and 0 <= float(tol) < math.inf:
        return float(tol)
    raise InvalidValue(f"{function}: 'tol' must be a number >= 0, not {tol!r}")

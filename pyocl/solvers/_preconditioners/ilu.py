"""The incomplete LU preconditioner."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from typing import Any, overload

import pyocl.array as xp
from pyocl._core.queues import profiled_as
from pyocl.array import Array
from pyocl.array._base import view_of
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._base import DistributedOperator, S, Space, V
from pyocl.solvers._incomplete import Factorizer, Factors, Structure, structure_of
from pyocl.solvers._preconditioners.preconditioner import Preconditioner, checked_count
from pyocl.sparse._algebra import Matrix, rows_of
from pyocl.sparse._formats import Rows

# Each round doubles the reach of the fill, so this many give the complete factors.
MAX_FILL = 32
# A shift weakens the preconditioner, so the least that serves is wanted.
SHIFTS = (0.0, *(2.0**exponent for exponent in range(-8, 21)))
# What A @ M multiplies a vector's size by. Exact factors give 1, and unstable ones a number that
# is exponential in the side of the mesh. Badly scaled columns give hundreds in the first steps,
# which is harmless, but convection problems seldom converged if 4 or more lasted.
PLAINLY_STABLE, MAX_LASTING_GROWTH, MAX_GROWTH = 2, 3, 1e4
POWER_STEPS = 8


class ILU(Preconditioner[V]):
    """Substitutes with triangular factors of the sparse matrix ``A``, in which fill is dropped.

    With ``fill=0`` they have the pattern of ``A``, and each further round adds that of their
    product. The ``symmetric`` form is positive definite, as CG and MINRES need; it is the default
    for a Hermitian ``A`` with a positive diagonal. The diagonal is enlarged by ``shift``, which
    defaults to the least that gives stable factors. Each rank factors its own block of a
    distributed matrix.
    """

    @overload
    def __init__(
        self: ILU[S],
        A: DistributedOperator[S],
        fill: int = 0,
        *,
        symmetric: bool | None = None,
        shift: float | None = None,
    ) -> None: ...

    @overload
    def __init__(
        self: ILU[Array],
        A: object,
        fill: int = 0,
        *,
        symmetric: bool | None = None,
        shift: float | None = None,
    ) -> None: ...

    def __init__(
        self, A: Any, fill: int = 0, *, symmetric: bool | None = None, shift: float | None = None
    ) -> None:
        super().__init__(A, fill=fill, symmetric=symmetric, shift=shift)

    @property
    def symmetric(self) -> bool:
        """Whether the factors are those of the symmetric, positive definite form."""
        return self._is_definite

    @property
    def shift(self) -> float:
        """The shift of the diagonal with which the factors were computed."""
        return self._shift

    @property
    def nnz(self) -> int:
        """The number of entries in both factors, with the diagonal counted once."""
        return self._factorizer.nnz if self._space.local_size else 0

    @profiled_as("refresh")
    def refresh(self) -> None:
        """Factor again after ``A.set_values``. If that raises, the old factors stay."""
        function = "ILU.refresh()"
        with self._space.group.collective():
            if self._space.local_size:
                a = rows_of(self._matrix)
                factors = self._factor(function, a, structure_of(function, a))
                # Functions that are already bound keep working.
                for old, new in zip(self._factors, factors, strict=True):
                    old[...] = new

    def _set_up(
        self,
        function: str,
        operator: Any,
        space: Space[Any],
        fill: int = 0,
        symmetric: bool | None = None,
        shift: float | None = None,
    ) -> None:
        matrix = own_block(operator)
        if not isinstance(matrix, Matrix):
            raise ArgumentError(
                f"{function}: ILU reads the entries of 'A', which must be a sparse matrix; wrap "
                "dense values in scipy.sparse.csr_array, or use Jacobi or Chebyshev"
            )
        fill = checked_count(function, "fill", fill, MAX_FILL, least=0)
        if symmetric not in (None, False, True):
            raise ArgumentError(f"{function}: 'symmetric' must be a bool, not {symmetric!r}")
        if shift is not None and not (isinstance(shift, numbers.Real) and 0 <= shift < math.inf):
            raise InvalidValue(f"{function}: 'shift' must be a number >= 0, not {shift!r}")
        self._space, self._matrix = space, matrix
        self._wants_symmetric, self._shifts = (
            symmetric,
            SHIFTS if shift is None else (float(shift),),
        )
        self._is_definite, self._shift = symmetric is not False, self._shifts[0]
        if space.local_size:
            a = rows_of(matrix)
            structure = structure_of(function, a)
            self._factorizer = Factorizer(function, a, structure, fill)
            self._factors = self._factor(function, a, structure)

    def _factor(self, function: str, a: Rows, structure: Structure) -> Factors:
        is_definite = self._takes_symmetric_form(function, structure)
        for shift in self._shifts:
            factors, probe, row = self._factorizer.factor(a, shift, is_definite)
            if row is not None and not (is_definite or shift):
                break
            is_checked = not is_definite and shift != self._shifts[-1]
            if row is None and (not is_checked or self._is_stable(factors, probe)):
                self._is_definite, self._shift = is_definite, shift
                return factors
        assert row is not None
        fault = "not positive" if is_definite else "zero or not finite"
        if row == structure.missing_diagonal:
            fault = "zero, as 'A' has no diagonal entry there"
        raise InvalidValue(
            f"{function}: ILU's pivot in row {self._space.first_row + row} is {fault}; reorder the "
            f"rows, as solvers.solve does, or pass ILU(A, shift=...) with more than {shift:g}"
        )

    def _takes_symmetric_form(self, function: str, structure: Structure) -> bool:
        first = self._space.first_row
        if structure.not_finite is not None:
            raise InvalidValue(
                f"{function}: row {first + structure.not_finite} of 'A' holds NaN or infinity; "
                "replace those values"
            )
        if self._wants_symmetric:
            for row, fault in (
                (structure.not_hermitian, "differs from its column"),
                (structure.nonpositive_diagonal, "has no positive diagonal entry"),
            ):
                if row is not None:
                    raise InvalidValue(
                        f"{function}: the symmetric form needs a Hermitian, positive definite "
                        f"'A', but row {first + row} {fault}; pass symmetric=False"
                    )
        return structure.may_be_definite and self._wants_symmetric in (None, True)

    def _is_stable(self, factors: Factors, probe: Array) -> bool:
        """Whether the powers of ``A @ M`` grow slowly, measured in the scale of each row."""
        vector, image = probe.copy(), xp.empty_like(probe)
        substitute = self._factorizer.bind(factors, view_of(vector), view_of(image))
        growths = []
        for _ in range(POWER_STEPS):
            substitute()
            self._matrix.apply(image, out=vector)
            growths.append(float(xp.abs(vector / probe).max()))
            if growths[0] <= PLAINLY_STABLE or not 0 < growths[-1] <= MAX_GROWTH:
                return growths[-1] <= MAX_GROWTH
            vector /= growths[-1]
        late = growths[POWER_STEPS // 2 :]
        return bool(math.prod(late) <= MAX_LASTING_GROWTH ** len(late))

    def _bind(self, x: V, out: V) -> Callable[[], None]:
        if not self._space.local_size:
            return lambda: None
        return self._factorizer.bind(self._factors, self._space.part(x), self._space.part(out))


def own_block(operator: Any) -> object:
    """Return this rank's block of a distributed matrix, and any other operator as it is."""
    return operator.local_block() if hasattr(operator, "local_block") else operator

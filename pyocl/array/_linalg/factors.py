"""SciPy's functions for factors that are used again. The factors have SciPy's formats."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Literal

from numpy.typing import ArrayLike

from pyocl._engines import batched
from pyocl._engines.base import View
from pyocl._engines.elementwise import copied, dense
from pyocl._engines.factorization import INT32, first_zeros, solve_lu, substitute, transposed
from pyocl.array._base import Array, array_of, as_view, as_views
from pyocl.array._linalg.checks import Status, check_stack, check_status, in_dtype, working_dtype
from pyocl.array._linalg.solving import INDEFINITE, cholesky_of, square_matrices
from pyocl.array._linalg.systems import SINGULAR, System, flat_stack, in_stack, lu_of
from pyocl.array._math import functions
from pyocl.errors import ArgumentError, InvalidValue

Transposition = Literal[0, 1, 2, "N", "T", "C"]


def solve_triangular(
    a: Array | ArrayLike,
    b: Array | ArrayLike,
    trans: Transposition = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """Return the solution of ``a @ x = b`` for the upper or the ``lower`` triangle of ``a``.

    ``trans`` 1 or "T" transposes ``a``, and 2 or "C" also conjugates it. With ``unit_diagonal``,
    the diagonal counts as ones; otherwise a zero there raises `LinAlgError`. The call waits unless
    it has nothing to check. No argument is ever overwritten, here or in the functions for factors.
    """
    function = "solve_triangular"
    transpose, conjugate = _transposition(function, trans)
    system = System.of(function, as_views(function, a=a, b=b))
    matrices, x = _operands(system)
    triangle = transposed(matrices) if transpose else matrices
    is_lower, is_unit = bool(lower) != transpose, bool(unit_diagonal)
    _substitute(triangle, x, is_lower, is_unit, conjugate)
    faults = _not_finite(a=system.a, b=system.b) if check_finite else {}
    _check(function, faults, None if is_unit else _zeros_of(matrices, system), SINGULAR)
    return system.solution(x)


def lu_factor(
    a: Array | ArrayLike, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, Array]:
    """Return ``(lu, piv)`` for `lu_solve`: L below the diagonal and U, and the swaps of rows.

    Row ``i`` was swapped with row ``piv[i]``. The matrices need not be square. The call waits, and
    raises `LinAlgError` if a pivot is exactly zero, where SciPy only warns.
    """
    view = as_view("lu_factor", a)
    check_stack("lu_factor", view)
    dtype, stack = working_dtype("lu_factor", view), view.shape[:-2]
    if view.shape[-2] == view.shape[-1] and batched.LU.suits(view, 0, dtype):
        lu, pivots, status = batched.lu(flat_stack(square_matrices("lu_factor", array_of(view))))
    else:
        lu, pivots = lu_of(view, dtype)
        status = first_zeros(lu)
    faults = _not_finite(a=view) if check_finite else {}
    _check("lu_factor", faults, in_stack(status, stack), SINGULAR)
    return array_of(in_stack(lu, stack)), array_of(in_stack(pivots, stack))


def lu_solve(
    lu_and_piv: tuple[Array | ArrayLike, Array | ArrayLike],
    b: Array | ArrayLike,
    trans: Transposition = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """Return the solution of ``a @ x = b`` from ``lu_factor(a)``, ours or SciPy's. The call waits.

    ``trans`` 1 transposes ``a``, and 2 also conjugates it.
    """
    transpose, conjugate = _transposition("lu_solve", trans)
    _check_pair("lu_solve", lu_and_piv, "lu_factor")
    lu, piv, right = as_views("lu_solve", lu=lu_and_piv[0], piv=lu_and_piv[1], b=b)
    system = System.of("lu_solve", (lu, right), "lu")
    if piv.shape != lu.shape[:-1] or (piv.size and piv.dtype.kind not in "iu"):
        raise InvalidValue(
            f"lu_solve: 'piv' must be integers of shape {lu.shape[:-1]}, as lu_factor gives them, "
            f"not {piv.dtype} of shape {piv.shape}"
        )
    matrices, x = _operands(system)
    solve = (
        batched.solve_lu if x.size and batched.SOLVE_LU.suits(matrices, x.shape[-1]) else solve_lu
    )
    solve(matrices, system.for_each(dense(piv, INT32), 1), x, transpose, conjugate)
    faults = _not_finite(b=right) if check_finite else {}
    rows, n = array_of(piv), lu.shape[-1]
    faults[f"'piv' must hold rows from 0 to {n - 1}"] = ((rows < 0) | (rows >= n)).any()
    _check("lu_solve", faults, _zeros_of(matrices, system), SINGULAR)
    return system.solution(x)


def cho_factor(
    a: Array | ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, bool]:
    """Return ``(c, lower)`` for `cho_solve`, where ``c`` is ``cholesky(a, upper=not lower)``."""
    view = square_matrices("cho_factor", a)
    factor, status = cholesky_of(view, not lower)
    _check("cho_factor", _not_finite(a=view) if check_finite else {}, status, INDEFINITE)
    return factor, lower


def cho_solve(
    c_and_lower: tuple[Array | ArrayLike, bool],
    b: Array | ArrayLike,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """Return the solution of ``a @ x = b`` from ``cho_factor(a)``, ours or SciPy's. It waits."""
    _check_pair("cho_solve", c_and_lower, "cho_factor")
    c, is_upper = c_and_lower[0], not c_and_lower[1]
    system = System.of("cho_solve", as_views("cho_solve", c=c, b=b), "c")
    matrices, x = _operands(system)
    lower = transposed(matrices) if is_upper else matrices
    _substitute(lower, x, True, False, is_upper)
    _substitute(transposed(lower), x, False, False, not is_upper)
    faults = _not_finite(c=system.a, b=system.b) if check_finite else {}
    _check("cho_solve", faults, _zeros_of(matrices, system), SINGULAR)
    return system.solution(x)


def _substitute(a: View, x: View, lower: bool, unit: bool, conjugate: bool) -> None:
    is_small = x.size and batched.SOLVE_TRIANGULAR.suits(a, x.shape[-1])
    (batched.solve_triangular if is_small else substitute)(a, x, lower, unit, conjugate)


def _transposition(function: str, trans: Transposition) -> tuple[bool, bool]:
    """Return whether to transpose, and whether to conjugate."""
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise InvalidValue(f"{function}: 'trans' must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    return trans not in (0, "N"), trans in (2, "C")


def _check_pair(function: str, pair: object, source: str) -> None:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise ArgumentError(
            f"{function}: the first argument must be the pair that {source} returns"
        )


def _operands(system: System) -> tuple[View, View]:
    """Return the matrices, and a copy of ``b`` to overwrite, with one axis for the stack."""
    a = in_dtype(system.a, system.dtype)
    return system.for_each(a), flat_stack(copied(system.b, system.dtype))


def _zeros_of(matrices: View, system: System) -> View:
    return in_stack(first_zeros(matrices), system.b.shape[:-2])


def _not_finite(**views: View) -> dict[str, Array]:
    fix = "pass check_finite=False to let them through"
    return {
        f"'{name}' has infs or NaNs; {fix}": ~functions.isfinite(array_of(view)).all()
        for name, view in views.items()
    }


def _check(function: str, faults: dict[str, Array], status: Status | None, problem: str) -> None:
    """Raise for the first fault that is true, or else for the status. Success waits once."""
    if faults and isinstance(status, View | None):
        flags = [*faults.values(), *([] if status is None else [array_of(status).any()])]
        if not reduce(operator.or_, flags):
            return
    for message, is_true in faults.items():
        if is_true:
            raise InvalidValue(f"{function}: {message}")
    if status is not None:
        check_status(function, status, problem)

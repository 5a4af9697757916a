"""NumPy's functions that rest on an LU or a Cholesky factorisation."""

from __future__ import annotations

from numpy.typing import ArrayLike

from pyocl._engines import batched
from pyocl._engines.base import View, on_host, on_host_now, real_part
from pyocl._engines.elementwise import copied
from pyocl._engines.factorization import INT32, factor_cholesky, first_zeros, solve_lu, transposed
from pyocl.array._base import Array, array_of, as_view, as_views, view_of
from pyocl.array._creation import arange, eye, tril, triu
from pyocl.array._linalg import solving_on_host
from pyocl.array._linalg.checks import Status, check_square, check_status, in_dtype, working_dtype
from pyocl.array._linalg.results import SlogdetResult
from pyocl.array._linalg.systems import SINGULAR, System, column_major, flat_stack, in_stack, lu_of
from pyocl.array._manipulation import diagonal
from pyocl.array._math import functions, where

INDEFINITE = "is not positive definite: pivot {pivot} is not positive and finite"


def solve(a: Array | ArrayLike, b: Array | ArrayLike) -> Array:
    """Return the solution of ``a @ x = b``, by LU factorisation with partial pivoting.

    ``b`` is one vector, or else matrices whose stack broadcasts with that of ``a``. The call
    waits, and raises `LinAlgError` if a pivot is exactly zero.
    """
    system = System.of("solve", as_views("solve", a=a, b=b))
    if system.b.size and batched.SOLVE.suits(system.a, system.b.shape[-1], system.dtype):
        return _solved_in_one_kernel(system)
    if not (system.b.size and system.a.stream.traits.uses_host_libraries):
        return _solved("solve", system)
    x = View.empty(system.a.stream, system.dtype, system.b.shape)
    check_status("solve", on_host_now(solving_on_host.solve, [system.a, system.b], [x]), SINGULAR)
    return system.solution(x)


def inv(a: Array | ArrayLike) -> Array:
    """Return each inverse. `solve` is faster and more accurate than a product with it.

    The call waits, and raises `LinAlgError` if a pivot is exactly zero.
    """
    view = square_matrices("inv", a)
    if batched.INVERSE.suits(view, view.shape[-1]):
        x, status = batched.inverse(view)
        check_status("inv", status, SINGULAR)
        return array_of(x)
    if not (view.size and view.stream.traits.uses_host_libraries):
        identity = view_of(eye(view.shape[-1], dtype=view.dtype, device=array_of(view).device))
        return _solved("inv", System.of("inv", (view, identity)))
    x = View.empty(view.stream, view.dtype, view.shape)
    check_status("inv", on_host_now(solving_on_host.inv, [view], [x]), SINGULAR)
    return array_of(x)


def _solved_in_one_kernel(system: System) -> Array:
    a, b = in_dtype(system.a, system.dtype), in_dtype(system.b, system.dtype)
    x, status = batched.solve(a.broadcast(b.shape[:-2] + a.shape[-2:]), b)
    # An error names the matrix by its place in a, which may have been repeated.
    own = status.strides[len(b.shape) - len(a.shape) :]
    check_status("solve", status.rearranged(a.shape[:-2], own, status.offset), SINGULAR)
    return system.solution(x)


def _solved(function: str, system: System) -> Array:
    x, stack = flat_stack(copied(system.b, system.dtype)), system.a.shape[:-2]
    if x.size:
        lu, pivots = lu_of(system.a, system.dtype)
        factors = system.for_each(in_stack(lu, stack)), system.for_each(in_stack(pivots, stack), 1)
        solve_lu(*factors, x, transpose=False, conjugate=False)
        check_status(function, in_stack(first_zeros(lu), stack), SINGULAR)
    return system.solution(x)


def det(a: Array | ArrayLike) -> Array:
    """Return the determinant of each matrix, which is 0 if a pivot is. See also `slogdet`."""
    view = square_matrices("det", a)
    if batched.DETERMINANT.suits(view):
        return array_of(batched.determinant(view, as_sign=False)[0])
    if not view.stream.traits.uses_host_libraries:
        return _signed_pivots(view).prod(axis=-1) + 0  # which turns -0 into 0
    result = View.empty(view.stream, view.dtype, view.shape[:-2])
    on_host(solving_on_host.det, [view], [result])
    return array_of(result)


def slogdet(a: Array | ArrayLike) -> SlogdetResult:
    """Return each determinant's sign and the logarithm of its size, which cannot overflow.

    A complex sign has size 1. A singular matrix gives 0 and ``-inf``.
    """
    view = square_matrices("slogdet", a)
    if batched.DETERMINANT.suits(view):
        return SlogdetResult(*map(array_of, batched.determinant(view, as_sign=True)))
    if not view.stream.traits.uses_host_libraries:
        pivots = _signed_pivots(view)
        signs, logarithms = functions.sign(pivots), functions.log(abs(pivots))
        return SlogdetResult(signs.prod(axis=-1) + 0, logarithms.sum(axis=-1))
    sign = View.empty(view.stream, view.dtype, view.shape[:-2])
    logarithm = View.empty(view.stream, real_part(view.dtype), sign.shape)
    on_host(solving_on_host.slogdet, [view], [sign, logarithm])
    return SlogdetResult(array_of(sign), array_of(logarithm))


def _signed_pivots(a: View) -> Array:
    """Return the diagonal of U, negated where rows were swapped."""
    lu, rows = (array_of(in_stack(each, a.shape[:-2])) for each in lu_of(a, a.dtype))
    pivots = diagonal(lu, 0, -2, -1)
    return where(rows == arange(a.shape[-1], dtype=INT32, device=lu.device), pivots, -pivots)


def cholesky(a: Array | ArrayLike, /, *, upper: bool = False) -> Array:
    """Return the lower triangular ``L`` with ``a = L @ L.conj().mT``, or that second factor.

    Only the same triangle of ``a`` is read. The call waits, and raises `LinAlgError` if a matrix
    is not positive definite or not finite.
    """
    factor, status = cholesky_of(square_matrices("cholesky", a), upper)
    check_status("cholesky", status, INDEFINITE)
    return factor


def cholesky_of(a: View, upper: bool) -> tuple[Array, Status]:
    """Return the factor and its status."""
    if batched.CHOLESKY.suits(a):
        triangle, status = batched.cholesky(a, upper)
        return array_of(triangle), status
    stream, stack = a.stream, a.shape[:-2]
    if not a.size:
        return array_of(copied(a)), in_stack(first_zeros(flat_stack(a)), stack)
    # The transpose of a is its conjugate, whose lower factor is the transpose of a's upper one.
    source = transposed(a) if upper else a
    if stream.traits.uses_host_libraries:
        factor = View.empty(stream, a.dtype, a.shape)
        target = transposed(factor) if upper else factor
        return array_of(factor), on_host_now(solving_on_host.cholesky, [source], [target])
    status, lower = View.empty(stream, INT32, stack), column_major(source, a.dtype)
    factor_cholesky(lower, status)
    if upper:
        return triu(array_of(in_stack(transposed(lower), stack))), status
    return tril(array_of(in_stack(copied(lower), stack))), status


def square_matrices(function: str, a: Array | ArrayLike) -> View:
    """Return square matrices in the dtype to compute in."""
    view = as_view(function, a)
    check_square(function, view)
    return in_dtype(view, working_dtype(function, view))

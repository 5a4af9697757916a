"""Iterative solvers for ``A @ x = b``."""

from pyocl.solvers._bicgstab import bicgstab
from pyocl.solvers._block_jacobi import BlockJacobi
from pyocl.solvers._cg import cg
from pyocl.solvers._chebyshev import Chebyshev
from pyocl.solvers._gmres import gmres
from pyocl.solvers._jacobi import Jacobi
from pyocl.solvers._minres import minres
from pyocl.solvers._operators import operator
from pyocl.solvers._protocols import Operator
from pyocl.solvers._result import Result
from pyocl.solvers._stationary import jacobi

__all__ = [
    "BlockJacobi",
    "Chebyshev",
    "Jacobi",
    "Operator",
    "Result",
    "bicgstab",
    "cg",
    "gmres",
    "jacobi",
    "minres",
    "operator",
]

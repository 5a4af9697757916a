"""Iterative solvers for ``A @ x = b``."""

from pyocl import _public_names
from pyocl.solvers._base.operators import operator
from pyocl.solvers._base.protocols import (
    Bindable,
    HasDiagonal,
    HasDiagonalBlocks,
    HasElementwiseWeights,
    Operator,
    TakesComplexVectors,
)
from pyocl.solvers._iterative.bicgstab import bicgstab
from pyocl.solvers._iterative.cg import cg
from pyocl.solvers._iterative.gmres import gmres
from pyocl.solvers._iterative.minres import minres
from pyocl.solvers._iterative.result import Result
from pyocl.solvers._iterative.stationary import jacobi
from pyocl.solvers._preconditioners.block_jacobi import BlockJacobi
from pyocl.solvers._preconditioners.chebyshev import Chebyshev
from pyocl.solvers._preconditioners.ilu import ILU
from pyocl.solvers._preconditioners.jacobi import Jacobi

__all__ = [
    "ILU",
    "Bindable",
    "BlockJacobi",
    "Chebyshev",
    "HasDiagonal",
    "HasDiagonalBlocks",
    "HasElementwiseWeights",
    "Jacobi",
    "Operator",
    "Result",
    "TakesComplexVectors",
    "bicgstab",
    "cg",
    "gmres",
    "jacobi",
    "minres",
    "operator",
]
_public_names.publish(__name__)

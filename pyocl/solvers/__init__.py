"""Iterative solvers for ``A @ x = b``."""

import typing as _typing

from pyocl import _public_names, _scipy_hints
from pyocl.solvers._automatic.solve import solve
from pyocl.solvers._base.functions import operator
from pyocl.solvers._base.protocols import (
    Bindable,
    HasAdjoint,
    HasDiagonal,
    HasDiagonalBlocks,
    HasElementwiseWeights,
    Operator,
    TakesComplexVectors,
    UsesLowerPrecision,
)
from pyocl.solvers._eigen.eigsh import eigsh
from pyocl.solvers._eigen.lobpcg import lobpcg
from pyocl.solvers._eigen.result import EigenResult
from pyocl.solvers._iterative.bicgstab import bicgstab
from pyocl.solvers._iterative.cg import cg
from pyocl.solvers._iterative.gmres import fgmres, gmres
from pyocl.solvers._iterative.least_squares import lsmr, lsqr
from pyocl.solvers._iterative.minres import minres
from pyocl.solvers._iterative.result import Result
from pyocl.solvers._iterative.stationary import jacobi
from pyocl.solvers._preconditioners.amg import AMG
from pyocl.solvers._preconditioners.block_jacobi import BlockJacobi
from pyocl.solvers._preconditioners.blocks import BlockDiagonal, BlockTriangular
from pyocl.solvers._preconditioners.chebyshev import Chebyshev
from pyocl.solvers._preconditioners.ilu import ILU
from pyocl.solvers._preconditioners.jacobi import Jacobi

__all__ = [
    "AMG",
    "ILU",
    "Bindable",
    "BlockDiagonal",
    "BlockJacobi",
    "BlockTriangular",
    "Chebyshev",
    "EigenResult",
    "HasAdjoint",
    "HasDiagonal",
    "HasDiagonalBlocks",
    "HasElementwiseWeights",
    "Jacobi",
    "Operator",
    "Result",
    "TakesComplexVectors",
    "UsesLowerPrecision",
    "bicgstab",
    "cg",
    "eigsh",
    "fgmres",
    "gmres",
    "jacobi",
    "lobpcg",
    "lsmr",
    "lsqr",
    "minres",
    "operator",
    "solve",
]
_public_names.publish(__name__)

if not _typing.TYPE_CHECKING:  # so that a type checker still rejects these

    def __getattr__(name: str) -> object:
        raise _scipy_hints.missing_from(__name__, name)

"""Iterative solvers for ``A @ x = b``."""

from pyocl.solvers._cg import cg
from pyocl.solvers._operators import operator
from pyocl.solvers._protocols import Operator
from pyocl.solvers._result import Result

__all__ = ["Operator", "Result", "cg", "operator"]

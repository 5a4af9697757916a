"""Operators that approximate the inverse of another."""

from pyocl.solvers._preconditioners.adapters import adapted as adapted
from pyocl.solvers._preconditioners.amg import AMG as AMG, hierarchy_for as hierarchy_for
from pyocl.solvers._preconditioners.choice import (
    describe as describe,
    preconditioner_for as preconditioner_for,
)
from pyocl.solvers._preconditioners.ilu import ILU as ILU, own_block as own_block
from pyocl.solvers._preconditioners.jacobi import Jacobi as Jacobi
from pyocl.solvers._preconditioners.preconditioner import Preconditioner as Preconditioner

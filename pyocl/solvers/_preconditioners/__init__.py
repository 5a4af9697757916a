"""Operators that approximate the inverse of another."""

from pyocl.solvers._preconditioners.choice import (
    describe as describe,
    preconditioner_for as preconditioner_for,
)
from pyocl.solvers._preconditioners.preconditioner import Preconditioner as Preconditioner

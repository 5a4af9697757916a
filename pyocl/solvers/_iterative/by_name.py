"""The Krylov methods, for a caller that chooses among them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyocl.solvers._iterative.bicgstab import bicgstab
from pyocl.solvers._iterative.cg import cg
from pyocl.solvers._iterative.gmres import fgmres, gmres
from pyocl.solvers._iterative.least_squares import lsmr
from pyocl.solvers._iterative.minres import minres
from pyocl.solvers._iterative.result import Result

METHODS: dict[str, Callable[..., Result[Any]]] = {
    each.__name__: each for each in (bicgstab, cg, fgmres, gmres, lsmr, minres)
}

"""Turn a solver's argument ``M`` into what a method applies."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyocl.errors import InvalidValue
from pyocl.solvers._base import (
    Builtin,
    Operator,
    Space,
    V,
    has_elementwise_weights,
    is_bindable,
    local_part,
)
from pyocl.solvers._preconditioners.adapters import adapted, is_on_host
from pyocl.solvers._preconditioners.amg import AMG
from pyocl.solvers._preconditioners.block_jacobi import BlockJacobi
from pyocl.solvers._preconditioners.chebyshev import Chebyshev
from pyocl.solvers._preconditioners.ilu import ILU
from pyocl.solvers._preconditioners.jacobi import Jacobi
from pyocl.solvers._preconditioners.preconditioner import Preconditioner

PRECONDITIONERS: dict[str, type[Preconditioner[Any]]] = {
    "jacobi": Jacobi,
    "block_jacobi": BlockJacobi,
    "chebyshev": Chebyshev,
    "ilu": ILU,
    "amg": AMG,
}


def preconditioner_for(
    function: str, given: Any, operator: object, own_space: Space[V], space: Space[V]
) -> tuple[Operator[V] | None, V | None]:
    """Return ``M`` as an operator or as weights. One that is named has ``A``'s own dtype."""
    if given is None:
        return None, None
    if isinstance(given, str):
        if given not in PRECONDITIONERS:
            names = ", ".join(map(repr, PRECONDITIONERS))
            raise InvalidValue(f"{function}: M={given!r} is unknown; pass {names} or an operator")
        given = PRECONDITIONERS[given]._named(function, operator, own_space)
    if has_elementwise_weights(given) and not isinstance(given, type):
        space.check_layout("M", given)
        weights = local_part(given.elementwise_weights())
        dtype = getattr(weights, "dtype", space.dtype)
        if dtype != space.dtype and dtype.kind in "fc" and np.can_cast(dtype, space.dtype):
            weights = weights.astype(space.dtype)
        return None, space.vector("M", weights)
    if isinstance(given, Preconditioner):
        given = given._for_space(space)
    return adapted("M", given, space), None


def describe(given: object) -> str:
    """Return as much of ``M`` as decides which messages the ranks exchange."""
    if given is None or isinstance(given, str):
        return repr(given)
    if is_on_host(given):
        return "an operator on the host"
    options = given._options() if isinstance(given, Preconditioner) else {}
    name = "weights" if has_elementwise_weights(given) else "operator"
    if isinstance(given, Builtin) and is_bindable(given):
        name = type(given).__name__
    details = [str(getattr(given, "dtype", "")), *(f"{k}={v}" for k, v in options.items())]
    return f"{name}({', '.join(details)})"

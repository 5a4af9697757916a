"""Filling arrays from the distributions that need rejection sampling."""

from __future__ import annotations

from pyocl._dtypes import DType, c_name
from pyocl._engines.base import INT64, UINT64, KernelSpec, View, defines
from pyocl._runtime import Traits

# The result and then the parameters of each function, where None stands for the real dtype.
_SIGNATURES: dict[str, tuple[DType | None, ...]] = {
    "bounded": (UINT64, UINT64),
    "standard_gamma": (None, None),
    "vonmises": (None, None),
    "zipf": (INT64, None),
    "poisson": (INT64, None),
    "binomial": (INT64, INT64, None, None),
    "hypergeometric": (INT64, INT64, INT64, INT64),
}


def dtypes_of(distribution: str, real: DType) -> list[DType]:
    """Return the dtypes of a distribution's result and parameters, if it computes in ``real``."""
    return [real if each is None else each for each in _SIGNATURES[distribution]]


def fill(
    view: View, distribution: str, real: DType, key: int, first: int, *parameters: View | float
) -> None:
    """Fill a new array, with one counter an element. A view has its shape, and is dense."""
    if not view.size:
        return
    arguments: list[View | float] = []
    for each in parameters:
        arguments += (each, 1, 0) if isinstance(each, View) else (view, 0, each)
    kernel = REJECTION.on(view.stream, DISTRIBUTION=distribution, real=real)["sample"]
    kernel(view, view.size, key, first, *arguments, items=view.size)


def _macros(traits: Traits, DISTRIBUTION: str, real: DType) -> str:
    result, *parameters = dtypes_of(DISTRIBUTION, real)
    named = [f"({c_name(dtype)}, {name})" for dtype, name in zip(parameters, "abc", strict=False)]
    return defines(
        {
            "SINGLE": real.itemsize == 4,
            "RESULT": result,
            "PARAMETERS": ", ".join(f"PARAMETER{each}" for each in named),
            "VALUES": ", ".join(f"VALUE{each}" for each in named),
        }
    )


REJECTION = KernelSpec(
    __file__,
    "rejection.cl",
    constants=["DISTRIBUTION", "real"],
    generate=_macros,
    main="sample",
    wide=True,
)

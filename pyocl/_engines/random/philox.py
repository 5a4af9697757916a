"""Filling arrays with counter-based random numbers."""

from __future__ import annotations

from pyocl._dtypes import DType, c_name, canonical
from pyocl._engines.base import KernelSpec, View, defines
from pyocl._runtime import Traits


def counters_for(view: View) -> int:
    """Return how many counter values it takes to fill ``view``."""
    return -(-view.size // _values_per_counter(view.dtype))


def fill(view: View, distribution: str, key: int, first: int, *parameters: float) -> None:
    """Enqueue a kernel of ``philox.cl`` on a new array, with the counters from ``first`` on."""
    # Signed integers get the bits of unsigned ones, and share their kernel.
    dtype = view.dtype if view.dtype.kind == "f" else canonical(f"u{view.dtype.itemsize}")
    kernel = PHILOX[distribution].on(view.stream, dtype=dtype)[distribution]
    if view.size:
        kernel(view, view.size, key, first, *parameters, items=counters_for(view))


def _values_per_counter(dtype: DType) -> int:
    return 4 if dtype.char == "f" else 2


def _macros(traits: Traits, dtype: DType) -> str:
    values = _values_per_counter(dtype)
    macros = {"ELEMENT": dtype, "VALUES": values, "PACK": f"{c_name(dtype)}{values}"}
    if dtype.kind == "f":
        macros["WORD"] = canonical(f"u{dtype.itemsize}")
    return defines(macros)


PHILOX = {
    name: KernelSpec(
        __file__, "philox.cl", constants=["dtype"], generate=_macros, wide=True, only=name
    )
    for name in ("integers", "uniform", "normal")
}

"""Filling arrays with counter-based random numbers."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from pyocl._dtypes import DType, c_name, canonical
from pyocl._engines.base import KernelSpec, View, defines, real_literal
from pyocl._runtime import Traits


def counters_for(view: View) -> int:
    """Return how many counter values it takes to fill ``view``."""
    return -(-view.size // _values_per_counter(view.dtype))


def fill(view: View, distribution: str, key: int, first: int, *parameters: float) -> None:
    """Enqueue a kernel of ``philox.cl`` on a new array, with the counters from ``first`` on."""
    # Signed integers get the bits of unsigned ones, and share their kernel.
    dtype = view.dtype if view.dtype.kind == "f" else canonical(f"u{view.dtype.itemsize}")
    kernel = PHILOX.on(view.stream, dtype=dtype)[distribution]
    if view.size:
        kernel(view, view.size, key, first, *parameters, items=counters_for(view))


def _values_per_counter(dtype: DType) -> int:
    return 4 if dtype.char == "f" else 2


def _macros(traits: Traits, dtype: DType) -> str:
    values = _values_per_counter(dtype)
    macros = {"ELEMENT": dtype, "VALUES": values, "PACK": f"{c_name(dtype)}{values}"}
    return defines(macros | (_real_defines(dtype) if dtype.kind == "f" else {}))


PHILOX = KernelSpec(__file__, "philox.cl", constants=["dtype"], generate=_macros, wide=True)


def _real_defines(dtype: DType) -> dict[str, object]:
    is_single, digits = dtype.itemsize == 4, np.finfo(dtype).nmant + 1
    word, spare_bits = ("uint", 8) if is_single else ("ulong", 0)
    atanh_terms, taylor_terms = (5, 5) if is_single else (11, 9)
    literal = partial(real_literal, dtype)

    def series(coefficients: Iterable[float]) -> str:
        return " ".join(f"X({literal(each)})" for each in reversed(list(coefficients)))

    def taylor(parity: int) -> str:
        return series((-1) ** k / math.factorial(2 * k + parity) for k in range(taylor_terms))

    return {
        "WORD": word,
        "AS_WORD": f"as_{word}",
        "AS_REAL": f"as_{c_name(dtype)}",
        "DIGITS": digits,
        "SPARE_BITS": spare_bits,
        "SPARE_MASK": (1 << spare_bits) - 1,
        "UNIT": literal(2.0**-digits),
        "ROOT_OF_HALF": literal(math.sqrt(0.5)),
        "TWO_LOG_2": literal(math.log(4)),
        "HALF_PI": literal(math.pi / 2),
        # Within 4% of 1 / sqrt(x) (Robertson, "A brief history of InvSqrt", 2012).
        "ROOT_GUESS": "0x5F375A86u" if is_single else "0x5FE6EB50C7B537A9ul",
        "NEWTON_STEPS": 3 if is_single else 4,
        "ATANH_SERIES(X)": series(1 / (2 * k + 1) for k in range(atanh_terms)),
        "COSINE_SERIES(X)": taylor(0),
        "SINE_SERIES(X)": taylor(1),
    }

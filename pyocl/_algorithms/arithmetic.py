"""C expressions for what every engine needs: NumPy's conversions, sums and products.

The arguments are C expressions too, and may be evaluated more than once.
"""

from __future__ import annotations

import numpy as np

from pyocl._dtypes import DType, c_name, canonical


def real_part(dtype: DType) -> DType:
    """Return the dtype of a complex number's parts, or a real dtype itself."""
    return canonical(np.finfo(dtype).dtype) if dtype.kind == "c" else dtype


def cast(value: str, source: DType, target: DType) -> str:
    """Convert as ``astype`` does."""
    if source == target:
        return f"({value})"
    if target.kind == "b":
        test = f"({value}).x != 0 || ({value}).y != 0" if source.kind == "c" else f"({value}) != 0"
        return f"((uchar)({test}))"
    if target.kind == "c" and source.kind != "c":
        return f"(({c_name(target)})({cast(value, source, real_part(target))}, 0))"
    return f"convert_{c_name(target)}({value})"


def added(a: str, b: str, dtype: DType) -> str:
    """Add. Integers wrap around, and booleans are or-ed."""
    return _wrapping(a, "|" if dtype.kind == "b" else "+", b, dtype)


def multiplied(a: str, b: str, dtype: DType) -> str:
    """Multiply. Integers wrap around."""
    if dtype.kind != "c":
        return _wrapping(a, "*", b, dtype)
    real, imaginary = (
        f"({a}).x * ({b}).x - ({a}).y * ({b}).y",
        f"({a}).x * ({b}).y + ({a}).y * ({b}).x",
    )
    return f"(({c_name(dtype)})({real}, {imaginary}))"


def _wrapping(a: str, operator: str, b: str, dtype: DType) -> str:
    if dtype.kind in "fc":
        return f"(({a}) {operator} ({b}))"
    # Signed overflow is undefined, and C promotes narrow unsigned types to int.
    word = "ulong" if dtype.itemsize == 8 else "uint"
    return f"(({c_name(dtype)})(({word})({a}) {operator} ({word})({b})))"

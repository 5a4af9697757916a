"""C expressions for what every engine needs: NumPy's conversions, sums and products.

The arguments are C expressions too, and may be evaluated more than once.
"""

from __future__ import annotations

import numpy as np

from pyocl._dtypes import DType, c_name, canonical

BOOL, INT64, UINT64 = map(canonical, ("bool", "int64", "uint64"))
_FLOAT32 = canonical(np.float32)


def real_part(dtype: DType) -> DType:
    """Return the dtype of a complex number's parts, or a real dtype itself."""
    return canonical(np.finfo(dtype).dtype) if dtype.kind == "c" else dtype


def working_dtype(dtype: DType) -> DType:
    """Return the dtype that C code computes in: few devices have arithmetic for float16."""
    return _FLOAT32 if dtype.char == "e" else dtype


def value_type(dtype: DType) -> str:
    """Return the C type of a variable that holds an element."""
    return c_name(working_dtype(dtype))


def pack_type(dtype: DType, lanes: int) -> str:
    """Return the C type of a variable that holds ``lanes`` elements."""
    if lanes == 1:
        return value_type(dtype)
    return f"{value_type(real_part(dtype))}{lanes * 2 if dtype.kind == 'c' else lanes}"


def real_literal(dtype: DType, number: float) -> str:
    """Return the float32 or float64 nearest to ``number``, spelled exactly."""
    return float(dtype.type(number)).hex() + "f" * (dtype.itemsize == 4)


def zero_or_one(byte: str, c_type: str) -> str:
    """Return a bool, or a vector of them, as loaded: in memory, any byte but 0 is true."""
    return f"min({byte}, ({c_type})1)"


def cast(value: str, source: DType, target: DType) -> str:
    """Convert as ``astype`` does."""
    if source == target:
        return f"({value})"
    if target.kind == "b":
        test = f"({value}).x != 0 || ({value}).y != 0" if source.kind == "c" else f"({value}) != 0"
        return f"((uchar)({test}))"
    if source.kind == "c" and target.kind != "c":
        return cast(f"({value}).x", real_part(source), target)
    if target.kind == "c" and source.kind != "c":
        return f"(({c_name(target)})({cast(value, source, real_part(target))}, 0))"
    if target.char == "e":
        if source.kind != "f" and source.itemsize == 1:
            return f"convert_float({value})"
        return rounded_to_half(value, source)
    if source.kind == "f" and target.kind in "iu":
        return _truncated(value, target)
    return f"convert_{c_name(target)}({value})"


def pack_cast(pack: str, source: DType, target: DType, lanes: int) -> str | None:
    """Convert a whole pack as `cast` does its elements, if OpenCL can."""
    if target.kind == "b" and source.kind != "c":
        return f"as_uchar{lanes}(convert_char{lanes}({pack} != ({value_type(source)})0)) & (uchar)1"
    is_truncated = source.kind == "f" and target.kind in "iu"
    if is_truncated or (source.kind == "c") != (target.kind == "c") or target.char == "e":
        return None
    return f"convert_{pack_type(target, lanes)}({pack})"


def rounded_to_half(value: str, source: DType = _FLOAT32) -> str:
    """Return the nearest float16, as a ``float``."""
    # Through float, a double would be rounded twice. An integer that float rounds overflows anyway.
    real = "double" if source.char == "d" else "float"
    return f"nearest_half_{real}_({value})"


def _truncated(value: str, target: DType) -> str:
    """Convert a float to an integer, which wraps around if it is narrow or unsigned."""
    if target.itemsize < 4:
        return f"convert_{c_name(target)}(convert_int({value}))"
    if target.kind == "i":
        return f"convert_{c_name(target)}({value})"
    if target.itemsize == 4:
        return f"convert_uint(convert_long({value}))"
    return f"(({value}) < 0 ? as_ulong(convert_long({value})) : convert_ulong({value}))"


def added(a: str, b: str, dtype: DType) -> str:
    """Add. Integers wrap around, and booleans are or-ed."""
    return _wrapping(a, "|" if dtype.kind == "b" else "+", b, dtype)


def multiplied(a: str, b: str, dtype: DType) -> str:
    """Multiply. Integers wrap around, and complex numbers need ``<pyocl/complex.h>``."""
    return f"pyocl_cmul({a}, {b})" if dtype.kind == "c" else _wrapping(a, "*", b, dtype)


def _wrapping(a: str, operator: str, b: str, dtype: DType) -> str:
    if dtype.kind in "fc":
        return f"(({a}) {operator} ({b}))"
    # Signed overflow is undefined, and C promotes narrow unsigned types to int.
    word = "ulong" if dtype.itemsize == 8 else "uint"
    return f"(({c_name(dtype)})(({word})({a}) {operator} ({word})({b})))"

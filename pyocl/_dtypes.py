"""NumPy dtypes and the OpenCL C types that have the same layout."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pyocl.errors import ArgumentError

DType = np.dtype[Any]

SCALARS: dict[str, DType] = {
    "char": np.dtype("int8"),
    "uchar": np.dtype("uint8"),
    "short": np.dtype("int16"),
    "ushort": np.dtype("uint16"),
    "int": np.dtype("int32"),
    "uint": np.dtype("uint32"),
    "long": np.dtype("int64"),
    "ulong": np.dtype("uint64"),
    "half": np.dtype("float16"),
    "float": np.dtype("float32"),
    "double": np.dtype("float64"),
}
VECTOR_WIDTHS = (2, 3, 4, 8, 16)

_C_NAMES: dict[DType, str] = {dtype: name for name, dtype in SCALARS.items()} | {
    np.dtype("bool"): "uchar",
    np.dtype("complex64"): "float2",
    np.dtype("complex128"): "double2",
}
_INTERNED = {dtype: dtype for dtype in _C_NAMES}


def is_native(dtype: DType) -> bool:
    """Whether every number has the host's byte order. NumPy's ``isnative`` skips subarrays."""
    return dtype == dtype.newbyteorder("=") if dtype.kind == "V" else dtype.isnative


def canonical(dtype: DTypeLike) -> DType:
    """The native-endian dtype; for a number, always the same object, so that ``is`` compares."""
    dtype = np.dtype(dtype)
    if not is_native(dtype):
        dtype = dtype.newbyteorder("=")
    return _INTERNED.get(dtype, dtype)


def c_name(dtype: DTypeLike) -> str:
    """The OpenCL C type that holds one element."""
    try:
        return _C_NAMES[canonical(dtype)]
    except KeyError:
        raise ArgumentError(
            f"OpenCL has no type for dtype {np.dtype(dtype)}; convert the data with astype()"
        ) from None


def vector_dtype(scalar: str, width: int) -> DType:
    """The dtype of an OpenCL vector. One of three lanes takes the room of four."""
    lane = SCALARS[scalar]
    names = "xyzw"[:width] if width <= 4 else [f"s{index:x}" for index in range(width)]
    size = lane.itemsize * (4 if width == 3 else width)
    return np.dtype({"names": list(names), "formats": [lane] * width, "itemsize": size})


def vector_of(dtype: DType) -> tuple[str, int] | None:
    """The lane type and the width, if ``dtype`` is our or PyOpenCL's for an OpenCL vector."""
    if dtype.names and len(dtype.names) in VECTOR_WIDTHS:
        scalar, width = _C_NAMES.get(dtype[0]), len(dtype.names) - ("padding0" in dtype.names)
        if scalar in SCALARS and width in VECTOR_WIDTHS:
            ours = vector_dtype(scalar, width)
            if dtype == ours or dtype == _pyopencl_vector_dtype(scalar, width):
                return scalar, width
    return None


def _pyopencl_vector_dtype(scalar: str, width: int) -> DType:
    names = [f"s{index}" for index in range(width)] + ["padding0"] * (width == 3)
    titles = [*"xyzw"[:width], *[None] * len(names)][: len(names)]
    fields = zip(titles, names, strict=True)
    return np.dtype([((title, name) if title else name, SCALARS[scalar]) for title, name in fields])


def vector_dtypes(scalar: str) -> list[DType]:
    return [vector_dtype(scalar, width) for width in VECTOR_WIDTHS]

"""Kernel arguments that go by value: numbers, vectors and structs."""

from __future__ import annotations

import copy
import math
import numbers
import struct
from typing import Any

import numpy as np

from pyocl._core.arguments import type_layout as layout
from pyocl._core.arguments.parameters import UNLIMITED, Parameter, Usage, describe
from pyocl._core.base import is_pyopencl
from pyocl._dtypes import SCALARS, canonical, vector_of
from pyocl._native import lib

STRUCT_CODES = dict(zip(SCALARS, "bBhHiIqQefd", strict=True))
INTEGER_TYPES = frozenset({int, *(dtype.type for dtype in SCALARS.values() if dtype.kind != "f")})
REAL_TYPES = INTEGER_TYPES | {float, np.float32, np.float64}


class NumberParameter(Parameter):
    """A scalar, or a vector of them."""

    def configure(self) -> None:
        assert self.ctype.scalar
        self.lane = SCALARS[self.ctype.scalar]
        self.code = STRUCT_CODES[self.ctype.scalar]
        self.format = self.code
        if self.ctype.width > 1 or self.ctype.scalar == "half":
            self.format = f"{self.ctype.size}s"
            self.check = lib.PYOCL_CONVERTED
        elif self.lane.kind == "f":
            self.check, self.accepted = lib.PYOCL_REAL, REAL_TYPES
        else:
            self.check = lib.PYOCL_SIGNED if self.lane.kind == "i" else lib.PYOCL_UNSIGNED
            self.limit, self.accepted = min(np.iinfo(self.lane).max, UNLIMITED), INTEGER_TYPES

    def convert(self, value: Any, usage: Usage | None = None) -> Any:
        width = self.ctype.width
        if width == 1:
            number = self._number(value)
            return number if self.format == self.code else struct.pack("=e", number)
        if isinstance(value, np.ndarray | np.generic):
            is_padded = (vector_of(value.dtype) or ("", 0))[1] == 3 and not value.shape
            value = value.tolist()[:3] if is_padded else value.tolist()
        if isinstance(value, complex) and width == 2:
            value = (value.real, value.imag)
        if not isinstance(value, tuple | list) or len(value) != width:
            raise self.refuse(f"got {describe(value)}; pass a sequence of {width} numbers")
        return struct.pack(f"={width}{self.code}", *map(self._number, value)).ljust(
            self.ctype.size, b"\0"
        )

    def freeze(self, value: Any) -> object:
        return self._number(value) if self.ctype.width == 1 else copy.deepcopy(value)

    def _number(self, value: Any) -> float:
        if getattr(value, "shape", None) == () and not is_pyopencl(value):
            value = np.asarray(value).item()
        if not isinstance(value, numbers.Real) and hasattr(value, "__index__"):
            value = value.__index__() if not hasattr(value, "shape") else value
        if not isinstance(value, numbers.Real):
            raise self.refuse(f"got {describe(value)}; pass a real number")
        number: Any = value
        if self.lane.kind == "f":
            try:
                struct.pack("=" + self.code, float(number))
                if math.isinf(number) and number != float(number):
                    raise OverflowError
            except OverflowError:
                limit = np.finfo(self.lane).max
                raise self.refuse(f"{number} is beyond its limit of {limit:g}") from None
            return float(number)
        if not isinstance(number, int) and (not math.isfinite(number) or number != int(number)):
            raise self.refuse(f"{number} is not a whole number; round it, or declare a float")
        limits = np.iinfo(self.lane)
        if not limits.min <= number <= limits.max:
            raise self.refuse(
                f"{number} is outside its range of {limits.min} to {limits.max}; "
                "declare a type that holds it"
            )
        return int(number)


class StructParameter(Parameter):
    """A struct, by value."""

    check = lib.PYOCL_CONVERTED

    def configure(self) -> None:
        self.format = f"{self.ctype.size}s"

    def convert(self, value: Any, usage: Usage | None = None) -> bytes:
        is_numpy = isinstance(value, np.ndarray | np.generic)
        if not is_numpy or (value.size != 1 and value.nbytes != self.ctype.size):
            raise self.refuse(
                f"got {describe(value)}; pass one record of a structured dtype. "
                + layout.STRUCT_ADVICE
            )
        dtype = canonical(value.dtype)
        self.require_dtype(dtype)
        if value.nbytes != self.ctype.size:
            raise self.refuse(
                f"got {value.nbytes} bytes of its {self.ctype.size}; pass one record of a "
                f"structured dtype. {layout.STRUCT_ADVICE}"
            )
        return np.asarray(value, dtype).tobytes()

    def freeze(self, value: Any) -> object:
        return value.copy()

"""C structs from NumPy's structured dtypes."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyocl._dtypes import DType, c_name, canonical, vector_of
from pyocl.errors import ArgumentError, InvalidValue


class Struct:
    """A C struct and a dtype with the same layout, both derived from the fields of ``dtype``.

    Put `declaration` before the kernel's source, and give the data `dtype`.
    """

    def __init__(self, name: str, dtype: DTypeLike) -> None:
        try:
            fields = np.dtype(dtype)
        except (TypeError, ValueError) as error:
            raise ArgumentError(
                f"the fields of {name} are not a NumPy dtype ({error}); list them as in "
                '[("mass", "float32"), ("position", pyocl.dtypes.float4)]'
            ) from None
        if not fields.names:
            raise ArgumentError(
                f'a struct needs fields, as in [("x", "f4")], and {fields} has none'
            )
        layout, _, body = _lay_out(fields, "")
        self.name = _identifier(name)
        """The C type's name."""
        self.dtype = layout
        """The fields at the offsets, and with the padding, that OpenCL C gives them."""
        self.declaration = f"typedef {body} {name};\n"
        """The ``typedef`` in OpenCL C."""

    def __call__(self, *values: Any, **named: Any) -> np.void:
        """One value, for passing to a kernel. Fields that are left out are zero."""
        names = self.dtype.names or ()
        if unknown := [name for name in named if name not in names]:
            raise ArgumentError(
                f"{self.name} has no field {unknown[0]!r}; its fields are {', '.join(names)}"
            )
        if len(values) > len(names) or not set(named) <= set(names[len(values) :]):
            raise ArgumentError(f"{self.name} takes each of {', '.join(names)} at most once")
        record = np.zeros(1, self.dtype)
        for name, value in (*zip(names, values, strict=False), *named.items()):
            record[name][0] = value
            if self.dtype[name].base.kind in "iub" and not np.all(record[name][0] == value):
                raise ArgumentError(f"{value!r} does not fit {name}, a {self.dtype[name].base}")
        made: np.void = record[0]
        return made

    def convert(self, array: NDArray[np.void]) -> NDArray[np.void]:
        """A copy of a structured array in the device's layout. Fields are matched by name."""
        names = list(self.dtype.names or ())
        if sorted(array.dtype.names or ()) != sorted(names):
            raise ArgumentError(
                f"{self.name} has the fields {names}, but the array is {array.dtype}"
            )
        converted = np.zeros(array.shape, self.dtype)
        np.copyto(converted, array[names], casting="same_kind")
        return converted

    def __repr__(self) -> str:
        return f"pyocl.Struct({self.name!r}, {self.dtype})"


def _identifier(name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise InvalidValue(f"{name!r} is not a C identifier; use letters, digits and underscores")
    return name


def _lay_out(dtype: DType, indent: str) -> tuple[DType, int, str]:
    """The device's version of a dtype, its alignment, and its type in C."""
    if vector := vector_of(dtype):
        return dtype, dtype.itemsize, f"{vector[0]}{vector[1]}"
    if not dtype.names:
        return canonical(dtype), dtype.itemsize, c_name(dtype)
    formats, offsets, lines, end, alignment = [], [], [], 0, 1
    for name in dtype.names:
        field = dtype[name]
        element, step, ctype = _lay_out(field.base, indent + "    ")
        formats.append(np.dtype((element, field.shape)))
        offsets.append(_round_up(end, step))
        end, alignment = offsets[-1] + formats[-1].itemsize, max(alignment, step)
        bounds = "".join(f"[{length}]" for length in field.shape)
        lines.append(f"{indent}    {ctype} {_identifier(name)}{bounds};\n")
    size = _round_up(end, alignment)
    layout = np.dtype(
        {"names": dtype.names, "formats": formats, "offsets": offsets, "itemsize": size}
    )
    return layout, alignment, f"struct {{\n{''.join(lines)}{indent}}}"


def _round_up(size: int, step: int) -> int:
    return -(-size // step) * step

"""C structs from NumPy's structured dtypes."""

from __future__ import annotations

import re
from typing import Any, cast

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
        record = np.zeros((), self.dtype)
        for name, value in (*zip(names, values, strict=False), *named.items()):
            if not assign_exactly(record[name], value):
                field = self.dtype[name]
                fix = (
                    "a tuple with a value for each field" if field.base.names else "a value of that"
                )
                raise ArgumentError(f"{value!r} does not fit {name!r}, a {field}; pass {fix}")
        return cast(np.void, record[()])

    def convert(self, array: NDArray[np.void]) -> NDArray[np.void]:
        """A copy of a structured array in the device's layout. Fields are matched by name.

        A number may be rounded. One that would be cut or wrapped is refused.
        """
        array, names = np.asarray(array), list(self.dtype.names or ())
        if sorted(array.dtype.names or ()) != sorted(names):
            raise ArgumentError(
                f"{self.name} has the fields {names}, but the array is {array.dtype}"
            )
        converted = np.zeros(array.shape, self.dtype)
        for name in names:
            given, wanted = array.dtype[name], self.dtype[name]
            if given.shape != wanted.shape or not assign_exactly(converted[name], array[name]):
                raise ArgumentError(
                    f"the array's {name!r}, which is {given}, does not fit the {wanted} of "
                    f"{self.name}; give the struct a type that holds it, or convert the field first"
                )
        return converted

    def __repr__(self) -> str:
        return f"pyocl.Struct({self.name!r}, {self.dtype})"


def assign_exactly(target: NDArray[Any], value: Any) -> bool:
    """``target[...] = value``, with fields matched by name. Return False if it does not fit.

    A number may be rounded, but not cut or wrapped.
    """
    try:
        with np.errstate(over="raise", invalid="raise"):
            return (_assign_fields if target.dtype.names else _assign_numbers)(target, value)
    except (TypeError, ValueError, ArithmeticError):
        return False


def _assign_numbers(target: NDArray[Any], value: Any) -> bool:
    # As objects, Python's integers keep all their digits.
    given = np.asarray(value, None if hasattr(value, "dtype") else object)
    for number in given.flat if given.dtype.kind == "O" else given.flat[:1]:
        is_lossy = np.iscomplexobj(number) and target.dtype.kind != "c"
        if is_lossy or number is None or isinstance(number, str | bytes):
            return False
    target[...] = given
    return target.dtype.kind not in "iub" or bool(np.all(target == given))


def _assign_fields(target: NDArray[Any], value: Any) -> bool:
    if not (isinstance(value, np.ndarray | np.void) and value.dtype.names):
        unpacked = np.empty(target.shape, _with_object_fields(target.dtype))
        unpacked[...] = value
        value = unpacked
    names = target.dtype.names or ()
    # Fields with wholly different names go by position.
    others = value.dtype.names if set(names).isdisjoint(value.dtype.fields) else names
    return all(
        other in value.dtype.fields
        and value.dtype[other].shape == target.dtype[name].shape
        and assign_exactly(target[name], value[other])
        for name, other in zip(names, others, strict=True)
    )


def _with_object_fields(dtype: DType) -> DType:
    fields = [(name, dtype[name]) for name in dtype.names or ()]
    inner = [(name, _with_object_fields(field.base), field.shape) for name, field in fields]
    return np.dtype(inner or object)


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

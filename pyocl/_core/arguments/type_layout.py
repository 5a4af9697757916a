"""Whether data of a NumPy dtype is what a C type expects."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate
from math import prod
from operator import mul

import numpy as np

from pyocl._core.arguments.probe import TypeProbe
from pyocl._core.compiler import CType
from pyocl._dtypes import SCALARS, DType, c_name, vector_of
from pyocl.errors import ArgumentError

STRUCT_ADVICE = "pyocl.Struct(name, dtype) gives a declaration and a dtype that agree"
CONVERT = "{convert}"
"""Where a `mismatch` leaves room for the advice to convert an array."""
UNCHECKED = "pass the bytes as they are with pyocl.unchecked(x)"


def lane_type(dtype: DType) -> str | None:
    """The C type of the numbers in a scalar, complex or vector dtype; None for any other."""
    if vector := vector_of(dtype):
        return vector[0]
    try:
        return c_name(dtype).removesuffix("2")
    except ArgumentError:
        return None


def mismatch(probe: TypeProbe, ctype: CType, dtype: DType) -> str | None:
    """Why elements of ``dtype`` do not suit ``ctype``, with the fix; None if they do."""
    if ctype.scalar == "void":
        return None
    if not ctype.size:
        return (
            f"the layout of `{ctype.name}` is unknown; {UNCHECKED}, or "
            "if the program has no source, state the type and the prototype in declarations="
        )
    if ctype.scalar is None:
        return _struct_mismatch(probe, ctype, dtype)
    lane = SCALARS[ctype.scalar]
    if _holds_lanes(ctype, dtype) or vector_of(dtype) == (ctype.scalar, ctype.width):
        return None
    if dtype.names or ctype.width > 1:
        return f'the array is {dtype}; pass one of dtype "{lane}" or pyocl.dtypes.{ctype.name}'
    # Bytes are seldom meant as numbers, and a conversion to reals loses the imaginary parts.
    if ctype.size == 1:
        return f'the array is {dtype}; {UNCHECKED}, or for numbers make it with dtype="{lane}"'
    if dtype.kind == "c":
        suited = np.result_type(lane, "complex64") if ctype.scalar in ("float", "double") else lane
        return f'the array is {dtype}; make it with dtype="{suited}"'
    return f'the array is {dtype}; make it with dtype="{lane}"{CONVERT}'


def _holds_lanes(ctype: CType, dtype: DType) -> bool:
    """Whether plain elements of ``dtype`` are numbers of a scalar or vector type."""
    if dtype.kind == "b":
        return ctype.size == 1
    if dtype.kind == "S":
        return ctype.scalar in ("char", "uchar")
    if dtype.names or (dtype.kind == "c" and ctype.width == 3):
        return False
    return _is_lane(ctype, lane_type(dtype))


def _is_lane(ctype: CType, lane: str | None) -> bool:
    """The sign of an enum is the compiler's choice, and `char` is C's word for a byte."""
    if lane and ctype.scalar and (ctype.is_enum or ctype.name == "char"):
        return lane.removeprefix("u") == ctype.scalar.removeprefix("u")
    return lane == ctype.scalar


def _is_filled_by(ctype: CType, dtype: DType) -> bool:
    """Whether each byte of a type belongs to a number of ``dtype``; in a union, for some member."""
    if ctype.scalar:
        return ctype.width != 3 and _holds_lanes(ctype, dtype)
    end = 0
    for member in sorted(ctype.members, key=lambda each: each.offset):
        if member.offset <= end and _is_filled_by(member.ctype, dtype):
            end = max(end, member.offset + member.ctype.nbytes)
    return end == ctype.size


def _is_complex_vector(ctype: CType, dtype: DType) -> bool:
    """OpenCL has no vectors of complex numbers, so libraries make structs of ``float2``."""
    has_only_pairs = {member.ctype.width for member in ctype.members} == {2}
    return dtype.kind == "c" and has_only_pairs and _is_filled_by(ctype, dtype)


def _struct_mismatch(probe: TypeProbe, ctype: CType, dtype: DType) -> str | None:
    if not dtype.names and dtype.kind != "c":
        if _is_filled_by(ctype, dtype) and not ctype.size % dtype.itemsize:
            return None
        lanes = {member.ctype.scalar or "" for member in ctype.members}
        if len(lanes) == 1 and (each := SCALARS.get(lanes.pop())) and _is_filled_by(ctype, each):
            return f'the data is {dtype}, not a structured dtype; make it with dtype="{each}"'
        return f"the data is {dtype}, not a structured dtype; {STRUCT_ADVICE}, or {UNCHECKED}"
    if _is_complex_vector(ctype, dtype):
        return None
    if dtype.itemsize != ctype.size:
        return (
            f"`{ctype.name}` takes {ctype.size} bytes on the device and the dtype "
            f"{dtype.itemsize}; {STRUCT_ADVICE}"
        )
    if dtype.kind == "c":
        real = c_name(dtype).removesuffix("2")
        is_pair = (
            _is_filled_by(ctype, dtype) if ctype.members else probe.is_pair_of(ctype.name, real)
        )
        return None if is_pair else f"`{ctype.name}` is not two reals, as {dtype} is"
    leaves = list(_leaves(dtype, "", 0))
    found = probe.members(ctype, {path: leaf.ndim for path, leaf, _ in leaves})
    for path, leaf, offset in leaves:
        # A field that is named like no member counts towards the total size alone.
        if (member := found.get(path)) is None:
            continue
        lane = lane_type(leaf.base)
        if (member.offset, member.ctype.nbytes) != (offset, leaf.itemsize):
            return (
                f"`{ctype.name}` has {path!r} in {member.ctype.nbytes} bytes at offset "
                f"{member.offset}, and the dtype in {leaf.itemsize} at {offset}; {STRUCT_ADVICE}"
            )
        element = member.ctype._replace(length=1)
        is_typed = leaf.base.names or (lane and leaf.base.itemsize > 1)
        is_nested = element.members and is_typed and not vector_of(leaf.base)
        if is_nested and (reason := _struct_mismatch(probe, element, leaf.base)):
            return f"in {path!r} of `{ctype.name}`, {reason}"
        # One `char` is a number, and only an array of them is bytes.
        if member.ctype.length == 1:
            element = element._replace(name="")
        if element.scalar and lane and not _is_lane(element, lane) and leaf.base.kind != "b":
            return (
                f"`{ctype.name}` has {path!r} as {member.ctype.scalar}, and the dtype as "
                f"{leaf.base}; {STRUCT_ADVICE}"
            )
    return None


def wrong_shape(ctype: CType, dtype: DType, shape: tuple[int, ...]) -> str | None:
    """Why an array does not divide into the structs or rows that a kernel takes."""
    count = ctype.nbytes // dtype.itemsize
    is_flat = len(shape) == 1 or _is_complex_vector(ctype, dtype)
    if count in accumulate(reversed(shape), mul) or (is_flat and not prod(shape) % count):
        return None
    return (
        f"it points to {count} elements at a time, and the array's shape is {shape}; "
        f"pass one of shape (n, {count})"
    )


def _leaves(
    dtype: DType, prefix: str, start: int
) -> Iterator[tuple[str, np.dtype[np.generic], int]]:
    for name in dtype.names or ():
        assert dtype.fields
        field, offset = dtype.fields[name][:2]
        if field.names and not vector_of(field):
            yield from _leaves(field, f"{prefix}{name}.", start + offset)
        else:
            yield prefix + name, field, start + offset

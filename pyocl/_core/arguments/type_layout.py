"""Whether data of a NumPy dtype is what a C type expects."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from pyocl._core.arguments.probe import TypeProbe
from pyocl._core.compiler import CType
from pyocl._dtypes import SCALARS, DType, c_name, vector_dtype, vector_of
from pyocl.errors import ArgumentError

STRUCT_ADVICE = "pyocl.Struct(name, dtype) gives a declaration and a dtype that agree"
CONVERT = "{convert}"
"""Where a `mismatch` leaves room for the advice to convert an array."""
AS_BUFFER = "in a Buffer, such as x.buffer.sub_buffer(x.offset, x.nbytes)"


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
            f"the layout of `{ctype.name}` is unknown; pass the bytes unchecked, {AS_BUFFER}, or "
            "if the program has no source, state the type and the prototype in declarations="
        )
    if ctype.scalar is None:
        return _struct_mismatch(probe, ctype, dtype)
    lane = SCALARS[ctype.scalar]
    exact = lane if ctype.width == 1 else vector_dtype(ctype.scalar, ctype.width)
    if dtype in (exact, lane) or (dtype.kind == "b" and ctype.size == 1):
        return None
    if dtype.kind == "c" and lane_type(dtype) == ctype.scalar and ctype.width == 2:
        return None
    if dtype.names or ctype.width > 1:
        return f'the array is {dtype}; pass one of dtype "{lane}" or pyocl.dtypes.{ctype.name}'
    return f'the array is {dtype}; make it with dtype="{lane}"{CONVERT}'


def _struct_mismatch(probe: TypeProbe, ctype: CType, dtype: DType) -> str | None:
    if not dtype.names and dtype.kind != "c":
        return (
            f"the data is {dtype}, not a structured dtype; {STRUCT_ADVICE}, and a pointer takes "
            f"bytes unchecked {AS_BUFFER}"
        )
    if dtype.itemsize != ctype.size:
        return (
            f"`{ctype.name}` takes {ctype.size} bytes on the device and the dtype "
            f"{dtype.itemsize}; {STRUCT_ADVICE}"
        )
    if dtype.kind == "c":
        is_pair = probe.is_pair_of(ctype.name, c_name(dtype).removesuffix("2"))
        return None if is_pair else f"`{ctype.name}` is not two reals, as {dtype} is"
    leaves = list(_leaves(dtype, "", 0))
    found = probe.members(ctype.name, {path: leaf.ndim for path, leaf, _ in leaves})
    for path, leaf, offset in leaves:
        # A field that is named like no member counts towards the total size alone.
        if (member := found.get(path)) is None:
            continue
        lane = lane_type(leaf.base)
        if (member.offset, member.size) != (offset, leaf.itemsize):
            return (
                f"`{ctype.name}` has {path!r} in {member.size} bytes at offset {member.offset}, "
                f"and the dtype in {leaf.itemsize} at {offset}; {STRUCT_ADVICE}"
            )
        if member.scalar and lane and member.scalar != lane and leaf.base.kind != "b":
            return (
                f"`{ctype.name}` has {path!r} as {member.scalar}, and the dtype as "
                f"{leaf.base}; {STRUCT_ADVICE}"
            )
    return None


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

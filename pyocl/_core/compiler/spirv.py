"""Reading enough of a SPIR-V module to refuse a broken one and to type its constants."""

from __future__ import annotations

import numbers
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from pyocl.errors import ArgumentError, InvalidSpecId, InvalidValue

MAGIC, HEADER_WORDS = 0x07230203, 5
MEMORY_MODEL, ENTRY_POINT, TYPE_BOOL, TYPE_INT, TYPE_FLOAT = 14, 15, 20, 21, 22
SPEC_CONSTANTS, FUNCTION, FUNCTION_END, CALL, DECORATE = (48, 49, 50), 54, 56, 57, 71
SPEC_ID, OPENCL_MEMORY_MODEL = 1, 2
_FLOAT_FORMATS = {16: "=e", 32: "=f", 64: "=d"}


class Module:
    """A SPIR-V module whose instructions are all there."""

    def __init__(self, data: bytes) -> None:
        if data[:4] not in (MAGIC.to_bytes(4, "little"), MAGIC.to_bytes(4, "big")):
            raise InvalidValue(
                "the module is not binary SPIR-V; assemble SPIR-V text with spirv-as, and give "
                "OpenCL C to pyocl.Program"
            )
        if len(data) % 4 or len(data) <= 4 * HEADER_WORDS:
            raise _incomplete()
        words = np.frombuffer(data, "<u4" if data[0] == MAGIC & 0xFF else ">u4").astype(np.uint32)
        self.data = words.tobytes()
        self.version = f"SPIR-V_{words[1] >> 16}.{words[1] >> 8 & 0xFF}"
        try:
            self._constants = _read_constants(words.tolist())
        except (IndexError, KeyError):
            raise _incomplete() from None

    def pack(self, spec_id: int, value: Any) -> bytes:
        """``value`` in the type and size that the module gives this specialization constant."""
        if spec_id not in self._constants:
            known = ", ".join(map(str, sorted(self._constants))) or "none"
            raise InvalidSpecId(f"the module has no constant {spec_id!r}; it has: {known}")
        kind, bits = self._constants[spec_id]
        number = value.item() if isinstance(value, np.generic) else value
        if bits not in (_FLOAT_FORMATS if kind == TYPE_FLOAT else (8, 16, 32, 64)):
            raise InvalidValue(f"constant {spec_id} has {bits} bits, like no OpenCL type")
        if kind == TYPE_BOOL:
            wanted = "True or False"
            if isinstance(number, int) and number in (0, 1):
                return bytes([number])
        elif kind == TYPE_INT:
            # A kernel's integer types carry no sign.
            wanted = f"an integer that fits in {bits} bits"
            if isinstance(number, int) and -(1 << bits - 1) <= number < 1 << bits:
                return np.array(number % (1 << bits), f"u{bits // 8}").tobytes()
        else:
            wanted = f"a real number within the range of float{bits}"
            if isinstance(number, numbers.Real):
                try:
                    return struct.pack(_FLOAT_FORMATS[bits], float(number))
                except OverflowError:
                    pass
        raise ArgumentError(f"constant {spec_id} must be {wanted}, not {value!r}")


def _read_constants(words: list[int]) -> dict[int, tuple[int, int]]:
    """The kind and the bits of each specialization constant, by its number."""
    types, type_of, spec_ids, needed, defined, last = {}, {}, {}, set(), set(), 0
    for last, operands in _instructions(words):
        if last == MEMORY_MODEL and operands[1] != OPENCL_MEMORY_MODEL:
            raise InvalidValue("the module is a graphics shader; compile it for OpenCL (spir64)")
        if last in (TYPE_BOOL, TYPE_INT, TYPE_FLOAT):
            types[operands[0]] = (last, 8 if last == TYPE_BOOL else operands[1])
        elif last in SPEC_CONSTANTS:
            type_of[operands[1]] = operands[0]
        elif last == DECORATE and operands[1] == SPEC_ID:
            spec_ids[operands[2]] = operands[0]
        elif last in (ENTRY_POINT, CALL):
            needed.add(operands[1 if last == ENTRY_POINT else 2])
        elif last == FUNCTION:
            defined.add(operands[1])
    if last != FUNCTION_END or needed - defined:
        raise _incomplete()
    return {number: types[type_of[result]] for number, result in spec_ids.items()}


def _instructions(words: list[int]) -> Iterator[tuple[int, list[int]]]:
    start = HEADER_WORDS
    while start < len(words):
        length, opcode = divmod(words[start], 1 << 16)
        if not length or start + length > len(words):
            raise _incomplete()
        yield opcode, words[start + 1 : start + length]
        start += length


def _incomplete() -> InvalidValue:
    return InvalidValue("the SPIR-V module is cut short or damaged; check it with spirv-val")

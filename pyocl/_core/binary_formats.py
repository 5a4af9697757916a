"""Noticing that a program binary is cut short. Drivers trust the lengths inside, and crash."""

from __future__ import annotations

import struct

from . import spirv

POCL, ELF, BITCODE = b"poclbin\0", b"\x7fELF\x02\x01", b"BC\xc0\xde"
RUSTICL = b"\1\0\0\0"
_POCL_HEADER_BYTES = {9: 77, 11: 85}
"""By the format's version: those of PoCL 3.1 and 7.1."""
_ELF_SECTION_WITHOUT_BYTES = 8


def is_cut_short(binary: bytes) -> bool:
    """Whether a binary ends before its own structure does. An unknown format passes."""
    lengths = {
        POCL: _pocl_length,
        ELF: _elf_length,
        BITCODE: _bitcode_length,
        RUSTICL: _rusticl_length,
    }
    for magic, length in lengths.items():
        if magic.startswith(binary[: len(magic)]):
            try:
                return length(binary) > len(binary)
            except (struct.error, OverflowError):
                return True
    return False


def _pocl_length(binary: bytes) -> int:
    version, kernels, _, folders = struct.unpack_from("<IIQI", binary, 16)
    end = _POCL_HEADER_BYTES.get(version, 0)
    if end:
        for _ in range(folders):
            end += 8 + struct.unpack_from("<Q", binary, end)[0]
        for _ in range(kernels):
            end += max(8, struct.unpack_from("<Q", binary, end)[0])
    return end


def _rusticl_length(binary: bytes) -> int:
    size, _, start = struct.unpack_from("<3I", binary, len(RUSTICL))
    return 12 + int(size) if start == spirv.MAGIC else 0


def _elf_length(binary: bytes) -> int:
    table, entry_size, entries = struct.unpack_from("<Q10xHH", binary, 40)
    ends = [64, table + entry_size * entries]
    for index in range(entries):
        kind, start, size = struct.unpack_from("<4xI16xQQ", binary, table + index * entry_size)
        if kind != _ELF_SECTION_WITHOUT_BYTES:
            ends.append(start + size)
    return max(ends)


def _bitcode_length(binary: bytes) -> int:
    """LLVM bitcode is a row of blocks that each state their words. Its names come last."""
    end, string_table = len(BITCODE), 23
    while True:
        header, words = struct.unpack_from("<II", binary, end)
        end += 8 + 4 * words
        if header >> 2 & 0xFF == string_table:
            return int(end)

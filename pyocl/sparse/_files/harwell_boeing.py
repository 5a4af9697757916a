"""Harwell-Boeing and Rutherford-Boeing files: compressed columns in Fortran's fixed fields.

SciPy's reader takes only real, unsymmetric matrices without a right-hand side, and only fields
with blanks between them, which leaves out most of the collections.
"""

from __future__ import annotations

import io
import itertools
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyocl.sparse._files.entries import check_sizes, from_columns, mirrored
from pyocl.sparse._files.text import (
    DIGITS_TO_ZERO,
    FORTRAN_EXPONENT,
    blocks,
    quoted,
    require_in_range,
)

Lines = Iterator[tuple[int, bytes]]

_LINES_AT_ONCE = 4096
_SYMMETRIES = {b"s": "symmetric", b"h": "hermitian", b"z": "skew-symmetric"}
_COUNTS = rb"\s*\d+(?:\s+\d+){3}(?:\s+(\d+))?\s*"
_TYPE = rb"\s*([rcipq])([suhzr])([ae])\s+(\d+)\s+(\d+)\s+(\d+)(?:\s+\d+)?\s*"
_FORMAT = re.compile(
    rb"\((?:(-?\d)p,?)?([1-9]\d{0,3})?(i|e[sn]?|[dfg])([1-9]\d?)(?:\.\d+(?:e\d)?)?\)"
)
_INTEGER = re.compile(rb"[+-]?\d{1,18}")
# Without a point, Fortran would imply one where other readers do not.
_DECIMAL = re.compile(rb"[+-]?(?:\d+\.\d*|\.\d+)(?:e[+-]?\d+|[+-]\d+)?")
_BARE_EXPONENT = re.compile(rb"(?<=[\d.])(?=[+-])")


class Format(NamedTuple):
    per_line: int
    width: int
    is_integer: bool
    scale: int
    """A number without an exponent was multiplied by ten to this power."""


def read(stream: IO[bytes], max_bytes: int) -> Any:
    """Return the file's COO array, or raise ValueError with the cause."""
    lines = enumerate(itertools.chain.from_iterable(map(io.BytesIO, blocks(stream))), 1)
    next(lines, None)  # the title
    counts = _header_line(lines, _COUNTS, "four or five numbers of lines")
    field, structure, storage, *sizes = _header_line(
        lines, _TYPE, "a type such as RUA, and the numbers of rows, columns and entries"
    ).groups()
    if storage == b"e":
        raise ValueError("it holds separate finite elements; assemble them into one matrix")
    if field == b"q":
        raise ValueError("its values are in another file")
    if field + structure == b"pz":
        raise ValueError("a pattern has no values, so it cannot be skew-symmetric")
    rows, columns, entries = map(int, sizes)
    symmetry = _SYMMETRIES.get(structure, "general")
    check_sizes((rows, columns), entries, symmetry, max_bytes)
    formats = _formats(lines, 2 if field == b"p" else 3)
    if has_right_sides := int(counts[1] or 0) > 0:
        next(lines, None)  # describes the right-hand sides, which follow the matrix
    starts = _numbers(lines, formats[0], columns + 1, "column pointers") - 1
    indices = _numbers(lines, formats[1], entries, "row indices") - 1
    if starts[0] != 0 or starts[-1] != entries or (np.diff(starts) < 0).any():
        raise ValueError(f"its column pointers must rise from 1 to {entries + 1:,}")
    if (outside := indices[(indices < 0) | (indices >= rows)]).size:
        raise ValueError(f"it has an entry in row {outside[0] + 1}, outside of 1 to {rows:,}")
    if field == b"p":
        values = np.ones(entries)
    elif field == b"c":
        values = _numbers(lines, formats[2], 2 * entries, "values").astype(float).view(complex)
    else:
        values = _numbers(lines, formats[2], entries, "values")
    # Reading to the end also tests the checksum of a compressed file.
    for number, line in lines:
        if line.strip() and not has_right_sides:
            raise ValueError(f"line {number} is {quoted(line)}, but the matrix ends before it")
    require_in_range(values)
    return mirrored(from_columns(values, indices, starts, (rows, columns)), symmetry)


def _header_line(lines: Lines, pattern: bytes, wanted: str) -> re.Match[bytes]:
    number, line = next(lines, (0, b""))
    if not number:
        raise ValueError("it ends within its header; it may be truncated")
    if not (found := re.fullmatch(pattern, line[:200].lower())):
        raise ValueError(f"line {number} is {quoted(line)}, but must hold {wanted}")
    return found


def _formats(lines: Lines, count: int) -> list[Format]:
    """Return the formats of the pointers, the indices and, if ``count`` is 3, the values."""
    wanted = "formats such as (16I5) (16I5) (4E20.12)"
    line = _header_line(lines, rb"(?s)(?:\s*\([^()]*\)){%d}.*" % count, wanted)[0]
    formats: list[Format] = []
    for text in re.findall(rb"\([^()]*\)", line.replace(b" ", b""))[:count]:
        found = _FORMAT.fullmatch(text)
        if not found or (len(formats) < 2 and found[3] != b"i"):
            raise ValueError(f"line 4 has {quoted(text.upper())}, but must hold {wanted}")
        scale, per_line, letter, width = found.groups()
        formats.append(Format(int(per_line or 1), int(width), letter == b"i", int(scale or 0)))
    return formats


def _numbers(lines: Lines, format: Format, count: int, name: str) -> NDArray[Any]:
    """Read the next ``count`` numbers, which start on a new line."""
    parts: list[NDArray[Any]] = [np.zeros(0, np.int64)]
    while count:
        fields: list[bytes] = []
        some = list(itertools.islice(lines, min(_LINES_AT_ONCE, -(-count // format.per_line))))
        if not some:
            raise ValueError(f"it lacks the last {count:,} {name}; it may be truncated")
        for _, line in some:
            wanted = min(format.per_line, count - len(fields))
            used = (
                _without_leftovers(line, wanted, format.width) if wanted < format.per_line else line
            )
            fields += _fields(used, wanted, format.width)
        pattern = _INTEGER if format.is_integer else _DECIMAL
        text = b"\n".join(fields)
        forms = text.translate(DIGITS_TO_ZERO).split(b"\n")
        if malformed := {form for form in set(forms) if not pattern.fullmatch(form)}:
            at = next(at for at, form in enumerate(forms) if form in malformed)
            number, line = some[at // format.per_line]
            raise ValueError(
                f"line {number} is {quoted(line)}, but must hold {name}, as "
                f"{'integers' if format.is_integer else 'decimal numbers with a point'} of "
                f"{format.width} characters each"
            )
        parts.append(
            np.array(list(map(int, fields))) if format.is_integer else _reals(text, format)
        )
        count -= len(fields)
    return np.concatenate(parts)


def _without_leftovers(line: bytes, count: int, width: int) -> bytes:
    """Fortran ignores the rest of a section's last line, and old files have stale fields there."""
    end = count * width
    last_characters = line[width - 1 : end : width]
    if len(line.rstrip()) <= end or b" " in last_characters:
        return line
    # Numbers that are only wider than declared must not be cut short.
    is_too_wide = len(line.split()) == count and line[end] not in b" +-"
    return line if is_too_wide else line[:end] + b"\n"


def _fields(line: bytes, count: int, width: int) -> list[bytes]:
    # SciPy writes each value one character narrower than it declares.
    if not line.endswith(b"\n") and len(line.rstrip()) not in (count * width, count * (width - 1)):
        raise ValueError("it ends in the middle of a line; it may be truncated")
    # Old compilers wrote a blank for the plus of an exponent.
    line = line.lower().translate(FORTRAN_EXPONENT).replace(b"e ", b"e+")
    if len(words := line.split()) == count:
        return words
    if not len(line.rstrip()) <= count * width <= len(line.rstrip(b"\n")):
        return [b""] * count
    return [line[at : at + width].strip() for at in range(0, count * width, width)]


def _reals(text: bytes, format: Format) -> NDArray[Any]:
    # Fortran leaves out the letter before an exponent of three digits.
    fields = _BARE_EXPONENT.sub(b"e", text).split()
    if format.scale:
        fields = [field if b"e" in field else b"%se%d" % (field, -format.scale) for field in fields]
    return np.array(list(map(float, fields)))

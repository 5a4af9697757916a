"""Right-hand sides and solutions in files."""

from __future__ import annotations

import re
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pyocl.cli._base import replacing
from pyocl.errors import InvalidValue
from pyocl.sparse._files import (
    DIGITS_TO_ZERO,
    FORTRAN_EXPONENT,
    MAX_COMMENT_BYTES,
    MAX_ENTRY_BYTES,
    UNSIGNED,
    blocks,
    count_infinities,
    format_suffix,
    quoted,
    read_host,
    reading,
    require_in_range,
)

WRITABLE = (".npy", ".mtx", ".txt")
# Not comments: "1.#INF", "10%", "10 %", and a spreadsheet's "#N/A" or "#DIV/0!".
_COMMENT = re.compile(
    rb"(?:^[ \t]*|(?<=[ \t])(?!%[ \t]*$))(?!#N/A|#[A-Z/0]+[!?])[#%].*", re.MULTILINE
)
_COMPLEX = rb"[+-]?%s(?:[ij]|(?:\+-?|-)%s[ij])?" % (UNSIGNED, UNSIGNED)
# Python puts brackets around a complex number, but a spreadsheet around a negative one.
_NUMBER = re.compile(rb"%s|\(%s(?<=j)\)" % (_COMPLEX, _COMPLEX))
_ONLY_CELL = re.compile(rb'^[ \t]*("?)([^\s",;]+)\1[ \t,;]*$', re.MULTILINE)
_IMAGINARY_UNIT = re.compile(rb"i\b")


def read_vector(path: Path, length: int, max_bytes: int) -> NDArray[Any]:
    """Return the ``length`` numbers of a file that holds one row or column."""
    if path.suffix.lower() == ".npy":
        with reading(path, "an array saved by numpy.save"):
            values: Any = np.lib.format.open_memmap(path, "r")
    elif format_suffix(path) in (".mtx", ".mm", ".npz", ".mat"):
        values = read_host(path, max_bytes, "b")
    else:
        with reading(path, "a column of numbers") as stream:
            values = _text(stream, length)
    if values.shape not in ((length,), (length, 1), (1, length)):
        raise InvalidValue(
            f"{path} has shape {values.shape}, but the matrix needs one column of {length} numbers"
        )
    if values.dtype.kind not in "biufc":
        raise InvalidValue(f"{path} holds {values.dtype}, but must hold numbers")
    return np.array(values.toarray() if hasattr(values, "toarray") else values).reshape(length)


def _text(stream: IO[bytes], length: int) -> NDArray[Any]:
    parts, lines = [np.zeros(0, complex)], 0
    room = MAX_COMMENT_BYTES + length * MAX_ENTRY_BYTES
    for block in blocks(stream, room):
        if (room := room - len(block)) < 0:
            raise ValueError(f"it is far too long for the {length:,} numbers that the matrix needs")
        if not lines and block.lstrip()[:20].lstrip(b"%").lower().startswith(b"matrixmarket"):
            raise ValueError("it is a Matrix Market file; give it the suffix .mtx")
        parts.append(_numbers(block, lines, length))
        lines += block.count(b"\n")
    values = np.concatenate(parts)
    return values if values.imag.any() else values.real


def _numbers(block: bytes, lines_before: int, length: int) -> NDArray[Any]:
    """Return the numbers in some lines: one on each, or all ``length`` on one."""
    text = _COMMENT.sub(b"", block) if b"#" in block or b"%" in block else block
    if any(mark in text for mark in b'",;'):
        text = _ONLY_CELL.sub(rb"\2", text)
    forms = text.translate(DIGITS_TO_ZERO).split(b"\n")
    if faults := {form: fault for form in set(forms) if (fault := _fault(form, length))}:
        at = next(at for at, form in enumerate(forms) if form in faults)
        line = quoted(block.split(b"\n")[at])
        raise ValueError(f"line {lines_before + at + 1} is {line}, {faults[forms[at]]}")
    text = _IMAGINARY_UNIT.sub(b"j", text) if b"i" in text else text
    words = text.translate(FORTRAN_EXPONENT).replace(b"+-", b"-").decode().split()
    values = np.array(list(map(complex, words)), complex)
    require_in_range(values, count_infinities(text))
    return values


def _fault(line: bytes, length: int) -> str | None:
    words = line.split()
    if not all(map(_NUMBER.fullmatch, set(words))):
        return (
            "but must hold a number such as -1.5e3 or 1+2j, with a point for decimals and "
            "nothing around it; correct it, or start it with # if it is a heading"
        )
    if len(words) not in (0, 1, length):
        return f"but must hold one number, or all {length:,}"
    return None


def write_vector(path: Path, values: NDArray[Any]) -> None:
    """Save every digit, in the format that the suffix names."""
    import scipy.io

    suffix = path.suffix.lower()
    with replacing(path) as stream:
        if suffix == ".npy":
            np.save(stream, values)
        elif suffix == ".mtx":
            scipy.io.mmwrite(stream, values[:, None], symmetry="general")
        else:
            np.savetxt(stream, values, "%.17g%+.17gj" if values.dtype.kind == "c" else "%.17g")

"""Matrix Market files.

SciPy's reader is fast, but drops what it cannot parse, and trusts the header with its memory. So
it is given only checked entries, under a header without symmetry.
"""

from __future__ import annotations

import io
import itertools
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from pyocl.sparse._files.entries import check_sizes, mirrored
from pyocl.sparse._files.text import (
    DIGITS_TO_ZERO,
    FORTRAN_EXPONENT,
    UNSIGNED,
    blocks,
    count_infinities,
    quoted,
    require_in_range,
)

MAX_COMMENT_BYTES = 16 << 20
MAX_ENTRY_BYTES = 256

_INTEGER = rb"[+-]?\d+"
_DECIMAL = rb"[+-]?" + UNSIGNED
_VALUES = {
    "real": [_DECIMAL],
    "double": [_DECIMAL],
    "complex": [_DECIMAL, _DECIMAL],
    "integer": [_INTEGER],
    "unsigned-integer": [rb"\+?\d+"],
    "pattern": [],
}
_BANNER_WORDS = {
    "object": ("matrix",),
    "format": ("coordinate", "array"),
    "field": tuple(_VALUES),
    "symmetry": ("general", "symmetric", "skew-symmetric", "hermitian"),
}
# After a number, a percent sign without a remark may mean hundredths.
_COMMENT = re.compile(rb"^[ \t]*%.*|(?<=[ \t])%[ \t]*\S.*", re.MULTILINE)
_SIZE_LINE = re.compile(rb"^[ \t]*[^%\s].*\n?", re.MULTILINE)


class Header(NamedTuple):
    is_dense: bool
    field: str
    symmetry: str
    shape: tuple[int, int]
    entries: int
    """How many the file must list."""
    lines: int


def read(stream: IO[bytes], max_bytes: int) -> Any:
    """Return the file's COO array, or raise ValueError with the cause."""
    import scipy.sparse

    header, body = _header(blocks(stream))
    check_sizes(header.shape, header.entries, header.symmetry, max_bytes)
    listed = _parse(header, body)
    if header.is_dense and header.symmetry == "general":
        listed = listed.reshape(header.shape, order="F")
    elif header.is_dense:
        columns, rows = np.triu_indices(header.shape[0], header.symmetry == "skew-symmetric")
        kept = np.flatnonzero(listed)
        listed = (listed[kept, 0], (rows[kept], columns[kept]))
    return mirrored(scipy.sparse.coo_array(listed, header.shape), header.symmetry)


def _header(text: Iterator[bytes]) -> tuple[Header, Iterator[bytes]]:
    """Return the header, and the blocks after it."""
    if not (block := next(text, b"")):
        raise ValueError("it is empty")
    layout, field, symmetry = _banner(block.lstrip().partition(b"\n")[0])
    lines, room = 1, MAX_COMMENT_BYTES
    while block and not _SIZE_LINE.search(block):
        lines, room = lines + block.count(b"\n"), room - len(block)
        if room < 0:
            raise ValueError(f"it has more than {MAX_COMMENT_BYTES >> 20} MiB of comments")
        block = next(text, b"")
    is_dense = layout == "array"
    wanted = f"the numbers of {'rows and columns' if is_dense else 'rows, columns and entries'}"
    if not (found := _SIZE_LINE.search(block)):
        raise ValueError(f"it ends before {wanted}; it may be truncated")
    lines += block.count(b"\n", 0, found.start())
    sizes = _COMMENT.sub(b"", found[0]).split(None, 3)
    if len(sizes) != 3 - is_dense or not all(re.fullmatch(rb"\+?\d{1,30}", n) for n in sizes):
        raise ValueError(f"line {lines} is {quoted(found[0])}, where {wanted} belong")
    rows, columns, *announced = map(int, sizes)
    if not is_dense:
        entries = announced[0]
    elif symmetry == "general":
        entries = rows * columns
    else:
        entries = rows * (rows - 1 if symmetry == "skew-symmetric" else rows + 1) // 2
    header = Header(is_dense, field, symmetry, (rows, columns), entries, lines)
    return header, itertools.chain([block[found.end() :]], text)


def _banner(line: bytes) -> list[str]:
    """Return the format, the field and the symmetry."""
    name, *words = line[:200].decode(errors="replace").lower().split() or [""]
    if name not in ("%%matrixmarket", "%matrixmarket"):
        raise ValueError(
            f"it does not start with '%%MatrixMarket ', but with {quoted(line[:24])}; a file of "
            "another format needs its suffix: .npz, .mat, or .hb for Harwell-Boeing"
        )
    for (part, known), word in zip(_BANNER_WORDS.items(), words + [""] * 4, strict=False):
        if word not in known:
            raise ValueError(f"the {part} in its first line is {word!r}, not {' or '.join(known)}")
    if len(words) > 4 and words[4] in _BANNER_WORDS["symmetry"]:
        raise ValueError(f"its first line declares it both {words[3]} and {words[4]}")
    if words[2] == "pattern" and (words[1] == "array" or words[3] == "skew-symmetric"):
        raise ValueError("a pattern has no values, so it cannot be an array or skew-symmetric")
    return words[1:4]


def _parse(header: Header, body: Iterator[bytes]) -> Any:
    """Return the entries as listed: a COO array, or for a dense file a column."""
    import scipy.io

    # Integers end up as floats anyway, and so cannot wrap around.
    field = header.field if header.field in ("complex", "pattern") else "real"
    layout = "array" if header.is_dense else "coordinate"
    sizes = (header.entries, 1) if header.is_dense else (*header.shape, header.entries)
    text = io.BytesIO()
    text.write(f"%%MatrixMarket matrix {layout} {field} general\n".encode())
    # The empty lines keep SciPy's line numbers those of the file.
    text.write(" ".join(map(str, sizes)).encode() + b"\n" * (header.lines - 1))
    infinities = 0
    for block in _checked(header, body):
        infinities += count_infinities(block)
        text.write(block.translate(FORTRAN_EXPONENT, b"+"))
    if header.is_dense and not header.entries:  # SciPy would divide by the number of rows.
        return np.zeros((0, 1), complex if field == "complex" else float)
    text.seek(0)
    try:
        listed = scipy.io.mmread(text, spmatrix=False)
    except (ValueError, OverflowError) as error:
        rows, columns = header.shape
        raise ValueError(
            f"{error} (it declares {rows:,} rows and {columns:,} columns, numbered from 1)"
        ) from error
    require_in_range(listed if header.is_dense else listed.data, infinities)
    return listed


def _checked(header: Header, body: Iterator[bytes]) -> Iterator[bytes]:
    """Yield the blocks without comments, if they hold just the entries that are announced."""
    numbers = [_INTEGER] * (0 if header.is_dense else 2) + _VALUES[header.field]
    entry = re.compile(rb"[ \t]*(?:%s[ \t]*)?\n" % rb"[ \t]+".join(numbers))
    lines, listed = header.lines, 0
    room = MAX_COMMENT_BYTES + header.entries * MAX_ENTRY_BYTES
    for raw in filter(None, body):
        if (room := room - len(raw)) < 0:
            raise ValueError(
                f"it is far too long for the {header.entries:,} entries that it announces"
            )
        block = raw if raw.endswith(b"\n") else raw + b"\n"
        if b"%" in block:
            block = _COMMENT.sub(b"", block)
        forms = io.BytesIO(block.translate(DIGITS_TO_ZERO)).readlines()
        distinct = set(forms)
        if malformed := {form for form in distinct if not entry.fullmatch(form)}:
            at = next(at for at, form in enumerate(forms) if form in malformed)
            is_last = at == len(forms) - 1 and not raw.endswith(b"\n")
            raise _malformed(header, lines + at + 1, raw.split(b"\n")[at], is_last)
        lines += len(forms)
        listed += len(forms)
        if any(map(bytes.isspace, distinct)):
            listed -= sum(map(bytes.isspace, forms))
        yield block
    if listed != header.entries:
        cause = "it may be truncated" if listed < header.entries else "correct the header"
        raise ValueError(f"it announces {header.entries:,} entries, but lists {listed:,}; {cause}")


def _malformed(header: Header, number: int, line: bytes, is_last: bool) -> ValueError:
    values = {
        "complex": "2 decimal numbers with a point",
        "integer": "1 integer",
        "unsigned-integer": "1 integer from 0 up",
        "pattern": "no value",
    }.get(header.field, "1 decimal number with a point")
    return ValueError(
        f"line {number} is {quoted(line)}, but an entry declared {header.field} is "
        f"{'' if header.is_dense else '2 indices and '}{values}; "
        f"{'it may be truncated' if is_last else 'correct it or the header'}"
    )

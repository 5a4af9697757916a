"""Matrix Market text, cleaned for SciPy's reader, which drops what it cannot parse."""

from __future__ import annotations

import codecs
import io
import re
from typing import NamedTuple

MAX_HEADER_BYTES = 16 << 20
MAX_ENTRY_BYTES = 256

_INTEGER_BYTES = b"0123456789+- \t\r\n"
_REAL_BYTES = _INTEGER_BYTES + b".eE"
_FORTRAN_EXPONENT = bytes.maketrans(b"dD", b"ee")
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_PREAMBLE = re.compile(rb"\s*(%%[^\r\n]*)((?:\s*%[^\r\n]*)*)\s*")
_SPECIAL_VALUE = re.compile(rb"(?i)inf(?:inity)?|nan")
_INDEX = rb"[+-]?\d+"
_VALUE = rb"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?|(?i:inf(?:inity)?|nan))"
_VALUES_PER_ENTRY = {b"pattern": 0, b"integer": 1, b"real": 1, b"double": 1, b"complex": 2}


class MarketText(NamedTuple):
    text: bytes
    is_mirrored: bool
    """Whether the file lists one triangle that stands for both."""


def announced(start: bytes) -> tuple[int, int, int]:
    """Return the rows, columns and entries in the header, or raise ValueError with the cause."""
    words, end = _preamble(start)
    line = start[end : end + 200].partition(b"\n")[0].partition(b"\r")[0]
    is_dense = b"array" in words
    sizes = line.split()
    if len(sizes) != (2 if is_dense else 3) or not all(size.isdigit() for size in sizes):
        wanted = "rows and columns" if is_dense else "rows, columns and entries"
        raise ValueError(
            f"after the comments it has {line[:60].decode(errors='replace')!r}, "
            f"where the numbers of {wanted} belong"
        )
    rows, columns, *entries = map(int, sizes)
    return rows, columns, rows * columns if is_dense else entries[0]


def rest_of(stream: io.BufferedIOBase, entries: int) -> bytes:
    """Return what follows the first block, unless that is far more than ``entries`` can fill."""
    blocks, room = [], entries * MAX_ENTRY_BYTES
    while block := stream.read(MAX_HEADER_BYTES):
        blocks.append(block)
        room -= len(block)
        if room < 0:
            raise ValueError(f"it is far too long for the {entries:,} entries that it announces")
    return b"".join(blocks)


def clean(raw: bytes, entries: int) -> MarketText:
    """Return the text that SciPy reads exactly, or raise ValueError with the cause."""
    words, end = _preamble(raw)
    lines = raw[end:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    body = lines.translate(_FORTRAN_EXPONENT).rstrip()
    # SciPy would allocate them all first. Half of a symmetric array takes a byte for each.
    if entries > 2 * len(body):
        raise ValueError(f"it announces {entries:,} entries, but is too short; it may be truncated")
    allowed = _INTEGER_BYTES if b"integer" in words else _REAL_BYTES
    if body.translate(None, allowed):
        _refuse_stray_bytes(raw[:end], lines, allowed)
    if body.endswith((b"e", b"E", b"+", b"-")):
        raise ValueError("it ends in the middle of a number; it may be truncated")
    _refuse_malformed_entries(raw[:end], body, words)
    banner = b" ".join([b"%%MatrixMarket", *words[1:]])
    return MarketText(b"\n".join([banner, body, b""]), b"general" not in words)


def _preamble(raw: bytes) -> tuple[list[bytes], int]:
    """Return the banner's words in lower case, and where the comments after it end."""
    if b"\0" in raw[:64]:
        raise ValueError("it holds NUL bytes; unpack it, or if it is UTF-16, save it as UTF-8")
    found = _PREAMBLE.match(raw, len(codecs.BOM_UTF8) * raw.startswith(codecs.BOM_UTF8))
    if not found or (words := found[1].lower().split())[0] != b"%%matrixmarket":
        start = raw[:24].decode(errors="replace")
        raise ValueError(f"it does not start with '%%MatrixMarket ', but with {start!r}")
    return words, found.end()


def _refuse_malformed_entries(preamble: bytes, body: bytes, words: list[bytes]) -> None:
    """SciPy would read '1.2.3' as 1.2, and drop the imaginary parts of a file declared real."""
    field = next((word for word in words if word in _VALUES_PER_ENTRY), None)
    if field is None:
        return
    indices, values = 0 if b"array" in words else 2, _VALUES_PER_ENTRY[field]
    entry = rb"[ \t]+".join([_INDEX] * indices + [_VALUE] * values)
    # With all digits alike few distinct lines remain, and only those need matching.
    shapes = io.BytesIO(body.translate(_DIGITS_TO_ZERO))
    start = len(shapes.readline())
    distinct = filter(bytes.strip, set(shapes))
    if malformed := {shape for shape in distinct if not re.fullmatch(entry, shape.strip())}:
        shapes.seek(start)
        first = next(shape for shape in shapes if shape in malformed)
        end = shapes.tell()
        start = end - len(first)
        number = len(preamble.splitlines()) + body.count(b"\n", 0, start) + 1
        remedy = "it may be truncated" if end == len(body) else "correct it or the header"
        raise ValueError(
            f"line {number} is {body[start:end].strip()[:80].decode()!r}, but an entry declared "
            f"{field.decode()} is {indices} indices and {values} decimal "
            f"number{'s' * (values != 1)}; {remedy}"
        )


def _refuse_stray_bytes(preamble: bytes, body: bytes, allowed: bytes) -> None:
    digits = body.translate(_FORTRAN_EXPONENT)
    if allowed is _REAL_BYTES:
        digits = _SPECIAL_VALUE.sub(lambda found: b"0" * len(found[0]), digits)
    if stray := digits.translate(None, allowed)[:1]:
        at = digits.index(stray)
        line = body[body.rfind(b"\n", 0, at) + 1 : at + 40].splitlines()[0]
        kind = "decimal numbers with a point" if allowed is _REAL_BYTES else "integers, as declared"
        number = len(preamble.splitlines()) + body.count(b"\n", 0, at) + 1
        raise ValueError(
            f"line {number} is {line.decode(errors='replace')!r}, but must hold {kind}"
        )

"""Matrix Market text, cleaned for SciPy's reader, which drops what it cannot parse."""

from __future__ import annotations

import codecs
import re
from typing import NamedTuple

_INTEGER_BYTES = b"0123456789+- \t\r\n"
_REAL_BYTES = _INTEGER_BYTES + b".eE"
_FORTRAN_EXPONENT = bytes.maketrans(b"dD", b"ee")
_PREAMBLE = re.compile(rb"\s*(%%[^\r\n]*)((?:\s*%[^\r\n]*)*)\s*")
_SPECIAL_VALUE = re.compile(rb"(?i)inf(?:inity)?|nan")


class MarketText(NamedTuple):
    text: bytes
    is_mirrored: bool
    """Whether the file lists one triangle that stands for both."""


def clean(raw: bytes) -> MarketText:
    """Return the text that SciPy reads exactly, or raise ValueError with the cause."""
    if b"\0" in raw[:64]:
        raise ValueError("it holds NUL bytes; if it is UTF-16, save it as UTF-8")
    raw = raw.removeprefix(codecs.BOM_UTF8)
    preamble = _PREAMBLE.match(raw)
    if not preamble or not (words := preamble[1].lower().split())[0] == b"%%matrixmarket":
        raise ValueError("it does not start with %%MatrixMarket")
    body = raw[preamble.end() :].translate(_FORTRAN_EXPONENT).rstrip()
    allowed = _INTEGER_BYTES if b"integer" in words else _REAL_BYTES
    if body.translate(None, allowed):
        _refuse_stray_bytes(raw, preamble.end(), body, allowed)
    if body.endswith((b"e", b"E", b"+", b"-")):
        raise ValueError("it ends in the middle of a number; it may be truncated")
    banner = b" ".join([b"%%MatrixMarket", *words[1:]])
    return MarketText(b"\n".join([banner, body, b""]), b"general" not in words)


def _refuse_stray_bytes(raw: bytes, start: int, body: bytes, allowed: bytes) -> None:
    if allowed is _REAL_BYTES:
        body = _SPECIAL_VALUE.sub(lambda found: b"0" * len(found[0]), body)
    if stray := body.translate(None, allowed)[:1]:
        at = start + body.index(stray)
        line = raw[raw.rfind(b"\n", 0, at) + 1 : at + 40].splitlines()[0]
        kind = "decimal numbers with a point" if allowed is _REAL_BYTES else "integers, as declared"
        number = raw.count(b"\n", 0, at) + 1
        raise ValueError(
            f"line {number} is {line.decode(errors='replace')!r}, but must hold {kind}"
        )

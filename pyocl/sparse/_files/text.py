"""What the readers of text files share: blocks of lines, and numbers as Fortran writes them."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

BLOCK_LENGTH = 1 << 18
MAX_LINE_LENGTH = 16 << 20
UNSIGNED = rb"(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eEdD][+-]?\d+)?|(?i:inf(?:inity)?|nan))"
FORTRAN_EXPONENT = bytes.maketrans(b"dD", b"ee")
# With all digits alike few distinct lines remain, and only those need to match a pattern.
DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def blocks(stream: IO[bytes], max_line_length: int = MAX_LINE_LENGTH) -> Iterator[bytes]:
    """Yield whole lines, many at a time, with Unix line endings and no byte-order mark."""
    with io.TextIOWrapper(stream, "utf-8-sig", "replace") as text:
        while block := text.read(BLOCK_LENGTH):
            if "\0" in block:
                raise ValueError(
                    "it holds NUL bytes; unpack it, or if it is UTF-16, save it as UTF-8"
                )
            rest = text.readline(max_line_length)
            if len(rest) == max_line_length:
                raise ValueError(
                    f"it has a line that is too long, of over {max_line_length:,} characters"
                )
            yield (block + rest).encode()


def quoted(line: bytes) -> str:
    return repr(line.strip()[:80].decode(errors="replace"))


def count_infinities(text: bytes) -> int:
    """Return how many of some checked numbers are spelt as infinite. No other has an ``f``."""
    return sum(text.count(letter) for letter in (b"f", b"F") if letter in text)


def require_in_range(values: NDArray[Any], infinities: int = 0) -> None:
    """Refuse values with more infinite parts than the text spelt out."""
    if sum(np.isinf(part).sum() for part in (values.real, values.imag)) > infinities:
        raise ValueError("it holds a number beyond the range of float64; scale the values")

"""One long line by NumPy's FFT, which would take one core and several copies for it.

The line is read as a matrix. Its columns are transformed, multiplied by twiddle factors, and
transformed across. Each pass takes a few columns at a time, in double precision as NumPy does.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pyocl.array._fourier.threads import for_each

Host = NDArray[Any]

# A part stays in a core's cache, and its columns fill cache lines.
PART_ELEMENTS, PART_COLUMNS = 1 << 14, 16


def rows_for(kind: str, n: int) -> int:
    """Return the rows of the squarest matrix, or 0 if none is of use.

    A real transform needs an even number of columns, to keep half of them.
    """
    multiple = 2 if "r" in kind else 1
    candidates = range(math.isqrt(n), PART_COLUMNS - 1, -1)
    return next((rows for rows in candidates if n % (multiple * rows) == 0), 0)


def transform_line(kind: str, rows: int, norm: Any, threads: int, x: Host, out: Host) -> None:
    """Transform ``x`` into ``out``, which may be the same line."""
    n = max(len(x), len(out))
    columns, is_inverse = n // rows, kind[0] == "i"
    signal, spectrum = (out, x) if is_inverse else (x, out)
    matrix, is_real = signal.reshape(rows, columns), "r" in kind
    # The other half of a real column's transform is the conjugate of this one.
    kept = rows // 2 + 1 if is_real else rows
    if is_real or np.may_share_memory(x, out):
        middle = np.empty((columns, kept), spectrum.dtype)
    else:
        middle = matrix.T if is_inverse else out.reshape(columns, rows)
    down, across = getattr(np.fft, kind), np.fft.ifft if is_inverse else np.fft.fft
    width = max(PART_COLUMNS, PART_ELEMENTS // columns)
    angles = np.arange(kept) * ((2j if is_inverse else -2j) * np.pi / n)
    twiddles = np.exp(np.arange(width)[:, None] * angles)

    def twiddled(lines: Host, part: slice) -> Host:
        lines *= twiddles[: len(lines)]
        lines *= np.exp(part.start * angles)
        return lines

    def signal_pass(part: slice) -> None:
        if is_inverse:
            matrix.T[part] = down(twiddled(_widened(middle[part]), part), rows, norm=norm)
        else:
            middle[part] = twiddled(down(_widened(matrix.T[part]), norm=norm), part)

    def spectrum_pass(part: slice) -> None:
        if is_inverse:
            middle.T[part] = across(_read(spectrum, rows, part, is_real), norm=norm)
        else:
            _write(spectrum, rows, part, is_real, across(_widened(middle.T[part]), norm=norm))

    passes: list[tuple[Callable[[slice], None], int]]
    passes = [(signal_pass, columns), (spectrum_pass, kept)]
    for function, count in reversed(passes) if is_inverse else passes:
        parts = [slice(start, min(start + width, count)) for start in range(0, count, width)]
        for_each(function, parts, threads)


def _widened(lines: Host) -> Host:
    return lines.astype(np.promote_types(lines.dtype, "float64"), order="C")


def _halves(spectrum: Host, rows: int, part: slice, writeable: bool) -> tuple[Host, Host]:
    """Return where half a spectrum holds the lines' first halves, and the others' conjugates."""
    lines = sliding_window_view(spectrum, rows + 1, writeable=writeable)[::rows].T
    return lines[part], lines[::-1, ::-1][part]


def _read(spectrum: Host, rows: int, part: slice, is_half: bool) -> Host:
    """Return a copy of the lines that start in ``part`` and take every ``rows``-th frequency."""
    if not is_half:
        return _widened(spectrum.reshape(-1, rows).T[part])
    first, second = _halves(spectrum, rows, part, False)
    lines = _widened(np.hstack([first, second.conj()]))
    if part.start == 0:  # the frequencies 0 and n / 2 are their own conjugates
        lines.imag[0, :: first.shape[1]] = 0
    return lines


def _write(spectrum: Host, rows: int, part: slice, is_half: bool, lines: Host) -> None:
    if not is_half:
        spectrum.reshape(-1, rows).T[part] = lines
        return
    first, second = _halves(spectrum, rows, part, True)
    second[...] = lines[:, first.shape[1] :].conj()
    first[...] = lines[:, : first.shape[1]]
    if part.start == 0:
        spectrum.imag[[0, -1]] = 0

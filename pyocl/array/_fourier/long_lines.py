"""One long line by NumPy's FFT, which would take one core and several copies for it.

The line is read as a matrix. Its columns are transformed, multiplied by twiddle factors, and
transformed across. Each pass takes a few columns at a time, in double precision as NumPy does.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pyocl.array._fourier.threads import for_each

Host = NDArray[Any]

# A part stays in a core's cache, and its columns fill cache lines. They are even in number.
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
    middle = _middle(x, out, rows, kept, is_inverse)
    down, across = getattr(np.fft, kind), np.fft.ifft if is_inverse else np.fft.fft
    width = max(PART_COLUMNS, PART_ELEMENTS // columns // 2 * 2)
    angles = np.arange(kept) * ((2j if is_inverse else -2j) * np.pi / n)
    twiddles = np.exp(np.arange(width)[:, None] * angles)

    def twiddled(lines: Host, part: slice) -> Host:
        lines *= twiddles[: len(lines)]
        lines *= np.exp(part.start * angles)
        return lines

    def signal_pass(part: slice) -> None:
        if is_inverse:
            lines = middle.load(part, slice(0, kept), "C")
            matrix.T[part] = down(twiddled(lines, part), rows, norm=norm)
        else:
            lines = down(_widened(matrix.T[part]), norm=norm)
            middle.store(part, slice(0, kept), twiddled(lines, part))

    def spectrum_pass(part: slice) -> None:
        if is_inverse:
            lines = across(_read(spectrum, rows, part, is_real), norm=norm)
            middle.store(slice(0, columns), part, lines.T)
        else:
            lines = middle.load(slice(0, columns), part, "F").T
            _write(spectrum, rows, part, is_real, across(lines, norm=norm))

    passes: list[tuple[Callable[[slice], None], int]]
    passes = [(signal_pass, columns), (spectrum_pass, kept)]
    for function, count in reversed(passes) if is_inverse else passes:
        parts = [slice(start, min(start + width, count)) for start in range(0, count, width)]
        for_each(function, parts, threads)


class Interleaved:
    """A complex matrix, whose rows lie in several arrays in turn. Slices take whole turns."""

    def __init__(self, *arrays: Host) -> None:
        self._arrays, self._count = arrays, len(arrays)

    def load(self, rows: slice, columns: slice, order: Literal["C", "F"]) -> Host:
        values = np.empty((rows.stop - rows.start, columns.stop - columns.start), complex, order)
        for at, array in enumerate(self._arrays):
            values[at :: self._count] = array[self._within(rows), columns]
        return values

    def store(self, rows: slice, columns: slice, values: Host) -> None:
        for at, array in enumerate(self._arrays):
            array[self._within(rows), columns] = values[at :: self._count]

    def _within(self, rows: slice) -> slice:
        return slice(rows.start // self._count, rows.stop // self._count)


def _middle(x: Host, out: Host, rows: int, kept: int, is_inverse: bool) -> Interleaved:
    """Return room for ``kept`` values of each column between the passes.

    It is in ``out`` where a part of the second pass then overwrites only what it has read itself.
    With real values, that is true of every other column.
    """
    columns, dtype = max(len(x), len(out)) // rows, np.promote_types(x.dtype, "complex64")
    if np.may_share_memory(x, out) or (out.dtype != dtype and not out.flags.c_contiguous):
        return Interleaved(np.empty((columns, kept), dtype))
    pairs = out.view(dtype)[: len(out) // rows * rows]
    own = (pairs.reshape(rows, -1).T if is_inverse else pairs.reshape(-1, rows))[:, :kept]
    return Interleaved(own) if len(own) == columns else Interleaved(own, np.empty(own.shape, dtype))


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

"""The tables of Bluestein's method, which each stream keeps up to a limit."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from pyocl._engines.base import drop_scripts_with
from pyocl._engines.fft.tiles import convolution_size, is_smooth
from pyocl._runtime import Block, Stream

MAX_TABLES = 64
MAX_TABLE_BYTES = 64 << 20


def cached_table(stream: Stream, key: Hashable, make: Callable[[], Block]) -> Block:
    """Return ``make()``, or what it gave before. The oldest tables make room for a new one."""
    tables = stream.tables
    table = tables.get(key)
    if table is None:
        table = make()
        if table.nbytes <= MAX_TABLE_BYTES:
            table.disown()
            table.is_constant = True
            tables[key] = table
            kept = list(tables.copy().items())
            while len(kept) > MAX_TABLES or sum(each.nbytes for _, each in kept) > MAX_TABLE_BYTES:
                old_key, old = kept.pop(0)
                tables.pop(old_key, None)
                drop_scripts_with(stream, old)
    return table


def pass_table(stream: Stream, length: int, dtype: np.dtype[Any]) -> Block | None:
    """Return what a pass needs for lines of ``length``: the chirp's spectrum, and the chirp."""
    if is_smooth(length):
        return None

    def make() -> Block:
        size = convolution_size(length)
        chirp = np.exp(
            -1j * np.pi / length * ((np.arange(length) ** 2 + length) % (2 * length) - length)
        )
        wrapped = np.concatenate([chirp, np.zeros(size - 2 * length + 1), chirp[:0:-1]])
        host = np.concatenate([np.fft.fft(wrapped) / size, chirp]).astype(dtype)
        table = stream.allocate(host.nbytes)
        stream.staging.store(table.buffer, 0, host)
        return table

    return cached_table(stream, ("pass", length, dtype), make)

"""Indexing with arrays, beside NumPy on a CPU and CuPy on a GPU.

CuPy neither checks indices nor settles repeated ones.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .harness import Report, compare, rival


def _get(library: Any, x: Any, *key: Any) -> Any:
    return x[key]


def _get_columns(library: Any, x: Any, columns: Any) -> Any:
    return x[:, columns]


def _set(library: Any, x: Any, key: Any, values: Any = 1.0) -> Any:
    x[key] = values
    return x


def _add_at(library: Any, x: Any, key: Any, values: Any) -> Any:
    library.add.at(x, key, values)
    return x


def _with_new_key(form: Callable[..., Any]) -> Callable[..., Any]:
    """pyocl remembers what it has checked of an index array, but not of its copy."""
    return lambda library, x, key, *rest: form(library, x, key.copy(), *rest)


def _take_along_rows(library: Any, x: Any, indices: Any) -> Any:
    return library.take_along_axis(x, indices, axis=1)


def _repeat(library: Any, x: Any, counts: Any = 3) -> Any:
    return library.repeat(x, counts)


def run(report: Report) -> None:
    size, rng = 1 << (22 if report.is_cpu else 24), np.random.default_rng(0)
    flat, row = rng.random(size, np.float32), partial(compare, report)

    def matrix(width: int) -> Any:
        return flat[: size - size % width].reshape(-1, width)

    anywhere, mask = rng.integers(0, size, size), flat < 0.5
    row("x[random]", _get, flat, anywhere)
    row("x[ascending]", _get, flat, np.arange(size))
    for width in (3, 128, 1001):
        rows = anywhere[: size // width] % (size // width)
        row(f"x[rows] of {width}", _get, matrix(width), rows)
    row("x[:, columns] of 1024", _get_columns, matrix(1024), anywhere[:1024] & 1023)
    row("x[rows, columns]", _get, matrix(1024), anywhere >> 10, anywhere & 1023)
    row("take_along_axis", _take_along_rows, matrix(1024), anywhere.reshape(-1, 1024) & 1023)
    row("x[mask]", _get, flat, mask)
    row("x[mask] = 1", _set, flat, mask)
    row("x[random] = 1", _set, flat, anywhere)
    row("x[rows] = values", _set, matrix(128), rng.permutation(size // 128), matrix(128))
    row("repeat 3 times", _repeat, flat)
    if rival().name == "NumPy":  # CuPy takes no array of counts
        row("repeat by counts", _repeat, flat, anywhere & 3)
    for count in (100_000, size):
        x, key, shuffled = flat[:count], anywhere[:count] % count, rng.permutation(count)
        row("x[shuffled] = values", _set, x, shuffled, x)
        row("x[new]", _with_new_key(_get), x, key)
        row("x[new] = 1", _with_new_key(_set), x, key)
        row("x[new shuffled] = values", _with_new_key(_set), x, shuffled, x)
        # Equal indices have equal values, since CuPy lets any of them win.
        row("x[new] = values", _with_new_key(_set), x, key, x[key])
        row("add.at(x, new, values)", _with_new_key(_add_at), x, key, x, rtol=1e-5)

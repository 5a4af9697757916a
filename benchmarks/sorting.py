"""Sorting, beside PyOpenCL's radix sort too."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .harness import Report, compare, peer, pyopencl_library


def sort(lib: Any, x: Any) -> Any:
    return lib.sort(x)


def run(report: Report) -> None:
    length = 1 << (22 if report.is_cpu else 24)
    keys = np.random.default_rng(0).integers(0, 1 << 32, length, dtype=np.uint32)
    compare(report, "sort", sort, keys, others=[(pyopencl_library(), radix_sort)], rounds=5)
    if report.full:
        other_shapes(report, keys)


def other_shapes(report: Report, keys: Any) -> None:
    reals = np.random.default_rng(1).standard_normal(keys.size // 4 + 1, dtype=np.float32)
    row = functools.partial(compare, report, rounds=5)
    row("sort, already in order", sort, np.sort(keys))
    row("sort of wide keys", sort, keys.view(np.int64))
    for count in (1000, 30_000, reals.size):
        row("sort of reals", sort, reals[:count])
    row("stable argsort", lambda lib, x: lib.argsort(x, kind="stable"), reals)
    for width in (8, 100, 1000, 20_000):
        row("sort of rows", sort, reals[: reals.size // width * width].reshape(-1, width))
    row("unique", lambda lib, x: lib.unique(x), keys[: keys.size // 4] >> 16)
    row("sort and search", lambda lib, x: lib.searchsorted(lib.sort(x), x), reals)


def radix_sort(_: Any, keys: Any) -> Any:
    (result,), _event = _sorter(keys.context)(keys, queue=keys.queue, allocator=keys.allocator)
    return result


@functools.cache
def _sorter(context: Any) -> Any:
    return peer("pyopencl.algorithm").RadixSort(
        context, "unsigned *keys", key_expr="keys[i]", sort_arg_names=["keys"]
    )

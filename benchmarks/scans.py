"""Cumulative sums and compaction."""

from __future__ import annotations

from typing import Any

import pyocl.array as xp

from .harness import Report, compare, ours, pyopencl_library, require, square_side, whole_numbers


def cumsum(lib: Any, x: Any) -> Any:
    return lib.cumsum(x)


def run(report: Report) -> None:
    require()
    x = whole_numbers("float64")
    others = [(pyopencl_library(), cumsum)]
    compare(report, "cumulative sum", cumsum, x, others=others, nbytes=2 * x.nbytes)
    if report.full:
        other_shapes(report, x)


def other_shapes(report: Report, x: Any) -> None:
    single = x.astype("float32")
    name = "cumulative sum from an odd offset"
    compare(report, name, lambda lib, x: lib.cumsum(x[1:]), single, nbytes=2 * single.nbytes)
    side, tall = square_side(), 10**6 if report.is_cpu else 10**7
    for rows, columns in ((side, side), (tall, 3), (3, tall)):
        part = x[: rows * columns].reshape(rows, columns)
        for axis in (0, 1):

            def along(lib: Any, x: Any, axis: int = axis) -> Any:
                return lib.cumsum(x, axis)

            name = f"cumulative sum, axis {axis}"
            compare(report, name, along, part, rounds=3, nbytes=2 * part.nbytes)

    by_mask = [(ours(), lambda _, x, mask: xp.compact(x, mask))]
    compare(report, "compact 44%", lambda _, x, mask: x[mask], x, x > 0, others=by_mask)
    by_text = [(ours(), lambda _, x: xp.compact(x, "x > 0"))]
    compare(report, "compact 44% by expression", lambda _, x: x[x > 0], x, others=by_text)
    compare(report, "flatnonzero", lambda lib, mask: lib.flatnonzero(mask), x > 0)

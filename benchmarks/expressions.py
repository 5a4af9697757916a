"""A compound expression, as it is written and under ``xp.fuse``."""

from __future__ import annotations

from typing import Any

import pyocl.array as xp

from .harness import Report, compare, ours, pyopencl_library, require, rival, uniform

NAME = "2*x + y*y - x"


def expression(x: Any, y: Any) -> Any:
    return 2 * x + y * y - x


def as_written(_: Any, x: Any, y: Any) -> Any:
    return expression(x, y)


def run(report: Report) -> None:
    require()
    fused, other = xp.fuse(expression), rival()

    def row(name: str, dtype: str, *others: Any, **options: Any) -> None:
        x, y = (uniform(seed).astype(dtype, copy=False) for seed in (0, 1))
        options |= {"others": others, "nbytes": 3 * x.nbytes, "rounds": 5}
        compare(report, f"{NAME}, {name}", as_written, x, y, **options)

    in_pyocl = ours(), lambda _, x, y: fused(x, y)
    row("fused", "float64", in_pyocl, (pyopencl_library(), as_written))
    row("as written", "float64")
    if other.name == "CuPy":
        theirs = other.module.fuse(expression)
        in_cupy = other._replace(name="cupy.fuse"), lambda _, x, y: theirs(x, y)
        # CuPy contracts a product and a sum into one operation, which rounds differently.
        row("fused in both", "float64", in_pyocl, in_cupy, against="cupy.fuse", rtol=1e-12)
    if report.full:
        row("fused, single precision", "float32", in_pyocl)
        row("as written, single precision", "float32")

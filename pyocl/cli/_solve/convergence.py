"""A solve's residuals, shown as a bar while it runs and as a plot afterwards."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyocl._extras import require
from pyocl.cli._base import replacing
from pyocl.solvers import Result
from pyocl.solvers._iterative import Observer

PLOTTABLE = (".png", ".svg", ".pdf")


@contextlib.contextmanager
def progress_bar(title: str, rtol: float) -> Iterator[Observer | None]:
    """On a terminal, give a callback that shows how many of the digits wanted have been gained."""
    if not sys.stderr.isatty():
        yield None
        return
    tqdm = require("tqdm", extra="sparse", feature="the progress bar").tqdm
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    wanted = math.log(min(max(rtol, 1e-16), 0.1))
    with tqdm(total=1.0, desc=title, bar_format=layout, leave=False, miniters=0) as bar:

        def show(iteration: int, residual: float) -> None:
            share = min(math.log(residual) / wanted, 1.0) if 0 < residual < 1 else 0.0
            bar.set_postfix_str(f"iteration {iteration}, residual {residual:.1e}", refresh=False)
            bar.n = max(bar.n, share)
            bar.update(0)

        yield Observer(show)


def figure_module() -> Any:
    return require("matplotlib.figure", extra="plot", feature="--plot")


def write_plot(path: Path, title: str, result: Result[Any], rtol: float) -> None:
    figure = figure_module().Figure(figsize=(7, 4.2), dpi=150, layout="constrained")
    axes = figure.subplots()
    axes.plot(result.history, label="the method's estimate")
    axes.plot(result.iterations, result.residual, "o", label="recomputed")
    axes.axhline(rtol, color="grey", linestyle="--", linewidth=1, label="tolerance")
    axes.set(xlabel="iteration", ylabel="|b - A x| / |b|", yscale="log")
    # A file's name is not mathematics, whatever dollar signs it has.
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    axes.legend()
    with replacing(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower())

"""Chart the speed relative to each peer, from the JSON files of runs on several devices."""

from __future__ import annotations

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

FASTER, SLOWER, MISSED = "#3b75af", "#f0a43a", "#c8281e"
LINE_INCHES, PANEL_INCHES, NAMES_INCHES = 0.18, 4.3, 3.2
TIMES = "\N{MULTIPLICATION SIGN}"
# Most rows lie near 1, and a few huge ratios would squeeze them.
TICKS, LIMITS = (0.3, 1, 3, 10), (0.22, 28)
# What users feel comes first. A bar for each program, statement and FFT would drown the rest.
GROUPS = {
    "Whole programs": ["whole_programs"],
    "Solvers": ["multigrid", "cg", "spmv", "sparse_algebra"],
    "Dense algebra": ["matmul", "factorizations", "small_matrices"],
    "FFTs": ["fft"],
    "Arrays": ["vectors", "expressions", "layouts", "reductions", "scans", "sorting", "transfers"],
    "Calls": ["launch", "operators", "startup", "first_call"],
}
MEAN, BY_THEIR_MEAN = "geometric mean", ("whole_programs", "fft")
Key = tuple[str, str]
"""A group, and the name of a row."""
Bars = dict[Key, list[dict[str, Any]]]


def comparisons(run: dict[str, Any]) -> Bars:
    group_of = {benchmark: group for group, names in GROUPS.items() for benchmark in names}
    bars = defaultdict(list)
    for row in run["rows"]:
        is_shown = row["benchmark"] not in BY_THEIR_MEAN or row["name"] == MEAN
        if is_shown and row["benchmark"] in group_of and row["speed"] and row["verdict"] != "wrong":
            bars[group_of[row["benchmark"]], row["name"]].append(row)
    return bars


def least_speed(row: dict[str, Any]) -> float | None:
    least: float | None = row["at_least"] or (row["at_most"] and 1 / row["at_most"])
    return least


def draw(runs: list[dict[str, Any]], titles: list[str]) -> Figure:
    """Show each row that has a target anywhere, with all its peers on every device."""
    devices = [*map(comparisons, runs)]
    rows = [(key, row) for bars in devices for key in bars for row in bars[key]]
    targeted = dict.fromkeys(key for key, row in rows if least_speed(row) or key[1] == MEAN)
    keys = [key for group in GROUPS for key in targeted if key[0] == group]
    if not keys:
        raise ValueError("no row has both a target and a peer's time")
    tops, lines = {}, 0.0
    heights = {key: max(len(bars[key]) for bars in devices) for key in keys}
    for key, height in heights.items():
        tops[key], lines = lines, lines + height + 0.3

    size = NAMES_INCHES + PANEL_INCHES * len(runs), 1.5 + LINE_INCHES * lines
    figure = Figure(size, layout="constrained")
    panels = figure.subplots(1, len(runs), sharex=True, sharey=True, squeeze=False)[0]
    for axes, bars, title in zip(panels, devices, titles, strict=True):
        axes.set_title(title, fontsize=11, fontweight="bold")
        axes.set_xscale("log")
        axes.set_xticks(TICKS, [f"{tick:g}{TIMES}" for tick in TICKS])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xlim(*LIMITS)
        axes.tick_params(left=False, top=True, labeltop=True, labelsize=9)
        axes.spines[["left", "right"]].set_visible(False)
        axes.axvline(1, color="0.3", linewidth=0.8)
        for index, (key, top) in enumerate(tops.items()):
            if index % 2 == 0:
                axes.axhspan(top - 0.65, top + heights[key] - 0.35, color="0.95", zorder=0)
            for line, row in enumerate(bars[key]):
                draw_bar(axes, top + line + (heights[key] - len(bars[key])) / 2, row)
    labels = [f"{group}: {name}" for group, name in keys]
    panels[0].set_yticks([tops[key] + (heights[key] - 1) / 2 for key in keys], labels, size=9)
    panels[0].set_ylim(lines - 0.65, -0.65)
    figure.supxlabel("pyocl's speed over the peer's (logarithmic; long bars are cut off)", size=10)
    legend = [
        Patch(color=FASTER, label="faster than the peer"),
        Patch(color=SLOWER, label="slower than the peer"),
        Patch(color=MISSED, label="misses its target"),
        Line2D([], [], color="black", marker="|", ms=10, mew=2, linestyle="", label="target"),
    ]
    figure.legend(handles=legend, loc="outside upper center", ncols=len(legend), frameon=False)
    return figure


def draw_bar(axes: Any, place: float, row: dict[str, Any]) -> None:
    speed, target = row["speed"], least_speed(row)
    is_missed = row["verdict"] == "missed"
    colour = MISSED if is_missed else FASTER if speed >= 1 else SLOWER
    axes.barh(place, speed - 1, left=1, height=0.72, color=colour)
    if target:
        axes.plot(target, place, marker="|", markersize=11, markeredgewidth=2, color="black")
    axes.annotate(
        f"{speed:.{2 if speed < 10 else 0}f}{TIMES} {row['peer']}",
        (1.015, place),
        xycoords=axes.get_yaxis_transform(),
        va="center_baseline",
        fontsize=8.5,
        color=MISSED if is_missed else "black",
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.chart", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="from python -m benchmarks --json")
    parser.add_argument("--output", type=Path, required=True, help="a .png, .svg or .pdf file")
    parser.add_argument("--titles", nargs="+", help="one for each file (default: its device)")
    options = parser.parse_args(arguments)
    if options.titles and len(options.titles) != len(options.files):
        parser.error(f"--titles needs {len(options.files)} titles, one for each file")
    runs, titles = [], []
    for path in options.files:
        try:
            runs.append(json.loads(path.read_bytes()))
            titles.append("{device}\n{platform}".format(**runs[-1]))
            comparisons(runs[-1])
        except (OSError, ValueError, KeyError, TypeError) as error:
            parser.error(f"{path} is not from python -m benchmarks --json: {error!r}")
    try:
        figure = draw(runs, options.titles or titles)
        options.output.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(options.output, dpi=110)
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()

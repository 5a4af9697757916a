"""Measure pyocl beside its peers, check each result, and hold each row to its target."""

from __future__ import annotations

import argparse
import contextlib
import json
import time
from dataclasses import asdict
from pathlib import Path

from pyocl.errors import Error

from .harness.machine import survey
from .harness.processes import checkout, mpi_environment
from .harness.report import Report, Row
from .harness.table import table
from .harness.worker import Worker
from .targets import TARGETS

DEFAULT = [*TARGETS, "profiler"]
FULL = [*DEFAULT, "indexing", "shapes", "einsum", "nonsymmetric", "tuning", "cliffs", "functions"]
KNOWN = [*FULL, "solve"]
EXIT_STATUS = """The exit status is 1 if a result is wrong or a benchmark fails, 2 for bad input,
3 if a target is missed, and otherwise 0. A skipped row does not change it."""


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", None, __doc__, EXIT_STATUS)
    add = parser.add_argument
    add("names", nargs="*", help=f"only these of {', '.join(KNOWN)}; and .mtx files to solve")
    add("--device", help="gpu, cpu, an index, or part of a name (default: PYOCL_DEVICE)")
    add("--json", type=Path, metavar="FILE", help="also write the rows and the hardware to FILE")
    add("--full", action="store_true", help="add other shapes and benchmarks; shorten nothing")
    add(
        "--released", type=checkout, help="a built checkout of 0.1.0, for statements and first_call"
    )
    add("--hypre", type=mpi_environment, help="a conda environment with petsc4py, for multigrid")
    return parser


def main() -> int:
    parser = make_parser()
    options = parser.parse_intermixed_args()
    names = [name for name in options.names if name in KNOWN]
    files = [Path(name) for name in options.names if name not in KNOWN]
    for path in files:
        if not path.is_file():
            parser.error(f"{path} is neither a file nor one of {', '.join(KNOWN)}")
    if options.json and (options.json.is_dir() or not options.json.parent.is_dir()):
        parser.error(f"--json needs a file in a folder that exists, not {options.json}")
    if files:
        names.append("solve")

    rows: list[Row] = []
    all_correct = True
    with contextlib.closing(Worker(options.device)) as worker:
        try:
            machine = worker.call(survey)
        except Error as error:
            parser.error(str(error))
        heading = "{device} ({platform}, driver {driver})".format(**machine)
        heading += f" copies {machine['copy_bandwidth'] / 1e9:,.1f} GB/s"
        print(heading)
        durations = {}
        for name in dict.fromkeys(names or (FULL if options.full else DEFAULT)):
            print(f"\n== {name}", flush=True)
            start = time.perf_counter()
            blank = Report(name, options.full, files, machine["is_cpu"], machine["copy_bandwidth"])
            blank.released, blank.hypre = options.released, options.hypre
            report = worker.fill(blank)
            rows += report.rows
            all_correct &= report.all_correct
            durations[name] = round(time.perf_counter() - start, 1)
            if options.json:  # each time, so that an interrupted run keeps its rows
                results = {**machine, "durations": durations, "rows": [*map(asdict, rows)]}
                options.json.write_text(json.dumps(results, indent=2, default=str) + "\n")
    print(f"\n{heading}\n\n{table(rows)}, in {sum(durations.values()):.0f} s")
    if not all_correct:
        return 1
    return 3 if any(row.verdict == "missed" for row in rows) else 0


if __name__ == "__main__":
    raise SystemExit(main())

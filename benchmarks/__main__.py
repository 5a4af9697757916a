"""Run benchmarks on the current device. PYOCL_DEVICE chooses another."""

import argparse
import importlib
import json
import pkgutil
from pathlib import Path

import pyocl as cl

from .harness import Report

SUPPORT_MODULES = {"__main__", "harness", "raw_c"}


def main() -> int:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    known = [module.name for module in modules if module.name not in SUPPORT_MODULES]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        help=f"benchmarks to run (default: all of {', '.join(known)}), and .mtx files to solve",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows to FILE")
    options = parser.parse_args()
    files = [Path(name) for name in options.names if name not in known]
    for path in files:
        if not path.is_file():
            parser.error(f"{path} is neither a file nor one of {', '.join(known)}")

    device = cl.current_queue().device
    print(f"{device.name} ({device.platform.name}, driver {device.driver_version})")
    report = Report(files)
    for name in [name for name in options.names if name in known] or known:
        print(f"\n== {name}")
        importlib.import_module(f"{__package__}.{name}").run(report)
    if options.json:
        results = {"device": device.name, "platform": device.platform.name, "rows": report.rows}
        options.json.write_text(json.dumps(results, indent=2) + "\n")
    return 0 if report.all_correct else 1


if __name__ == "__main__":
    raise SystemExit(main())

"""``pyocl info``: list platforms and devices."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
import textwrap
from typing import Any

from pyocl._core.devices import discovery
from pyocl._tables import Table, byte_size, one_line
from pyocl._version import __version__
from pyocl.cli._system import properties
from pyocl.cli._system.survey import Survey, add_timeout

SUMMARY = (
    *("name", "version", "type", "max_compute_units", "global_mem_size", "has_fp64"),
    *("driver_version", "available"),
)
_STRUCTURE = ("index", "default", "errors", "devices")


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "info",
        help="list platforms and devices",
        description="List the OpenCL platforms and devices, with the index that PYOCL_DEVICE "
        "takes. The default device is marked with *.",
        epilog="The exit status is 0 if there is a device, and 1 if there is none or a driver "
        "crashed or hung. `pyocl doctor` tells why a device is missing.",
    )
    parser.set_defaults(run=run)
    parser.add_argument("-v", "--verbose", action="store_true", help="show every property")
    parser.add_argument("--json", action="store_true", help="print every property as JSON")
    add_timeout(parser)


def run(options: argparse.Namespace) -> int:
    wanted = None if options.json or options.verbose else SUMMARY
    survey = Survey(list(discovery.places()), options.timeout, wanted)
    problems = _problems(survey)
    if options.json:
        print(json.dumps(_document(survey, problems), indent=2, sort_keys=True))
    elif survey.platforms:
        print(_everything(survey) if options.verbose else _overview(survey))
    sys.stdout.flush()
    for problem in problems:
        print(f"pyocl: {one_line(problem)}", file=sys.stderr)
    if problems:
        print("pyocl: run `pyocl doctor` for the cause and the fix", file=sys.stderr)
    return 0 if survey.devices and not survey.failures else 1


def _problems(survey: Survey) -> list[str]:
    problems = [str(failure) for failure in survey.failures]
    for platform in survey.platforms:
        if why := platform["errors"].get("devices"):
            problems.append(f"{platform['name']} did not list its devices: {why}")
    if not survey.devices:
        problems.append("no OpenCL device was found")
    if survey.why_no_default:
        problems.append(f"there is no default device: {survey.why_no_default}")
    return problems


def _document(survey: Survey, problems: list[str]) -> dict[str, Any]:
    for device, _ in survey.devices:
        device["default"] = device["index"] == survey.default
    return {
        "pyocl": __version__,
        "default_device": survey.default,
        "platforms": survey.platforms,
        "problems": problems,
    }


def _overview(survey: Survey) -> str:
    rows: list[list[object]] = []
    for platform in survey.platforms:
        rows += [_row(device, platform, survey.default) for device in platform["devices"]]
        if not platform["devices"]:
            rows.append([None, "(no device)", platform["name"], None, _version(platform)])
    header = ["Index", "Device", "Platform", "Type", "OpenCL", "Units", "Memory", "fp64", "Driver"]
    table = str(Table(rows, header=header, numeric=[0, 5, 6]))
    if survey.default is None:
        return table
    wish = os.environ.get("PYOCL_DEVICE")
    reason = f", from PYOCL_DEVICE={wish!r}" if wish else ""
    return f"{table}\n\n* The default{reason}. Set PYOCL_DEVICE to an index to choose another."


def _row(device: dict[str, Any], platform: dict[str, Any], default: int | None) -> list[object]:
    def cell(name: str, show: Any = str) -> str:
        return "?" if device.get(name) is None else str(show(device[name]))

    return [
        f"{'* ' * (device['index'] == default)}{device['index']}",
        cell("name") + " (not available)" * (device.get("available") is False),
        platform["name"],
        cell("type", _type),
        _version(device),
        cell("max_compute_units"),
        cell("global_mem_size", byte_size),
        cell("has_fp64", lambda has: "yes" if has else "no"),
        cell("driver_version"),
    ]


def _type(names: list[str]) -> str:
    if "CPU" in names and "GPU" in names:
        return "simulator"
    return " ".join(name if len(name) == 3 else name.lower() for name in names if name != "DEFAULT")


def _version(owner: dict[str, Any]) -> str:
    text = owner.get("version")
    return ".".join(map(str, discovery.parse_version(text))) if text else "?"


def _everything(survey: Survey) -> str:
    sections = []
    for platform in survey.platforms:
        sections.append(_section(f"Platform {platform['name']}", platform))
        for device in platform["devices"]:
            mark = " (default)" * (device["index"] == survey.default)
            title = f"Device {device['index']}: {device.get('name') or '?'}{mark}"
            sections.append(_section(title, device))
    return "\n\n".join(sections)


def _section(title: str, owner: dict[str, Any]) -> str:
    """Every property that the driver has."""
    shown = {
        name: properties.text(name, value)
        for name, value in owner.items()
        if name not in _STRUCTURE and value is not None
    }
    shown |= {name: f"failed: {why}" for name, why in owner["errors"].items()}
    label = max(map(len, shown), default=0) + 4
    room = max(40, shutil.get_terminal_size((120, 24)).columns - label)
    lines = [one_line(title)]
    for name, text in shown.items():
        parts = textwrap.wrap(one_line(text), room, break_long_words=False, break_on_hyphens=False)
        lines.append(f"  {name}".ljust(label) + f"\n{' ' * label}".join(parts))
    return "\n".join(line.rstrip() for line in lines)

"""Fail if a test is skipped on every driver. The arguments are JUnit reports, one per driver."""

import sys
from itertools import accumulate
from pathlib import Path
from xml.etree import ElementTree

# The real matrices are not part of the repository, so a plain clone cannot run their tests.
EXCUSE = "no matrices folder"


def main(reports: list[Path]) -> int:
    ran: set[str] = set()
    reasons: dict[str, set[str]] = {}
    for report in reports:
        if not report.is_file():
            sys.exit(f"{report} is missing; run `.ci/run {report.stem}` first")
        for case in ElementTree.parse(report).iter("testcase"):
            parts = [*filter(None, case.attrib["classname"].split(".")), case.attrib["name"]]
            name = ".".join(parts)
            skipped = case.find("skipped")
            if skipped is None:
                # A module that skips as a whole is reported under its own name.
                ran.update(accumulate(parts, "{}.{}".format))
            else:
                reasons.setdefault(name, set()).add(skipped.get("message", ""))

    never_ran = {name: why for name, why in reasons.items() if name not in ran}
    unexcused = {
        name: why for name, why in never_ran.items() if not any(EXCUSE in text for text in why)
    }
    for name, why in sorted(unexcused.items()):
        print(f"skipped on every driver: {name} ({'; '.join(sorted(why))})")
    print(f"{len(unexcused)} never ran, and {len(never_ran) - len(unexcused)} lack the matrices")
    return 1 if unexcused else 0


if __name__ == "__main__":
    sys.exit(main([Path(argument) for argument in sys.argv[1:]]))

"""Fail unless the suite called every current core function through pyocl's objects.

The arguments are folders of counts from tests/count_calls.py, one per driver.
"""

import json
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
AVOIDED = {"clFinish"}  # docs/contributing.md says why


def reached(folders: list[Path], kind: str) -> set[str]:
    files = [file for folder in folders for file in folder.glob(f"{kind}-*.json")]
    return {name for file in files for name in json.loads(file.read_text())}


def main(folders: list[Path]) -> int:
    prototypes = (ROOT / "cl_headers/prototypes.h").read_text()
    current = set(re.findall(r"\b(cl[A-Z]\w+)\(.*/\* [\d.]+ \*/", prototypes))
    page = (ROOT / "docs/contributing.md").read_text("utf-8")
    listed = set(re.findall(r"^- `(cl\w+)`", page, re.M))
    real = reached(folders, "real") & current
    fake_only = (reached(folders, "fake") & current) - real
    problems = {
        "never reached": current - real - fake_only - AVOIDED,
        "reached only on the fake driver, but not in docs/contributing.md": fake_only - listed,
        "wrongly listed in docs/contributing.md": listed - fake_only,
    }
    for problem, names in problems.items():
        if names:
            print(f"{problem}: {', '.join(sorted(names))}")
    print(f"of {len(current)} functions: {len(real)} on real drivers, {len(fake_only)} on the fake")
    return int(any(problems.values()))


if __name__ == "__main__":
    sys.exit(main([Path(argument) for argument in sys.argv[1:]]))

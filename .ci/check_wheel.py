"""Check a repaired wheel's tags, and that it holds the package's files and nothing else."""

import sys
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).parents[1]
HEADERS = ROOT / "pyocl" / "include"
BUILD_ONLY = {".c", ".h", ".o", ".pyc", ".so"}

wheel = Path(sys.argv[1])
if "-cp310-abi3-manylinux" not in wheel.name:
    sys.exit(f"{wheel.name} is not an abi3 manylinux wheel for Python 3.10 and later")
if "manylinux_2_17_" not in wheel.name:
    sys.exit(f"{wheel.name} needs a glibc newer than 2.17; `auditwheel show` names the symbols")

expected = {"pyocl/_native/_cffi.abi3.so"} | {
    path.relative_to(ROOT).as_posix()
    for path in (ROOT / "pyocl").rglob("*")
    if path.is_file() and (path.suffix not in BUILD_ONLY or HEADERS in path.parents)
}
# Were an OpenCL library linked, auditwheel would have copied it in, and it would show here.
with ZipFile(wheel) as archive:
    found = {name for name in archive.namelist() if ".dist-info/" not in name and name[-1] != "/"}
if found != expected:
    sys.exit(f"missing: {sorted(expected - found)}\nunexpected: {sorted(found - expected)}")
print(f"{wheel.name}: {len(found)} files, {wheel.stat().st_size // 1024} KiB")

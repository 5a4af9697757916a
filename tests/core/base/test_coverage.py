"""The object layer names every current core function. CI checks that the suite calls each."""

import json
import re
import subprocess
import sys
from pathlib import Path

from paths import ROOT

import pyocl as cl

PROTOTYPES = (ROOT / "cl_headers/prototypes.h").read_text()
CURRENT = set(re.findall(r"\b(cl[A-Z]\w+)\(.*/\* [\d.]+ \*/", PROTOTYPES))


def test_the_core_uses_every_current_function_but_one():
    package = Path(cl.__file__).parent
    python = "".join(path.read_text("utf-8") for path in package.glob("_core/**/*.py"))
    # Launches and waits are made from C, on the core's behalf.
    c = "".join(path.read_text() for path in ROOT.glob("pyocl/_native/*.c"))
    used = {*re.findall(r"\blib\.(cl\w+)", python), *re.findall(r"\b(cl[A-Z]\w+)\(", c)}
    assert len(CURRENT) == 102
    assert CURRENT - used == {"clFinish"}  # which can deadlock, as wait.c says


def test_raw_and_failed_calls_do_not_count(run_python, tmp_path):
    code = """
        from pyocl.raw import ffi, lib
        queue = cl.current_queue()
        platform = ffi.cast("cl_platform_id", queue.device.platform.int_ptr)
        assert lib.clUnloadPlatformCompiler(platform) == 0
        try:
            cl.Program("#error")
        except cl.BuildError:
            pass
    """
    run_python(code, PYOCL_TEST_CALLS=tmp_path)
    [file] = tmp_path.glob("real-*.json")
    counts = json.loads(file.read_text())
    assert counts["clCreateProgramWithSource"] == 1
    assert not {"clUnloadPlatformCompiler", "clBuildProgram"} & counts.keys()
    check = [sys.executable, ROOT / ".ci/check_coverage.py", tmp_path]
    done = subprocess.run(check, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search(r"never reached: .*clUnloadPlatformCompiler", done.stdout)

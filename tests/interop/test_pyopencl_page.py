"""Both columns of the side-by-side tables run, and compute the same values."""

import re

import numpy as np
import pytest
from paths import ROOT

import pyocl as cl
from pyocl import interop

PAGE = (ROOT / "docs" / "pyopencl.md").read_text("utf-8")
PREAMBLE = re.findall(r"```python\n(.*?)```", PAGE, re.S)[0]
TABLES = re.findall(r"^\| Task .*\n.*\n((?:\|.*\n)+)", PAGE, re.M)
ROWS = [row.strip("| ").split(" | ") for table in TABLES for row in table.splitlines()]
RESULTS = ("x", "y", "z", "out")


def on_host(array):
    return array if isinstance(array, np.ndarray) else array.get()


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:::pyopencl", "ignore:::pytools")
def test_columns_agree(context, device, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    pyopencl = pytest.importorskip("pyopencl")
    try:
        cl.SVM(1, "float32")
        platform, their_context = map(interop.to_pyopencl, (device.platform, context))
    except cl.UnsupportedError as error:
        pytest.skip(str(error))
    # PyOpenCL would choose for itself, and does not find the embedded runtime.
    monkeypatch.setattr(pyopencl, "get_platforms", lambda: [platform])
    monkeypatch.setattr(pyopencl, "create_some_context", lambda: their_context)

    theirs, ours, compared = {}, {}, set()
    exec(PREAMBLE, theirs)
    exec(PREAMBLE, ours)
    for task, *cells in ROWS:
        for names, cell in zip((theirs, ours), cells, strict=True):
            for code in re.findall("`([^`]+)`", cell):
                exec(compile(code, f"<{task}: {code}>", "exec"), names)
        if "timed" in theirs:  # PyOpenCL reads an array without waiting for other queues
            theirs["timed"].finish()
        for name in theirs.keys() & RESULTS:
            expected, found = on_host(theirs[name]), on_host(ours[name])
            np.testing.assert_allclose(found, expected, 1e-6, err_msg=task, strict=True)
            compared.add(name)
    assert compared == set(RESULTS)
    assert ours["dtype"] == theirs["dtype"]

"""Every example, and the Python blocks of every page, run as a reader would run them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import pyocl

ROOT = Path(__file__).parents[1]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.M | re.S)
TOO_SLOW_TO_SIMULATE = {"quickstart.py"}
UNSUPPORTED = 77
RUNNER = f"""
import runpy, sys
import pyocl

del sys.argv[0]
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
except pyocl.UnsupportedError as error:
    print(error, file=sys.stderr)
    sys.exit({UNSUPPORTED})
"""


def code_of(page):
    """A page's Python blocks, on the lines that they have there, so that tracebacks point right."""
    text, code = page.read_text("utf-8"), ""
    for block in PYTHON_BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    return code


def run(script, folder):
    paths = [str(Path(pyocl.__file__).parents[1]), os.environ.get("PYTHONPATH")]
    return subprocess.run(
        [sys.executable, "-c", RUNNER, script],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths))},
        capture_output=True,
        text=True,
        timeout=150,
    )


def run_page(page, folder):
    script = folder / f"{page.name}.py"
    script.write_text(code_of(page), "utf-8")
    return run(script, folder)


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RUNNABLE = [*filter(code_of, PAGES), *sorted(ROOT.glob("docs/examples/*.py"))]


@pytest.mark.parametrize("path", RUNNABLE, ids=lambda path: path.name)
def test_runs(path, small, tmp_path):
    if small and path.name in TOO_SLOW_TO_SIMULATE:
        pytest.skip("too slow on a simulator")
    result = run_page(path, tmp_path) if path.suffix == ".md" else run(path, tmp_path)
    if result.returncode == UNSUPPORTED:
        pytest.skip(result.stderr.strip())
    assert result.returncode == 0, result.stdout + result.stderr


def test_blocks_share_a_namespace_and_a_failure_names_its_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 0\n```\n\n```sh\nnot python\n```\n\n```python\n1 / x\n```\n")
    result = run_page(page, tmp_path)
    assert result.returncode == 1
    assert 'page.md.py", line 10' in result.stderr
    assert "ZeroDivisionError" in result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []

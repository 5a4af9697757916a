"""Every example, and the Python blocks of every page, run as a reader would run them."""

import re

import pytest
from distributed.harness import mpiexec
from paths import ROOT

PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.M | re.S)
TOO_SLOW_TO_SIMULATE = {"quickstart.py"}
# At its default size, this needs all the kernels of multigrid.
SLOW_TO_BUILD = ["finite_elements.py"]
# The heat plate is wider and higher than a tile, and no multiple of it.
SMALL_ARGUMENTS = {
    "fft.py": ["--steps=3"],
    "finite_elements.py": ["--side=4", "--steps=2"],
    "heat.py": ["--width=21", "--height=18", "--steps=3"],
    "image_filter.py": ["--width=12", "--sigma=1"],
    "poisson.py": ["--side=5"],
    "poisson_mpi.py": ["--side=5"],
}
UNSUPPORTED = "ended in UnsupportedError: "


def code_of(page):
    """A page's Python blocks, on the lines that they have there, so that tracebacks point right."""
    text, code = page.read_text("utf-8"), ""
    for block in PYTHON_BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    return code


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RUNNABLE = [*filter(code_of, PAGES), *sorted(ROOT.glob("docs/examples/*.py"))]


@pytest.fixture
def run(run_python, tmp_path):
    """Run a page or an example, in a namespace and a working folder of its own."""

    def run(path, *arguments):
        script = path
        if path.suffix == ".md":
            script = tmp_path / f"{path.name}.py"
            script.write_text(code_of(path), "utf-8")
        if path.name == "distributed.md":
            mpiexec(2, "-m", "mpi4py", script, cwd=tmp_path)
            return
        output = run_python(f"""
            import os, runpy, sys
            sys.argv[1:] = {arguments!r}
            os.chdir({str(tmp_path)!r})
            try:
                runpy.run_path({str(script)!r}, run_name="__main__")
            except cl.UnsupportedError as error:
                print({UNSUPPORTED!r}, error)
        """)
        if UNSUPPORTED in output:
            pytest.skip(output.partition(UNSUPPORTED)[2].strip())

    return run


@pytest.mark.parametrize("path", RUNNABLE, ids=lambda path: path.name)
def test_runs(path, run, small):
    if small and path.name in TOO_SLOW_TO_SIMULATE:
        pytest.skip("too slow on a simulator")
    is_small = small or path.name in SLOW_TO_BUILD
    run(path, *(SMALL_ARGUMENTS.get(path.name, ()) if is_small else ()))


@pytest.mark.thorough
@pytest.mark.parametrize("name", SLOW_TO_BUILD)
def test_runs_at_full_size(name, run):
    run(ROOT / "docs/examples" / name)


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["heat.py", "image_filter.py", "poisson.py"])
def test_a_missing_folder_stops_an_example_before_its_work(name, run):
    with pytest.raises(AssertionError, match=r"(?s)^usage.*no folder absent for plot\.png"):
        run(ROOT / "docs/examples" / name, "--plot=absent/plot.png")


def test_blocks_share_a_namespace_and_a_failure_names_its_line(run, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 0\n```\n\n```sh\nnot python\n```\n\n```python\n1 / x\n```\n")
    with pytest.raises(AssertionError, match=r'(?s)page.md.py", line 10.*ZeroDivisionError'):
        run(page)


def test_a_page_that_the_device_cannot_run_is_skipped(run, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nimport pyocl\nraise pyocl.UnsupportedError('no pipes')\n```\n")
    with pytest.raises(pytest.skip.Exception, match=r"^no pipes$"):
        run(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []

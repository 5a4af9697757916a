"""``pyocl profile``."""

import importlib
import json
import subprocess
import sys

import pytest
from distributed.harness import mpiexec

from pyocl.cli import main

WORK = """
import sys, numpy as np, pyocl as cl
queue = cl.Queue()
event = queue.fill(cl.Buffer(64), np.int32(1))
event.wait()
print(__name__, sys.argv[1:], queue.profiling, event.queue == queue)
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The script takes these over for good.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setattr(sys, "argv", sys.argv[:])
    monkeypatch.setattr(sys, "path", sys.path[:])

    def write(ending=""):
        (tmp_path / "work.py").write_text(WORK + ending)
        return "work.py"

    return write


def names_in(trace):
    events = json.loads(trace.read_text())["traceEvents"]
    return [event["name"] for event in events if event["ph"] != "M"]


@pytest.mark.parametrize(
    ("ending", "status", "complaint"),
    [
        ("import os; os.mkdir('sub'); os.chdir('sub')", 0, ""),
        ("sys.exit(7)", 7, ""),
        ("sys.exit('no luck')", 1, "no luck\n"),
        ("event.duration", 1, "ProfilingInfoNotAvailable"),
        ("raise KeyboardInterrupt", 130, "KeyboardInterrupt"),
    ],
)
def test_table_and_trace_come_however_it_ends(script, tmp_path, capsys, ending, status, complaint):
    assert main(["profile", "--trace", "t.json", script(ending), "--trace", "-m", "x"]) == status
    output, errors = capsys.readouterr()
    assert output.startswith("__main__ ['--trace', '-m', 'x'] False True\n")
    assert "fill buffer" in output
    assert complaint in errors
    assert "runpy" not in errors
    assert "_script.py" not in errors
    assert names_in(tmp_path / "t.json") == ["fill buffer"]


def test_a_module(script, capsys):
    script()
    assert main(["profile", "-m", "work", "-h", "--", "a"]) == 0
    assert capsys.readouterr().out.startswith("__main__ ['-h', '--', 'a']")


def test_a_folder_and_a_misplaced_trace_option(script, tmp_path, capsys):
    (tmp_path / script()).rename("__main__.py")
    assert main(["profile", ".", "--trace", "t.json"]) == 0
    output = capsys.readouterr().out
    assert output.startswith("__main__ ['--trace', 't.json']")
    assert "No trace was written" in output


def test_threads_and_exit_handlers_outlive_the_main_code(script, tmp_path, run_python):
    script("""
import atexit, concurrent.futures, pickle, threading
class Mine: pass
def late():
    threading.main_thread().join()
    queue.read(cl.Buffer(4), np.zeros(1, "int32"))
idle = concurrent.futures.ThreadPoolExecutor()
idle.submit(int)
threading.Thread(target=late).start()
atexit.register(lambda: print(sys.argv, type(pickle.loads(pickle.dumps(Mine()))) is Mine))
""")
    words = ["profile", "--trace", "t.json", "work.py"]
    output = run_python(f"from pyocl.cli import main; assert main({words}) == 0")
    assert output.endswith("['work.py'] True\n")
    assert names_in(tmp_path / "t.json") == ["fill buffer", "read buffer"]


def test_a_trace_that_fails_after_the_threads_sets_the_exit_status(script, tmp_path):
    script("""
import atexit, os, threading
threading.Thread(target=lambda: (threading.main_thread().join(), os.rmdir("out"))).start()
atexit.register(print, "the script's handler", file=sys.stderr)
""")
    (tmp_path / "out").mkdir()
    command = [sys.executable, "-m", "pyocl", "profile", "--trace", "out/t.json", "work.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and "fill buffer" in done.stdout
    assert done.stderr.index("no trace was written") < done.stderr.index("the script's handler")


def test_a_package_runs_its_main_module(script, tmp_path, capsys):
    (tmp_path / "box").mkdir()
    (tmp_path / "box/__init__.py").write_text("x = 7")
    assert main(["profile", "-m", "box"]) == 1
    assert "__main__.py" in capsys.readouterr().err
    (tmp_path / "box/__main__.py").write_text("from . import x; print(x, __name__, __spec__.name)")
    importlib.invalidate_caches()
    assert main(["profile", "-m", "box"]) == 0
    assert capsys.readouterr().out.startswith("7 __main__ box.__main__\n")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "nothing to run"),
        (["absent.py"], "no script absent.py"),
        (["."], "is a folder"),
        (["-m", "absent.too"], "no module 'absent.too'"),
        (["--trace", "absent/t.json", "work.py"], "not a folder"),
        (["--trace", "t.txt", "work.py"], "must end in .json"),
        (["--trace", "work.py"], "--trace t.json work.py"),
        (["python3", "work.py"], "leave out python3"),
        (["-m", "work.py"], "leave out -m"),
        (["heat.cl"], "is OpenCL C"),
    ],
)
def test_bad_input_is_refused_before_the_script_runs(script, capsys, words, complaint):
    script()
    assert main(["profile", *words]) == 2
    output, errors = capsys.readouterr()
    assert not output
    assert complaint in errors


def test_each_rank_has_its_own_trace(script, tmp_path):
    done = mpiexec(2, "-m", "pyocl", "profile", "--trace", "t.json", script(), cwd=tmp_path)
    for rank in range(2):
        assert f"rank {rank}:" in done.stdout
        assert names_in(tmp_path / f"t.{rank}.json") == ["fill buffer"]
    assert not (tmp_path / "t.json").exists()

"""`pyocl debug`. It brings its own device, so its runs belong to the simulator's suite."""

import os
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import pyocl as cl
from pyocl.cli import main
from pyocl.cli._scripts import debug as _debug, literals as _literals
from pyocl.cli._scripts.findings import Findings

PREAMBLE = "import numpy as np, pyocl as cl\nx = cl.asarray(np.zeros(1001, 'int32'))\n"
OVERRUN = """
past = cl.Program("kernel void past(global int *p) { p[get_global_id(0) + 1] = 1; }").past
past(x, global_size=1001).wait()
"""


@pytest.fixture
def write(small, tmp_path, monkeypatch):
    if not small:
        pytest.skip("runs on Oclgrind whatever the device, so once is enough")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(cl.__file__).parent.parent), prepend=os.pathsep)
    monkeypatch.delenv("OCLGRIND_DATA_RACES", raising=False)

    def write(name, text):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(textwrap.dedent(text), "utf-8")

    return write


@pytest.fixture
def debug(write, capfd):
    def debug(script, *words):
        write("run.py", PREAMBLE + textwrap.dedent(script))
        status = main(["debug", *(words or ["run.py"])])
        return status, *capfd.readouterr()

    return debug


def places(report):
    """Each location, once it is known that the user's file has the quoted text on that line."""
    found = re.findall(r"At line (\d+)(?: \(column \d+\))? of (.*):\n +(.*)", report)
    for line, name, text in found:
        assert text in Path(name).read_text("utf-8").split("\n")[int(line) - 1]
    return [(name, text) for _, name, text in found]


def test_each_mistake_is_reported_once_at_its_line(write, debug):
    write("my kernels/é.h", "#pragma once\nvoid put(global int *p) {\n    p[FAR] = 1;\n}\n")
    write(
        "my kernels/main.cl",
        """
        #include "é.h"
        kernel void far(global int *p) { put(p); }
        kernel void race(global int *p) {
            p[0] += 1;
        }
        kernel void split(global int *p) {
            if (get_local_id(0)) barrier(CLK_LOCAL_MEM_FENCE);
        }""",
    )
    write("held.py", 'SOURCE = """\nkernel void past(global int *p) {\n  p[1001] = 2;\n}"""\n')
    script = f"""{OVERRUN}
import held
program = cl.Program.from_file("my kernels/main.cl", defines={{"FAR": 2000}})
program.far(x, global_size=1500)
program.race(x, global_size=8)
program.split(x, global_size=4, local_size=4).wait()
with cl.use(cl.Queue(cl.Context(cl.devices()[0]))):
    # Nothing waits for this one.
    cl.Program(held.SOURCE).past(cl.Buffer(4004), global_size=1)
"""
    for _ in range(2):  # the second time, a cached binary would have no source
        status, _, report = debug(script)
        assert status == 1
        assert [(name, text[:16]) for name, text in places(report)] == [
            ("run.py", "kernel void past"),
            ("my kernels/é.h", "p[FAR] = 1;"),
            *[("my kernels/main.cl", "p[0] += 1;")] * 2,
            ("my kernels/main.cl", "if (get_local_id"),
            ("held.py", "p[1001] = 2;"),
        ]
        assert "Reported 1,500 times" in report
        assert report.endswith("pyocl debug: Oclgrind found 5 problems\n")


def test_a_sound_script_keeps_its_arguments_output_and_status(debug, monkeypatch):
    monkeypatch.setenv("PYOCL_DRIVERS", str(_debug.find_driver()))
    monkeypatch.setenv("OCL_ICD_VENDORS", "absent/")
    script = """
        import os, sys, pyocl.array as xp
        os.environ["PYOCL_DEVICE"] = "nvidia"
        from pyocl._core.queues import current; current._default_device.cache_clear()
        current.default[0] = None
        assert cl.devices("gpu") == cl.devices("cpu") == [cl.current_queue().device]
        y = xp.cumulative_sum(xp.sort(x[:301] + 1))
        print(cl.current_queue().device.platform.name, int(xp.sum(y[y > 300])), sys.argv[1:])
        sys.exit(7)
    """
    assert debug(script, "run.py", "--help", "-m") == (
        7,
        "Oclgrind 301 ['--help', '-m']\n",
        "pyocl debug: Oclgrind found no problem; the script failed with status 7\n",
    )


def test_a_passing_pytest_run_fails_on_a_report(write, debug, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)  # those are for the run around it
    write("test_it.py", f"{PREAMBLE}def test():{textwrap.indent(OVERRUN, '    ')}")
    status, out, report = debug("", "-m", "pytest", "-q", "test_it.py")
    assert (status, "1 passed" in out) == (1, True)
    assert [name for name, _ in places(report)] == ["test_it.py"]


def test_reports_outlive_a_crash(debug):
    status, _, report = debug(f"{OVERRUN}import os; os.kill(os.getpid(), 9)")
    assert (status, len(places(report))) == (137, 1)
    assert "ended by signal 9" in report


def test_ctrl_c_ends_an_endless_kernel_and_keeps_the_reports(write):
    endless = """
spin = cl.Program("kernel void spin(global volatile int *p) { while (!p[0]); }").spin
event = spin(x, global_size=1)
print("spinning", flush=True)
event.wait()"""
    write("run.py", PREAMBLE + OVERRUN + endless)
    # A background job starts with SIGINT ignored.
    start = (
        "import signal, sys, pyocl.cli; signal.signal(2, signal.default_int_handler); "
        "sys.exit(pyocl.cli.main(['debug', 'run.py']))"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", start], **pipes) as command:
        assert command.stdout.readline() == "spinning\n"
        command.send_signal(signal.SIGINT)
        report = command.communicate(timeout=60)[1]
    assert (command.returncode, len(places(report))) == (130, 1)


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    for name in ("PYOCL_DRIVERS", "CONDA_PREFIX", "OCL_ICD_VENDORS", "PATH"):
        monkeypatch.setenv(name, "")
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "python"))
    monkeypatch.setattr(_debug, "SYSTEM_PREFIXES", [str(tmp_path / "usr")])
    monkeypatch.setattr(_debug, "SYSTEM_VENDORS", str(tmp_path))


@pytest.mark.parametrize("folder", ["usr/lib/oclgrind", "python/lib", "conda/lib", "listed"])
def test_the_driver_is_found_in_each_layout(bare_machine, tmp_path, monkeypatch, folder):
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "conda"))
    (tmp_path / "any.icd").write_text(f"{tmp_path}/listed/liboclgrind-rt-icd.so\n")
    driver = tmp_path / folder / "liboclgrind-rt-icd.so"
    driver.parent.mkdir(parents=True)
    driver.touch()
    assert _debug.find_driver() == driver


def test_without_oclgrind_the_error_says_how_to_install_it(bare_machine, capsys):
    assert main(["debug", __file__]) == 2
    assert "apt install oclgrind" in capsys.readouterr().err


def test_a_log_may_arrive_in_any_pieces_and_unknown_messages_stay(tmp_path):
    message = "Something new\n\tKernel: f\n\tAt line 2 (column 3) of input.cl:\n\t  a = b;\n\t\n"
    findings = Findings(tmp_path)
    for byte in f"\n{message}\n\n{message}{message}\nCut sho".encode():
        findings.feed(bytes([byte]))
    assert findings.reports() == [
        "Something new\n    Kernel: f\n    At line 2 (column 3) of input.cl:\n      a = b;\n"
        "    Reported 3 times; this is the first.",
        "Cut sho",
    ]


@pytest.mark.parametrize(
    "python",
    [
        's = """\nvoid f() {\n    p[1] = 0;\n    p[1] = BAD; // here\n}"""',
        's = dedent("""\\\n    void f() {\n        p[1] = BAD; // here\n    }""").strip()',
        's = ("void f() {\\n"\n  "int n;\\n"\n  "p[1] = BAD;\\n" # here\n  "}")',
        's = ("void f() {"\n  "int n;"\n  "p[1] = BAD;" # here\n  "}")',
        'a = "int a;\\nint b;"\ns = f"""{a}\nvoid f() {{\n  p[{1 + 1}] = BAD; // here\n}}"""',
        's = """\nvoid f() {{\n  {t} a;\n  p[{n}] = BAD; // here\n}}""".format(t="int", n=1)',
        's = """\nvoid f() {\n  %s a = 1 %% 2;\n  p[a] = BAD; // here\n}""" % "int"',
        'a = "int g;\\n"\ns = a + """void f() {\n  p[1] = BAD; // here\n}"""',
        'a = """void g() {\n  p[1] = BAD;\n}"""\ns = """void f() {\n  p[1] = BAD; // here\n}"""',
        'a = "void f() { p[1] = BAD; }"\ns = "void f() { p[1] = BAD; }" # here',
    ],
)
def test_a_line_of_a_string_is_found_in_its_python_file(tmp_path, python):
    path, names = tmp_path / "script.py", {"dedent": textwrap.dedent}
    path.write_text(python)
    exec(python, names)
    before = names["s"].partition("BAD")[0].split("\n")
    files = [(str(path), python.count("\n") + 1)]
    assert "here" in _literals.find(names["s"], len(before), len(before[-1]) + 1, files).text
    assert _literals.find("void other() {\n  p[1] = BAD;\n}", 2, 10, files) is None

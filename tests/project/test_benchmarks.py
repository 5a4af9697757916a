"""The benchmark command's verdicts and exit status. Nothing here depends on a time."""

import importlib
import json
import subprocess
import sys

import numpy as np
import pytest
from paths import ROOT

import pyocl as cl

PROGRAMS = sorted(path.stem for path in ROOT.glob("benchmarks/programs/[a-z]*.py"))


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: importlib.import_module(f"benchmarks.{name}")


def command(*arguments):
    line = [sys.executable, "-m", "benchmarks", *map(str, arguments)]
    return subprocess.run(line, cwd=ROOT, capture_output=True, text=True, timeout=150)


def test_the_command_knows_every_benchmark(load):
    names = {path.stem for path in ROOT.glob("benchmarks/[a-z]*.py")}
    assert {name for name in names - {"chart"} if hasattr(load(name), "run")} == set(
        load("__main__").KNOWN
    )


@pytest.mark.parametrize(
    ("name", "seconds", "correct", "verdict"),
    [
        ("matmul", {"pyocl": 10, "CLBlast": 8}, True, "met"),
        ("matmul", {"pyocl": 10, "CLBlast": 6}, True, "missed"),
        ("matmul", {"pyocl": 10, "CLBlast": 80}, False, "wrong"),
        ("matmul", {"pyocl": 10}, True, "skipped"),
        ("a + a", {"pyocl": 6, "PyOpenCL": 10}, True, "met"),
        ("a + a", {"pyocl": 8, "PyOpenCL": 10}, True, "missed"),
    ],
)
def test_verdicts(load, name, seconds, correct, verdict):
    report = load("harness").Report({"a + a": "operators"}.get(name, name), copy_bandwidth=2.0)
    report.row(name, seconds, correct=correct, nbytes=seconds["pyocl"])
    assert [(row.verdict, row.copy_share) for row in report.rows] == [(verdict, 0.5)]
    assert report.all_correct == correct
    assert verdict in load("harness.table").table(report.rows).splitlines()[2].lower()


def test_a_wrong_result_is_noticed(load):
    harness = load("harness")
    if harness.rival().name != "NumPy":
        pytest.skip("CuPy would have to compile")
    report, host = harness.Report(), np.arange(4, dtype="int32")
    for mine in (lambda _, x: x, lambda _, x: x[:1]):
        others = [(harness.ours(), mine)]
        harness.compare(report, "same", lambda _, x: x, host, others=others, rounds=1)
    assert [row.verdict for row in report.rows] == ["", "wrong"]


@pytest.mark.thorough
def test_a_failure_loses_no_other_row(device, tmp_path):
    if "Oclgrind" in device.name or not device.has_fp64:
        pytest.skip("needs a device of real speed, with double precision")
    pytest.importorskip("scipy")
    broken, results = tmp_path / "broken.mtx", tmp_path / "results.json"
    broken.write_text("no matrix")
    done = command("solve", "pool", broken, "--json", results)
    assert done.returncode == 1, done.stdout + done.stderr
    run = json.loads(results.read_text())
    assert [row["verdict"] for row in run["rows"]] == ["failed", "met", "met", "met"]
    assert run["device"] == device.name
    assert run["copy_bandwidth"] > 0
    assert "1 failed, 3 met" in done.stdout


def test_a_bad_matrix_file_is_named_and_loses_no_other(load, device, tmp_path):
    if not device.has_fp64:
        pytest.skip("the device has no fp64")
    pytest.importorskip("scipy")
    files = [tmp_path / "junk.mtx", tmp_path / "empty.mtx"]
    files[0].write_text("no matrix")
    files[1].touch()
    report = load("harness").Report("solve", files=files)
    load("solve").run(report)
    assert not report.all_correct
    for row, path in zip(report.rows, files, strict=True):
        assert row.verdict == "failed"
        assert path.name in row.name
        assert str(path) in row.reason


def test_an_exception_in_a_benchmark_becomes_a_failed_row(load, monkeypatch):
    monkeypatch.setattr(load("solve"), "run", lambda report: 1 / 0)
    monkeypatch.setattr(load("harness.worker"), "cupy_for", lambda device: None)
    (row,) = load("harness.worker")._run(load("harness").Report("solve")).rows
    assert row.verdict == "failed"
    assert "ZeroDivisionError" in row.reason


def test_a_benchmark_that_takes_the_queues_handle_leaves_the_next_its_fusion(load, monkeypatch):
    queues = []
    monkeypatch.setattr(load("solve"), "run", lambda report: queues.append(cl.current_queue()))
    monkeypatch.setattr(load("harness.worker"), "cupy_for", lambda device: None)
    for _ in range(2):
        load("harness.worker")._run(load("harness").Report("solve"))
    assert queues[0] != queues[1]


def test_every_program_runs_on_numpy_and_leaves_its_inputs(load):
    names, agree = load("programs").NAMES, load("whole_programs").agree
    assert len(names) >= 18
    for name in names:
        program = load(f"programs.{name}")
        inputs = program.setup(2000, np.random.default_rng(0))
        first = [each.copy() for each in program.run(np, 2, *inputs)]
        assert agree(program.run(np, 2, *inputs), first), name


@pytest.mark.thorough
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_agrees_with_numpy(load, device, small, name):
    if small or not device.has_fp64:
        pytest.skip("needs a device of real speed, with double precision")
    programs, program = load("whole_programs"), load(f"programs.{name}")
    case = programs.Case(program, 2000, 4, program.setup(2000, np.random.default_rng(0)))
    mine, theirs = (programs.Runner(case, each)() for each in (programs.ours(), programs.NUMPY))
    assert programs.agree(mine.results(), theirs.results())


def test_a_programs_wrong_result_is_noticed(load):
    agree, x, n = load("whole_programs").agree, np.arange(4.0), np.arange(4) + 10**12
    assert agree([x + 1e-12, n], [x, n])
    for wrong in (x + 1e-6, x[None], x.astype("float32"), x * np.nan):
        assert not agree([wrong], [x])
    assert not agree([n + 1], [n])


def test_a_batch_of_statements_keeps_its_results_and_its_writes(load):
    statements = load("statements")
    reads, writes = (statements.Batch(each, statements.NUMPY) for each in ("a + b", "a += b"))
    reads(), writes()
    a, b, _, _, *results = reads.values()
    assert results and all(np.array_equal(each, a + b) for each in results)
    assert np.allclose(writes.values()[0], a + statements.CALLS * b)


def test_a_target_names_the_option_that_it_needs(load):
    assert tuple(load("first_call").CASES) == load("targets").FIRST_CALLS
    report = load("harness").Report("first_call", is_cpu=True)
    report.row("first sum, cold caches", {"pyocl": 1}, correct=True)
    assert [(row.verdict, row.reason) for row in report.rows] == [("skipped", "needs --released")]


def test_the_chart_keeps_the_means_of_two_benchmarks_apart(load):
    pytest.importorskip("matplotlib")
    rows = []
    for benchmark in ("fft", "whole_programs"):
        report = load("harness").Report(benchmark, is_cpu=True)
        report.row("geometric mean", {"pyocl": 1, "NumPy": 4}, against="NumPy", correct=True)
        rows += map(vars, report.rows)
    labels = load("chart").draw([{"rows": rows}], ["a device"]).axes[0].get_yticklabels()
    assert [label.get_text().split(":")[0] for label in labels] == ["Whole programs", "FFTs"]


def test_the_chart_shows_a_miss(load):
    pytest.importorskip("matplotlib")
    report = load("harness").Report("matmul")
    report.row("matmul", {"pyocl": 2, "CLBlast": 1, "NumPy": 6}, against="NumPy", correct=True)
    figure = load("chart").draw([{"rows": [*map(vars, report.rows)]}], ["a device"])
    labels = {text.get_text()[:4]: text.get_color() for text in figure.axes[0].texts}
    assert labels.keys() == {"0.50", "3.00"}
    assert labels["0.50"] == load("chart").MISSED

"""Solvers, the solve command and the example under mpiexec."""

import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from harness import mpiexec, run_cases

from pyocl import cli

EXAMPLE = Path(__file__).parents[2] / "docs/examples/poisson_mpi.py"
SPD = sp.diags_array([-1.0, 4.0, -1.0], offsets=[-1, 0, 1], shape=(14, 14))
B = np.arange(14.0)
# Runs several command lines in one start, and has every rank record its statuses.
COMMANDS = """
import pathlib, sys
from mpi4py import MPI
from pyocl import cli
statuses = [cli.main(["solve", *line.split()]) for line in sys.argv[1:]]
pathlib.Path(f"statuses{MPI.COMM_WORLD.rank}").write_text(str(statuses))
"""


@pytest.fixture
def folder(tmp_path):
    scipy.io.mmwrite(tmp_path / "a.mtx", SPD)
    np.save(tmp_path / "b.npy", B)
    (tmp_path / "bad.mtx").write_text("1,2\n")
    return tmp_path


def test_solvers_on_three_ranks():
    run_cases("solver_cases.py", 3)


@pytest.mark.thorough
@pytest.mark.parametrize("ranks", [1, 3])
def test_all_solvers(ranks):
    run_cases("solver_cases.py", ranks, thorough=True)


def test_local_preconditioners():
    run_cases("multigrid_cases.py", 2, only="local")


@pytest.mark.thorough
def test_multigrid():
    run_cases("multigrid_cases.py", 3, thorough=True)


@pytest.mark.thorough
def test_the_example():
    assert mpiexec(3, EXAMPLE).stdout.count("converged") == 1


@pytest.mark.thorough
def test_one_rank_prints_and_writes_and_all_share_the_status(folder, device):
    lines = (
        "a.mtx --rhs b.npy --output x.npy --plot history.svg --preconditioner block-jacobi",
        "a.mtx --maxiter 1 --output unwritten.npy --device " + ("cpu" if device.is_cpu else "gpu"),
        "absent.mtx",
        "a.mtx --rhs bad.mtx",
        "a.mtx --device nonesuch",
    )
    done = mpiexec(4, "-c", COMMANDS, *lines, cwd=folder)
    assert [path.read_text() for path in folder.glob("statuses*")] == ["[0, 1, 2, 2, 2]"] * 4
    assert done.stdout.count("4 ranks") == done.stdout.count("residual  ") == 2
    assert done.stderr.count("pyocl: ") == 4
    assert "pyocl: error: absent.mtx: No such file" in done.stderr
    assert np.allclose(SPD @ np.load(folder / "x.npy"), B, atol=1e-3)
    assert (folder / "history.svg").exists() and not (folder / "unwritten.npy").exists()


@pytest.mark.thorough
def test_a_bad_file_ends_all_ranks_with_one_line(folder):
    done = mpiexec(2, "-m", "pyocl", "solve", "bad.mtx", cwd=folder, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.count("pyocl: error:") == 1 and "Traceback" not in done.stderr


@pytest.mark.parametrize("prefix", ["PMI", "OMPI_COMM_WORLD"])
@pytest.mark.parametrize("rank", [0, 1])
def test_a_launcher_without_mpi4py_says_how_to_install_it(
    folder, monkeypatch, capsys, prefix, rank
):
    monkeypatch.setenv(f"{prefix}_RANK", str(rank))
    monkeypatch.setenv(f"{prefix}_SIZE", "2")
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    monkeypatch.setattr(cli, "_GRACE_SECONDS", 0)
    assert cli.main(["solve", str(folder / "a.mtx")]) == 2
    out, err = capsys.readouterr()
    assert out == "" and err.count('[mpi]"') == (rank == 0)


def test_without_a_launcher_mpi_is_not_loaded(run_python, folder):
    printed = run_python(f"""
        import sys
        from pyocl import cli
        print(cli.main(["solve", {str(folder / "bad.mtx")!r}]), "mpi4py" in sys.modules)
    """)
    assert printed.split() == ["2", "False"]


@pytest.mark.thorough
def test_the_launcher_of_another_mpi_library_is_noticed(folder):
    code = "import os; from mpi4py import MPI; os.environ.update(OMPI_COMM_WORLD_RANK='0', "
    code += "OMPI_COMM_WORLD_SIZE='4'); import pyocl.__main__"
    done = mpiexec(1, "-c", code, "solve", "a.mtx", cwd=folder, check=False)
    assert done.returncode == 2 and "started 4 processes, but mpi4py sees 1" in done.stderr

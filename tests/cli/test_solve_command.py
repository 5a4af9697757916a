import gzip
import io
import sys

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

from pyocl import cli
from pyocl.cli._base import output as _output

N = 12
SPD = sp.diags_array([-1.0, 4.0, -1.0], offsets=[-1, 0, 1], shape=(N, N))
B = np.arange(1.0, N + 1)
BANNER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.fixture
def solve(capsys, tmp_path, monkeypatch):
    """Run the command in a folder with a.mtx and b.npy; return the status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    scipy.io.mmwrite("a.mtx", SPD)
    np.save("b.npy", B)

    def run(*arguments):
        return cli.main(["solve", *arguments]), *capsys.readouterr()

    return run


def assert_solves(matrix, x, b):
    assert np.linalg.norm(matrix @ x - b) <= 2e-5 * np.linalg.norm(b)


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("x.npy", np.load),
        ("x.txt", np.loadtxt),
        ("X.MTX", lambda name: np.loadtxt(name, comments="%", usecols=0)[1:]),
    ],
)
def test_the_solution_is_saved_as_its_suffix_says(solve, name, load):
    status, out, err = solve("a.mtx", "--rhs", "b.npy", "--output", name)
    assert (status, err) == (0, "") and "cg with jacobi" in out and "converged" in out
    assert_solves(SPD, load(name), B)


def test_files_as_people_save_them_give_the_same_solution(solve, tmp_path):
    text = (tmp_path / "a.mtx").read_text()
    untidy = ("\n" + text.upper().replace("\n", "\r\n\r\n")).encode("utf-8-sig")
    (tmp_path / "untidy.mtx").write_bytes(untidy)
    (tmp_path / "A.MTX.GZ").write_bytes(gzip.compress(untidy))
    sp.save_npz("a.npz", SPD.tocsc())
    (tmp_path / "b.txt").write_text("# b\n" + "\r\n".join(map(str, B)), "utf-8-sig")
    scipy.io.mmwrite("b.mtx", B[:, None])
    solutions = []
    for matrix, rhs in [
        ("a.mtx", "b.npy"),
        ("untidy.mtx", "b.txt"),
        ("A.MTX.GZ", "b.mtx"),
        ("a.npz", "b.npy"),
    ]:
        assert solve(matrix, "--rhs", rhs, "--output", "x.npy")[0] == 0
        solutions.append(np.load("x.npy").tolist())
    assert solutions == [solutions[0]] * 4


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("matrix", "options", "title"),
    [
        (sp.triu(SPD), ["--preconditioner", "ilu"], "bicgstab with ilu"),
        (SPD - 4 * sp.eye_array(N), ["--preconditioner", "none"], "minres,"),
        (sp.triu(SPD), ["--method", "bicgstab"], "bicgstab with jacobi"),
        (sp.triu(SPD), [], "automatic,"),
        (SPD * (1 + 1j), ["--method", "GMRES", "--preconditioner", "none"], "gmres,"),
        (SPD, ["--preconditioner", "block-jacobi"], "cg with block-jacobi"),
        (SPD, ["--preconditioner", "chebyshev"], "cg with chebyshev"),
        (SPD, ["--method", "jacobi", "--precision", "single"], "jacobi,"),
    ],
)
def test_the_method_is_the_one_asked_for_or_one_that_suits(solve, matrix, options, title):
    scipy.io.mmwrite("a.mtx", matrix)
    status, out, _ = solve("a.mtx", "--output", "x.txt", *options)
    assert status == 0 and f"method    {title}" in out
    assert_solves(matrix, np.loadtxt("x.txt", complex), matrix @ np.ones(N))


def test_no_convergence_is_an_error_that_keeps_the_old_output(solve, tmp_path):
    (tmp_path / "x.txt").write_text("earlier")
    status, _, err = solve("a.mtx", "--maxiter", "1", "--output", "x.txt")
    assert status == 1 and "iteration limit" in err and "--maxiter" in err
    assert (tmp_path / "x.txt").read_text() == "earlier"


@pytest.mark.thorough
def test_a_singular_matrix_is_called_so(solve):
    scipy.io.mmwrite("a.mtx", sp.coo_array(np.ones((N, N))))
    status, out, err = solve("a.mtx", "--rhs", "b.npy")
    assert status == 1 and "tried     cg with jacobi" in out and "'A' is singular" in err


def test_a_stalled_gmres_suggests_bicgstab(solve):
    # On a cyclic shift, no cycle shorter than the matrix lowers the residual.
    scipy.io.mmwrite("shift.mtx", sp.coo_array(np.roll(np.eye(40), 1, axis=0)))
    np.save("b.npy", np.eye(40)[0])
    status, _, err = solve("shift.mtx", "--rhs", "b.npy", "--method", "gmres")
    assert status == 1 and "stagnation" in err and "--method bicgstab" in err


@pytest.mark.thorough
def test_the_plot_shows_a_file_name_as_text(solve, tmp_path):
    scipy.io.mmwrite("$^<a>$.mtx", SPD)
    assert solve("$^<a>$.mtx", "--plot", "history.svg")[0] == 0
    assert "$^&lt;a&gt;$.mtx: cg with jacobi" in (tmp_path / "history.svg").read_text()


def test_a_terminal_gets_a_progress_bar(solve, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    status, _, err = solve("a.mtx")
    assert status == 0 and "automatic" in err and "%|" in err


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    target = tmp_path / "x.txt"
    target.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), _output.replacing(target) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), target.read_text()) == ([target], "earlier")


def npz_of_shape(side):
    stream = io.BytesIO()
    sp.save_npz(stream, sp.coo_array(([1.0], ([0], [0])), shape=(side, side)))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("table.mtx", "1,2\n3,4\n", "does not start with"),
        ("header.mtx", BANNER, "rows, columns and entries"),
        ("cut.mtx", BANNER + "2 2 3\n1 1 1\n2 2 1\n", "runcated"),
        ("claim.mtx", BANNER + "9 9 20000000\n1 1 1\n", "but lists 1;"),
        ("huge.mtx", BANNER + f"{10**15} {10**15} 1\n1 1 1\n", "announces"),
        ("hollow.mtx", BANNER + "20000000 20000000 1\n1 1 1\n", "singular"),
        ("wide.mtx", BANNER + "1 2 1\n1 1 1\n", "square"),
        ("nan.mtx", BANNER + "1 1 1\n1 1 nan\n", "NaN"),
        ("cut.mtx.gz", gzip.compress((BANNER + "1 1 1\n1 1 1\n").encode())[:-12], "ended before"),
        (
            "endless.mtx.gz",
            lambda: gzip.compress((BANNER + "1 1 1\n").encode() + b" " * 2**25, 1),
            "too long",
        ),
        ("cut.npz", npz_of_shape(1)[:-30], "save_npz"),
        ("huge.npz", npz_of_shape(10**15), "announces"),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value[-7:] else "",
)
def test_a_bad_matrix_gets_one_line(solve, tmp_path, name, contents, message):
    contents = contents() if callable(contents) else contents
    (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    status, _, err = solve(name)
    assert status == 2 and name in err and message in err and err.count("\n") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--rhs absent.npy", "absent.npy: No such file"),
        ("--rhs a.mtx", f"one column of {N}"),
        ("--rhs words.txt", "a column of numbers"),
        ("--rhs words.npy", "numpy.save"),
        ("--rtol nan", "--rtol"),
        ("--device nonesuch", "--device='nonesuch' matches no device"),
        ("--output a.mtx", "also an input"),
        ("--output absent/x.npy", "not a folder"),
        ("--output x.xlsx", ".npy, .mtx, .txt"),
        ("--plot x.npy", ".png"),
    ],
)
def test_a_bad_option_is_refused_before_the_solve(solve, tmp_path, options, message):
    for name in ("words.txt", "words.npy"):
        (tmp_path / name).write_text("one, two")
    status, out, err = solve("a.mtx", *options.split())
    assert (status, out) == (2, "") and message in err


@pytest.mark.parametrize(
    ("field", "line"),
    [
        ("real", "1 1 1.5 7"),
        ("real", "1 1 1.2.3"),
        ("real", "1 1 1.5-102"),
        ("real", "1 1 1.5e"),
        ("real", "1 1.5 3"),
        ("integer", "1 1 3-4"),
        ("pattern", "1 1 5"),
    ],
)
def test_an_entry_is_never_read_in_part(solve, tmp_path, field, line):
    last = "2 2" if field == "pattern" else "2 2 1"
    (tmp_path / "bad.mtx").write_text(f"{BANNER.replace('real', field)}2 2 2\n{line}\n{last}\n")
    status, out, err = solve("bad.mtx")
    assert (status, out) == (2, "") and f"line 3 is '{line}'" in err


def test_the_module_runs_the_command(run_python):
    printed = run_python("""
        import runpy, sys
        sys.argv[1:] = ["--version"]
        runpy.run_module("pyocl", run_name="__main__")
    """)
    assert printed.startswith("pyocl 0.")

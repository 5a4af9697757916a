"""Doing what an error advises gives the right result."""

import re
import shlex
import sys
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from paths import ROOT

import pyocl as cl
import pyocl.array as xp
from pyocl import _extras, solvers, sparse
from pyocl.interop import linear_operator

N = 8
HOST = sp.diags_array([-1, 4, -1], offsets=[-1, 0, 1], shape=(N, N), dtype="float32").tocsr()
B = HOST @ np.ones(N, "float32")


def message_of(mistake):
    with pytest.raises((cl.Error, AttributeError)) as caught:
        mistake()
    return str(caught.value)


def assert_solved(result):
    assert_allclose(result.x.get(), 1, atol=1e-3)


def binds_a_name(x, out):
    out = 2 * x  # noqa: F841


def adds(x, out):
    out += 2 * x


def skips_the_ends(x, out):
    out[1:-1] = 2 * x[1:-1]


@pytest.mark.parametrize(
    ("function", "count"),
    [(binds_a_name, 8), (adds, 8), (skips_the_ends, 2), (lambda x, out: [2.0] * N, 8)],
)
def test_an_operator_that_leaves_out_unwritten_is_refused(function, count):
    operator = solvers.operator(function, N, "float32")
    own = SimpleNamespace(shape=(N, N), dtype=HOST.dtype, apply=function)
    for mistake in (
        lambda: solvers.cg(operator, B),
        lambda: solvers.cg(operator, 1j * B),
        lambda: solvers.cg(HOST, B, M=operator),
        lambda: solvers.Chebyshev(operator),
        lambda: operator.matvec(B),
        lambda: solvers.cg(own, B),
        lambda: solvers.gmres(HOST, B, M=own),
        lambda: linear_operator(own) @ B,
    ):
        assert f"did not overwrite {count} of the 8 elements" in message_of(mistake)


@pytest.mark.parametrize("function", [binds_a_name, lambda x, out: HOST @ x.get()])
def test_storing_a_product_as_advised(function):
    message = message_of(lambda: solvers.cg(solvers.operator(function, N, "float32"), B))
    statement = re.search("`(.*?)`", message)[1]

    def advised(x, out):
        exec(statement, {"out": out, "product": HOST @ x.get().astype(float)})

    assert_solved(solvers.cg(solvers.operator(advised, N, "float32"), B, rtol=1e-5))


def test_an_operator_may_scale_out_by_zero_or_work_in_place():
    def scales(x, out):
        out[...] = 2 * x + 0 * out

    assert_solved(solvers.cg(solvers.operator(scales, N, "float32"), np.full(N, 2), rtol=1e-5))
    x = xp.ones(N, "float32")
    solvers.operator(scales, N, "float32").apply(x, out=x)
    assert_array_equal(x.get(), 2)


def test_an_input_is_converted_as_advised():
    A = sparse.asmatrix(HOST)
    elsewhere = cl.asarray(B, queue=cl.Queue(A.queue.context))
    for b in (cl.asarray(B, "int32"), cl.asarray(B[:, None]), elsewhere):
        advised = message_of(lambda b=b: solvers.cg(A, b)).rpartition("pass ")[2]
        assert_solved(solvers.cg(A, eval(advised, {"A": A, "b": b, "cl": cl}), rtol=1e-5))


def test_no_copy_is_advised_for_an_output():
    A = sparse.asmatrix(HOST)
    M = solvers.Jacobi(A)
    elsewhere = xp.zeros(N, "float32", queue=cl.Queue(A.queue.context))
    for out in (xp.zeros(N, "int32"), xp.zeros((2, N), "float32")[:, :4], elsewhere):
        assert "; make 'out' with" in message_of(lambda out=out: M.apply(B, out=out))
    assert "make 'out' with queue=A.queue" in message_of(lambda: A.matvec(B, elsewhere))
    out = xp.zeros(N, "float32", queue=A.queue)
    M.apply(B, out=out)
    assert_allclose(out.get(), B / 4, rtol=1e-6)


def test_values_are_reordered_as_advised():
    host = sp.csc_array(np.triu(np.arange(1, 10, dtype="float32").reshape(3, 3)))
    A = sparse.asmatrix(host)
    advised = re.search(r"order of (\S+) with", message_of(lambda: A.set_values(host.data)))[1]
    A.set_values(2 * eval(advised, {"A": A}), order="csr")
    assert_array_equal(A.to_scipy().toarray(), 2 * host.toarray())


def test_the_manuals_preconditioner_for_minres_takes_either_matrix():
    manual = (ROOT / "docs/solvers.md").read_text("utf-8")
    advised = re.search(r"Otherwise pass\s+`(.*?)`", manual)[1]
    for A in (-HOST, sparse.asmatrix(-HOST)):
        M = eval(advised, {"A": A, "np": np, "scipy": sys.modules["scipy"]})
        assert_solved(solvers.minres(A, -B, rtol=1e-5, M=M))


def test_the_install_command_never_sends_pip_to_an_index_for_pyocl(monkeypatch, tmp_path):
    install = [sys.executable, "-m", "pip", "install"]
    monkeypatch.setattr(
        metadata, "distributions", lambda name: [metadata.Distribution.at(tmp_path)]
    )
    clone = Path(cl.__file__).parent.parent
    assert shlex.split(_extras.install_command("mpi")) == [*install, "-e", f"{clone}[mpi]"]
    (tmp_path / "RECORD").write_text("pyocl/__init__.py,,")
    assert shlex.split(_extras.install_command("mpi")) == [*install, "pyocl[mpi]"]

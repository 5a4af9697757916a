"""The engines where kernels allow smaller groups than the device, or a context has unlike ones."""

import dataclasses

import numpy as np
import pytest
import scipy.sparse

import pyocl as cl
import pyocl.array as xp
from pyocl import solvers, sparse
from pyocl._engines.base import kernel_spec
from pyocl._runtime.stream import stream_for

RANDOM = np.random.default_rng(0)
MATRIX = RANDOM.integers(-9, 9, (150, 130)).astype("float32")


@pytest.fixture
def limited(monkeypatch, device):
    """Return a function that makes the current queue's kernels refuse groups above a limit."""
    # The others take minutes over a GPU's kernels, and PoCL 3 miscompiles the barriers of its scan.
    if device.platform.name != "Intel(R) OpenCL":
        pytest.skip("needs Intel's CPU runtime")
    launcher = kernel_spec.library_launcher

    def limit_to(limit, as_gpu=True):
        def checked_launcher(kernel, queue, usual, *names):
            def launch(*arguments, group_size=usual, **sizes):
                assert group_size <= limit, kernel.name
                return real(*arguments, group_size=group_size, **sizes)

            real = launcher(kernel, queue, usual, *names)
            return launch

        monkeypatch.setattr(kernel_spec, "library_launcher", checked_launcher)
        monkeypatch.setattr(cl.types.WorkGroupInfo, "size", limit)
        traits = stream.traits
        if as_gpu:
            traits = dataclasses.replace(traits, is_cpu=False, group_size=traits.wide_group_size)
        stream.traits = traits

    with cl.use(queue := cl.Queue()):
        stream = stream_for(queue)
        yield limit_to


@pytest.mark.parametrize("as_gpu", [False, True])
def test_elementwise_operations(limited, as_gpu):
    limited(24, as_gpu)
    host = RANDOM.integers(1, 99, (520, 510), "int32")
    x = xp.asarray(host)
    np.testing.assert_array_equal((x // 7).get(), host // 7)
    np.testing.assert_array_equal((x[:510] + x[:510].T).get(), host[:510] + host[:510].T)


def test_reductions_scans_and_products(limited):
    limited(48)
    x = xp.asarray(MATRIX)
    assert float(x.sum()) == MATRIX.sum()
    np.testing.assert_array_equal(x.cumsum(1).get(), MATRIX.cumsum(1))
    np.testing.assert_array_equal((x @ x.T).get(), MATRIX @ MATRIX.T)


@pytest.mark.parametrize("limit", [24, 64])
def test_sorting(limited, limit):
    limited(limit)
    for host in MATRIX, MATRIX.ravel():
        np.testing.assert_array_equal(xp.sort(xp.asarray(host)).get(), np.sort(host))


@pytest.mark.parametrize("format", ["csr", "sell", "bsr"])
def test_sparse_products(limited, format):
    limited(48)
    shape = (4, 4000) if format == "csr" else (128, 40)  # csr divides such rows among tiles
    host = RANDOM.integers(1, 9, shape).astype("float32")
    options = {"block_size": 4} if format == "bsr" else {}
    matrix = sparse.asmatrix(scipy.sparse.csr_array(host), format=format, **options)
    np.testing.assert_array_equal((matrix @ xp.asarray(host[0])).get(), host @ host[0])


def test_a_solve(limited):
    limited(48)
    host = scipy.sparse.diags([-1, 4, -2], [-1, 0, 1], (300, 300), "csr", "float32")
    matrix = sparse.asmatrix(host, format="csr")
    result = solvers.gmres(
        matrix, xp.ones(300, "float32"), rtol=1e-5, M=solvers.BlockJacobi(matrix, 2)
    )
    np.testing.assert_allclose(host @ result.x.get(), 1, atol=1e-3)


def test_each_of_unlike_devices_gets_its_own_build(run_python, device, tmp_path):
    if device.platform.name != "Portable Computing Language":
        pytest.skip("needs a driver with unlike devices")
    (tmp_path / "mark.cl").write_text("KERNEL void mark(global int *out) { *out = MARK; }")
    code = f"""
        from pyocl._engines.base import KernelSpec, kernel_spec
        from pyocl._runtime.stream import stream_for
        from pyocl.array._base import view_of
        devices = cl.current_queue().device.platform.devices()
        if len({{each.name for each in devices}}) < 2:
            raise SystemExit(print("alike"))
        context, build, programs = cl.Context(devices), kernel_spec.library_program, []
        kernel_spec.library_program = lambda *given: programs.append(build(*given)) or programs[-1]
        spec = KernelSpec({str(tmp_path / "mark.py")!r}, "mark.cl", constants=["MARK"])
        for device in devices[::-1]:
            queue = cl.Queue(context, device)
            out = cl.asarray(np.int32([0]), queue=queue)
            spec.on(stream_for(queue), MARK=7)["mark"](view_of(out), groups=1)
            assert out.get() == 7 and programs[-1].devices == [device]
    """
    if run_python(code, POCL_DEVICES="pthread basic"):
        pytest.skip("this PoCL was built with one kind of device")

"""One run tests one device: the default one, which PYOCL_DEVICE chooses."""

import dataclasses
import gc
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import pyocl as cl
from pyocl._core.base import state_of
from pyocl._core.memory import pressure
from pyocl._core.queues import current
from pyocl._runtime import stream_for

ROOT = Path(__file__).resolve().parent.parent
COUNT_CALLS = str(ROOT / "tests" / "count_calls.py")

if os.environ.get("PYOCL_TEST_CALLS"):
    runpy.run_path(COUNT_CALLS)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Give the run a compile cache of its own, which workers and subprocesses inherit."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.mkdtemp(prefix="pyocl-tests-")
        os.environ["PYOCL_CACHE_DIR"] = os.environ.get("PYOCL_TEST_CACHE_DIR", folder)
        os.environ.pop("PYOCL_CACHE_SIZE", None)
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


def pytest_collection_finish():
    """Many tests collect garbage, and each collection would walk every module and every test."""
    gc.collect()
    gc.freeze()


def pytest_report_header():
    return f"device: {cl.current_queue().device!r}"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu_only"):
        device = cl.current_queue().device
        if not device.is_gpu or cl.DeviceType.CPU in device.type:
            pytest.skip("needs a GPU")


@pytest.fixture(autouse=True)
def _default_queue_is_private_again():
    """A test that gives the queue's handle out would switch fusion off for all later ones."""
    yield
    if (queue := current.default[0]) is not None and not queue.released:
        state_of(queue).is_shared = False


@pytest.fixture(autouse=True)
def _idle_memory_is_freed(small):
    """All workers share one device, and each one's pool would keep up to a quarter of it.

    Oclgrind gets all back, since it clears a record of every allocated byte after each launch.
    """
    yield
    for _, pool in pressure.caches.items():
        if isinstance(pool, cl.MemoryPool) and pool._idle > (0 if small else 1 << 30):
            # `idle` and `release_idle` would also compute whatever the test has left pending.
            limit, pool.idle_limit = pool.idle_limit, 0
            pool.idle_limit = limit


@pytest.fixture
def queue():
    return cl.current_queue()


@pytest.fixture(scope="session")
def _queue_like_a_gpu():
    """One for all tests, so that they share its kernels."""
    default = cl.current_queue()
    if default.device.is_cpu and "Portable" in default.device.platform.name:
        pytest.skip("PoCL miscompiles the GPU's scan, whose barriers are conditional")
    queue = cl.Queue(default.context, default.device)
    stream = stream_for(queue)
    if stream.traits.is_cpu:
        size = min(64, stream.traits.wide_group_size)
        stream.traits = dataclasses.replace(
            stream.traits,
            is_cpu=False,
            uses_host_libraries=False,
            vectorises_loops=False,
            compute_units=4,
            group_size=size,
            wide_group_size=size,
            local_bytes=min(32 << 10, stream.traits.local_bytes),
        )
    return queue


@pytest.fixture
def device_kernels(_queue_like_a_gpu):
    """Make a queue current that runs a GPU's kernels, and never NumPy's libraries."""
    with cl.use(_queue_like_a_gpu):
        yield _queue_like_a_gpu
    state_of(_queue_like_a_gpu).is_shared = False


@pytest.fixture(params=["default", "device_kernels"])
def either_path(request):
    """The current queue: the default one, and then on a CPU that of `device_kernels`."""
    if request.param == "default":
        return cl.current_queue()
    if not stream_for(None).traits.is_cpu:
        pytest.skip("the default queue has run a GPU's kernels")
    return request.getfixturevalue("device_kernels")


@pytest.fixture
def device(queue):
    return queue.device


@pytest.fixture
def context(queue):
    return queue.context


@pytest.fixture(params=["float32", "float64"])
def real(request, device):
    if request.param == "float64" and not device.has_fp64:
        pytest.skip("the device has no fp64")
    return np.dtype(request.param)


@pytest.fixture(scope="session")
def small():
    """Whether the device is a simulator, which can only manage small sizes."""
    return "Oclgrind" in cl.current_queue().device.platform.name


@pytest.fixture(scope="session")
def matrices():
    folder = Path(os.environ.get("PYOCL_TEST_MATRICES", ROOT.parent / "shared" / "matrices"))
    if not folder.is_dir():
        pytest.skip("no matrices folder; set PYOCL_TEST_MATRICES")
    return folder


@pytest.fixture
def run_python(tmp_path):
    """Run code that could crash or hang in a process of its own, and return what it printed."""

    def run(code, *, timeout=120, **environment):
        script = tmp_path / "script.py"
        search_path = [str(Path(cl.__file__).parent.parent), os.environ.get("PYTHONPATH", "")]
        variables = {"PYTHONPATH": os.pathsep.join(filter(None, search_path))}
        variables = {**os.environ, **variables, **environment}
        preamble = "import numpy as np\nimport pyocl as cl"
        if variables.get("PYOCL_TEST_CALLS"):
            preamble += f"; __import__('runpy').run_path({COUNT_CALLS!r})"
        script.write_text(f"{preamble}\n{textwrap.dedent(code)}")
        done = subprocess.run(
            [sys.executable, str(script)],
            env={name: str(value) for name, value in variables.items() if value is not None},
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        sys.stderr.write(done.stderr)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def poisoned_heap():
    """With these variables glibc overwrites what is freed, so a use after free tends to crash."""
    return {"MALLOC_PERTURB_": 165, "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}


def build_fake_driver(tmp_path_factory, *options):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    library = tmp_path_factory.mktemp("driver") / "fake_driver.so"
    command = ["cc", "-shared", "-fPIC", "-pthread", "-iquote", ROOT / "cl_headers", "-o", library]
    # Two builds may share a process, and must not call each other.
    command.append("-Wl,-Bsymbolic")
    subprocess.run([*command, ROOT / "tests" / "fake_driver" / "driver.c", *options], check=True)
    return library


@pytest.fixture(scope="session")
def fake_driver(tmp_path_factory):
    return build_fake_driver(tmp_path_factory)


@pytest.fixture(scope="session")
def fake_framework(tmp_path_factory):
    return build_fake_driver(tmp_path_factory, "-DFRAMEWORK")


@pytest.fixture
def run_on_fake(run_python, fake_driver, tmp_path):
    """Run code with the fake driver's ``device``. ``fake(name)`` is one of its variables."""
    preamble = f"""
        import ctypes
        [device] = cl.devices("accelerator")
        def fake(name):
            return ctypes.c_int.in_dll(ctypes.CDLL({str(fake_driver)!r}), "fake_" + name)
    """
    alone = {"PYOCL_SYSTEM_ONLY": 1, "OCL_ICD_VENDORS": f"{tmp_path}/", "PYOCL_DEVICE": None}
    alone["OCL_ICD_FILENAMES"] = None

    def run(code):
        script = textwrap.dedent(preamble) + textwrap.dedent(code)
        return run_python(script, PYOCL_DRIVERS=fake_driver, **alone)

    return run

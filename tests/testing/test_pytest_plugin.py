"""The pytest plugin, run by pytest on a user's test files."""

import os
import re
import textwrap
from pathlib import Path

import pytest
from paths import ROOT

import pyocl as cl
from pyocl._core.queues.current import default
from pyocl.testing._runner import unique_ids

pytest_plugins = ["pytester"]

PLUGIN = ("-p", "pyocl.testing", "-p", "no:cacheprovider", "--strict-markers", "-W", "error")
PAGE = ROOT / "docs" / "testing.md"


@pytest.fixture(autouse=True)
def plain_pytest(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTHONPATH", str(Path(cl.__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)


@pytest.fixture
def run(pytester, monkeypatch, device):
    """Run tests in this process, on the suite's device. Gives each test's outcomes and text."""
    monkeypatch.setenv("PYOCL_DEVICE", str(cl.devices().index(device)))
    # pytester unloads the modules that a run imports, and these must stay the same objects.
    import pyocl.array
    import pyocl.testing._runner  # noqa: F401

    def run(source, *arguments):
        pytester.makepyfile(f"import pytest, pyocl as cl\n{textwrap.dedent(source)}")
        outcomes, texts = {}, {}
        for report in pytester.inline_run(*PLUGIN, *arguments).getreports(
            "pytest_runtest_logreport"
        ):
            name = re.search(r"::(\w+)(\[.*)?$", report.nodeid)[1]
            if report.when == "call" or not report.passed:
                outcome = "error" if report.failed and report.when != "call" else report.outcome
                outcomes[name] = f"{outcomes.get(name, '')} {outcome}".strip()
                texts[name] = report.longreprtext
        return outcomes, texts

    return run


@pytest.fixture
def with_fakes(pytester, monkeypatch, fake_driver, tmp_path):
    """Run pytest in a process that has the suite's drivers and two fake ones."""
    cl.devices()  # the search happens once, and this process must not find the fakes
    twin = tmp_path / "twin.so"
    twin.write_bytes(fake_driver.read_bytes())
    monkeypatch.setenv("PYOCL_DRIVERS", f"{fake_driver}:{twin}")
    monkeypatch.delenv("PYOCL_DEVICE", raising=False)
    return lambda *arguments: pytester.runpytest_subprocess(*PLUGIN, "-v", *arguments, timeout=120)


EVERY_DEVICE = """
    import pytest, pyocl as cl

    @pytest.fixture(scope="module")
    def shared(cl_device):
        return cl.Buffer(4)

    @pytest.fixture(autouse=True)
    def early():
        queue = cl.current_queue()
        yield queue
        assert cl.current_queue() == queue

    def test_device(early, shared, cl_device):
        assert early.device == cl_device and shared.context == early.context

    def test_queue(cl_queue):
        assert cl_queue == cl.current_queue()
"""


def passed_ids(result, test):
    lines = [line for line in result.outlines if "PASSED" in line]
    return [found[1] for line in lines if (found := re.search(rf"::{test}\[(.*?)\]", line))]


def test_every_device_gets_every_test_under_the_same_id_on_each_worker(pytester, with_fakes):
    pytester.makepyfile(EVERY_DEVICE)
    result = with_fakes("-p", "xdist.plugin", "-n", "2")
    count = sum("llvmpipe" not in each.name for each in cl.devices()) + 2
    result.assert_outcomes(passed=2 * count)
    ids = set(passed_ids(result, "test_device"))
    assert len(ids) == count and ids == set(passed_ids(result, "test_queue"))
    assert len({name for name in ids if name.startswith("fake")}) == 2


def test_the_option_narrows_and_beats_the_variable(pytester, with_fakes, monkeypatch):
    pytester.makepyfile(EVERY_DEVICE)
    monkeypatch.setenv("PYOCL_DEVICE", "0")
    result = with_fakes("--pyocl-device", "fake", "--pyocl-device=FAKE")
    result.assert_outcomes(passed=4)
    assert [name[:4] + name[-2:] for name in passed_ids(result, "test_queue")] == [
        "fake.0",
        "fake.1",
    ]


def test_a_queue_that_stays_broken_is_charged_to_the_test_that_broke_it(run):
    outcomes, texts = run("""
        def fail(self, timeout=None):
            raise cl.OutOfResources("out of bounds")

        @pytest.fixture(scope="module")
        def patch():
            with pytest.MonkeyPatch.context() as patch:
                yield patch

        def test_culprit(cl_queue, patch):
            patch.setattr(cl.Queue, "finish", fail)

        def test_next(cl_queue): ...
        def test_without(): ...
    """)
    assert outcomes == {"test_culprit": "failed", "test_next": "error", "test_without": "passed"}
    assert "OutOfResources: out of bounds" in texts["test_culprit"]
    assert "has not worked since" in texts["test_next"] and "test_culprit" in texts["test_next"]


def test_pending_commands_are_charged_to_their_own_test(run):
    outcomes, texts = run("""
        kept = []

        def held(queue):
            go = cl.UserEvent()
            queue.marker(wait_for=go)
            return go

        @pytest.fixture
        def late(cl_queue):
            go = held(cl_queue)
            yield
            go.complete()

        @pytest.fixture
        def untidy(cl_queue):
            yield
            held(cl_queue).fail()

        def test_failed(cl_queue):
            for go in held(cl_queue), held(cl_queue):
                go.fail()
        def test_clean_1(cl_queue): cl_queue.finish(30)
        def test_dropped(cl_queue): held(cl_queue)
        def test_clean_2(cl_queue): cl_queue.finish(30)
        def test_never_set(cl_queue): kept.append(held(cl_queue))
        def test_clean_3(cl_queue): cl_queue.finish(30)
        def test_raises_first(cl_queue):
            go = held(cl_queue)
            raise KeyError
        def test_clean_4(cl_queue): cl_queue.finish(30)
        def test_in_teardown(untidy): ...
        def test_set_in_teardown(late): ...
        def test_seen(cl_queue):
            held(cl_queue).fail()
            with pytest.raises(cl.Error):
                cl_queue.finish()
    """)
    assert {name: each for name, each in outcomes.items() if each != "passed"} == {
        "test_failed": "failed",
        "test_dropped": "failed",
        "test_never_set": "passed error",
        "test_raises_first": "failed",
        "test_in_teardown": "passed error",
    }
    assert len(outcomes) == 11
    assert "did not wait for" in texts["test_failed"] and "complete()" in texts["test_never_set"]


UNSUPPORTED = """
    def lack():
        raise cl.UnsupportedError("no pipes")

    @pytest.fixture(scope="module")
    def pipe(cl_device): lack()

    def test_plain(cl_device): lack()
    def test_no_device(): lack()
    @pytest.mark.pyocl_skip_unsupported
    def test_marked(cl_device): lack()
    @pytest.mark.pyocl_skip_unsupported
    def test_in_fixture(pipe): ...
    @pytest.mark.pyocl_skip_unsupported
    def test_other_error(cl_device): raise cl.InvalidValue
    @pytest.mark.pyocl_skip_unsupported(False)
    def test_required(cl_device): lack()
"""


@pytest.mark.parametrize("everywhere", [False, True])
def test_unsupported_features_skip_only_on_request(run, everywhere):
    outcomes, texts = run(UNSUPPORTED, "-o", f"pyocl_skip_unsupported={everywhere}")
    skipped = {"test_marked", "test_in_fixture", *(["test_plain"] if everywhere else [])}
    assert outcomes == {name: "skipped" if name in skipped else "failed" for name in outcomes}
    assert len(outcomes) == 6 and "no pipes" in texts["test_marked"]


def test_the_device_is_current_only_during_its_tests(run):
    with cl.use(cl.Queue(profiling=True)):
        outcomes, _ = run("""
            def test_with(cl_device): assert not cl.current_queue().profiling
            def test_without(): assert cl.current_queue().profiling
            @pytest.mark.skip
            def test_skipped(cl_device): ...
        """)
        assert cl.current_queue().profiling
    assert outcomes == {"test_with": "passed", "test_without": "passed", "test_skipped": "skipped"}


def test_a_release_in_one_test_does_not_reach_the_next(run):
    outcomes, _ = run("""
        def test_releases(cl_device, cl_queue):
            with cl_device, cl_queue: ...
        def test_again(cl_device, cl_queue):
            with cl_device, cl_queue: ...
        def test_next(cl_device, cl_queue):
            assert cl_queue == cl.current_queue() and cl_queue.device == cl_device
            assert cl.asarray([7], "int32", queue=cl_queue).get() == 7
    """)
    assert list(outcomes.values()) == ["passed"] * 3


def test_threads_get_the_tests_device_and_only_meanwhile(run):
    former, default[0] = default[0], cl.Queue(profiling=True)
    try:
        outcomes, _ = run("""
            from concurrent.futures import ThreadPoolExecutor
            def in_thread():
                with ThreadPoolExecutor() as pool: return pool.submit(cl.current_queue).result()
            def test_with(cl_queue): assert in_thread() == cl_queue
            def test_without(): assert in_thread().profiling
        """)
    finally:
        default[0] = former
    assert outcomes == {"test_with": "passed", "test_without": "passed"}


def test_a_projects_own_fixtures_of_those_names_are_left_alone(run):
    outcomes, _ = run("""
        @pytest.fixture
        def cl_device(): return "mine"
        def test_own(cl_device, request): assert request.node.name == "test_own"
    """)
    assert outcomes == {"test_own": "passed"}


def test_asking_too_late_is_explained(run):
    _, texts = run('def test_late(request): request.getfixturevalue("cl_queue")')
    assert "must be arguments" in texts["test_late"]


def test_a_wish_that_matches_nothing_lists_the_devices(run, device):
    outcomes, texts = run("def test_it(cl_queue): ...", "--pyocl-device", "abacus")
    assert outcomes == {"test_it": "error"}
    assert "--pyocl-device='abacus'" in texts["test_it"] and device.name in texts["test_it"]


def test_without_a_driver_only_its_tests_are_errors(pytester, monkeypatch, tmp_path):
    monkeypatch.setenv("PYOCL_SYSTEM_ONLY", "1")
    monkeypatch.setenv("OCL_ICD_VENDORS", f"{tmp_path}/")
    for name in ("PYOCL_DRIVERS", "OCL_ICD_FILENAMES"):
        monkeypatch.delenv(name, raising=False)
    pytester.makepyfile("def test_it(cl_queue): ...\ndef test_other(): ...")
    result = pytester.runpytest_subprocess(*PLUGIN, timeout=120)
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["*test_it?no-device?*", "no OpenCL device was found*", "Install*"])


def test_a_run_that_asks_for_no_device_loads_next_to_nothing(pytester):
    pytester.makepyfile("""
        import sys
        def test_it():
            assert "pyocl.testing" in sys.modules
            assert not {"numpy", "pyocl._core", "pyocl.testing._runner"} & set(sys.modules)
    """)
    pytester.runpytest_subprocess(*PLUGIN, timeout=120).assert_outcomes(passed=1)


def the_manuals_tests():
    return "\n".join(re.findall(r"^```python\n(.*?)^```$", PAGE.read_text("utf-8"), re.M | re.S))


@pytest.mark.thorough
def test_kernels_run_on_all_installed_drivers_at_once(pytester, monkeypatch, run_python):
    for name in ("OCL_ICD_VENDORS", "PYOCL_SYSTEM_ONLY", "PYOCL_DEVICE"):
        monkeypatch.delenv(name, raising=False)
    pytester.makepyfile(the_manuals_tests())
    result = pytester.runpytest_subprocess(*PLUGIN, "-v", timeout=120)
    assert result.ret == 0
    assert len(set(passed_ids(result, "test_twice"))) == int(run_python("print(len(cl.devices()))"))


def test_the_manuals_tests_pass(run):
    outcomes, _ = run(the_manuals_tests())
    assert outcomes["test_twice"] == "passed" and set(outcomes.values()) <= {"passed", "skipped"}


def test_ids_are_short_plain_and_unique():
    h100 = ("NVIDIA CUDA", "NVIDIA H100 80GB HBM3")
    xeon = "Intel(R) Xeon(R) Platinum 8481C CPU @ 2.70GHz"
    names = [
        h100,
        ("Intel(R) OpenCL", xeon),
        h100,
        ("pocl", f"cpu-skylake-avx512-{xeon}"),
        ("rusticl", "llvmpipe (LLVM 15.0.6, 256 bits)"),
        ("", "[図]"),
    ]
    assert unique_ids(names) == [
        "nvidia-h100-80gb-hbm3.0",
        "intel-xeon-platinum-8481c",
        "nvidia-h100-80gb-hbm3.1",
        "pocl-skylake-avx512-intel-xeon-platinum",
        "rusticl-llvmpipe",
        "device",
    ]

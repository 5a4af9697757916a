"""The workarounds for drivers that the suite cannot run on. The fake driver takes their names."""

import pytest

INTEL_GPU, AMD = "Intel(R) OpenCL Graphics", "AMD Accelerated Parallel Processing"


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    monkeypatch.setenv("PYOCL_CACHE_SIZE", "0")


def test_every_kind_of_wait_ends_after_a_reset(run_on_fake, monkeypatch):
    monkeypatch.setenv("FAKE_NAME", INTEL_GPU)
    run_on_fake("""
        import threading, time, pytest
        queue = cl.Queue(cl.Context(device))
        fake("is_reset").value = 1
        polled, awaited, watched = (queue.marker() for _ in range(3))
        deadline = time.monotonic() + 20
        while not polled.done:
            assert time.monotonic() < deadline
            time.sleep(0.001)
        assert polled.status < 0
        with pytest.raises(cl.OutOfResources):
            awaited.wait(20)
        called = threading.Event()
        watched.add_callback(lambda event: called.set())
        assert called.wait(20)
        with pytest.raises(cl.OutOfResources):
            queue.finish(20)
    """)


@pytest.mark.parametrize("name", [INTEL_GPU, AMD])
def test_dropping_an_object_does_not_wait_for_its_release(run_on_fake, monkeypatch, name):
    monkeypatch.setenv("FAKE_NAME", name)
    run_on_fake("""
        import threading
        from pyocl._core.base import releases
        context, held = cl.Context(device), fake("releases_held")
        other = cl.Queue(context)
        before = fake("references").value
        objects = [cl.Queue(context), cl.Buffer(64, context=context)]
        held.value = 1
        dropper = threading.Thread(target=objects.clear)
        dropper.start()
        dropper.join(20)
        has_waited = dropper.is_alive()
        other.marker().wait(20)
        held.value = 0
        assert not has_waited
        assert releases.settle(20) and fake("references").value == before
    """)


def test_a_platform_that_is_newer_than_the_headers(run_on_fake, monkeypatch):
    monkeypatch.setenv("FAKE_VERSION", "OpenCL 3.1 Fake")
    run_on_fake("""
        assert device.platform.version.startswith("OpenCL 3.1")
        with cl.use(queue := cl.Queue(cl.Context(device))):
            scale = cl.Program("kernel void scale(float a, global float *x) {}").scale.clone()
            scale(2, cl.SVM(4, "float32"), global_size=4).wait()
            assert cl.asarray([1, 2]).get().tolist() == [1, 2]
    """)


def test_apples_framework_and_a_driver_beside_it(run_python, fake_framework, fake_driver, tmp_path):
    (vendors := tmp_path / "etc/OpenCL/vendors").mkdir(parents=True)
    (vendors / "beside.icd").write_text(str(fake_driver))
    code = f"""
        import ctypes, math, pathlib
        from pyocl._core.devices import discovery
        discovery.LOADER, discovery.OTHER_PREFIXES = {str(fake_framework)!r}, [{str(tmp_path)!r}]
        discovery.driver_list = lambda: pathlib.Path({str(tmp_path)!r})
        ctypes.CDLL(discovery.LOADER, ctypes.RTLD_GLOBAL)  # for mach_timebase_info
        apple, beside = cl.devices()
        assert (apple.platform.name, beside.platform.name) == ("Apple", "Fake")
        for device, tick in (apple, 125 / 3), (beside, 1):
            with cl.use(queue := cl.Queue(cl.Context(device), profiling=True)):
                scale = cl.Program("kernel void scale(float a, global float *x) {{}}").scale
                with cl.profile(show=False) as profile:
                    event = scale(2, cl.Buffer(64), global_size=4)
                [launch] = [each for each in profile.records if each.kind == "kernel"]
                for seconds in event.duration, launch.seconds:  # the fake's commands take a tick
                    assert math.isclose(seconds * 1e9, tick, rel_tol=0.03)
    """
    run_python(code, PYOCL_SYSTEM_ONLY=1, OCL_ICD_VENDORS=None, PYOCL_DEVICE=None)

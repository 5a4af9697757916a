"""What no real driver here does on demand."""

import pytest


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    monkeypatch.setenv("PYOCL_CACHE_SIZE", "0")


def test_builds_that_really_are_asynchronous(run_on_fake):
    run_on_fake("""
        from concurrent.futures import wait
        context, held = cl.Context(device), fake("builds_held")
        held.value = 1
        good, bad = (cl.Program.in_background(text, context=context) for text in ("", "#error"))
        assert not wait([good, bad], timeout=0.1).done
        held.value = 0
        assert good.result(30).build_info().status is cl.BuildStatus.SUCCESS
        assert bad.exception(30).log == "the fake log"
    """)


def test_a_build_leaks_nothing_whichever_call_fails(run_on_fake):
    run_on_fake("""
        import gc, itertools
        context, countdown = cl.Context(device), fake("calls_to_fault")
        cl.Program("", context=context)
        before = fake("references").value
        for turn in itertools.count(1):
            countdown.value = turn
            try:
                cl.Program("#error", context=context)
            except cl.Error as error:
                expected = cl.BuildError if countdown.value else cl.OutOfHostMemory
                assert isinstance(error, expected), error
            gc.collect()
            assert fake("references").value == before, turn
            if countdown.value:
                break
        assert turn > 4
    """)


def test_built_in_kernels(run_on_fake):
    output = run_on_fake("""
        program = cl.Program.from_builtin_kernels("fake.idle", context=cl.Context(device))
        assert list(program.kernels) == ["fake.idle"] and program.devices == [device]
        try:
            program.kernels["fake.idle"](cl.NULL, global_size=1)
        except cl.KernelArgInfoNotAvailable as error:
            print(error)
    """)
    assert 'declarations="kernel void fake_idle(...);"' in output


def test_context_errors_reach_their_callback(run_on_fake):
    printed = run_on_fake("""
        import queue
        heard = queue.Queue()
        context = cl.Context(device, on_error=heard.put)
        print(heard.get(timeout=30))
    """)
    assert printed == "the fake's complaint\n"

"""Objects are created, used, released and dropped in random order: see stress/world.py."""

import textwrap

import numpy as np
import pytest
from paths import ROOT

import pyocl as cl

FOLDER = str(ROOT / "tests" / "stress")
PREAMBLE = f"""
    import faulthandler, gc, os, random, sys, threading
    faulthandler.enable()
    sys.path.insert(0, {FOLDER!r})
    from world import STEPS, World, new_data, new_kernel, new_queue
    unheard = []
    threading.excepthook = sys.unraisablehook = lambda report, note=unheard.append: note(
        report.exc_value)
    world = World()
    def begin():
        world.items.clear()
        for seed, step in enumerate([new_queue, new_kernel, new_data, new_data, new_data]):
            world.take(step, seed)
    gc.freeze()  # or each collection would walk all of NumPy
"""
ENDING = """
    if unheard:
        raise unheard[0]
    print(world.checks, world.refusals)
"""


@pytest.fixture
def stress(run_python, poisoned_heap):
    def run(code):
        script = "".join(map(textwrap.dedent, (PREAMBLE, code, ENDING)))
        printed = run_python(script, timeout=150, **poisoned_heap)
        checks, refusals = map(int, printed.split())
        assert checks > 100 and refusals > 10

    return run


def test_state_machine(stress):
    stress("""
        from hypothesis import HealthCheck, Phase, settings, stateful, strategies as st

        class Machine(stateful.RuleBasedStateMachine):
            @stateful.initialize()
            def start(self):
                begin()

            @stateful.rule(step=st.sampled_from(STEPS), seed=st.integers(0, 2**16))
            def take(self, step, seed):
                world.take(step, seed)

            def teardown(self):
                world.check_all()

        stateful.run_state_machine_as_test(Machine, settings=settings(
            derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck),
            max_examples=20, stateful_step_count=100, phases=[Phase.generate],
        ))
    """)


def test_eight_threads(stress):
    """All threads draw on one set of objects, so each releases what the others are using."""
    stress("""
        def work(chance):
            for _ in range(300):
                world.take(chance.choice(STEPS), chance.getrandbits(32))

        begin()
        sys.setswitchinterval(1e-5)
        threads = [threading.Thread(target=work, args=[random.Random(seed)]) for seed in range(8)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        world.check_all()
    """)


def test_fusion_under_threads_interrupts_and_little_memory(run_python, device):
    """The other steps take a hundred builds, so they are left to long runs."""
    if "Intel" not in device.platform.name:
        pytest.skip("needs a driver that builds quickly")
    script = f"""
        import sys
        sys.path.insert(0, {FOLDER!r})
        import disturbed, numerics
        unheard = disturbed.prepare()
        counts = disturbed.run(3, 120, numerics.FUSION)
        assert not unheard, unheard
        assert counts["checks"] > 20 and counts["OutOfMemory"], counts
    """
    run_python(script, timeout=150)


def test_failing_user_events(run_python, poisoned_heap):
    script = f"""
        import sys
        sys.path.insert(0, {FOLDER!r})
        from failures import Trial
        print(sum(Trial(seed).run() for seed in [*range(100), 2067]))  # the last upset Oclgrind
    """
    assert int(run_python(script, **poisoned_heap)) > 50


def test_a_user_event_that_fails_just_as_a_kernel_ends(run_python, small):
    script = f"""
        import contextlib, sys
        sys.path.insert(0, {FOLDER!r})
        from failures import BEHIND, first_of, program, zeros
        queue, flag, counter = cl.current_queue(), zeros(), zeros()
        for steps in range(0, 30_000, {30_000 if small else 15}):
            gate = cl.UserEvent()
            program.slow(flag, steps, global_size=1)
            program.count(counter, global_size=1, wait_for=gate)
            gate.fail()
            with contextlib.suppress(BEHIND):
                queue.finish()
        print(first_of(counter, queue))
    """
    assert run_python(script) == "0\n"


def test_user_events_fail_while_other_threads_enqueue(run_python, small):
    script = f"""
        import concurrent.futures, contextlib, sys
        sys.path.insert(0, {FOLDER!r})
        from failures import BEHIND, first_of, program, zeros
        queue, counter = cl.current_queue(), zeros()
        # PoCL 3 may touch any of them, as the guarantees say.
        kept = []
        def work(_):
            own, spare = cl.Queue(), zeros()
            for _ in range({20 if small else 200}):
                with contextlib.suppress(BEHIND), cl.UserEvent() as gate:
                    kept.append(program.count(spare, global_size=1, queue=queue))
                    kept.append(program.count(counter, global_size=1, queue=queue, wait_for=gate))
                    kept.append(queue.marker())
                    kept.append(own.marker(kept[-1]))
                    gate.fail()
                    own.finish()
                with contextlib.suppress(BEHIND):
                    queue.finish()
        with concurrent.futures.ThreadPoolExecutor(3) as threads:
            list(threads.map(work, range(3)))
        print(first_of(counter, queue))
    """
    assert run_python(script) == "0\n"


def test_mapped_svm_does_not_hold_up_arrays():
    try:
        svm = cl.SVM(4, "int32")
    except cl.UnsupportedError as error:
        pytest.skip(str(error))
    with svm.map():
        assert cl.asarray(np.int32([1, 2]))[::-1].copy().get().tolist() == [2, 1]

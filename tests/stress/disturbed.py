"""The steps of world.py and numerics.py, under threads, Ctrl-C and allocations that fail.

For a long run: ``python disturbed.py 0 500``. The seed also chooses the disturbances.
"""

import argparse
import collections
import faulthandler
import gc
import random
import signal
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

import numerics
import world

import pyocl as cl
from pyocl._core.memory.pressure import MemoryUsage

# An interrupt there would leave a user event unset, and the queue waiting for ever.
OBJECT_STEPS = [step for step in world.STEPS if step is not world.behind_user_event]
armed = threading.local()
real_retrying = MemoryUsage.retrying


def interrupt(*_):
    if getattr(armed, "for_interrupt", False):
        armed.for_interrupt = False
        armed.was_interrupted = True
        raise KeyboardInterrupt


def retrying(usage, nbytes, attempt):
    """Have the driver refuse some allocations, and most of those again after the clean-up."""
    refusals = armed.refusals() if getattr(armed, "refusals", None) else 0
    verdicts = iter([True] * refusals)

    def refused():
        if next(verdicts, False):
            raise cl.OutOfMemory
        return attempt()

    return real_retrying(usage, nbytes, refused)


def take_disturbed(step, chance, interrupts, is_short_of_memory):
    """Return the name of the error that has ended the step, if any."""
    armed.was_interrupted = False
    if is_short_of_memory and chance.random() < 0.3:
        draws = random.Random(chance.random())
        armed.refusals = lambda: draws.choices([0, 1, 2], [12, 1, 2])[0]
    try:
        try:
            if interrupts and chance.random() < 0.4:
                armed.for_interrupt = True
                signal.setitimer(signal.ITIMER_REAL, 10 ** chance.uniform(-5, -2))
            step()
        finally:
            armed.for_interrupt, armed.refusals = False, None
    except (KeyboardInterrupt, cl.OutOfMemory) as error:
        return type(error).__name__
    assert not armed.was_interrupted, "an interrupt was swallowed"
    return None


def run(seed, length, steps=numerics.STEPS):
    """Return the counts of steps, of the errors that ended them, and of checks."""
    threads, is_short_of_memory = (1, 3)[seed & 1], bool(seed & 2)
    queue, results = cl.Queue(), []
    pool = cl.memory_pool(queue)
    if is_short_of_memory:
        pool.idle_limit = (0, 8192)[seed >> 2 & 1]

    def work(thread):
        chance, counts = random.Random(f"{seed} {thread}"), collections.Counter()
        interrupts = thread == 0 and hasattr(signal, "setitimer")
        objects, arrays = world.World(), numerics.Numerics(results)
        with cl.use(queue):
            for _ in range(length):
                draws = chance.getrandbits(32)
                if chance.random() < 0.25:
                    step = partial(objects.take, chance.choice(OBJECT_STEPS), draws)
                else:
                    step = partial(arrays.take, chance.choice(steps), random.Random(draws))
                counts["steps"] += 1
                if error := take_disturbed(step, chance, interrupts, is_short_of_memory):
                    counts[error] += 1
                    objects.recover()
                    arrays.recover()
            objects.check_all()
            arrays.check_all()
        return counts + collections.Counter(checks=objects.checks + arrays.checks)

    with mock.patch.object(MemoryUsage, "retrying", retrying), ThreadPoolExecutor(2) as others:
        futures = [others.submit(work, thread) for thread in range(1, threads)]
        return sum([work(0), *(future.result() for future in futures)], collections.Counter())


def prepare():
    """Return the list that collects what is raised in finalizers and on the library's threads."""
    faulthandler.enable()
    if hasattr(signal, "setitimer"):
        signal.signal(signal.SIGALRM, interrupt)
    sys.setswitchinterval(1e-5)
    unheard = []
    threading.excepthook = sys.unraisablehook = lambda report, note=unheard.append: note(
        report.exc_value
    )
    gc.freeze()  # or each collection would walk all of NumPy
    return unheard


def main():
    parser = argparse.ArgumentParser(description="Run a range of seeds.")
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int, help="the seed after the last")
    parser.add_argument("--steps", type=int, default=500, help="for each thread")
    options, unheard, failed = parser.parse_args(), prepare(), []
    for seed in range(options.first, options.stop):
        faulthandler.dump_traceback_later(600, exit=True)
        try:
            print(f"seed {seed}: {dict(run(seed, options.steps))}", flush=True)
            if unheard:
                raise AssertionError("an error was raised where nobody hears it") from unheard[0]
        except Exception:
            print(f"seed {seed} failed: {traceback.format_exc()}", flush=True)
            failed.append(seed)
            unheard.clear()
    return f"failed seeds: {failed}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())

"""Releases that NVIDIA's driver survives only in a certain order."""

import textwrap

import pytest

PREAMBLE = """
    import faulthandler, gc, itertools, time
    from pyocl._core.base import releases; from pyocl._core.devices import quirks
    faulthandler.enable()
    named = quirks.named
    quirks.named = lambda name: named(name)._replace(
        waits_for_device=True, tangles_sub_buffers=True)
    queue = cl.current_queue()
    step = max(queue.device.mem_base_addr_align // 8, 4)
    program = cl.Program("kernel void add(global int *x) { x[get_global_id(0)] += 1; }")

    def watch(thing, note):
        reference = thing._held()
        kind = reference.kind
        reference.kind = kind._replace(release=lambda it: (note(), kind.release(it)))

    def used_parts(spans, gone):
        whole = cl.Buffer(8 * step)
        queue.fill(whole, 0)
        parts = [whole.sub_buffer(start * step, (end - start) * step) for start, end in spans]
        for index, part in enumerate(parts):
            program.add(part, global_size=part.nbytes // 4)
            queue.finish()
            watch(part, lambda index=index: gone.append(index))
        return parts
"""


@pytest.fixture
def run(run_python, poisoned_heap):
    return lambda code: run_python(
        textwrap.dedent(PREAMBLE) + textwrap.dedent(code), **poisoned_heap
    )


def test_of_overlapping_sub_buffers_the_newer_goes_first(run):
    run("""
        for spans in [(1, 4), (2, 4)], [(2, 3), (1, 4)], [(1, 3), (1, 3)], [(3, 5), (4, 8), (1, 6)]:
            expected = list(range(len(spans)))[::-1]
            for order in itertools.permutations(expected):
                parts = used_parts(spans, gone := [])
                for index in order:
                    parts[index].release()
                    releases.settle()
                assert gone == expected, (spans, order, gone)
            parts = used_parts(spans, gone := [])
            parts.append(parts)
            del parts
            gc.collect()
            releases.settle()
            assert gone == expected, (spans, "collected", gone)
    """)


def test_no_sub_buffer_is_held_without_need(run):
    run("""
        parts = used_parts([(1, 2), (2, 3)], gone := [])
        parts[0].release()
        releases.settle()
        assert gone == [0], gone
        whole = cl.Buffer(2 * step)
        for _ in range(2000):
            whole.sub_buffer(step, step)
            assert len(whole._held().state.siblings.members) <= 256
    """)


@pytest.mark.thorough
def test_overlapping_sub_buffers_survive_any_order_of_use_and_release(run):
    run("""
        import random
        chance = random.Random(0)
        for _ in range(60):
            whole, model, parts = cl.Buffer(12 * step), np.zeros(3 * step, "int32"), []
            queue.fill(whole, 0)
            for _ in range(24):
                if not parts or chance.random() < 0.4:
                    start = chance.randrange(12)
                    length = chance.randint(1, 12 - start)
                    parts.append(whole.sub_buffer(start * step, length * step))
                elif chance.random() < 0.3:
                    del parts[chance.randrange(len(parts))]
                else:
                    part = chance.choice(parts)
                    program.add(part, global_size=part.nbytes // 4)
                    model[part.offset // 4 :][: part.nbytes // 4] += 1
            queue.read(whole, found := np.empty_like(model))
            assert (found == model).all()
        releases.settle()
    """)


def test_a_kernel_outlasts_its_launches(run, small):
    run(f"""
        data, states = cl.Buffer(1 << 16), []
        for _ in range(20):
            kernel = program.add.clone()
            for _ in range(5):
                event = kernel(data, global_size={64 if small else 1 << 14})
            watch(kernel, lambda: states.append(event.status))
            kernel.release()
            releases.settle()
        assert states == [0] * 20, states
    """)


def test_threads_that_settle_at_once_all_return(run):
    run("""
        from concurrent.futures import ThreadPoolExecutor
        def work(_):
            cl.Buffer(4).release()
            return releases.settle()
        with ThreadPoolExecutor(8) as pool:
            assert all(pool.map(work, range(200)))
    """)


def test_launches_wait_for_a_release_and_cannot_put_it_off_for_ever(run):
    run("""
        data, launches, got_in = cl.Buffer(4), [], []

        def note():
            before = len(launches)
            time.sleep(0.01)
            got_in.append(len(launches) - before)

        for count in range(9):
            watch(dropped := cl.Buffer(4), note)
            del dropped
            while len(got_in) == count:
                launches.append(program.add(data, global_size=1).wait())
        # One may have been under way, and on a loaded machine a hold can lapse.
        assert sorted(got_in)[4] <= 1, got_in
    """)


def test_a_release_asks_only_the_queues_with_new_commands(run):
    run("""
        from pyocl._core.base import release_order
        data, many, asked = cl.Buffer(4), [cl.Queue() for _ in range(30)], []
        drains = release_order.drains
        release_order.drains = lambda queue, *rest: (asked.append(queue), drains(queue, *rest))[1]
        for _ in range(3):
            asked.clear()
            event = program.add(data, global_size=1, queue=many[7])
            cl.Buffer(4).release()
            releases.settle()
        assert event.done and many[7].int_ptr in asked and len(asked) < 5, asked
    """)

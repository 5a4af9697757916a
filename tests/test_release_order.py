"""Releases that NVIDIA's driver survives only in a certain order."""

import textwrap

import pytest

POISONED_HEAP = {"MALLOC_PERTURB_": 165, "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}

PREAMBLE = """
    import faulthandler, gc, itertools, time
    from pyocl._core import quirks, releases
    faulthandler.enable()
    named = quirks.named
    quirks.named = lambda name: named(name)._replace(
        waits_for_device=True, forgets_kernels=True, tangles_sub_buffers=True)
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
def run(run_python):
    return lambda code: run_python(
        textwrap.dedent(PREAMBLE) + textwrap.dedent(code), **POISONED_HEAP
    )


def test_overlapping_sub_buffers_go_inside_out(run):
    run("""
        for spans, expected in [
            ([(1, 4), (2, 4)], [1, 0]),
            ([(0, 4), (0, 1)], [1, 0]),
            ([(2, 3), (1, 4)], [0, 1]),
            ([(1, 3), (2, 4)], [1, 0]),
            ([(1, 8), (3, 4), (2, 6)], [1, 2, 0]),
        ]:
            for order in itertools.permutations(range(len(spans))):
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
        for spans in [(1, 2), (2, 3)], [(1, 3), (1, 3)], [(2, 3), (1, 4)]:
            parts = used_parts(spans, gone := [])
            parts[0].release()
            releases.settle()
            assert gone == [0], (spans, gone)
        for order in itertools.permutations(range(3)):  # each should outlast another
            parts = used_parts([(3, 5), (4, 8), (1, 6)], gone := [])
            for index in order:
                parts[index].release()
            releases.settle()
            assert sorted(gone) == [0, 1, 2], (order, gone)
    """)


def test_a_kernel_outlasts_its_launches(run):
    run("""
        data, states = cl.Buffer(1 << 16), []
        for _ in range(20):
            kernel = program.add.clone()
            for _ in range(5):
                event = kernel(data, global_size=1 << 14)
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

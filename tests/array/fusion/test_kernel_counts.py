"""What fusion promises of launches, builds and memory."""

import dataclasses
import gc
import sys
from collections import Counter

import pytest
from agreement import assert_agrees, values
from program_runners import new_queues

import pyocl as cl
import pyocl.array as xp


@pytest.fixture(autouse=True)
def queue():
    """A new queue fuses its first small chains at once."""
    with cl.use(cl.Queue()):
        yield cl.current_queue()


def pair(*shape, seed=0):
    host = values("float32", shape, seed)
    return host, xp.asarray(host)


def kernels(function, *args, **kwargs):
    """Return how often a call launches each kernel or copy, by title."""
    with cl.profile(show=False) as profile:
        _kept = function(*args, **kwargs)
    return Counter(each.name for each in profile.records if each.kind in ("kernel", "copy"))


def extra_memory(function, *args, **kwargs):
    pool = cl.memory_pool()
    cl.current_queue().finish()
    pool.reset_peak()
    before = pool.in_use
    _kept = function(*args, **kwargs)
    cl.current_queue().finish()
    return pool.peak - before


def programs():
    return len(xp.empty(1, "int8")._view.stream.programs)


def stencil(u, v):
    v[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])


def update(u, v):
    v += 0.5 * u - 1


def largest_difference(u, v):
    return abs(u - v).max()


STATEMENTS = {
    stencil: "add+multiply+setitem",
    update: "multiply+subtract+add",
    largest_difference: "subtract+abs+max",
}


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_statement_is_one_kernel_without_temporaries(statement):
    (a, u), (b, v) = pair(12, 20), pair(12, 20, seed=1)
    for _ in range(6):  # by Python at first, and then by a script
        assert kernels(statement, u, v) == {STATEMENTS[statement]: 1}
        statement(a, b)
    assert_agrees(v, b)
    assert extra_memory(statement, u, v) <= 16


def test_a_new_array_takes_only_its_own_memory():
    _, x = pair(256)
    assert extra_memory(lambda: 2 * x + x * x - x) == x.nbytes


def test_the_parts_of_a_complex_result_need_no_memory():
    def difference(z):
        return (z + z).real - (z + z).imag.T

    def misread(z):
        return (z + z).reshape(-1).view("float32")[1:17] * 2

    host = values("complex64", (4, 4), 0)
    z = xp.asarray(host)
    assert kernels(difference, z) == {"add+subtract": 1}
    for function in (difference, misread):
        assert_agrees(function(z), function(host))


def test_fusion_can_be_turned_off():
    with cl.use(new_queues(fuse=False)[0]):
        _, x = pair(8)
        assert kernels(lambda: x * x + x) == {"multiply": 1, "add": 1}


def test_a_statement_raises_its_own_errors():
    x, whole = pair(4)[1] * 2, xp.ones(4, "int8") + 1
    with pytest.raises(cl.InvalidValue, match="do not broadcast"):
        x + x[:3]
    with pytest.raises(cl.ArgumentError, match="not defined for float32"):
        x << 1
    with pytest.raises(OverflowError, match="300"):
        whole + 300
    with pytest.raises(cl.ArgumentError, match="does not fit"):
        whole += x
    assert whole.tolist() == [2] * 4


def time_step(u, v, step):
    v += (0.1 * step) * u - step


def row(u, v, step):
    v[step + 1] = v[step] * 0.5 + u[step + 1]


def shrinking(u, v, step):
    v[0, step:] = u[1, step:] * 0.5 + u[2, step:]


@pytest.mark.parametrize("statement", [time_step, row, shrinking])
def test_a_loop_stops_building(statement):
    (a, u), (b, v), counts = pair(33, 48), pair(33, 48, seed=1), []
    for step in range(32):
        statement(u, v, step)
        statement(a, b, step)
        counts.append(programs())
    assert counts[4] == counts[-1]
    assert_agrees(v, b)


@pytest.mark.thorough
def test_a_loop_that_only_rebinds_names_stops_building():
    def run(x, y, steps):
        for _ in range(steps):
            x, y = x + 0.01 * y, y - 0.01 * x
            yield x

    (a, x), (b, y) = pair(8), pair(8, seed=1)
    counts, hosts = [], list(run(a, b, 600))
    for last in run(x, y, 600):  # noqa: B007
        counts.append(programs())
    assert counts[300] == counts[-1] <= 8
    assert_agrees(last, hosts[-1])


def test_few_operations_stay_pending():
    _, x = pair(8)
    results = [x + n for n in range(300)]
    assert 0 < sum(bool(each._view.block.step) for each in results) <= 80


def test_pending_operations_keep_little_dropped_memory(small):
    if small:
        pytest.skip("needs large arrays")

    def total():
        result = 0
        for _ in range(12):
            result = result + xp.empty(1 << 24, "uint8")
        return result

    assert extra_memory(total) <= 7 << 24


def test_a_costly_operation_is_not_repeated_for_a_broadcast():
    (_, x), (_, matrix) = pair(8), pair(8, 8)
    assert kernels(lambda: xp.exp(x) * matrix) == {"exp": 1, "multiply": 1}
    assert kernels(lambda: -x * matrix) == {"negative+multiply": 1}


def test_a_costly_operation_is_not_repeated_for_each_reader():
    (_, x), (_, y) = pair(8), pair(8)

    def readers():
        costly = xp.exp(x)
        for _ in range(8):
            y[...] = y + costly

    assert sum(count for title, count in kernels(readers).items() if "exp" in title) == 1


@pytest.mark.thorough
@pytest.mark.parametrize("finish", [lambda x: x, lambda x: x.max()])
def test_more_arrays_than_a_kernel_takes(finish, queue):
    stream = xp.empty(1, "int8")._view.stream
    stream.traits = dataclasses.replace(stream.traits, argument_bytes=1024)
    hosts, arrays = zip(*(pair(4, seed=seed) for seed in range(40)), strict=True)
    assert sum(kernels(lambda: finish(sum(arrays))).values()) > 1
    assert_agrees(finish(sum(arrays)), finish(sum(hosts)))


def test_a_script_follows_offsets_aliases_and_overlap():
    (a, x), (b, y) = pair(96), pair(96, seed=1)
    # The layouts stay, while the operands are apart, the same, or overlap either way.
    for shifts in [(16, 32), (0, 0), (4, 4), (-4, 0), (0, 16), (16, 16), (32, 16)]:
        for step in range(8):
            for target, other in ((a, b), (x, y)):
                for source in (target, other):
                    at, (first, second) = 4 + 4 * step, shifts
                    left, right = source[at + first :][:16], target[at + second :][:16]
                    target[at : at + 16] = left * (step / 8) - right
        assert_agrees(x, a)


def test_statements_leave_no_objects_behind(small):
    (_, u), (_, v) = pair(4, 4), pair(4, 4)
    fused = xp.fuse(lambda x, y: (x + y, x.copy().__iadd__(y)))

    def run(rounds):
        for _ in range(rounds):
            stencil(u, v), update(u, v), largest_difference(u, v), u * 2 + v
            fused(u, v), fused(u, v, out=(u, v))
        cl.current_queue().finish()
        gc.collect()
        return sys.getallocatedblocks(), cl.memory_pool().in_use, sys.getrefcount(u._view.block)

    rounds = 40 if small else 300
    (objects, *rest), (objects_after, *rest_after) = run(20), run(rounds)
    assert objects_after - objects < rounds / 2 and rest_after == rest


def named_steps(x, y):
    wave = xp.exp(x)
    scaled = wave.copy()
    scaled *= xp.exp(y[0])
    scaled += (x > 0).astype("float32")
    return scaled - wave, wave + y


def reduced_steps(x, y):
    wave = xp.exp(x - y)
    return (wave * wave > y).astype("float32").max()


@pytest.mark.parametrize("setting", ["usual", "fusion off", "shared queue", "buffers taken"])
def test_a_fused_function_is_one_kernel_in_any_setting(setting, queue):
    with cl.use(new_queues(fuse=setting != "fusion off")[0]):
        (_, x), (_, y), (_, z) = pair(4, 64), pair(4, 64, seed=1), pair(4, 64)
        x._view.stream.unrepeated_builds = 1000
        assert setting != "shared queue" or x.queue.int_ptr
        assert setting != "buffers taken" or (x.buffer and y.buffer)
        both, last = xp.fuse(named_steps), xp.fuse(reduced_steps)
        for _ in range(6):
            assert kernels(both, x, y) == {"named_steps": 1}
            assert kernels(last, x, y) == {"reduced_steps": 1}
            assert kernels(both, x, y, out=(x, z)) == {"named_steps": 1}
        assert extra_memory(both, x, y) == 2 * x.nbytes
        assert extra_memory(both, x, y, out=(x, z)) == 0
        assert extra_memory(last, x, y) <= 16


def test_updates_of_a_fused_functions_own_arrays_reach_their_views_alone():
    def function(x):
        own = x + 1
        view, earlier = own[::-1], own * 2
        own *= own
        later = own - 1
        own += x.astype("int8")
        return own, view, earlier, later

    host, x = pair(8)
    for _ in range(6):
        for got, expected in zip(xp.fuse(function)(x), function(host), strict=True):
            assert_agrees(got, expected)


def test_complex_numbers_count_in_full_against_the_limit_of_arguments(device):
    if not device.has_fp64:
        pytest.skip("needs complex128")

    @xp.fuse
    def shifted(z):
        for step in range(60):
            z = z + complex(step, 1)
        return z

    z = xp.zeros(3, "complex128")
    stream = z._view.stream
    stream.traits = dataclasses.replace(stream.traits, argument_bytes=1024)
    assert kernels(shifted, z).total() == 2
    assert shifted(z).tolist() == [1770 + 60j] * 3

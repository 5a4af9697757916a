"""`Kernel.tune`: which sizes it runs, and that the data is as it was."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

import pyocl as cl
from pyocl import Program  # loads the modules below in an order that works
from pyocl._core.base.info import offered
from pyocl._core.compiler import program_state
from pyocl._core.compiler.creation import newest_language_option
from pyocl._core.kernels import launch, snapshots, tuning
from pyocl._core.kernels.geometry import sizes_in

SOURCE = """
constant int ONE[] = {1};
size_t place(void) {
    return get_global_id(0)
        + get_global_size(0) * (get_global_id(1) + get_global_size(1) * get_global_id(2));
}
kernel void bump(global int *x) { x[place()] += ONE[0]; }
kernel void bump_both(global int *x, global const int *y) {
    x[place()] += 1;
    ((global int *)y)[place()] += 2;
}
kernel void mirror(global int *x, local int *tile) {
    size_t i = get_local_id(0);
    tile[2 * i] = x[place()];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[place()] = tile[2 * (get_local_size(0) - 1 - i)];
}
kernel void through_array(global int *x) {
    local int tile[16];
    tile[get_local_id(0)] = x[place()];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[place()] = tile[get_local_size(0) - 1 - get_local_id(0)];
}
kernel __attribute__((reqd_work_group_size(4, 2, 1))) void fixed(global int *x) { x[place()]++; }
"""
N = 64
START = np.arange(N, dtype="int32")


@pytest.fixture(scope="module")
def program():
    return Program(SOURCE)


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_ROUNDS", 1)
    # How many runs there are must not depend on the machine's load.
    monkeypatch.setattr(tuning, "LONG_RUN_SECONDS", math.inf)
    monkeypatch.setitem(cl.Kernel.tune.__kwdefaults__, "max_seconds", math.inf)


@pytest.fixture
def runs(monkeypatch):
    """Notes each launch's local size, and calls ``before`` and ``after`` around it."""
    spy = SimpleNamespace(sizes=[], before=lambda prepared: None, after=lambda prepared: None)
    enqueue = launch.Prepared.enqueue_kernel

    def noting(prepared, wait_for):
        spy.sizes.append(sizes_in(prepared.geometry[0])[1])
        spy.before(prepared)
        event = enqueue(prepared, wait_for)
        spy.after(prepared)
        return event

    monkeypatch.setattr(launch.Prepared, "enqueue_kernel", noting)
    return spy


@pytest.fixture
def planned(monkeypatch):
    """The sizes that would be timed. None is run, since a driver may compile for each."""
    sizes = []

    def fastest(benchmark, trials):
        sizes[:] = [trial.choice.local_size for trial in trials]
        return trials[0]

    monkeypatch.setattr(tuning._Benchmark, "fastest", fastest)
    return sizes


def contents(buffer, queue=None):
    out = np.empty(buffer.nbytes // 4, "int32")
    (queue or cl.current_queue()).read(buffer, out)
    return out


def test_the_result_is_a_local_size_for_the_launch(program, runs):
    x = cl.asarray(START)
    best = program.bump.tune(x=x, global_size=N)
    assert None in runs.sizes
    assert len(set(runs.sizes)) > 2
    assert best is None or (type(best) is int and (best,) in runs.sizes)
    program.bump(x, global_size=N, local_size=best)
    assert np.array_equal(x.get(), START + 1)


def test_the_size_with_the_least_device_time_wins(program, runs, monkeypatch, device):
    if not device.profiling_timer_resolution:
        pytest.skip("the device has no clock")

    def duration(event):
        is_first = runs.sizes.count(runs.sizes[-1]) == 1
        return {(4,): 2, (16,): 9 if is_first else 1, None: 3}[runs.sizes[-1]]

    monkeypatch.setattr(cl.Event, "duration", property(duration))
    monkeypatch.setattr(tuning, "MOST_ROUNDS", 20)
    assert program.bump.tune(cl.asarray(START), global_size=N, candidates=[4, 16, None]) == 16
    assert runs.sizes.count(None) == tuning.RUNS_BEFORE_DROP


@pytest.mark.parametrize("whole", [(1000,), (97,), (60, 35), (1, 64), (64, 64), (12, 10, 6)])
def test_default_sizes_are_few_and_legal(program, planned, device, whole):
    x = cl.asarray(np.zeros(math.prod(whole), "int32"))
    program.bump.tune(x, global_size=whole)
    assert 2 <= len(planned) == len(set(planned)) <= 10
    for size in filter(None, planned):
        assert not any(np.remainder(whole, size))
        assert math.prod(size) <= program.bump.work_group_info().size
        assert np.all(np.less_equal(size, device.max_work_item_sizes[: len(size)]))


def test_a_required_size_and_an_empty_range_need_no_run(program, runs):
    x = cl.asarray(START)
    assert program.fixed.tune(x, global_size=(8, 8)) == (4, 2)
    assert program.bump.tune(x, global_size=0) is None
    assert not runs.sizes
    with pytest.raises(cl.InvalidWorkGroupSize, match="not a multiple"):
        program.fixed.tune(x, global_size=(6, 2))


def test_candidates_that_cannot_run_are_left_out(program, runs):
    x = cl.asarray(START)
    program.bump.tune(x, global_size=N, candidates=iter([4, 7, 1 << 20, (16,)]))
    assert set(runs.sizes) == {(4,), (16,)}
    with pytest.raises(cl.InvalidWorkGroupSize, match="not a multiple of local size 7"):
        program.bump.tune(x, global_size=N, candidates=[7])


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"candidates": []}, cl.InvalidValue, "must list positive"),
        ({"candidates": 64}, cl.InvalidValue, "must list positive"),
        ({"candidates": [4, 0]}, cl.InvalidValue, "must list positive"),
        ({"candidates": [2.5]}, cl.ArgumentError, "each of candidates"),
        ({"candidates": [(4, 4)]}, cl.InvalidWorkDimension, "same number of dimensions"),
        ({"max_seconds": math.nan}, cl.InvalidValue, "positive number"),
        ({"global_size": None}, cl.ArgumentError, "global_size="),
        ({"y": 1}, cl.ArgumentError, "no argument 'y'"),
    ],
)
def test_bad_input(program, keywords, error, message):
    with pytest.raises(error, match=message):
        program.bump.tune(cl.asarray(START), **{"global_size": N, **keywords})


def test_running_out_of_time_is_told(program, runs):
    x = cl.asarray(START)
    with pytest.warns(RuntimeWarning, match="after 1 of 2 local sizes; raise max_seconds"):
        assert program.bump.tune(x, global_size=N, candidates=[4, 16], max_seconds=1e-9) == 4
    assert runs.sizes == [(4,)]
    assert np.array_equal(x.get(), START)


def test_every_run_sees_the_original_data(program, runs):
    x, seen, changed = cl.Buffer.from_host(START), [], []
    runs.before = lambda prepared: seen.append(contents(x, prepared.usage.queue))
    runs.after = lambda prepared: changed.append(contents(x, prepared.usage.queue))
    program.bump.tune(x, global_size=N, candidates=[4, 16])
    assert np.array_equal(seen, [START] * 6)
    assert np.array_equal(changed, [START + 1] * 6)


def test_views_parts_and_aliases_keep_their_contents(program, device):
    step = device.mem_base_addr_align // 32
    host = np.arange(2 * step + 2 * N, dtype="int32")
    far = -(-N // step) * step
    x, buffer, shared = cl.asarray(host), cl.Buffer.from_host(host), host.copy()
    hidden = cl.Buffer.from_host(host, host_access="none")
    for pair in [
        (x, x),
        (x[:N], x[far:]),
        (buffer, buffer.sub_buffer(4 * far, 4 * N)),
        (hidden, cl.Buffer.from_host(shared, copy=False)),
    ]:
        program.bump_both.tune(*pair, global_size=N, candidates=[4, 16])
    visible = cl.Buffer(hidden.nbytes)
    cl.current_queue().copy(hidden, visible)
    assert np.array_equal([x.get(), contents(buffer), contents(visible), shared], [host] * 4)


def test_earlier_commands_of_any_queue_are_kept(program, context):
    other = cl.Queue(context)
    x, y = cl.asarray(START, queue=other), cl.Buffer.from_host(START)
    program.bump(x, global_size=N, local_size=4, queue=other)
    event = program.bump(y, global_size=N, local_size=4, queue=cl.Queue(context))
    program.bump_both.tune(x, y, global_size=N, candidates=[4, 16], wait_for=event)
    assert np.array_equal([x.get(), contents(y)], [START + 1] * 2)


@pytest.mark.parametrize("error", [KeyboardInterrupt, cl.OutOfResources])
def test_the_data_is_put_back_after_an_interruption(program, runs, monkeypatch, error):
    x, y = cl.asarray(START), cl.Buffer.from_host(START)
    restore = snapshots.Snapshot.restore

    def interrupt_again(snapshot):
        monkeypatch.setattr(snapshots.Snapshot, "restore", restore)
        raise KeyboardInterrupt

    def fail(prepared):
        if len(runs.sizes) == 3:
            monkeypatch.setattr(snapshots.Snapshot, "restore", interrupt_again)
            raise error

    runs.after = fail
    with pytest.raises(error):
        program.bump_both.tune(x, y, global_size=N, candidates=[4, 16])
    assert np.array_equal([x.get(), contents(y)], [START] * 2)


def test_images_keep_their_pixels(device):
    if not device.image_support:
        pytest.skip("the device has no images")
    program = Program("""
        kernel void paint(write_only image2d_t image) {
            write_imagef(image, (int2)(get_global_id(0), get_global_id(1)), -1.0f);
        }""")
    pixels = np.arange(8 * 16 * 4, dtype="float32").reshape(8, 16, 4)
    image = cl.Image.from_host(pixels, access="write")
    program.paint.tune(image, global_size=image.global_size, candidates=[(4, 2), None])
    assert np.array_equal(image.get(), pixels)


def test_svm_keeps_its_contents(program, device, runs):
    if not offered(device, "svm_capabilities"):
        pytest.skip("the device has no SVM")
    x, reached = cl.SVM.from_host(START), cl.SVM.from_host(START)
    runs.after = lambda prepared: prepared.usage.queue.fill(reached, 0)
    program.bump.with_svm(reached[:4]).tune(x[N // 2 :], global_size=N // 2, candidates=[4, 16])
    assert np.array_equal([x.get(), reached.get()], [START] * 2)


def test_what_cannot_be_put_back_is_refused(program, context, device):
    if not (offered(device, "pipe_support") and offered(device, "max_global_variable_size")):
        pytest.skip("the device has no pipes or no global variables")
    source = """
        global int count;
        kernel void send(write_only pipe int out) { int one = 1; write_pipe(out, &one); }
        kernel void tick(global int *x) { x[0] = count++; }"""
    modern = Program(source, newest_language_option(context))
    with pytest.raises(cl.ArgumentError, match="with 'out': a pipe's packets"):
        modern.send.tune(cl.Pipe("int32", N), global_size=N)
    with pytest.raises(cl.InvalidOperation, match="the variable `global int count`"):
        modern.tick.tune(cl.asarray(START), global_size=N)
    if cl.SVMCapability.FINE_GRAIN_SYSTEM in device.svm_capabilities:
        with pytest.raises(cl.InvalidOperation, match="any host memory"):
            program.bump.with_svm(system=True).tune(cl.asarray(START), global_size=N)


@pytest.mark.parametrize(
    ("source", "variable"),
    [
        (SOURCE, None),
        ("typedef struct { int a; } s; enum e { A }; struct t; int f(int); // int g;", None),
        ('const sampler_t s = 0; void f() { static constant int a = 1; printf("};x;"); }', None),
        ("void f() { if (1) { static global int calls = 0; } }", "static global int calls"),
        ("void f() {} float a[2] __attribute__((aligned(8))) = {1, 2};", "float a[2]"),
        ("global const int *global cursor;", "global const int *global cursor"),
    ],
)
def test_variables_are_told_from_constants(source, variable, monkeypatch):
    build = SimpleNamespace(global_variable_total_size=4)
    program = SimpleNamespace(build_info=lambda device: build)
    monkeypatch.setattr(program_state, "linked_text", lambda program: source)
    assert program_state.global_variable(program, None) == (
        variable and f"the variable `{variable}`"
    )


def test_an_argument_may_depend_on_the_size(program, runs, device):
    x, counts = cl.asarray(START), set()
    runs.before = lambda prepared: counts.add((runs.sizes[-1], prepared.arguments[1]._count))

    def tile(size):
        return cl.local(device.local_mem_size if size == 8 else 2 * size)

    program.mirror.tune(x, tile, global_size=N, candidates=[4, 8, 16])
    assert counts == {((4,), 8), ((16,), 32)}
    assert np.array_equal(x.get(), START)
    with pytest.raises(cl.ArgumentError, match="take None out of candidates"):
        program.mirror.tune(x, tile, global_size=N, candidates=[4, None])


def test_fixed_local_memory_is_not_overrun(program, planned):
    x = cl.asarray(np.zeros(960, "int32"))
    with pytest.raises(cl.ArgumentError, match=r"'tile' is pyocl.local\(64\).*lambda size"):
        program.mirror.tune(x, cl.local(64), global_size=960)
    program.mirror.tune(x, cl.local(128), global_size=960, local_size=64)
    assert max(planned) == 64
    assert all(size & size - 1 == 0 for size in planned)


def test_local_arrays_need_candidates(program):
    x = cl.asarray(START)
    with pytest.raises(cl.ArgumentError, match=r"`local` arrays.*candidates="):
        program.through_array.tune(x, global_size=N, local_size=16)
    assert program.through_array.tune(x, global_size=N, candidates=[4, 16]) in (4, 16)


def test_an_output_per_group_is_not_overrun(planned):
    source = "kernel void mark(global int *out) { if (!get_local_id(0)) out[get_group_id(0)] = 1; }"
    mark, out = Program(source).mark, cl.asarray(np.zeros(128, "int32"))
    best = mark.tune(out, global_size=4096)
    assert min([best, *planned]) >= 32
    with pytest.raises(cl.ArgumentError, match="an output of 128 elements is too short"):
        mark.tune(out, global_size=1 << 30)


def test_a_size_of_the_wrong_form_is_explained(program):
    x = cl.asarray(START)
    with pytest.raises(cl.ArgumentError, match=r"mirror.*failed for \(4,\).*math.prod"):
        program.mirror.tune(x, cl.local, global_size=x.shape, candidates=[4, 8])
    with pytest.raises(cl.InvalidWorkDimension, match=r"candidates has 4.*\[\(8, 8\)\]"):
        program.bump.tune(x, global_size=(8, 8), candidates=(4, 4))


def test_a_read_only_array_can_be_an_input():
    program = Program("kernel void k(global const int *a, global int *x) { x[0] = *a; }")
    element, x = cl.asarray(np.int32([7, 8]))[1], cl.asarray(np.int32([0]))
    assert program.k.tune(element, x, global_size=2, candidates=[1, 2]) in (1, 2)
    assert x.get().tolist() == [0]


TILED = """
#if TILE == 3
#error no such tile
#endif
kernel void flip(global int *a, local int *spare) {
    local int tile[TILE];
    tile[get_local_id(0)] = a[get_global_id(0)] + SHIFT;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint value = tile[TILE - 1 - get_local_id(0)];
    for (uint i = 0; i < (TILE == 2 ? WORK : 0); i++) value = value * value + i;
    a[get_global_id(0)] = value;
}"""


def test_defines_are_tuned_with_their_local_sizes(small):
    defines = {"TILE": 2, "SHIFT": 10, "WORK": 500 if small else 200_000}
    flip, a = cl.Program(TILED, defines=defines).flip, cl.asarray(np.arange(8, dtype="int32"))
    with pytest.warns(RuntimeWarning, match="'TILE': 3} is left out"):
        best = flip.tune(
            a,
            lambda size, defines: cl.local(defines["TILE"]),
            defines={"TILE": [2, 3, 4, 5]},  # 5 does not divide the global size
            global_size=8,
            local_size=lambda defines: defines["TILE"],
            max_seconds=60,
        )
    assert (best.defines, best.local_size) == ({"TILE": 4}, 4)
    best.kernel(a, cl.local(1), global_size=8, local_size=best.local_size)
    assert a.get().tolist() == [13, 12, 11, 10, 17, 16, 15, 14]

    one = {"candidates": [2], "max_seconds": 60}
    assert flip.tune(a, cl.local(1), groups=lambda size: 8 // size, **one) == 2
    with pytest.raises(cl.ArgumentError, match="candidates="):
        flip.tune(a, cl.local(1), groups=4, local_size=2)
    for wrong in {"TILE": 4}, {"TILE": []}, {}, [4]:
        with pytest.raises(cl.InvalidValue, match="must list the values"):
            flip.tune(a, cl.local(1), global_size=8, defines=wrong)

"""``cl.profile()``: everything is counted once, and nothing else changes."""

import collections
import itertools
import json
import threading
import time
import uuid

import numpy as np
import pytest

import pyocl as cl
import pyocl.array as xp
from pyocl import solvers
from pyocl._core.base.handle import state_of
from pyocl._core.queues.recorder import RECORDER
from pyocl._runtime import profiler as profile_module
from pyocl._runtime.profile_report import ProfileRecord, ProfileTotal, chrome_trace, report

SOURCE = """
kernel void step(global int *a, int by) {
    size_t i = get_global_id(0);
    a[i] = 3 * a[i] % 101 + by;
}
kernel void spin(global int *a, int steps) {
    uint x = a[0];
    for (int i = 0; i < steps; i++) x = x * x + 7;
    a[0] = x;
}
"""


@pytest.fixture(scope="module")
def program():
    return cl.Program(SOURCE)


@pytest.fixture(scope="module")
def has_clock():
    """Older Rusticl answers 0, 1, 2 and 3."""
    queue = cl.Queue(profiling=True)
    return queue.fill(cl.Buffer(4), np.int32(0)).time_queued > 0


@pytest.fixture
def numbers():
    return cl.Buffer.from_host(np.arange(4, dtype="int32"))


def calls(profile):
    return {total.name: total.calls for total in profile.totals if "build" not in total.kind}


def untimed(profile):
    return sum(total.untimed for total in profile.totals)


def contents(buffer, queue=None):
    (queue or cl.current_queue()).read(buffer, found := np.empty(4, "int32"))
    return found.tolist()


def stepped(*additions):
    values = np.arange(4)
    for by in additions:
        values = 3 * values % 101 + by
    return values.tolist()


def test_what_was_made_before_the_block_is_recorded_in_order(program, numbers, has_clock):
    queue = cl.Queue()
    bound = program.step.bind(numbers, 2, global_size=4, queue=queue)
    recording = cl.Recording(queue)
    recording.launch(program.step, numbers, 3, global_size=4)
    recording.launch(program.step, numbers, 4, global_size=4)
    recording.replay()
    with cl.profile(show=False) as profile:
        for _ in range(20):
            program.step(numbers, 1, global_size=4, queue=queue)
            bound()
            recording.replay()
    bound()
    assert contents(numbers, queue) == stepped(3, 4, *[1, 2, 3, 4] * 20, 2)
    assert calls(profile) == {"step": 80}
    assert untimed(profile) == (0 if has_clock else 80)
    assert not RECORDER._queues
    if has_clock:
        records = profile.records
        assert profile.totals[0].seconds == pytest.approx(sum(each.seconds for each in records))
        assert all(a.start + a.seconds <= b.start + 1e-9 for a, b in itertools.pairwise(records))
        assert records[0].start >= 0
        assert records[-1].start + records[-1].seconds <= profile.seconds + 1e-3


def test_a_queue_without_profiling_stays_one(program, numbers):
    queue = cl.Queue()
    with cl.profile(show=False):
        event = program.step(numbers, 1, global_size=4, queue=queue)
        assert not cl.Queue().profiling
    assert event.queue == queue
    assert cl.Event.from_int_ptr(event.int_ptr).queue == queue
    assert event.command_type is cl.CommandType.NDRANGE_KERNEL
    with pytest.raises(cl.ProfilingInfoNotAvailable):
        _ = event.duration


def test_times_are_the_drivers(program, numbers, has_clock):
    if not has_clock:
        pytest.skip("the driver has no clock")
    queue = cl.Queue(profiling=True)
    with cl.profile(show=False) as profile:
        events = [program.spin(numbers, n, global_size=1, queue=queue) for n in (10, 3000)]
    found = [record.seconds for record in profile.records if record.name == "spin"]
    assert found == pytest.approx([event.duration for event in events], rel=1e-12)


def test_transfers_have_their_kind_and_size(queue, capsys):
    a, b, host = cl.Buffer(256), cl.Buffer(256), np.arange(64, dtype="int32")
    with cl.profile() as profile:
        queue.write(a, host)
        queue.fill(b, np.int32(7), nbytes=128)
        queue.copy(a, b, 64)
        with b.map("int32") as view:
            assert view[14:18].tolist() == [14, 15, 7, 7]
        queue.read(b, host[:8])
        queue.read(a.region("int32", (8, 8))[2:4, :3], corner := np.empty((2, 3), "int32"))
    assert corner.tolist() == [[16, 17, 18], [24, 25, 26]]
    assert [(record.name, record.kind, record.nbytes) for record in profile.records] == [
        ("write buffer", "write", 256),
        ("fill buffer", "fill", 128),
        ("copy buffer", "copy", 64),
        ("map buffer", "map", 256),
        ("unmap", "unmap", 0),
        ("read buffer", "read", 32),
        ("read region", "read", 24),
    ]
    assert capsys.readouterr().out == f"{profile}\n"
    assert "<td" in profile._repr_html_()


def test_images(queue, device):
    if not device.image_support:
        pytest.skip("the device has no images")
    pixels = np.arange(96, dtype="uint8").reshape(4, 6, 4)
    first, second = (cl.Image.from_host(np.zeros_like(pixels)) for _ in range(2))
    with cl.profile(show=False) as profile:
        queue.write(first, pixels)
        queue.copy(first, second)
        queue.read(second, found := np.empty_like(pixels))
    assert (found == pixels).all()
    sizes = {total.name: total.nbytes for total in profile.totals}
    assert sizes == {"write image": 96, "copy image": 96, "read image": 96}


def test_shared_memory(queue):
    try:
        first, second = cl.SVM(4, "int32"), cl.SVM(4, "int32")
    except cl.UnsupportedError as error:
        pytest.skip(str(error))
    with cl.profile(show=False) as profile:
        queue.write(first, np.arange(4, dtype="int32"))
        queue.copy(first, second)
        assert contents(second) == [0, 1, 2, 3]
    assert [(record.kind, record.nbytes) for record in profile.records] == [
        ("write", 16),
        ("copy", 16),
        ("read", 16),
    ]


def test_operations_go_by_the_name_that_the_user_called():
    @xp.fuse
    def blend(a, b):
        return a + b

    @xp.fuse
    def mix(a, b):  # shares the kernel
        return a + b

    x = cl.asarray(np.arange(8, dtype="float32"))
    with cl.profile(show=False) as profile:
        assert float((blend(x, x) + mix(x, x)).sum()) == 112
        np.multiply(x, x).get()
    found = calls(profile)
    assert {"blend": 1, "mix": 1, "multiply": 1}.items() <= found.items()


def test_a_repeated_operator_keeps_its_name():
    x = cl.asarray(np.arange(8, dtype="float32"))
    with cl.profile(show=False) as profile:
        results = [(x + x, x * x, x + 1, 1 + x, -x) for _ in range(6)]
    assert calls(profile) == {"add": 18, "multiply": 6, "negative": 6}
    assert float(results[-1][-1][1]) == -1


@pytest.mark.thorough
def test_a_solver_shows_its_passes():
    from pyocl import solvers, sparse

    scipy = pytest.importorskip("scipy.sparse")
    host = scipy.diags([-1.0, 3.0, -1.0], [-1, 0, 1], shape=(50, 50), dtype="float32")
    matrix, b = sparse.asmatrix(host.tocsr(), format="csr"), np.ones(50, "float32")
    plain = solvers.cg(matrix, b, rtol=1e-5)
    square = xp.elementwise("T x", "T", "x * x")
    with cl.profile(show=False) as profile:
        watched = solvers.cg(matrix, b, rtol=1e-5)
        square(cl.asarray(b))
    assert np.array_equal(xp.asarray(plain.x).get(), xp.asarray(watched.x).get())
    found = calls(profile)
    assert min(found["cg: csr product"], found["cg: update x, p, r"]) >= plain.iterations
    assert found["elementwise(x * x)"] == 1


def test_builds_say_how_they_went():
    source = f"kernel void once(global int *a) {{ *a = 1; }} // {uuid.uuid4()}"
    with cl.profile(show=False) as profile:
        cl.Program(source)
        is_cached = state_of(cl.Program(source)).cached is not None
        with pytest.raises(cl.BuildError):
            cl.Program("kernel void")
    records = [record for record in profile.records if record.name in ("once", "program")]
    kinds = ["build", "cached build" if is_cached else "build", "failed build"]
    assert [record.kind for record in records] == kinds
    assert all(record.queue is None and record.seconds > 0 for record in records)


def test_blocks_may_nest_and_overlap(program, numbers):
    def launch():
        program.step(numbers, 1, global_size=4)

    first, second = cl.profile(show=False), cl.profile(show=False)
    first.__enter__()
    launch()
    second.__enter__()
    launch()
    with cl.profile(show=False) as inner:
        launch()
    first.__exit__(None, None, None)
    launch()
    launch()
    second.__exit__(None, None, None)
    launch()
    assert [calls(each)["step"] for each in (first, second, inner)] == [3, 4, 1]
    with pytest.raises(cl.InvalidOperation, match="one block"), first:
        pass


def test_an_exception_passes_and_leaves_the_records(program, numbers):
    with pytest.raises(ZeroDivisionError), cl.profile(show=False) as profile:
        program.step(numbers, 1, global_size=4)
        raise ZeroDivisionError
    assert calls(profile) == {"step": 1}


def test_a_command_that_the_driver_refuses_is_not_counted(queue, numbers):
    ffi, lib = cl.raw.ffi, cl.raw.lib
    handles = ffi.cast("cl_command_queue", queue.int_ptr), ffi.cast("cl_mem", numbers.int_ptr)
    with cl.profile(show=False) as profile:
        status = lib.clEnqueueReadBuffer(*handles, 1, 0, 4, ffi.NULL, 0, ffi.NULL, ffi.NULL)
        assert status == lib.CL_INVALID_VALUE
        assert contents(numbers) == stepped()
    assert calls(profile) == {"read buffer": 1}


def test_threads_and_their_queues(program, has_clock):
    def work(at):
        queue, numbers = cl.Queue(), cl.Buffer.from_host(np.arange(4, dtype="int32"))
        for _ in range(30):
            program.step(numbers, at, global_size=4, queue=queue)
        results[at] = contents(numbers, queue)

    results = {}
    threads = [threading.Thread(target=work, args=(at,)) for at in range(3)]
    with cl.profile(show=False) as profile:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert results == {at: stepped(*[at] * 30) for at in range(3)}
    queues = collections.Counter(each.queue for each in profile.records if each.name == "step")
    assert queues == {1: 30, 2: 30, 3: 30}
    assert untimed(profile) == (0 if has_clock else 93)


def test_a_queue_that_is_dropped_is_let_go_within_the_block(program, numbers):
    with cl.profile(show=False) as profile:
        with cl.Queue() as queue:
            track = queue._held().state.track
            program.step(numbers, 1, global_size=4, queue=queue).wait()
        deadline = time.monotonic() + 20
        while track in RECORDER._queues and time.monotonic() < deadline:
            time.sleep(0.005)
        assert track not in RECORDER._queues
    assert calls(profile) == {"step": 1}


@pytest.fixture
def unordered(device):
    if cl.QueueFlags.OUT_OF_ORDER not in device.queue_on_host_properties:
        pytest.skip("the device has no out-of-order queues")
    return cl.Queue(out_of_order=True)


def test_a_barrier_holds_on_an_out_of_order_queue(program, numbers, unordered, small):
    with cl.profile(show=False):
        slow = program.spin(cl.Buffer(4), 100 if small else 10**7, global_size=1, queue=unordered)
        unordered.barrier()
        program.step(numbers, 1, global_size=4, queue=unordered).wait()
        assert slow.done


def test_out_of_order_queue(program, numbers, unordered, has_clock):
    queue = unordered
    with cl.profile(show=False) as profile:
        event = program.step(numbers, 1, global_size=4, queue=queue)
        for by in range(10):
            event = program.step(numbers, by, global_size=4, queue=queue, wait_for=event)
        queue.barrier()
        program.step(numbers, 5, global_size=4, queue=queue)
        queue.finish()
        assert contents(numbers) == stepped(1, *range(10), 5)
    assert calls(profile)["step"] == 12
    assert untimed(profile) == (0 if has_clock else 13)


def test_the_end_of_a_block_does_not_wait_for_a_user_event(program, numbers):
    queue, gate = cl.Queue(), cl.UserEvent()
    with cl.profile(show=False) as outer:
        with cl.profile(show=False) as inner:
            program.step(numbers, 1, global_size=4, queue=queue, wait_for=gate)
            program.step(numbers, 2, global_size=4, queue=queue)
        assert (calls(inner), untimed(inner)) == ({"step": 2}, 2)
    assert "No time for 2 of the commands" in str(outer)
    gate.complete()
    assert contents(numbers, queue) == stepped(1, 2)
    assert calls(inner) == calls(outer) == {"step": 2}


def test_a_failed_user_event_is_still_reported_to_the_user(program, numbers):
    queue, gate = cl.Queue(), cl.UserEvent()
    with cl.profile(show=False) as profile:
        program.step(numbers, 1, global_size=4, queue=queue)
        queue.finish()
        program.spin(cl.Buffer(4), 0, global_size=1, queue=queue, wait_for=gate)
        gate.fail()
    assert calls(profile) == {"step": 1, "spin": 1}
    with pytest.raises(cl.ExecStatusErrorForEventsInWaitList):
        queue.finish()
    with cl.profile(show=False):
        program.step(numbers, 2, global_size=4, queue=queue)
        assert contents(numbers, queue) == stepped(1, 2)


def test_another_librarys_commands_keep_their_place(run_python):
    pytest.importorskip("pyopencl")
    output = run_python(f"""
        import pyopencl
        try:
            names = [platform.name for platform in pyopencl.get_platforms()]
        except pyopencl.Error:
            names = []
        queue, program = cl.Queue(), cl.Program({SOURCE!r})
        if queue.device.platform.name not in names:
            raise SystemExit(print("unseen"))
        numbers, found = cl.Buffer.from_host(np.arange(4, dtype="int32")), np.empty(4, "int32")
        spare = cl.Buffer(16)
        theirs = pyopencl.CommandQueue.from_int_ptr(queue.int_ptr)
        a, b = (pyopencl.Buffer.from_int_ptr(each.int_ptr) for each in (numbers, spare))
        with cl.profile(show=False) as profile:
            for by in range(30):
                program.step(numbers, by, global_size=4, queue=queue)
                pyopencl.enqueue_copy(theirs, b, a)
                program.step(spare, by, global_size=4, queue=queue)
                pyopencl.enqueue_copy(theirs, a, b)
            pyopencl.enqueue_copy(theirs, found, a)
        print(found.tolist(), profile.totals[0].calls)
    """)
    if "unseen" in output:
        pytest.skip("PyOpenCL cannot see the device")
    assert output.strip() == f"{stepped(*np.repeat(range(30), 2))} 60"


def test_retains_equal_releases_and_a_forked_child_keeps_out(run_python):
    output = run_python("""
        import gc, os, time, warnings
        from pyocl._core.base import releases; from pyocl._core.devices import discovery
        from pyocl._native import lib

        def calls(*prefixes):
            slots = [slot for slot, name in discovery.slot_names() if name.startswith(prefixes)]
            return sum(map(lib.pyocl_slot_calls, slots))

        def held():
            gc.collect()
            releases.settle()
            made = calls("clEnqueue", "clRetainEvent", "clCreateCommandQ", "clRetainCommandQueue")
            return made - calls("clReleaseEvent", "clReleaseCommandQueue")

        buffer = cl.Buffer(64)
        with cl.profile(show=False):
            pass  # the default queue gets its twin
        before = held()
        with cl.profile(show=False), cl.Queue() as queue:
            time.sleep(0.03)
            with cl.profile(show=False):
                for _ in range(50):
                    queue.fill(buffer, np.int32(1))
        print("leaked", held() - before, flush=True)

        warnings.simplefilter("ignore")
        with cl.profile():
            cl.current_queue().fill(buffer, np.int32(1))
            if child := hasattr(os, "fork") and os.fork():
                assert os.waitpid(child, 0)[1] == 0
    """)
    assert output.startswith("leaked 0\n")
    assert output.count("fill buffer") == 1


def test_records_are_bounded_and_totals_are_not(program, numbers, monkeypatch):
    monkeypatch.setattr(profile_module, "MAX_RECORDS", 10)
    monkeypatch.setattr("pyocl._core.queues.recorder._BATCH", 7)
    launch, gate = program.step.bind(numbers, 1, global_size=4), cl.UserEvent()
    with cl.profile(show=False) as profile:
        for at in range(60):
            if at == 30:
                cl.current_queue().barrier(gate)
            launch()
    gate.complete()
    assert (len(profile.records), calls(profile)) == (10, {"step": 60})
    assert "first 10 of 60" in str(profile)


def test_the_table():
    totals = [
        ProfileTotal("<b>add", "kernel", 4, 0.003, 0, 1),
        ProfileTotal("read buffer", "read", 2, 0.001, 2 << 20, 0),
        ProfileTotal("add", "cached build", 1, 1.5, 0, 0),
    ]
    (commands, builds), notes = report(totals, 2.0, 7)
    assert str(commands).splitlines() == [
        "command      calls  device time  share      mean  bytes       rate",
        "<b>add           4      3.00 ms  75.0%   1.00 ms",
        "read buffer      2      1.00 ms  25.0%  500.0 us  2 MiB  2.10 GB/s",
    ]
    assert "<b>" not in commands.html()
    assert str(builds).splitlines()[1].split() == ["add", "cached", "1", "1.50", "s"]
    assert notes[0] == "In 2.00 s: 4.00 ms on devices, 1.50 s building."
    many = [ProfileTotal(f"k{at}", "kernel", 1, 1.0, 0, 0) for at in range(40)]
    assert str(report(many, 1.0, 40)[0][0]).splitlines()[-1].split()[:3] == ["(11", "others)", "11"]


@pytest.mark.parametrize(
    ("seconds", "rate"), [(2e-8, "0.20 GB/s"), (2e-5, "0.20 MB/s"), (2e-3, "2.00 kB/s")]
)
def test_a_tiny_transfer_has_a_rate_with_digits(seconds, rate):
    [table], _ = report([ProfileTotal("read buffer", "read", 1, seconds, 4, 0)], 1.0, 1)
    assert str(table).endswith(rate)


def test_a_trace_takes_any_name_and_never_overlaps_on_a_track():
    name = 'a"\\\n\0\udc80é</script>'
    records = [
        ProfileRecord("k", "build", None, 0.0, 1e-3, 0),
        ProfileRecord(name, "kernel", 1, 1e-3, 2e-3, 0),
        ProfileRecord("beside", "kernel", 1, 2e-3, 2e-3, 0),
        ProfileRecord("after", "read", 1, 3e-3, 1e-3, 8),
        ProfileRecord("failed", "kernel", 1, 3.5e-3, None, 0),
    ]
    events = json.loads(chrome_trace(records, [name], name, 1))["traceEvents"]
    titles = {each["tid"]: each["args"]["name"] for each in events if each["name"] == "thread_name"}
    slices = [each for each in events if each["ph"] != "M"]
    assert [(each["name"], each["ph"], titles[each["tid"]]) for each in slices] == [
        ("k", "X", "host: builds"),
        (name, "X", f"queue 1: {name}"),
        ("beside", "X", f"queue 1: {name} (overlap 1)"),
        ("after", "X", f"queue 1: {name}"),
        ("failed", "i", f"queue 1: {name}"),
    ]
    assert (slices[3]["ts"], slices[3]["dur"]) == pytest.approx((3000, 1000), abs=0.002)


def test_the_check_of_a_users_operator_goes_by_the_solvers_name():
    class Twice:
        shape, dtype = (8, 8), np.dtype("float32")

        def apply(self, x, out):
            xp.multiply(x, 2, out=out)

    b = xp.ones(8, "float32")
    with cl.profile() as profile:
        solvers.cg(Twice(), b, rtol=1e-4)
    names = calls(profile).keys()
    assert "multiply" in names
    assert not names & {"setitem", "equal", "sum"}

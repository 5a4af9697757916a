"""Pipes and on-device queues."""

import functools

import numpy as np
import pytest

import pyocl as cl
from pyocl._core.base.info import offered
from pyocl._core.memory.pipe import has_pipes

PIPES = """
typedef struct { int index; float value; } sample;
typedef float real;
kernel void produce(write_only pipe sample out) {
    sample made = {get_global_id(0), 0.5f * get_global_id(0)};
    write_pipe(out, &made);
}
kernel void consume(read_only pipe sample in, global float *values) {
    sample got;
    if (read_pipe(in, &got) == 0) values[got.index] = got.value;
}
kernel void relay(read_only pipe real in, write_only pipe float4 out) {}
"""
PARENTS = """
void spawn(queue_t queue, global int *out) {
    out[8] = enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(8),
                            ^{ out[get_global_id(0)] = get_global_id(0); });
}
kernel void given(queue_t queue, global int *out) { spawn(queue, out); }
kernel void implied(global int *out) { spawn(get_default_queue(), out); }
"""
SAMPLE = np.dtype([("index", "int32"), ("value", "float32")])
SPAWNED = [*range(8), 0]


@functools.cache
def build(source):
    return cl.Program(source, options=["-cl-std=CL2.0"])


@pytest.fixture
def pipes(device):
    if not has_pipes(device):
        pytest.skip("the device has no pipes")
    return build(PIPES)


@pytest.fixture
def parents(device):
    if not offered(device, "max_on_device_queues"):
        pytest.skip("the device has no on-device queues")
    return build(PARENTS)


@pytest.mark.parametrize(
    ("create", "query", "feature"),
    [
        (lambda: cl.Pipe("int32", 4), "max_pipe_args", "pipes"),
        (cl.DeviceQueue, "max_on_device_queues", "on-device queues"),
    ],
)
def test_a_missing_feature_is_named(device, create, query, feature):
    if offered(device, query):
        pytest.skip(f"the device has {feature}")
    with pytest.raises(cl.UnsupportedError) as caught:
        create()
    assert f"{device.name} does not support {feature}" in str(caught.value)


def test_packets_pass_between_kernels(pipes):
    pipe, values = cl.Pipe(SAMPLE, 64), cl.asarray(np.full(64, -1, "float32"))
    assert (pipe.dtype, pipe.packet_size, pipe.max_packets) == (SAMPLE, 8, 64)
    assert pipe.type is cl.MemoryType.PIPE
    pipes.produce(pipe, global_size=64)
    pipes.consume(cl.Pipe.from_int_ptr(pipe.int_ptr), values, global_size=64)
    np.testing.assert_array_equal(values.get(), np.arange(64) / 2)


def test_wrong_pipe_arguments(pipes, queue):
    reals, vectors = cl.Pipe("float32", 4), cl.Pipe(cl.dtypes.float4, 4)
    pipes.relay(reals, vectors, global_size=1).wait()
    swapped = np.dtype([("value", "float32"), ("index", "int32")])
    elsewhere = cl.Pipe(SAMPLE, 4, context=cl.Context(queue.device))
    for kernel, arguments, message in [
        (pipes.relay, (cl.Pipe("int32", 4), vectors), "packets are int32.*`float`"),
        (pipes.relay, (reals, cl.Pipe("float32", 4)), "packets are float32.*`float4`"),
        (pipes.relay, (reals, reals), "already uses"),
        (pipes.produce, (cl.Pipe(swapped, 4),), "offset"),
        (pipes.produce, (cl.Buffer(64),), "got a Buffer"),
        (pipes.produce, (cl.Image(4, "uint8"),), "pass a pyocl.Pipe"),
        (pipes.produce, (elsewhere,), "one context"),
        (pipes.consume, (cl.Pipe(SAMPLE, 4), reals), "pass a pyocl.Array"),
    ]:
        with pytest.raises(cl.ArgumentError, match=message):
            kernel(*arguments, global_size=1)
    with pytest.raises(cl.ArgumentError, match="not Pipe"):
        queue.read(reals, np.empty(1, "float32"))
    with pytest.raises(cl.ArgumentError, match=r"Pipe\.from_int_ptr"):
        cl.Image.from_int_ptr(reals.int_ptr)


def test_bad_pipes(pipes, device):
    huge = np.dtype([("bytes", "uint8", device.pipe_max_packet_size + 1)])
    for dtype, count in [("int32", 0), ("int32", -1), ("int32", 2**32), (huge, 1)]:
        with pytest.raises(cl.InvalidPipeSize, match="1 to"):
            cl.Pipe(dtype, count)
    with pytest.raises(cl.ArgumentError, match="no type"):
        cl.Pipe(object, 1)


def test_a_kernel_enqueues_on_the_queue_it_is_given(parents, device):
    out, inner = cl.asarray(np.full(9, -1, "int32")), cl.DeviceQueue(size=16384)
    assert (inner.size, inner.device) == (16384, device)
    assert cl.QueueFlags.ON_DEVICE in inner.properties
    parents.given(inner, out, global_size=1)
    assert out.get().tolist() == SPAWNED


def test_an_on_device_queue_is_no_host_queue(parents, queue):
    inner, out = cl.DeviceQueue(), cl.Buffer(36)
    for misuse in (
        lambda: parents.given(inner, out, global_size=1, queue=inner),
        lambda: parents.given(queue, out, global_size=1),
        lambda: parents.given(cl.DeviceQueue(cl.Context(queue.device)), out, global_size=1),
        lambda: cl.use(inner).__enter__(),
        lambda: cl.Queue.from_int_ptr(inner.int_ptr),
        lambda: cl.DeviceQueue.from_int_ptr(queue.int_ptr),
    ):
        with pytest.raises(cl.ArgumentError):
            misuse()
    with pytest.raises(cl.InvalidValue, match="1 to"):
        cl.DeviceQueue(size=0)


def test_the_default_queue(parents, run_python):
    printed = run_python(f"""
        import gc
        def work():
            queue = cl.Queue(context := cl.Context(cl.current_queue().device))
            program = cl.Program({PARENTS!r}, options=["-cl-std=CL2.0"], context=context)
            def launch():
                gc.collect()
                out = cl.asarray(np.full(9, -1, "int32"), queue=queue)
                program.implied(out, global_size=1, queue=queue)
                print(out.get().tolist())
            other = cl.DeviceQueue(context)
            assert other.default is None
            address = cl.DeviceQueue(context, default=True).int_ptr
            launch()
            assert other.default.int_ptr == address
            assert cl.DeviceQueue(context, default=True) == other.default
            other.make_default()
            assert other.default == other
            other.release()
            launch()
        for _ in range(2):
            work()
            gc.collect()
    """)
    assert printed.splitlines() == [str(SPAWNED)] * 4


def test_temporaries_of_pending_launches(parents, pipes, run_python):
    printed = run_python(
        f"""
        import gc
        program = cl.Program({PARENTS + PIPES!r}, options=["-cl-std=CL2.0"])
        out, values = cl.asarray(np.full(9, -1, "int32")), cl.asarray(np.zeros(4, "float32"))
        gate = cl.UserEvent()
        for _ in range(10):
            program.given(cl.DeviceQueue(), out, global_size=1, wait_for=gate)
        with cl.Pipe(np.dtype({SAMPLE.descr}), 4) as pipe:
            program.produce(pipe, global_size=4)
            program.consume(pipe, values, global_size=4)
        gc.collect()
        gate.complete()
        print(out.get().tolist(), values.get().tolist())
    """,
        MALLOC_PERTURB_=165,
    )  # glibc then overwrites freed memory
    assert printed.strip() == f"{SPAWNED} [0.0, 0.5, 1.0, 1.5]"

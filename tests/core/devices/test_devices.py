import asyncio
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyocl as cl

SCHEMES = {
    cl.PartitionScheme.EQUALLY: lambda device: device.partition_equally(1),
    cl.PartitionScheme.BY_COUNTS: lambda device: device.partition_by_counts([1, 1]),
    cl.PartitionScheme.BY_AFFINITY_DOMAIN: lambda device: device.partition_by_affinity(),
}


def require(device, scheme):
    if scheme not in device.partition_properties or device.max_compute_units < 2:
        pytest.skip(f"the device cannot be partitioned {scheme.name}")


def test_info_is_typed(device):
    assert isinstance(device.type, cl.DeviceType)
    assert device.max_compute_units >= 1
    assert len(device.max_work_item_sizes) == device.max_work_item_dimensions
    assert device.has_fp64 == bool(device.double_fp_config)
    assert device.version.startswith("OpenCL ")
    assert (device.parent, device.partition_type) == (None, None)
    with pytest.raises(AttributeError):
        device.name = "other"


@pytest.mark.parametrize(
    ("scheme", "value"), [(cl.PartitionScheme.EQUALLY, 1), (cl.PartitionScheme.BY_COUNTS, (1, 1))]
)
def test_sub_devices_run_kernels(device, scheme, value):
    require(device, scheme)
    parts = SCHEMES[scheme](device)
    assert len(parts) == (2 if value == (1, 1) else device.max_compute_units)
    for part in parts:
        assert part.parent == device
        assert part.max_compute_units == 1
        assert part.partition_type == (scheme, value)
    queue = cl.Queue(cl.Context(parts[1]))
    for part in parts:
        part.release()
    del parts, part
    gc.collect()
    with cl.use(queue):
        out = cl.asarray(np.zeros(64, "int32"))
        source = "kernel void k(global int *a) { a[get_global_id(0)] = get_global_id(0); }"
        cl.Program(source).k(out, global_size=64)
    assert out.get().tolist() == list(range(64))
    assert queue.device.parent == device


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_scheme_works_or_the_error_lists_those_that_do(device, scheme):
    if scheme not in device.partition_properties:
        with pytest.raises(cl.UnsupportedError) as caught:
            SCHEMES[scheme](device)
        assert device.name in str(caught.value)
        assert all(known.name in str(caught.value) for known in device.partition_properties)
    else:
        require(device, scheme)
        assert {part.partition_type.scheme for part in SCHEMES[scheme](device)} == {scheme}


def test_bad_partitions(device):
    require(device, cl.PartitionScheme.BY_COUNTS)
    units = device.max_compute_units
    for counts in ([], [0, 1], [units, 1], [-1]):
        with pytest.raises(cl.InvalidDevicePartitionCount, match=str(units)):
            device.partition_by_counts(counts)
    for size in (0, units + 1):
        with pytest.raises(cl.InvalidDevicePartitionCount, match=str(units)):
            device.partition_equally(size)
    with pytest.raises(cl.ArgumentError):
        device.partition_equally(1.5)


def test_contexts_and_queues(device):
    context = cl.Context([device, device])
    assert context.devices == [device]
    queue = cl.Queue(context, profiling=True)
    assert (queue.context, queue.device) == (context, device)
    assert (queue.profiling, queue.out_of_order) == (True, False)
    with pytest.raises(cl.InvalidValue, match="needs a device"):
        cl.Context([])
    with pytest.raises(cl.ArgumentError, match="pyocl.Device"):
        cl.Context("gpu")
    with pytest.raises(cl.ArgumentError, match="pyocl.Context"):
        cl.Queue(device)


def test_use_is_per_thread_and_per_task(queue, device):
    other = cl.Queue()

    async def task(chosen):
        with cl.use(chosen):
            await asyncio.sleep(0)
            return cl.current_queue()

    async def both():
        return await asyncio.gather(task(other), task(queue))

    assert asyncio.run(both()) == [other, queue]
    with cl.use(other), ThreadPoolExecutor(1) as pool:
        assert cl.current_queue() == other
        assert pool.submit(cl.current_queue).result() == queue
        with cl.use(device) as own:
            assert own == queue
    assert cl.current_queue() == queue


def test_releasing_the_default_queue_does_no_harm(run_python):
    printed = run_python("""
        x = cl.asarray(np.arange(3, dtype="int32"))
        with cl.current_queue() as queue:
            before = queue.int_ptr
        print(cl.current_queue().int_ptr == before, x.get())
    """)
    assert printed == "True [0 1 2]\n"

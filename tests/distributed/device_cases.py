import os
from pathlib import Path

import numpy as np

import pyocl as cl
from pyocl import distributed
from pyocl._core.devices import quirks

ALLOWED = os.sched_getaffinity(0)


def case_ranks_do_not_compete_for_cores(comm):
    queue, whole = distributed.queue(comm), cl.current_queue().device
    queue.fill(cl.Buffer(1 << 20, context=queue.context), np.uint8(0)).wait()
    assert queue == distributed.queue(comm)
    if not (whole.is_cpu and cl.PartitionScheme.BY_COUNTS in whole.partition_properties):
        assert queue.device.parent is None
        return
    units = queue.device.max_compute_units
    cores = set().union(*comm.allgather(ALLOWED))
    threads = [os.sched_getaffinity(int(t.name)) for t in Path("/proc/self/task").iterdir()]
    assert units <= len(ALLOWED)
    if comm.size > len(cores):
        assert units == min(whole.max_compute_units, len(ALLOWED))
        assert all(each == ALLOWED for each in threads)
    elif comm.size <= whole.max_compute_units or len(ALLOWED) == 1:
        assert comm.allreduce(units) <= len(cores)
        if quirks.of(whole.platform).pins_its_threads:
            used = comm.allgather(set().union(*threads))
            assert sum(map(len, used)) == len(set().union(*used))

"""The memory limit: how fast the device copies."""

from __future__ import annotations

import pyocl as cl

from .data import square_side
from .timing import Contender, race

SOURCE = """
kernel void copy(global const uint4 *from, global uint4 *to) {
    to[get_global_id(0)] = from[get_global_id(0)];
}"""


def copying(nbytes: int) -> Contender:
    """Return the device's copy of a long vector, weighted to read and write ``nbytes`` in all."""
    queue, words = cl.current_queue(), 2 * square_side() ** 2
    source, target = (cl.array.ones(words, "uint32") for _ in range(2))
    weight = nbytes / (2 * source.nbytes)
    if not queue.device.is_cpu:
        return Contender(lambda: queue.copy(source.buffer, target.buffer), queue.finish, weight)
    # A CPU driver's own copy may use a single core.
    launch = cl.Program(SOURCE).copy.bind(
        source.buffer, target.buffer, global_size=words // 4, local_size=256
    )
    return Contender(launch, queue.finish, weight)


def copy_bandwidth() -> float:
    """Return the bytes that a copy reads and writes in a second."""
    return 1 / race({"copy": copying(1)}, rounds=15)["copy"]

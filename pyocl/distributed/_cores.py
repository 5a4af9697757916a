"""Dividing a node's cores among the ranks that may run on them."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path


@cache
def allowed_cores() -> tuple[int, ...]:
    """The cores that this process had before `set_affinity`, with hyperthreads adjacent."""
    if not hasattr(os, "sched_getaffinity"):
        return tuple(range(os.cpu_count() or 1))
    return tuple(sorted(os.sched_getaffinity(0), key=_topology_order))


def _topology_order(core: int) -> tuple[int, ...]:
    topology = Path(f"/sys/devices/system/cpu/cpu{core}/topology")
    try:
        text = " ".join(
            (topology / name).read_text("ascii")
            for name in ("physical_package_id", "thread_siblings_list")
        )
    except OSError:
        text = ""
    return (*map(int, re.findall(r"\d+", text)), core)


def divided_cores(allowed: Sequence[Sequence[int]]) -> list[list[int]]:
    """Give each core to one of the ranks that are allowed on it: evenly, and in runs."""
    claimants: dict[int, list[int]] = {}
    for rank, cores in enumerate(allowed):
        for core in cores:
            claimants.setdefault(core, []).append(rank)
    pools: dict[tuple[int, ...], list[int]] = {}
    for core, claims in claimants.items():
        pools.setdefault(tuple(claims), []).append(core)
    shares: list[list[int]] = [[] for _ in allowed]
    for sharers in sorted(pools, key=len):
        pool, due = pools[sharers], dict.fromkeys(sharers, 0)
        for _ in pool:
            due[min(sharers, key=lambda rank: len(shares[rank]) + due[rank])] += 1
        for rank, count in due.items():
            shares[rank] += pool[:count]
            del pool[:count]
    return shares


def set_affinity(cores: Collection[int]) -> None:
    """Let every thread of this process run on just these cores, where the system allows that."""
    for thread in Path("/proc/self/task").glob("*"):
        with contextlib.suppress(OSError):  # it may have ended
            os.sched_setaffinity(int(thread.name), cores)

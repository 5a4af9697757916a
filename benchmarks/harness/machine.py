"""The hardware and the versions that a run used."""

from __future__ import annotations

import ctypes.util
import os
import platform
from typing import Any

import pyocl as cl

from .bandwidth import copy_bandwidth
from .peers import peer

LIBRARIES = ("pyocl", "numpy", "scipy", "pyopencl", "cupy", "mpi4py")


def survey() -> dict[str, Any]:
    device = cl.current_queue().device
    versions = {"python": platform.python_version(), "clblast": ctypes.util.find_library("clblast")}
    for name in LIBRARIES:
        module = peer(name)
        versions[name] = module and module.__version__
    return {
        "device": device.name,
        "platform": device.platform.name,
        "driver": device.driver_version,
        "is_cpu": device.is_cpu,
        "compute_units": device.max_compute_units,
        "memory": device.global_mem_size,
        "copy_bandwidth": copy_bandwidth(),
        "host": platform.platform(),
        "host_cores": os.cpu_count(),
        "versions": versions,
    }

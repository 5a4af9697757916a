"""Finding out, before any kernel is lost to it, that a driver needs a linker which is missing."""

from __future__ import annotations

import functools
import os
import sys

from pyocl._imports import load
from pyocl.errors import UnsupportedError

_IN_TRIAL = "_PYOCL_LINKER_TRIAL"
_TRIAL = """
import sys, pyocl as cl
platform = next(each for each in cl.platforms() if each.name == sys.argv[1])
with cl.use(platform.devices("cpu")[0]):
    source = "kernel void k(global ulong *a) { *a = %s; }" % sys.argv[2]
    cl.Program(source).k(cl.Buffer(8), global_size=1).wait()
"""


@functools.cache
def require_linker(platform_name: str) -> None:
    """Without ``ld`` on the path, try a kernel: some builds have a linker inside.

    The trial has a process of its own, since a driver may abort.
    """
    if load("shutil").which("ld") or _IN_TRIAL in os.environ:
        return
    subprocess = load("subprocess")
    unseen = f"0x{os.urandom(7).hex()}"  # which no cache of the driver's can hold
    environment = {**os.environ, _IN_TRIAL: "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", _TRIAL, platform_name, unseen]
    if subprocess.run(command, env=environment, capture_output=True, check=False).returncode:
        raise UnsupportedError(
            f"{platform_name} cannot run kernels without the linker `ld` on PATH; install "
            "binutils, or activate the environment that has it"
        )

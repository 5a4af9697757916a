"""Runs a file of cases on several ranks, all in one start of mpiexec.

A case is a function ``case_*(comm)`` in a file ``*_cases.py`` of this folder. Every rank runs
every case, in order. One marked ``@thorough`` runs only when the test asks for those.
"""

import contextlib
import faulthandler
import os
import runpy
import shutil
import signal
import subprocess
import sys
import traceback
import warnings
from pathlib import Path

import numpy as np

import pyocl as cl

HERE = Path(__file__).resolve().parent
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def mpiexec(ranks, *arguments, timeout=150, check=True, cwd=None, options=(), **environment):
    """Run ``python *arguments`` on ``ranks`` ranks, and return the finished process."""
    beside_python = shutil.which("mpiexec", path=Path(sys.executable).parent)
    launcher = beside_python or shutil.which("mpiexec")
    assert launcher, 'no mpiexec was found; pip install "pyocl[test]" brings one'
    search_path = [str(Path(cl.__file__).parent.parent), os.environ.get("PYTHONPATH", "")]
    variables = {**OPEN_MPI, **os.environ, "PYTHONPATH": os.pathsep.join(filter(None, search_path))}
    variables.update(environment)
    command = [launcher, *options, "-n", str(ranks), sys.executable, *map(str, arguments)]
    with subprocess.Popen(
        command,
        env={name: str(value) for name, value in variables.items() if value is not None},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            output, errors = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            output, errors = _stop(process)
            raise AssertionError(f"no end after {timeout} s:\n{output}{errors}") from None
        except BaseException:
            _stop(process)
            raise
    sys.stderr.write(errors)
    assert not (check and process.returncode), output + errors
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def _stop(process):
    """mpiexec passes SIGTERM on to its ranks, and they also end when it does."""
    process.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        return process.communicate(timeout=10)
    process.kill()
    return process.communicate(timeout=10)


def run_cases(file, ranks, *, thorough=False, only="", **settings):
    """Run the cases of ``file`` whose names contain ``only``, and return what they printed."""
    arguments = (__file__, HERE / file, "thorough" * thorough, only)
    output = mpiexec(ranks, *arguments, **settings).stdout
    assert output.count("all cases passed") == ranks, output
    return output


def thorough(case):
    case.is_thorough = True
    return case


def uneven(size, ranks, block_size=1):
    """A partition into unequal parts. From three ranks on, rank 1 has no rows."""
    from pyocl.distributed import Partition

    weights = np.cumsum([0 if rank == 1 and ranks > 2 else rank + 2 for rank in range(ranks)])
    return Partition(np.diff(size // block_size * weights // weights[-1], prepend=0) * block_size)


def widest_real(comm):
    """float64 where the device has it, and else float32."""
    from pyocl.distributed import queue

    return np.dtype("float64" if queue(comm).device.has_fp64 else "float32")


def _main(file, is_thorough="", only=""):
    from mpi4py import MPI

    comm, name = MPI.COMM_WORLD, "the file's import"
    faulthandler.enable()
    faulthandler.register(signal.SIGTERM, chain=True)  # shows where each rank hung
    if os.environ.get("PYOCL_TEST_CALLS"):
        runpy.run_path(str(HERE.parent / "count_calls.py"))
    warnings.simplefilter("error")
    try:
        cases = {
            name: case
            for name, case in runpy.run_path(file).items()
            if name.startswith("case_") and only in name
            if is_thorough or not hasattr(case, "is_thorough")
        }
        assert cases, "no case was chosen"
        for name, case in cases.items():
            if comm.rank == 0:
                print(name, flush=True)
            case(comm)
    except BaseException:
        where = f"{name} failed on rank {comm.rank} of {comm.size}"
        print(f"{where}:\n{traceback.format_exc()}", end="", file=sys.stderr, flush=True)
        os._exit(1)  # the others may be waiting for this rank; mpiexec ends them
    print("all cases passed\n", end="", flush=True)


if __name__ == "__main__":
    _main(*sys.argv[1:])

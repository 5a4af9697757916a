"""New processes, for what only a first use shows."""

from __future__ import annotations

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

# pyocl's, NVIDIA's, PoCL's, Mesa's and that of Intel's GPUs, and what most others default to.
CACHE_VARIABLES = (
    "PYOCL_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "POCL_CACHE_DIR",
    "MESA_SHADER_CACHE_DIR",
    "NEO_CACHE_DIR",
    "XDG_CACHE_HOME",
)
PATIENCE_SECONDS = 300


@contextlib.contextmanager
def pyocl_from(checkout: Path | None) -> Iterator[None]:
    """Make the workers that start meanwhile import pyocl, but no benchmark, from ``checkout``."""
    with tempfile.TemporaryDirectory() as folder:
        if checkout is not None:
            Path(folder, "pyocl").symlink_to(checkout.resolve() / "pyocl")
        sys.path.insert(0, folder)
        try:
            yield
        finally:
            sys.path.remove(folder)


def checkout(name: str) -> Path:
    """The type of an option that names a built copy of the repository."""
    if not Path(name, "pyocl", "__init__.py").is_file():
        raise argparse.ArgumentTypeError(f"{name} is not a checkout of pyocl")
    return Path(name)


def mpi_environment(name: str) -> Path:
    """The type of an option that names an environment with Python and MPI."""
    if not all(Path(name, "bin", program).is_file() for program in ("python", "mpiexec")):
        raise argparse.ArgumentTypeError(f"{name} has no bin/python or no bin/mpiexec")
    return Path(name).resolve()


@contextlib.contextmanager
def fresh_caches() -> Iterator[Callable[..., list[float]]]:
    """Give a function that runs code with arguments, and returns the numbers that it printed.

    Its processes share compile caches, the driver's included, which start empty.
    """
    with tempfile.TemporaryDirectory() as root:
        variables = {**os.environ, "PYOCL_CACHE_SIZE": ""}
        for name in CACHE_VARIABLES:
            Path(root, name).mkdir(mode=0o700)
            variables[name] = str(Path(root, name))

        def printed(code: str, *arguments: str) -> list[float]:
            command = [sys.executable, "-c", code, *arguments]
            output = subprocess.check_output(command, env=variables, timeout=PATIENCE_SECONDS)
            return list(map(float, output.split()))

        yield printed

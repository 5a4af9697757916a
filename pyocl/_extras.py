"""Import optional dependencies, naming the extra that installs a missing one."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

from pyocl._imports import load
from pyocl.errors import MissingExtraError


def pip(*arguments: str) -> str:
    """Return a command for this Python's pip, which need not be the one on ``PATH``."""
    quote = load("subprocess").list2cmdline if os.name == "nt" else load("shlex").join
    return " ".join([quote([sys.executable]), "-m", "pip", *arguments])


def install_command(extra: str) -> str:
    """Return the command that adds an extra to this copy of pyocl.

    pyocl is on no package index, so its name serves only where pip knows it as installed.
    """
    metadata = load("importlib.metadata")
    # A build leaves metadata in the clone too, but only an installation has a record.
    if any(found.read_text("RECORD") for found in metadata.distributions(name="pyocl")):
        return pip("install", f'"pyocl[{extra}]"')
    return pip("install", "-e", f'"{Path(__file__).parent.parent}[{extra}]"')


def require(module: str, *, extra: str, feature: str) -> Any:
    """Import ``module``, which ``feature`` needs and ``pyocl[extra]`` installs."""
    package = module.partition(".")[0]
    try:
        return load(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        raise MissingExtraError(
            f"{feature} needs {package}; install it with: {install_command(extra)}"
        ) from None

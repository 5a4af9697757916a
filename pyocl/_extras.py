"""Import optional dependencies, naming the extra that installs a missing one."""

from __future__ import annotations

import importlib
from types import ModuleType

from pyocl.errors import MissingExtraError


def require(module: str, *, extra: str, feature: str) -> ModuleType:
    """Import ``module``, which ``feature`` needs and ``pyocl[extra]`` installs."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        raise MissingExtraError(
            f'{feature} needs {package}; install it with: pip install "pyocl[{extra}]"'
        ) from None

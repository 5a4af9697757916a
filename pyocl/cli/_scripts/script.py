"""``SCRIPT [ARGS] | -m MODULE [ARGS]``: a user's program, run as Python would run it."""

from __future__ import annotations

import argparse
import builtins
import importlib.util
import io
import os
import pkgutil
import re
import sys
from pathlib import Path
from types import CodeType, ModuleType, TracebackType
from typing import Any, NamedTuple

from pyocl.cli._base import exit_status
from pyocl.errors import InvalidValue

USAGE = "(SCRIPT | -m MODULE) [ARGS ...]"


def add_script_arguments(parser: argparse.ArgumentParser) -> None:
    """Add these last. All that follows the script or the module is its own, options too."""
    parser.add_argument(
        "-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as `python -m` does"
    )
    parser.add_argument(
        "script", nargs=argparse.REMAINDER, metavar="SCRIPT", help="a script and its arguments"
    )


class Script(NamedTuple):
    """A script or a module that exists, and its arguments."""

    target: str
    arguments: list[str]
    is_module: bool

    @classmethod
    def of(cls, options: argparse.Namespace) -> Script:
        is_module = options.module is not None
        # argparse hands what follows a `--` to the positional, even behind -m.
        words = [*(options.module or ()), *options.script]
        if words[:1] == ["--"]:
            del words[0]
        if not words:
            raise InvalidValue(f"there is nothing to run; add {USAGE}")
        target, *arguments = words
        if is_module:
            _require_module(target)
        else:
            _require_file(Path(target))
        return cls(target, arguments, is_module)

    @property
    def python_arguments(self) -> list[str]:
        """What follows ``python`` on a command line that runs it."""
        return ["-m" if self.is_module else "--", self.target, *self.arguments]

    def run(self) -> int:
        """Run it in this process, report its end as Python would, and return its exit status.

        It keeps ``__main__``, ``sys.argv`` and ``sys.path``, which its exit handlers may need.
        """
        try:
            self._execute()
        except SystemExit as end:
            if end.code is None or isinstance(end.code, int):
                return end.code or 0
            print(end.code, file=sys.stderr)
            return exit_status.FAILED
        except BaseException as error:
            frames = _own_frames(error.__traceback__)
            sys.excepthook(type(error), error.with_traceback(frames), frames)
            is_interrupt = isinstance(error, KeyboardInterrupt)
            return exit_status.INTERRUPTED if is_interrupt else exit_status.FAILED
        return 0

    def _execute(self) -> None:
        # Not `runpy`, whose functions take __main__ away again as they return.
        main = sys.modules["__main__"] = ModuleType("__main__")
        vars(main)["__builtins__"] = builtins
        sys.argv = [self.target, *self.arguments]
        path = Path(self.target).absolute()
        if self.is_module:
            sys.path.insert(0, str(Path.cwd()))
            spec = importlib.util.find_spec(self.target)
            if spec and spec.submodule_search_locations is not None:
                spec = importlib.util.find_spec(f"{self.target}.__main__")
            code = self._load(spec, main)
            sys.argv[0] = main.__file__ or self.target
        elif importer := pkgutil.get_importer(str(path)):  # a folder or a zip file
            sys.path.insert(0, str(path))
            code = self._load(importer.find_spec("__main__"), main)
        else:
            sys.path.insert(0, str(path.resolve().parent))
            main.__file__ = str(path)
            text = io.BytesIO(path.read_bytes())
            code = pkgutil.read_code(text) or compile(
                text.getvalue(), path, "exec", dont_inherit=True
            )
        exec(code, vars(main))

    def _load(self, spec: Any, main: ModuleType) -> CodeType:
        """Return a module's code, and give ``main`` that module's attributes."""
        code: CodeType | None = spec and spec.loader and spec.loader.get_code(spec.name)
        if code is None:
            sys.exit(f"pyocl: {self.target} is neither a Python module nor has a __main__.py")
        main.__spec__, main.__loader__ = spec, spec.loader
        main.__file__, main.__package__ = spec.origin, spec.parent
        return code


def _require_file(path: Path) -> None:
    if re.fullmatch(r"python[\d.]*(\.exe)?", path.name) and not path.is_dir():
        raise InvalidValue(f"leave out {path}; the script runs on the Python that pyocl runs on")
    if path.suffix == ".cl":
        raise InvalidValue(
            f"{path} is OpenCL C; name the Python script that launches its kernels, or build it "
            "with `pyocl check`"
        )
    if not path.exists():
        raise InvalidValue(f"there is no script {path}; check the name, or use -m for a module")
    if path.is_dir() and not (path / "__main__.py").exists():
        raise InvalidValue(f"{path} is a folder without a __main__.py; name a script in it")
    if not os.access(path, os.R_OK):
        raise InvalidValue(f"{path} cannot be read for lack of permission")


def _require_module(name: str) -> None:
    if name.endswith(".py") and Path(name).is_file():
        raise InvalidValue(f"{name} is a script, not the name of a module; leave out -m")
    # Only the first part, because looking further would run the package's code.
    package = name.partition(".")[0]
    sys.path.insert(0, str(Path.cwd()))
    try:
        is_found = bool(package) and importlib.util.find_spec(package) is not None
    except ValueError:
        is_found = False
    finally:
        del sys.path[0]
    if not is_found:
        raise InvalidValue(f"there is no module {name!r}; install it, or run from its folder")


def _own_frames(frames: TracebackType | None) -> TracebackType | None:
    """A traceback without the frames that started the script."""
    starters = (__name__, "importlib.util", "pkgutil")
    while frames is not None and frames.tb_frame.f_globals.get("__name__") in starters:
        frames = frames.tb_next
    return frames

"""What the library does differently in a process that ``pyocl debug`` has started.

The simulator names the file and line that ``#line`` gave it, but quotes that line of the whole
text, and calls every string ``<source>``. So each file's name gets a label here, under which its
text is left for the command to find.
"""

from __future__ import annotations

import atexit
import contextlib
import hashlib
import inspect
import os
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pyocl._core.base import living_states, wrap_borrowed
from pyocl._core.compiler.lexer import c_string
from pyocl._core.devices import DEBUG_FOLDER_VARIABLE
from pyocl._core.queues import Queue
from pyocl._imports import load
from pyocl._native import ffi, lib
from pyocl.errors import Error

if TYPE_CHECKING:
    from pyocl._core.compiler.source import Source
    from pyocl._core.compiler.source_files import File

LABEL_MARK = "#pyocl-"


def is_on() -> bool:
    return bool(os.environ.get(DEBUG_FOLDER_VARIABLE))


class Call(NamedTuple):
    module: str
    file: str
    line: int


def current_stack() -> list[Call]:
    """Innermost first, and empty outside ``pyocl debug``."""
    if not is_on():
        return []
    return [
        Call(str(frame.f_globals.get("__name__")), frame.f_code.co_filename, line)
        for frame, line in load("traceback").walk_stack(inspect.currentframe())
    ]


def labelled(unit: Source) -> Source:
    """The unit to give to the simulator. Its lines stay where they are."""
    _run_pending_commands_at_exit()
    is_ours = any(
        call.module.startswith(("pyocl._runtime.", "pyocl._engines.")) for call in unit.stack
    )
    callers = [
        (os.path.abspath(file), line)  # noqa: PTH100
        for module, file, line in unit.stack
        if module.partition(".")[0] not in ("pyocl", "threading", "runpy")
        and not file.startswith("<")
    ]
    lines = unit.text.split("\n")
    labels: dict[File, str] = {}
    for start, file, line in unit.origins:
        if file not in labels:
            labels[file] = _write_record(file, callers, is_ours)
        lines[start - 2] = f"#line {line} {c_string(file.name + LABEL_MARK + labels[file])}"
    # An optimiser merges statements, which loses their lines, and drops some faulty ones.
    options = unit.options if is_ours else f"-cl-opt-disable {unit.options}"
    return unit._replace(text="\n".join(lines), options=options)


def _write_record(file: File, callers: list[tuple[str, int]], is_ours: bool) -> str:
    """Write down a file and where it may have come from, and return its label."""
    record: dict[str, object] = {"name": file.name, "text": file.text, "is_ours": is_ours}
    if file.path:
        record["path"] = os.path.abspath(file.path)  # noqa: PTH100
    else:
        record |= {"callers": callers, "holders": [] if is_ours else _modules_holding(file.text)}
    text = load("json").dumps(record)
    label = hashlib.sha256(text.encode()).hexdigest()[:16]
    # It exists if it was built before. The folder is gone if this process outlived the command.
    with (
        contextlib.suppress(OSError),
        Path(os.environ[DEBUG_FOLDER_VARIABLE], label).open("x") as stream,
    ):
        stream.write(text)
    return label


def _modules_holding(text: str) -> list[str]:
    """The files of the modules with a variable that is a part of ``text``."""
    spaces = [vars(each) for each in sys.modules.copy().values() if type(each) is type(sys)]
    return [
        space["__file__"]
        for space in spaces
        if isinstance(space.get("__file__"), str)
        and any(type(each) is str and ";" in each and each in text for each in [*space.values()])
    ]


@cache
def _run_pending_commands_at_exit() -> None:
    """The simulator runs a kernel only when it must, so a script's last ones would go unchecked."""

    def flush() -> None:
        was_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
        if lib.pyocl_is_frozen() or was_interrupted:
            return
        for address, state in list(living_states()):
            if state.wait_style == lib.PYOCL_IN_DRIVER:
                with contextlib.suppress(Error):
                    wrap_borrowed(Queue, ffi.cast("cl_command_queue", address)).flush()

    atexit.register(flush)

"""Importing a module at its first use, in the middle of a program."""

from __future__ import annotations

import importlib
import os
import signal
import sys
import threading
from typing import Any

from pyocl._native import lib

_loaded: dict[str, object] = {}

if sys.platform != "win32":
    os.register_at_fork(after_in_child=lib.pyocl_resume_signals_in_child)


def load(name: str) -> Any:
    """Import a module. A signal's handler, such as Ctrl-C's, runs once that has ended.

    Python's import system may swallow what a handler raises, or never release its lock, and then
    every other thread's next import hangs.
    """
    if threading.current_thread() is not threading.main_thread() or lib.pyocl_defers_signals():
        return importlib.import_module(name)
    if name not in _loaded or _loaded[name] is not sys.modules.get(name):
        handled = [each for each in signal.Signals if callable(signal.getsignal(each))]
        try:
            lib.pyocl_defer_signals(handled, len(handled))
            _loaded[name] = importlib.import_module(name)
        finally:
            lib.pyocl_resume_signals()
    return _loaded[name]

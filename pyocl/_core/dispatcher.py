"""The one Python thread that acts on what drivers report.

A driver's callback only queues a token in C. This thread looks the token up and runs its action,
so user code never runs on a driver's thread.
"""

from __future__ import annotations

import atexit
import ctypes
import itertools
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from .._native import ffi, lib

POLL_SECONDS = 0.02
IDLE_SECONDS = 5.0

_tokens = itertools.count(1)
_once: dict[int, Callable[[], object]] = {}
_listeners: dict[int, Callable[[str], object]] = {}
_polled: dict[int, Callable[[], bool]] = {}
_starting = threading.Lock()
_thread: threading.Thread | None = None


def c_callback(name: str) -> Any:
    """The address of one of the C callbacks that queue a token."""
    return ffi.addressof(lib, name)


def when_called(action: Callable[[], object], register: Callable[[Any], object]) -> int:
    """Run ``action`` once a driver calls back. ``register`` gives the driver the user data."""
    token = _new_token()
    _once[token] = action
    try:
        register(ffi.cast("void *", token))
    except Exception:
        _once.pop(token, None)
        raise
    return token


def when_true(
    condition: Callable[[], bool], action: Callable[[], object], token: int | None = None
) -> None:
    """Run ``action`` once ``condition`` holds, unless the callback of ``token`` comes first."""
    if token is None:
        token = _new_token()
        _once[token] = action
    was_idle = not _polled
    _polled[token] = condition
    if was_idle:
        lib.pyocl_post(0)


def listen(listener: Callable[[str], object]) -> int:
    """Pass ``listener`` the text of every callback with the returned token, until `forget`."""
    token = _new_token()
    _listeners[token] = listener
    return token


def forget(token: int) -> None:
    _listeners.pop(token, None)


def _new_token() -> int:
    global _thread
    if _thread is None:
        with _starting:
            if _thread is None:
                thread = threading.Thread(target=_serve, name="pyocl callbacks", daemon=True)
                thread.start()
                _thread = thread
                # Actions hold host memory that a device may still be using at exit.
                atexit.register(ctypes.pythonapi.Py_IncRef, ctypes.py_object(_once))
    return next(_tokens)


def _serve() -> None:
    notice = ffi.new("pyocl_notice *")
    next_poll = 0.0
    while True:
        if lib.pyocl_next_notice(notice, POLL_SECONDS if _polled else IDLE_SECONDS):
            _deliver(notice.token, ffi.string(notice.text).decode(errors="replace"))
        if _polled and (start := time.monotonic()) >= next_poll:
            _poll()
            # A long list must not keep the interpreter from the threads that shorten it.
            next_poll = start + max(POLL_SECONDS, 10 * (time.monotonic() - start))


def _poll() -> None:
    for token, condition in _polled.copy().items():
        if _guarded(condition) is not False:
            _deliver(token)


def _deliver(token: int, text: str = "") -> None:
    _polled.pop(token, None)
    if listener := _listeners.get(token):
        _guarded(lambda: listener(text))
    elif action := _once.pop(token, None):
        _guarded(action)


def _guarded(action: Callable[[], object]) -> object:
    try:
        return action()
    except BaseException:
        threading.excepthook(threading.ExceptHookArgs((*sys.exc_info(), _thread)))
        return None

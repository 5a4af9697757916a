"""The one Python thread that acts on what drivers report.

A driver's callback only queues a token in C. This thread looks the token up and runs its action,
so user code never runs on a driver's thread.
"""

from __future__ import annotations

import atexit
import ctypes
import functools
import itertools
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from pyocl._core.base import threads
from pyocl._core.base.finalizers import Step, WeakValues
from pyocl._core.base.status import require_driver
from pyocl._native import ffi, lib
from pyocl.errors import ArgumentError, Error

F = TypeVar("F")

POLL_SECONDS = 0.02
IDLE_SECONDS = 5.0
CATCH_UP_POLL_SECONDS = 0.001

_tokens = itertools.count(1)
_once: dict[int, Callable[[], object]] = {}
_listeners: WeakValues[Listener] = WeakValues()
_polled: dict[int, Callable[[], bool]] = {}
_next_poll = 0.0
_stopping = threading.Event()
_starting = threading.Lock()
_thread: threading.Thread | None = None


def c_callback(name: str) -> Any:
    """The address of one of the C callbacks that queue a token."""
    return ffi.addressof(lib, name)


def when_called(action: Callable[[], object], register: Callable[[Any], object]) -> int:
    """Run ``action`` once a driver calls back. ``register`` gives the driver the user data."""
    token = _new_token()
    _once[token] = _function(action)
    try:
        register(ffi.cast("void *", token))
    except Exception:
        _once.pop(token, None)
        raise
    return token


def when_posted(action: Callable[[], object]) -> Step:
    """Return a step, which a finalizer may take, that has ``action`` run on the thread."""
    return functools.partial(lib.pyocl_post, when_called(action, lambda token: None))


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


class Listener:
    """For as long as this lives, ``hear`` gets the text of each callback with its `user_data`."""

    def __init__(self, hear: Callable[[str], object]) -> None:
        token = _new_token()
        self.hear, self.user_data = _function(hear), ffi.cast("void *", token)
        _listeners[token] = self


def _function(callback: F) -> F:
    if not callable(callback):
        raise ArgumentError(f"a callback must be a function, not {callback!r}")
    return callback


def _new_token() -> int:
    global _thread
    require_driver()
    if _thread is None:
        with _starting:
            if _thread is None:
                _thread = threads.start_service("callbacks", _serve)
                # Actions hold host memory that a device may still be using at exit.
                atexit.register(ctypes.pythonapi.Py_IncRef, ctypes.py_object(_once))
    return next(_tokens)


def serve_if_within(seconds: float) -> bool:
    """If called from a callback, act on what else arrives within ``seconds`` and return True."""
    is_within = threading.current_thread() is _thread
    if is_within:
        _serve_once(seconds)
    return is_within


def catch_up(is_behind: Callable[[], object], seconds: float) -> None:
    """Let the thread work while it ``is_behind()``, for at most ``seconds``. It may call this."""
    deadline = time.monotonic() + seconds
    while is_behind() and time.monotonic() < deadline:
        if not serve_if_within(CATCH_UP_POLL_SECONDS):
            time.sleep(CATCH_UP_POLL_SECONDS)


def stop(deadline: float) -> None:
    """End the thread once it has done what is due. Later callbacks are never made."""
    if _thread is not None:
        when_true(lambda: True, _stopping.set)
        _thread.join(max(deadline - time.monotonic(), 0))
        _stopping.set()


def _serve() -> None:
    while not _stopping.is_set():
        _serve_once(IDLE_SECONDS)


def _serve_once(seconds: float) -> None:
    global _next_poll
    notice = ffi.new("pyocl_notice *")
    if lib.pyocl_next_notice(notice, min(seconds, POLL_SECONDS) if _polled else seconds):
        _deliver(notice.token, ffi.string(notice.text).decode(errors="replace"))
    if _polled and (start := time.monotonic()) >= _next_poll:
        _poll()
        # A long list must not keep the interpreter from the threads that shorten it.
        _next_poll = start + max(POLL_SECONDS, 10 * (time.monotonic() - start))


def _poll() -> None:
    for token, condition in _polled.copy().items():
        holds = guarded(condition)
        if holds:
            _deliver(token)
        elif holds is None and token in _polled:  # the action is not known to be safe yet
            _polled[token] = functools.partial(_quietly, condition)


def _quietly(condition: Callable[[], bool]) -> bool:
    """Ask again after a failure that has been reported."""
    try:
        return condition()
    except Error:
        return False


def _deliver(token: int, text: str = "") -> None:
    _polled.pop(token, None)
    if listener := _listeners.get(token):
        guarded(lambda: listener.hear(text))
    elif action := _once.pop(token, None):
        guarded(action)


def guarded(action: Callable[[], object]) -> object:
    try:
        return action()
    except BaseException:
        threading.excepthook(threading.ExceptHookArgs((*sys.exc_info(), _thread)))
        return None

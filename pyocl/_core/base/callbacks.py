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
from dataclasses import dataclass
from typing import Any, TypeVar

from pyocl._core.base import threads
from pyocl._core.base.finalizers import Step, WeakValues
from pyocl._core.base.status import require_driver
from pyocl._native import ffi, lib
from pyocl.errors import ArgumentError, Error

F = TypeVar("F")

IDLE_SECONDS = 5.0
CATCH_UP_POLL_SECONDS = 0.001


@dataclass(eq=False)
class Listener:
    """For as long as this lives, ``hear`` gets the text of each callback with its `user_data`."""

    hear: Callable[[str], object]
    user_data: Any


class Dispatcher:
    POLL_SECONDS = 0.02

    def __init__(self) -> None:
        self._tokens = itertools.count(1)
        self._once: dict[int, Callable[[], object]] = {}
        self._listeners: WeakValues[Listener] = WeakValues()
        self._polled: dict[int, Callable[[], bool]] = {}
        self._next_poll = 0.0
        self._stopping = threading.Event()
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None

    def c_callback(self, name: str) -> Any:
        """The address of one of the C callbacks that queue a token."""
        return ffi.addressof(lib, name)

    def when_called(self, action: Callable[[], object], register: Callable[[Any], object]) -> int:
        """Run ``action`` once a driver calls back. ``register`` gives the driver the user data."""
        token = self._new_token()
        self._once[token] = _function(action)
        try:
            register(ffi.cast("void *", token))
        except Exception:
            self._once.pop(token, None)
            raise
        return token

    def when_posted(self, action: Callable[[], object]) -> Step:
        """Return a step, which a finalizer may take, that has ``action`` run on the thread."""
        return functools.partial(lib.pyocl_post, self.when_called(action, lambda token: None))

    def when_true(
        self, condition: Callable[[], bool], action: Callable[[], object], token: int | None = None
    ) -> None:
        """Run ``action`` once ``condition`` holds, unless the callback of ``token`` comes first."""
        if token is None:
            token = self._new_token()
            self._once[token] = action
        was_idle = not self._polled
        self._polled[token] = condition
        if was_idle:
            lib.pyocl_post(0)

    def listen(self, hear: Callable[[str], object]) -> Listener:
        token = self._new_token()
        listener = self._listeners[token] = Listener(_function(hear), ffi.cast("void *", token))
        return listener

    def _new_token(self) -> int:
        require_driver()
        if self._thread is None:
            with self._starting:
                if self._thread is None:
                    self._thread = threads.start_service("callbacks", self._serve)
                    # Actions hold host memory that a device may still be using at exit.
                    atexit.register(ctypes.pythonapi.Py_IncRef, ctypes.py_object(self._once))
        return next(self._tokens)

    def serve_if_within(self, seconds: float) -> bool:
        """Inside a callback, act on what else arrives within ``seconds`` and return True."""
        is_within = threading.current_thread() is self._thread
        if is_within:
            self._serve_once(seconds)
        return is_within

    def catch_up(self, is_behind: Callable[[], object], seconds: float) -> None:
        """Let the thread run while it ``is_behind()``, for up to ``seconds``. It may call this."""
        deadline = time.monotonic() + seconds
        while is_behind() and time.monotonic() < deadline:
            if not self.serve_if_within(CATCH_UP_POLL_SECONDS):
                time.sleep(CATCH_UP_POLL_SECONDS)

    def stop(self, deadline: float) -> None:
        """End the thread once it has done what is due. Later callbacks are never made."""
        if self._thread is not None:
            self.when_true(lambda: True, self._stopping.set)
            self._thread.join(max(deadline - time.monotonic(), 0))
            self._stopping.set()

    def _serve(self) -> None:
        while not self._stopping.is_set():
            self._serve_once(IDLE_SECONDS)

    def _serve_once(self, seconds: float) -> None:
        notice = ffi.new("pyocl_notice *")
        timeout = min(seconds, self.POLL_SECONDS) if self._polled else seconds
        if lib.pyocl_next_notice(notice, timeout):
            self._deliver(notice.token, ffi.string(notice.text).decode(errors="replace"))
        if self._polled and (start := time.monotonic()) >= self._next_poll:
            self._poll()
            # A long list must not keep the interpreter from the threads that shorten it.
            self._next_poll = start + max(self.POLL_SECONDS, 10 * (time.monotonic() - start))

    def _poll(self) -> None:
        for token, condition in self._polled.copy().items():
            holds = self.guarded(condition)
            if holds:
                self._deliver(token)
            elif holds is None and token in self._polled:  # the action is not known to be safe yet
                self._polled[token] = functools.partial(_quietly, condition)

    def _deliver(self, token: int, text: str = "") -> None:
        self._polled.pop(token, None)
        if listener := self._listeners.get(token):
            self.guarded(lambda: listener.hear(text))
        elif action := self._once.pop(token, None):
            self.guarded(action)

    def guarded(self, action: Callable[[], object]) -> object:
        try:
            return action()
        except BaseException:
            threading.excepthook(threading.ExceptHookArgs((*sys.exc_info(), self._thread)))
            return None


def _function(callback: F) -> F:
    if not callable(callback):
        raise ArgumentError(f"a callback must be a function, not {callback!r}")
    return callback


def _quietly(condition: Callable[[], bool]) -> bool:
    """Ask again after a failure that has been reported."""
    try:
        return condition()
    except Error:
        return False


dispatcher = Dispatcher()

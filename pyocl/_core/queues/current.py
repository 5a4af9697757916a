"""The current queue, which is used wherever ``queue=`` or ``context=`` is left out."""

from __future__ import annotations

import inspect
import os
import threading
from collections.abc import Callable
from contextvars import ContextVar, Token
from functools import cache, partial, wraps
from itertools import repeat
from typing import ParamSpec, TypeVar

from pyocl._core.base import (
    UninterruptibleBlock,
    WeakValues,
    address_of,
    expect,
    refuse_pyopencl,
    retained,
    state_of,
)
from pyocl._core.devices import Context, Device, select_device
from pyocl._core.queues.queue import CURRENT_QUEUE, Queue
from pyocl.errors import ArgumentError

P = ParamSpec("P")
T = TypeVar("T")

chosen: ContextVar[Queue | None] = ContextVar("pyocl_queue", default=None)
default: list[Queue | None] = [None]
"""A list, so that the launch path can hold on to it and still see the queue arrive."""

_lock = threading.RLock()
_queues: WeakValues[Queue] = WeakValues()
_whole_device_queues: list[Queue] = []


def current_queue() -> Queue:
    """The queue of the innermost `use`, or else that of the default device.

    The default is what ``PYOCL_DEVICE`` names, or else the best GPU, or else a CPU.
    """
    queue = chosen.get()
    if queue is not None:
        return queue
    queue = default[0]
    if queue is None or queue._reference is None:
        with _lock:
            queue = default[0] = retained(queue_of(_default_device()))
    return queue


@cache
def _default_device() -> Device:
    return select_device(os.environ.get("PYOCL_DEVICE", ""))


class Use(UninterruptibleBlock[Queue]):
    """What `use` returns."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        tokens: list[Token[Queue | None]] = []
        # The maps are lazy, so that the steps set and reset the variable without any bytecode.
        setting = map(tokens.append, map(chosen.set, repeat(queue)))
        resetting = map(chosen.reset, iter(tokens.pop, None))
        super().__init__(partial(next, setting), partial(next, resetting), queue)

    def __call__(self, function: Callable[P, T]) -> Callable[P, T]:
        runs_later = (
            inspect.iscoroutinefunction,
            inspect.isgeneratorfunction,
            inspect.isasyncgenfunction,
        )
        if any(test(function) for test in runs_later):
            raise ArgumentError(
                "use() cannot decorate a coroutine or a generator, whose body runs after the call "
                "has returned; put `with pyocl.use(...):` inside it"
            )

        @wraps(function)
        def on_queue(*args: P.args, **kwargs: P.kwargs) -> T:
            with Use(self._queue):  # one for each call, since threads may make them at once
                return function(*args, **kwargs)

        return on_queue


def use(target: Device | Queue) -> Use:
    """Make a queue, or a device's own queue, the current one in this thread or task."""
    if not isinstance(target, Device | Queue):
        refuse_pyopencl(target, "the argument of use()")
        raise ArgumentError(
            f"use() takes a Device or a Queue, not {type(target).__name__}; "
            "pyocl.devices() lists the devices"
        )
    return Use(retained(queue_of(target)) if isinstance(target, Device) else resolve_queue(target))


def queue_of(device: Device) -> Queue:
    """The one queue, in a context of its own, that a device gets by default."""
    with _lock:
        queue = _queues.get(address_of(device))
        if queue is None:
            queue = _queues[address_of(device)] = Queue(Context(device))
            if state_of(device).parent is None:
                _whole_device_queues.append(queue)
        # A sub-device can be given back, so its queue lasts only as long as its wrapper.
        vars(device)["_default_queue"] = queue
        return queue


def resolve_queue(queue: Queue | None) -> Queue:
    return expect(current_queue() if queue is None else queue, Queue, "queue")


def resolve_context(context: Context | None) -> Context:
    return current_queue()._context if context is None else expect(context, Context, "context")


CURRENT_QUEUE.value = current_queue

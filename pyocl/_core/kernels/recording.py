"""Record commands once, and replay them with one call."""

from __future__ import annotations

import functools
import itertools
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pyocl._core.arguments import Usage
from pyocl._core.base import (
    Reference,
    address_of,
    error_for,
    expect,
    invoke,
    one_element,
    reference_of,
)
from pyocl._core.devices import context_of, require_same_context
from pyocl._core.kernels import command_buffer
from pyocl._core.kernels.geometry import Range, Size, sizes_in
from pyocl._core.kernels.kernel import Kernel
from pyocl._core.kernels.launch import Prepared, is_status, needs_no_event, submit_ordered
from pyocl._core.memory import (
    Buffer,
    DeviceData,
    check_copy,
    check_fill,
    fill_pieces,
    in_parent,
    locate,
    require_unmapped,
    slow_path_reasons,
)
from pyocl._core.queues import (
    Event,
    Extent,
    Queue,
    WaitFor,
    command_event,
    flush_pending,
    observers,
    resolve_queue,
)
from pyocl._native import ffi, lib
from pyocl.errors import ArgumentError, ReleasedError, UnsupportedError


class _CompiledReplay(NamedTuple):
    """A recording's commands as they stood at its first replay after a change."""

    enqueue: Callable[[list[Event]], int]
    usage: Usage
    is_direct: bool
    uses_command_buffer: bool
    parts: list[Callable[[WaitFor], Event]]
    """What runs in place of `enqueue` if launches have temporaries, whose copies C cannot make."""


class Recording:
    """Launches, copies and fills for one in-order queue, checked once and replayed together.

    Recording a command does not run it. The recording keeps its arguments alive, and their
    contents may change between replays; numbers are fixed as they were when recorded.
    """

    def __init__(self, queue: Queue | None = None) -> None:
        queue = resolve_queue(queue)
        if queue.out_of_order:
            raise UnsupportedError("a recording needs an in-order queue; create another Queue")
        self._usage: Usage | None = Usage(queue)
        self._usage.handles.append(queue)
        self._given = {id(queue)}
        """The wrappers that the caller passed, and so may release."""
        self._steps: list[dict[str, Any]] = []
        self._compiled: _CompiledReplay | None = None
        self._lock = threading.RLock()

    def launch(
        self,
        kernel: Kernel,
        /,
        *args: object,
        global_size: Size | None = None,
        local_size: Size | None = None,
        offset: Size | None = None,
        **named: object,
    ) -> None:
        """Record a call of ``kernel``."""
        kernel, queue = expect(kernel, Kernel, "kernel"), self._live().queue
        prepared = Prepared(kernel, args, named, Range(global_size, local_size, offset), queue)
        self._given.update(map(id, (kernel, *prepared.arguments)))
        prepared.usage.held.append(prepared.arguments)
        if not all(sizes_in(prepared.geometry[0])[0]):
            return
        if prepared.temporaries:
            # Whoever replays holds the references, so that a release still frees the memory.
            held = prepared.usage.held
            held[:] = [each for each in held if not isinstance(each, Reference)]
            self._append(prepared.usage, prepared=prepared)
        else:
            self._append(prepared.usage, packed=ffi.new("char[]", prepared.packed))

    def copy(
        self,
        source: Buffer | DeviceData,
        target: Buffer | DeviceData,
        nbytes: int | None = None,
        *,
        source_offset: int = 0,
        target_offset: int = 0,
    ) -> None:
        """Record a `Queue.copy` between buffers, or a copy of one whole array to its like."""
        usage = Usage(self._live().queue)
        if isinstance(source, DeviceData) or isinstance(target, DeviceData):
            layouts = {(getattr(x, "shape", 0), getattr(x, "dtype", 0)) for x in (source, target)}
            if len(layouts) > 1 or (nbytes, source_offset, target_offset) != (None, 0, 0):
                raise ArgumentError(
                    "an array is copied whole, to an array of its shape and dtype, and these are "
                    f"{source!r} and {target!r}; slice them, or record a kernel that converts"
                )
        self._given.update(map(id, (source, target)))
        source, source_offset, nbytes = _bytes_of(source, "source", source_offset, nbytes, usage)
        target, target_offset, _ = _bytes_of(target, "target", target_offset, None, usage)
        start, end, size = check_copy(
            source, target, Extent(nbytes, None), source_offset, target_offset
        )
        if size:
            ends = _place("source", source, start, usage) | _place("target", target, end, usage)
            self._append(usage, **ends, nbytes=size)

    def fill(
        self,
        buffer: Buffer | DeviceData,
        pattern: Any,
        *,
        offset: int = 0,
        nbytes: int | None = None,
    ) -> None:
        """Record a `Queue.fill` of a buffer, or the setting of a whole array to one value."""
        usage = Usage(self._live().queue)
        if isinstance(buffer, DeviceData):
            if (offset, nbytes) != (0, None) or np.ndim(pattern):
                raise ArgumentError("an array is filled whole, with one value; slice the array")
            pattern = one_element(pattern, locate(buffer).dtype)
        self._given.add(id(buffer))
        buffer, offset, nbytes = _bytes_of(buffer, "buffer", offset, nbytes, usage)
        unit, offset, nbytes = check_fill(buffer, pattern, offset, Extent(nbytes, None))
        if nbytes:
            usage.add(buffer)
            for piece, start, length in fill_pieces(buffer, offset, nbytes):
                place = {"target": ffi.cast("cl_mem", usage.add(piece)), "target_offset": start}
                self._append(usage, **place, nbytes=length, pattern=unit, pattern_size=len(unit))

    def replay(self, wait_for: WaitFor = ()) -> Event:
        """Enqueue the commands, after ``wait_for``. The event is done when the last one is."""
        enqueue, usage, is_direct, _, parts = self._compiled or self._compile()
        held = [reference_of(handle) for handle in usage.handles]
        try:
            if is_direct and not (wait_for or slow_path_reasons):
                queue = held[0]
                flush_pending(queue.address)
                return command_event(enqueue([]), queue, queue.state.user_events.ahead)
            if slow_path_reasons:
                for handle in usage.handles:
                    require_unmapped(handle)
            if not parts:
                return submit_ordered(usage, enqueue, wait_for)
            return [part(() if at else wait_for) for at, part in enumerate(parts)][-1]
        finally:
            held.clear()

    @property
    def uses_command_buffer(self) -> bool:
        """Whether the driver replays it, through ``cl_khr_command_buffer``, or pyocl's C loop."""
        return (self._compiled or self._compile()).uses_command_buffer

    def release(self) -> None:
        """Let go of the commands and their arguments. Replays in progress are unharmed."""
        with self._lock:
            self._usage, self._compiled, self._steps = None, None, []

    def __enter__(self) -> Recording:
        self._live()
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __reduce__(self) -> Any:
        raise ArgumentError("a Recording cannot be copied or pickled; record another")

    def __repr__(self) -> str:
        state = f" of {len(self._steps)} commands" if self._usage else ", released"
        return f"<pyocl.Recording{state}>"

    def _live(self) -> Usage:
        usage = self._usage
        if usage is None:
            raise ReleasedError("this Recording has been released; record another")
        return usage

    def _append(self, needs: Usage, **step: Any) -> None:
        with self._lock:
            usage = self._live()
            usage.handles += needs.handles
            usage.held += [kept for kept in needs.held if not isinstance(kept, Reference)]
            usage.other_queues += [q for q in needs.other_queues if q not in usage.other_queues]
            self._steps.append(step)
            self._compiled = None

    def _compile(self) -> _CompiledReplay:
        with self._lock:
            usage, steps = Usage(self._live().queue), list(self._steps)
            usage.held = [*self._live().held, steps]
            usage.other_queues = list(self._live().other_queues)
            # An array brings a new wrapper for each use, and one of those is enough to check.
            usage.handles = list(
                {
                    id(each if id(each) in self._given else reference_of(each)): each
                    for each in self._live().handles
                }.values()
            )
            held = [reference_of(handle) for handle in usage.handles]
            parts = list(_parts(usage, steps)) if any(map(_has_temporaries, steps)) else []
            steps = [] if parts else steps
            enqueue, has_buffer = _replayer(usage.queue, steps)
            is_direct = needs_no_event(usage) and not parts
            self._compiled = _CompiledReplay(enqueue, usage, is_direct, has_buffer, parts)
            held.clear()
            return self._compiled


def _replayer(
    queue: Queue, steps: list[dict[str, Any]]
) -> tuple[Callable[[list[Event]], int], bool]:
    """What enqueues the steps, and whether that is the driver's command buffer."""
    table = ffi.new("pyocl_step[]", steps)
    stepwise = _loop(queue, table)
    properties = command_buffer.properties_for(queue) if steps else None
    if properties is None:
        return stepwise, False
    whole = command_buffer.CommandBuffer(queue, properties, table).enqueue
    # A driver does not time the commands in its buffer.
    return lambda events: (stepwise if observers else whole)(events), True


def _has_temporaries(step: dict[str, Any]) -> bool:
    return "prepared" in step


def _parts(usage: Usage, steps: list[dict[str, Any]]) -> Iterator[Callable[[WaitFor], Event]]:
    """Each launch that has temporaries, and each run of steps between them."""
    for has_temporaries, run in itertools.groupby(steps, _has_temporaries):
        if has_temporaries:
            yield from (step["prepared"].enqueue for step in run)
        else:
            table = ffi.new("pyocl_step[]", list(run))
            yield functools.partial(submit_ordered, usage, _loop(usage.queue, table))


def _loop(queue: Queue, table: Any) -> Callable[[list[Event]], int]:
    # Whoever replays holds the queue.
    replay = functools.partial(
        lib.pyocl_replay, ffi.cast("cl_command_queue", address_of(queue)), len(table), table
    )

    def enqueue(events: list[Event]) -> int:
        address: int = invoke(replay, len(events), events) if events else replay(0, ffi.NULL)
        if is_status(address):
            raise error_for(-(-address % lib.PYOCL_ARGUMENT_STEP), "a recorded command")
        return address % 2**64

    return enqueue


def _place(role: str, buffer: Buffer, offset: int, usage: Usage) -> dict[str, Any]:
    """The fields of a ``pyocl_step`` for its source or its target."""
    usage.add(buffer)
    whole, offset = in_parent(buffer, offset)
    return {role: ffi.cast("cl_mem", address_of(whole)), f"{role}_offset": offset}


def _bytes_of(
    data: Buffer | DeviceData, role: str, offset: int, nbytes: int | None, usage: Usage
) -> tuple[Buffer, int, int | None]:
    """The buffer and range that a command covers; an array stands for all its elements."""
    if isinstance(data, DeviceData):
        place = locate(data)
        if not place.contiguous:
            raise ArgumentError(
                f"{role} must be contiguous; record a kernel that follows its strides"
            )
        if place.queue != usage.queue:
            usage.other_queues.append(place.queue)
        usage.held.append(place.owner)
        data, offset, nbytes = place.buffer, place.offset, place.nbytes
    if not isinstance(data, Buffer):
        raise ArgumentError(
            f"a recording copies and fills only buffers and arrays, and {role} is a "
            f"{type(data).__name__}; record a kernel that does it, or use the queue between replays"
        )
    require_same_context(context_of(usage.queue), context_of(data), "the recording", role)
    return data, offset, nbytes

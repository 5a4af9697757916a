"""Queues, events, user events, waiting and the current queue."""

from pyocl._core.queues import (
    current as current,
    deferred_release as deferred_release,
    profiling as profiling,
)
from pyocl._core.queues.backlog import Backlog as Backlog, count_when_dropped as count_when_dropped
from pyocl._core.queues.current import (
    current_queue as current_queue,
    default as default,
    queue_of as queue_of,
    resolve_context as resolve_context,
    resolve_queue as resolve_queue,
    use as use,
)
from pyocl._core.queues.device_queue import (
    DeviceQueue as DeviceQueue,
    keep_with_context as keep_with_context,
)
from pyocl._core.queues.event import (
    Event as Event,
    WaitFor as WaitFor,
    as_events as as_events,
    command_event as command_event,
    driver_threads as driver_threads,
    hold_until_done as hold_until_done,
    wait_all as wait_all,
)
from pyocl._core.queues.map_commands import (
    MAP_FLAGS as MAP_FLAGS,
    MapCommands as MapCommands,
    view_at as view_at,
)
from pyocl._core.queues.merged_event import EnqueueOn as EnqueueOn
from pyocl._core.queues.profiling import (
    add_to_title as add_to_title,
    commands_titled as commands_titled,
    kernel_title as kernel_title,
    observers as observers,
    profiled_as as profiled_as,
    running_operation as running_operation,
    under_title as under_title,
)
from pyocl._core.queues.queue import (
    Queue as Queue,
    attach_stream as attach_stream,
    attached_stream as attached_stream,
    device_of as device_of,
    finishes_soon as finishes_soon,
    flush_pending as flush_pending,
    new_queue as new_queue,
    own_enqueue_count as own_enqueue_count,
    place_key as place_key,
    private_wrapper as private_wrapper,
    submit as submit,
    wait_or_hold as wait_or_hold,
)
from pyocl._core.queues.recorder import (
    PATIENCE_SECONDS as PATIENCE_SECONDS,
    RECORDER as RECORDER,
    Timings as Timings,
    Track as Track,
    name_at as name_at,
    now as now,
)
from pyocl._core.queues.small_transfers import (
    transfer_now as transfer_now,
    write_copy as write_copy,
)
from pyocl._core.queues.state import QueueState as QueueState
from pyocl._core.queues.transfers import (
    CopyRange as CopyRange,
    Extent as Extent,
    Offset as Offset,
    Storage as Storage,
    Transfer as Transfer,
)
from pyocl._core.queues.user_event import UserEvent as UserEvent

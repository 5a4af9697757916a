"""Handles, info queries, status checks, deferred release and callbacks."""

from pyocl._core.base import (
    pyopencl_loader as pyopencl_loader,
    release_order as release_order,
    threads as threads,
    user_events as user_events,
)
from pyocl._core.base.callbacks import Listener as Listener, dispatcher as dispatcher
from pyocl._core.base.checks import (
    byte_range as byte_range,
    choice as choice,
    element_layout as element_layout,
    enum_member as enum_member,
    host_source as host_source,
    host_target as host_target,
    host_view as host_view,
    one_element as one_element,
    typed_range as typed_range,
    whole_number as whole_number,
    whole_numbers as whole_numbers,
)
from pyocl._core.base.finalizers import (
    Step as Step,
    UninterruptibleBlock as UninterruptibleBlock,
    UninterruptibleExit as UninterruptibleExit,
    WeakValues as WeakValues,
    add_to as add_to,
    in_one_step as in_one_step,
    native as native,
    on_drop as on_drop,
    to_completion as to_completion,
)
from pyocl._core.base.handle import (
    FIND_DRIVERS as FIND_DRIVERS,
    UNASKED as UNASKED,
    Handle as Handle,
    HandleState as HandleState,
    Kind as Kind,
    LateBound as LateBound,
    Reference as Reference,
    address_of as address_of,
    as_address as as_address,
    background_queues as background_queues,
    call as call,
    create as create,
    expect as expect,
    fetch_list as fetch_list,
    invoke as invoke,
    is_host_queue as is_host_queue,
    launches_must_hold as launches_must_hold,
    living_states as living_states,
    reference_of as reference_of,
    remembered as remembered,
    retained as retained,
    revive as revive,
    shared as shared,
    state_of as state_of,
    wrap_all_created as wrap_all_created,
    wrap_borrowed as wrap_borrowed,
    wrap_created as wrap_created,
    wrap_reference as wrap_reference,
)
from pyocl._core.base.info import (
    BOOL as BOOL,
    BYTES as BYTES,
    NAMED_VERSIONS as NAMED_VERSIONS,
    NAMES as NAMES,
    SIZE as SIZE,
    SIZES as SIZES,
    TEXT as TEXT,
    THREE_SIZES as THREE_SIZES,
    UINT as UINT,
    ULONG as ULONG,
    VERBATIM as VERBATIM,
    VERSION as VERSION,
    WORDS as WORDS,
    Decoder as Decoder,
    Info as Info,
    Kept as Kept,
    Version as Version,
    flags as flags,
    handle_to as handle_to,
    handles_to as handles_to,
    integers as integers,
    member as member,
    offered as offered,
    open_member as open_member,
    optional_handle as optional_handle,
)
from pyocl._core.base.pyopencl_loader import (
    CONVERTER as CONVERTER,
    is_pyopencl as is_pyopencl,
    refuse_pyopencl as refuse_pyopencl,
)
from pyocl._core.base.release_order import SubBuffer as SubBuffer, SubBuffers as SubBuffers
from pyocl._core.base.release_queue import releases as releases
from pyocl._core.base.shutdown import before_exit as before_exit
from pyocl._core.base.status import (
    check as check,
    error_for as error_for,
    require_driver as require_driver,
)
from pyocl._core.base.user_events import (
    QueueUserEvents as QueueUserEvents,
    UserEvents as UserEvents,
    UserEventStatus as UserEventStatus,
)

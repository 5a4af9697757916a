"""What the numerical layers keep for each queue: memory, built kernels and device traits."""

from pyocl._runtime.pool import (
    Block as Block,
    MemoryPool as MemoryPool,
    NoLongerPending as NoLongerPending,
)
from pyocl._runtime.profile_report import (
    ProfileRecord as ProfileRecord,
    ProfileTotal as ProfileTotal,
)
from pyocl._runtime.profiler import (
    Profile as Profile,
    stop_profile as stop_profile,
    trace_of as trace_of,
)
from pyocl._runtime.staging import SMALL_BYTES as SMALL_BYTES, STAGED_FROM as STAGED_FROM
from pyocl._runtime.stream import (
    BoundedCache as BoundedCache,
    Stream as Stream,
    memory_pool as memory_pool,
    stream_for as stream_for,
)
from pyocl._runtime.traits import Traits as Traits
from pyocl._runtime.workers import in_parallel as in_parallel

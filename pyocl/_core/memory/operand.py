"""What a queue or a kernel needs from the objects that hold data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from pyocl._core.base import native
from pyocl._dtypes import DType

if TYPE_CHECKING:
    from pyocl._core.memory.buffer import Buffer
    from pyocl._core.memory.svm import SVM
    from pyocl._core.queues import Queue

    _BlockOwner = object
else:
    _BlockOwner = native["Owner"]

# A ready argument is (dtype or None, address of its queue or else its context, reference, bytes,
# address if it is SVM or else 0).
# This one matches no launch, and so sends the launch down the path that prepares it.
UNPREPARED: tuple[Any, ...] = (None, 0, None, 0, 0)


def keep_argument(memory: Buffer | SVM, ready: tuple[Any, ...]) -> None:
    """Let ``checked_launch.c`` take ``memory`` as the argument ``ready`` from now on."""
    memory._argument = ready
    if memory.released:  # by another thread just now
        memory._argument = UNPREPARED


class Owner(Protocol):
    """What keeps an array's memory from being reused, for as long as it is held."""

    def forbid_reuse(self) -> None:
        """Rule out reuse for good, because the array's own queue may not order some use."""


class Location(NamedTuple):
    """Where an array's elements are."""

    buffer: Buffer
    """Not for users: it may go to another array as soon as ``owner`` is dropped."""
    queue: Queue
    offset: int
    """In bytes."""
    nbytes: int
    dtype: DType
    contiguous: bool
    owner: Owner
    is_read_only: bool = False


class DeviceData(_BlockOwner):
    """Typed data in a buffer, ordered by one queue: the base of arrays."""

    __slots__ = ("_argument",)
    _argument: tuple[Any, ...]

    @property
    def _is_scalar(self) -> bool:
        raise NotImplementedError

    def _locate(self, *, only_reads: bool = False) -> Location:
        """Return where the elements are, for a command that may write to them or ``only_reads``."""
        raise NotImplementedError

    def _empty_like(self) -> DeviceData:
        """Return uninitialised elements in C order, of this shape and dtype and on this queue."""
        raise NotImplementedError

    def _copy_from(self, source: Any) -> None:
        """Enqueue a copy of ``source``, which differs from this in its strides and memory alone."""
        raise NotImplementedError


def empty_like(data: DeviceData) -> DeviceData:
    return data._empty_like()


def copy_elements(source: DeviceData, target: DeviceData) -> None:
    target._copy_from(source)


def locate(data: DeviceData, *, only_reads: bool = False) -> Location:
    return data._locate(only_reads=only_reads)


def kept_argument(data: DeviceData) -> tuple[Any, ...]:
    """What ``checked_launch.c`` takes for an array."""
    return data._argument


def keep_array_argument(data: DeviceData, ready: tuple[Any, ...]) -> None:
    data._argument = ready


slow_path_reasons: list[object] = []
"""While this holds anything, every launch takes the slow path in Python, with its checks."""

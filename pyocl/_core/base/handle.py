"""Ownership: the base class of every OpenCL object, and the calls that take such objects."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Generic,
    NamedTuple,
    NoReturn,
    Protocol,
    TypeGuard,
    TypeVar,
)

from pyocl._core.base.finalizers import WeakValues, native
from pyocl._core.base.pyopencl_loader import refuse_pyopencl
from pyocl._core.base.release_queue import releases
from pyocl._core.base.status import check
from pyocl._native import ffi, lib
from pyocl.errors import ArgumentError, ReleasedError

if TYPE_CHECKING:
    from typing_extensions import Self

    from pyocl._core.base.release_order import SubBuffer
    from pyocl._core.queues import QueueState

T = TypeVar("T")
H = TypeVar("H", bound="Handle")


class Kind(NamedTuple):
    """The C side of one type of object."""

    ctype: str
    get_info: Any
    retain: Any = None
    release: Any = None
    """Finalizers call it, so it runs no bytecode."""


UNASKED: Any = object()
"""The default of a state's field that holds the answer to the `Info` query of the same name."""


@dataclass(eq=False, repr=False, kw_only=True)
class HandleState:
    """What all wrappers of one OpenCL object share. Each kind of object adds its own fields.

    `Info` also keeps each answer that never changes here, under the query's name. A field of that
    name lets the creator give the answer. The fields for an object's ``_parents`` are always set.
    """

    owners: int = 0
    """How many `Reference` objects there are."""
    keeps: object = None
    """Whatever else must outlive the object."""
    is_shared: bool = False
    """Whether another library has the handle, and may use it in ways that pyocl does not see."""

    # A release reads these two from every kind of state.
    wait_style: int | None = None
    """For a host queue, how ``wait.c`` waits for its commands."""
    sub_buffer: SubBuffer | None = None
    """For a sub-buffer whose driver needs that, its place in the order of releases."""


S_co = TypeVar("S_co", bound=HandleState, covariant=True)
_states: WeakValues[HandleState] = WeakValues()


def living_states() -> list[tuple[int, HandleState]]:
    """The address and state of each object that has a wrapper."""
    return [(address, state) for address, state in _states.items() if state.owners]


def is_host_queue(state: HandleState) -> TypeGuard[QueueState]:
    return state.wait_style is not None


def background_queues() -> dict[int, QueueState]:
    """The unreleased queues that drivers' threads serve. Put releases off before asking."""
    return {
        address: state
        for address, state in (*releases.postponed(), *living_states())
        if is_host_queue(state) and state.wait_style != lib.PYOCL_IN_DRIVER
    }


class LateBound(Generic[T]):
    """A value that a higher module sets on import, which spares this one a circular import."""

    value: T

    def get(self) -> T:
        return self.value


FIND_DRIVERS: LateBound[Callable[[], object]] = LateBound()
"""Registers each driver's functions, and with them the version checks."""


class Reference:
    """One count on an OpenCL object, given back by ``__del__``.

    A wrapper's ``release()`` only lets go of this. A call in progress holds it too, so a release
    on another thread cannot free the object under that call, and neither needs a lock.
    """

    __slots__ = ("address", "kind", "state")

    def __init__(self, address: int, kind: Kind, state: Any) -> None:
        # None once given back: the cycle collector may finalize this before an object that uses it.
        self.address: Any = address
        self.kind, self.state = kind, state
        state.owners += 1

    __del__ = native["finalize_reference"]


class Handle:
    """An OpenCL object. It holds one reference, until `release`, the end of ``with``, or ``del``.

    Two wrappers of one object are equal.
    """

    __slots__ = ("__weakref__", "_former_address", "_reference")
    _reference: Any
    _former_address: int
    _kind: ClassVar[Kind]
    _state_type = HandleState
    _parents: ClassVar[tuple[str, ...]] = ()
    """The properties whose answers this object keeps alive."""

    @classmethod
    def from_int_ptr(cls, pointer: int) -> Self:
        """Wrap a handle from another library, with a reference of our own."""
        wrapper = wrap_borrowed(cls, cls._foreign(pointer))
        wrapper._held().state.is_shared = True
        return wrapper

    @classmethod
    def adopt_int_ptr(cls, pointer: int) -> Self:
        """Wrap a handle from another library, and take over the caller's reference to it."""
        wrapper = cls.from_int_ptr(pointer)
        if cls._kind.release:
            call(cls._kind.release, wrapper)
        return wrapper

    @property
    def int_ptr(self) -> int:
        """The handle as an integer, for other libraries. It is valid while this object is."""
        self._held().state.is_shared = True
        return self._address

    @property
    def released(self) -> bool:
        """Whether `release` has been called."""
        reference = getattr(self, "_reference", None)
        return reference is None or reference.address is None

    def release(self) -> None:
        """Give up the reference. Work in progress and objects made from this one are unharmed."""
        reference = self._reference
        if reference is not None:
            self._former_address = reference.address
            self._reference = None
            getattr(self, "__dict__", {}).clear()

    def __enter__(self) -> Self:
        self._held()
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Handle):
            return NotImplemented
        # A released object's address may already belong to another.
        mine, theirs = self._reference, other._reference
        return self is other or bool(mine and theirs and mine.address == theirs.address)

    def __hash__(self) -> int:
        reference = self._reference
        return hash(reference.address if reference else self._former_address)

    def __repr__(self) -> str:
        name = type(self).__name__
        if self.released:
            return f"<pyocl.{name}, released>"
        return f"<pyocl.{name} {self._summary()} at {self._address:#x}>"

    def __reduce__(self) -> NoReturn:
        raise ArgumentError(
            f"a {type(self).__name__} lives in the driver and cannot be copied or pickled; "
            "share the object itself, or create another"
        )

    def _summary(self) -> str:
        raise NotImplementedError

    def _held(self) -> Reference:
        reference: Reference | None = self._reference
        if reference is None or reference.address is None:
            raise ReleasedError(
                f"this {type(self).__name__} has been released; use it before release() "
                "or the end of its `with` block, or create another"
            )
        return reference

    @property
    def _launches_must_hold(self) -> bool:
        """Whether a pending launch has to keep this alive, because the driver does not."""
        return False

    @property
    def _address(self) -> int:
        address: int = self._held().address
        return address

    def _own(self, pointer: Any, state: HandleState | None = None) -> None:
        """Take charge of one reference. Without ``state``, the object is taken to be new."""
        reference = Reference(as_address(pointer), self._kind, state or self._state_type())
        self._reference = reference
        try:
            if reference.state.owners == 1:
                _states[reference.address] = reference.state
                releases.keep_up()
                for name in self._parents:
                    getattr(self, name)
            self._prepare()
        except BaseException:
            self._reference = None
            del reference  # the traceback would keep it
            raise

    def _prepare(self) -> None:
        """Set up a new wrapper's own attributes."""

    def _clone(self) -> Self:
        """Another wrapper, with a reference of its own."""
        reference = self._held()
        return wrap_borrowed(type(self), reference.address)

    def _share(self) -> Self:
        """A private wrapper on the same reference, which outlives this one's `release`."""
        return wrap_reference(type(self), self._held())

    @classmethod
    def _foreign(cls, pointer: int) -> Any:
        if not hasattr(pointer, "__index__") or not 0 < operator.index(pointer) < 2**64:
            raise ArgumentError(f"expected a {cls._kind.ctype} as an integer, got {pointer!r}")
        FIND_DRIVERS.get()()
        return ffi.cast(cls._kind.ctype, operator.index(pointer))


class remembered(Generic[H, T]):
    """A property that one wrapper computes once, and forgets when it is released."""

    def __init__(self, compute: Callable[[H], T]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, handle: H, owner: type | None = None) -> T:
        if handle is None:
            return self
        value: T = vars(handle).setdefault(self.compute.__name__, self.compute(handle))
        if handle._reference is None:  # released by another thread meanwhile
            vars(handle).clear()
        return value


class HasState(Protocol[S_co]):
    @property
    def _state_type(self) -> type[S_co]: ...
    def _held(self) -> Reference: ...


def state_of(handle: HasState[S_co]) -> S_co:
    """The state of the class that the handle's ``_state_type`` names. Raises if it is released."""
    state: S_co = handle._held().state
    return state


reference_of: Callable[[Handle], Reference] = Handle._held
"""The handle's `Reference`, which keeps the object alive. Raises if the handle is released."""


def address_of(handle: Handle) -> int:
    """The C handle as an integer, for the library's own use."""
    return handle._address


def shared(handle: H) -> H:
    """Another wrapper on the same reference, which outlives the first one's ``release()``."""
    return handle._share()


def retained(handle: H) -> H:
    """Another wrapper, with a reference of its own."""
    return handle._clone()


def revive(released: H, living: H) -> None:
    """Make a released wrapper usable again, with a new reference to the object of ``living``."""
    released._reference = living._clone()._held()
    released._prepare()


def launches_must_hold(handle: Handle) -> bool:
    """Whether a pending launch has to keep the object alive, because the driver does not."""
    return handle._launches_must_hold


def wrap_reference(cls: type[H], reference: Reference) -> H:
    wrapper = cls.__new__(cls)
    wrapper._reference = reference
    wrapper._prepare()
    return wrapper


def wrap_created(cls: type[H], pointer: Any, state: HandleState | None = None) -> H:
    """Wrap what a create call returned."""
    wrapper = cls.__new__(cls)
    wrapper._own(pointer, state)
    return wrapper


def wrap_all_created(cls: type[H], pointers: Iterable[Any]) -> list[H]:
    """Wrap what a create call returned, leaking none if one fails."""
    waiting = list(pointers)[::-1]
    wrappers: list[H] = []
    try:
        while waiting:
            wrappers.append(wrap_created(cls, waiting.pop()))
    except BaseException:
        wrappers.clear()
        for pointer in waiting:
            cls._kind.release(pointer)
        raise
    return wrappers


def wrap_borrowed(cls: type[H], pointer: Any) -> H:
    """Wrap a pointer or an address that comes without a reference, as an info query's does."""
    pointer = ffi.cast(cls._kind.ctype, pointer)
    if cls._kind.retain:
        check(cls._kind.retain(pointer), cls._kind.retain)
    state = _states.get(as_address(pointer))
    return wrap_created(cls, pointer, state if state is not None and state.owners else None)


def as_address(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


def expect(value: object, cls: type[H], role: str) -> H:
    """Return ``value`` if it is a live ``cls``. C would crash on anything else."""
    if not isinstance(value, cls):
        refuse_pyopencl(value, role)
        raise ArgumentError(f"{role} must be a pyocl.{cls.__name__}, not {type(value).__name__}")
    value._held()
    return value


def invoke(function: Any, *arguments: Any) -> Any:
    """Call C. A wrapper, or a list of them, is passed as its handle; None and [] as NULL."""
    held: list[Reference] = []
    try:
        return function(*[_as_c(argument, held) for argument in arguments])
    finally:
        held.clear()


def _as_c(value: Any, held: list[Reference]) -> Any:
    if isinstance(value, Handle):
        reference = value._held()
        held.append(reference)
        return ffi.cast(value._kind.ctype, reference.address)
    if isinstance(value, list):
        return [_as_c(item, held) for item in value] or ffi.NULL
    return ffi.NULL if value is None else value


def call(function: Any, *arguments: Any) -> None:
    """Call a function that returns a status, and raise if it fails."""
    check(invoke(function, *arguments), function)


def create(function: Any, *arguments: Any) -> Any:
    """Call a function whose last parameter is ``errcode_ret``, and return its result."""
    status = ffi.new("cl_int *")
    result = invoke(function, *arguments, status)
    check(status[0], function)
    return result


def fetch_list(ctype: str, function: Any, *arguments: Any) -> list[Any]:
    """Call a function that ends in ``(room, results, count)``: first to count, then to fetch."""
    count = ffi.new("cl_uint *")
    call(function, *arguments, 0, None, count)
    if not count[0]:
        return []
    results = ffi.new(f"{ctype}[]", count[0])
    call(function, *arguments, count[0], results, None)
    return list(results)

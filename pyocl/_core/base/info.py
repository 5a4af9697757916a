"""Info queries as typed properties: a class declares the fact, and this is the mechanism."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum, IntFlag
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, NoReturn, Protocol, TypeVar, overload

from pyocl._core.base.handle import UNASKED, Handle, call, wrap_borrowed
from pyocl._native import ffi, lib
from pyocl.errors import InvalidValue, UnsupportedError

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")
H = TypeVar("H", bound=Handle)
E = TypeVar("E", bound=IntEnum)
F = TypeVar("F", bound=IntFlag)


class Version(NamedTuple):
    """A version number that compares as a tuple."""

    major: int
    minor: int
    patch: int = 0


class Decoder(Generic[T]):
    """How to read an answer: its C type, whether the driver says how many, and what it becomes."""

    def __init__(
        self, ctype: str, convert: Callable[[Any], T], *, array: bool = False, count: int = 1
    ) -> None:
        self.ctype, self.convert, self.array, self.count = ctype, convert, array, count

    def fetch(self, function: Any, *arguments: Any) -> T:
        """Ask ``function``, whose last parameters are ``(size, value, size_ret)``."""
        size = ffi.sizeof(self.ctype)
        count = self.count
        if self.array:
            needed = ffi.new("size_t *")
            call(function, *arguments, 0, None, needed)
            count = needed[0] // size
        values = ffi.new(f"{self.ctype}[]", count)
        if count:
            call(function, *arguments, count * size, values, None)
        return self.convert(values if self.array or count > 1 else values[0])


def _text(characters: Any) -> str:
    return str(ffi.string(characters).decode(errors="replace"))


def _version(packed: int) -> Version:
    rest, patch = divmod(packed, 1 << lib.CL_VERSION_PATCH_BITS)
    major, minor = divmod(rest, 1 << lib.CL_VERSION_MINOR_BITS)
    return Version(major, minor, patch)


def integers(ctype: str) -> Decoder[tuple[int, ...]]:
    return Decoder(ctype, tuple, array=True)


def flags(cls: type[F]) -> Decoder[F]:
    return Decoder("cl_bitfield", cls)


def member(cls: type[E], ctype: str = "cl_uint") -> Decoder[E]:
    return Decoder(ctype, cls)


def open_member(cls: type[E], ctype: str = "cl_uint") -> Decoder[E | int]:
    """For enumerations to which extensions add: an unknown value stays an integer."""
    known: dict[int, E] = {item.value: item for item in cls}
    return Decoder(ctype, lambda value: known.get(value, value))


def handle_to(cls: Callable[[], type[H]]) -> Decoder[H]:
    return Decoder("void *", lambda pointer: wrap_borrowed(cls(), pointer))


def optional_handle(cls: Callable[[], type[H]]) -> Decoder[H | None]:
    return Decoder("void *", lambda pointer: wrap_borrowed(cls(), pointer) if pointer else None)


def handles_to(cls: Callable[[], type[H]]) -> Decoder[list[H]]:
    return Decoder(
        "void *", lambda all_: [wrap_borrowed(cls(), pointer) for pointer in all_], array=True
    )


UINT = Decoder("cl_uint", int)
ULONG = Decoder("cl_ulong", int)
SIZE = Decoder("size_t", int)
BOOL = Decoder("cl_bool", bool)
SIZES = integers("size_t")
THREE_SIZES: Decoder[tuple[int, ...]] = Decoder("size_t", tuple, count=3)
BYTES = Decoder("char", lambda data: bytes(ffi.buffer(data)), array=True)
VERBATIM = Decoder("char", _text, array=True)
TEXT = Decoder("char", lambda text: _text(text).strip(), array=True)
WORDS = Decoder("char", lambda text: frozenset(_text(text).split()), array=True)
NAMES = Decoder("char", lambda text: tuple(_text(text).replace(";", " ").split()), array=True)
VERSION = Decoder("cl_version", _version)
NAMED_VERSIONS = Decoder(
    "cl_name_version",
    lambda items: tuple((_text(item.name), _version(item.version)) for item in items),
    array=True,
)


class HasQuery(Protocol):
    """An owner of queries that is no handle, such as a kernel on one device."""

    _query: tuple[Any, ...]
    """The C function, and its arguments before the query's code."""


class Info(Generic[T]):
    """A read-only property that asks the driver.

    The answer is asked for once unless it ``changes``. A query that older drivers or those
    without an extension do not know says what it ``needs``. The ``function`` that answers is by
    default that of the owner's kind.
    """

    def __init__(
        self,
        code: int,
        decoder: Decoder[T],
        *,
        changes: bool = False,
        needs: str | None = None,
        function: Any = None,
    ) -> None:
        self.function = function
        self.code, self.decoder, self.changes, self.needs = code, decoder, changes, needs

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, owner: None, cls: type | None = None) -> Self: ...
    @overload
    def __get__(self, owner: object, cls: type | None = None) -> T: ...
    def __get__(self, owner: Any, cls: type | None = None) -> Any:
        if owner is None:
            return self
        if self.changes or not isinstance(owner, Handle):
            return self.ask(owner)
        # The kept wrapper is never handed out, so that nobody can release it.
        answer: Any = self.kept(owner)
        if isinstance(answer, list):
            return [item._clone() for item in answer]
        return answer._clone() if isinstance(answer, Handle) else answer

    def __set__(self, owner: object, value: NoReturn) -> None:
        raise AttributeError(f"{self.name} is read-only")

    def kept(self, owner: Handle) -> T:
        state = owner._held().state
        answer: T = getattr(state, self.name, UNASKED)
        if answer is UNASKED:
            answer = self.ask(owner)
            setattr(state, self.name, answer)
        return answer

    def query(self, owner: Any) -> tuple[Any, ...]:
        """The C function, and its arguments up to the query's code."""
        if isinstance(owner, Handle):
            return self.function or owner._kind.get_info, owner, self.code
        other: HasQuery = owner
        return (*other._query, self.code)

    def ask(self, owner: Any) -> T:
        # Some drivers answer for an extension that they lack, with zeros or garbage.
        needs = self.needs or ""
        if needs.startswith("cl_") and needs not in getattr(owner, "extensions", needs):
            raise self._missing(owner)
        try:
            return self.decoder.fetch(*self.query(owner))
        except InvalidValue:
            if self.needs is None:
                raise
            raise self._missing(owner) from None

    def _missing(self, owner: Any) -> UnsupportedError:
        return UnsupportedError(f"{owner!r} has no {self.name}: it needs {self.needs}")


class Kept(Generic[T]):
    """The library's own view of an `Info`: the kept answer itself, without a new wrapper."""

    def __init__(self, info: Info[T]) -> None:
        self.info = info

    def __get__(self, owner: Handle, cls: type | None = None) -> T:
        if owner is None:
            return self
        answer: T = getattr(owner._held().state, self.info.name, UNASKED)
        return self.info.kept(owner) if answer is UNASKED else answer


def offered(owner: object, name: str) -> Any:
    """The value of an info property, or None if the driver does not know the query."""
    try:
        return getattr(owner, name)
    except UnsupportedError:
        return None

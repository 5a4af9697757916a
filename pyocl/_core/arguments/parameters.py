"""Checking one kernel argument, and converting it to what is packed for C.

Each kind of parameter checks in full in `convert`, which also explains a refusal, and tells
``checked_launch.c`` what it may accept by itself. The larger kinds have modules of their own.
"""

from __future__ import annotations

import numbers
import struct
from typing import Any

from pyocl._core.arguments import type_layout as layout
from pyocl._core.arguments.probe import TypeProbe
from pyocl._core.arguments.wrapped import unchecked_bytes, unwrapped
from pyocl._core.base import CONVERTER, Handle, is_pyopencl, reference_of, state_of, whole_number
from pyocl._core.compiler import ArgumentInfo, CType, declared_type
from pyocl._core.devices import context_of, require_same_context
from pyocl._core.memory import SVM, require_unmapped
from pyocl._core.queues import Queue
from pyocl._dtypes import SCALARS, DType
from pyocl._native import lib
from pyocl.constants import AddressQualifier, TypeQualifier
from pyocl.errors import ArgumentError, InvalidValue

UNLIMITED = 2**63 - 1


class LocalMemory:
    """Room for a ``local`` pointer. `local` makes one."""

    __slots__ = ("_count",)

    def __init__(self, count: int) -> None:
        self._count = count

    def __repr__(self) -> str:
        return f"pyocl.local({self._count})"


def local(count: int) -> LocalMemory:
    """The argument for a ``local`` pointer: room for ``count`` elements in each work-group."""
    if type(count) is not int:
        count = whole_number(count, "count")
    if count < 1:
        raise InvalidValue(f"local memory needs at least 1 element, not {count}")
    return LocalMemory(count)


class Null:
    """The type of `NULL`."""

    def __repr__(self) -> str:
        return "pyocl.NULL"

    def __reduce__(self) -> str:
        return "NULL"


NULL = Null()
"""The argument for a null pointer. ``None`` is refused, since it is usually a mistake."""


class Usage:
    """What the arguments of one launch need."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self.handles: list[Handle] = []
        """Objects whose release forbids a relaunch."""
        self.held: list[object] = []
        """Whatever must stay alive until the driver has the launch."""
        self.other_queues: list[Queue] = []
        """Queues that own some of the data, whose commands must be ordered with this one."""
        self.local_bytes = 0
        self.has_image = False

    def add(self, handle: Handle) -> int:
        """Note that the launch uses ``handle``, and return its address."""
        reference = reference_of(handle)
        require_unmapped(handle)
        self.handles.append(handle)
        self.held.append(reference)
        address: int = reference.address
        return address

    def add_svm(self, svm: SVM) -> None:
        self.add(svm)
        state_of(svm).allocation.note(self.queue)


class Parameter:
    """One declared argument of a kernel."""

    format = "Q"
    """The `struct` code of what `convert` returns."""
    check = lib.PYOCL_OPAQUE
    """How the fast path treats the argument, within `limit` and in multiples of `step`."""
    limit, step = UNLIMITED, 1
    accepted: Any = None
    """The set of types or dtypes that the fast path takes."""

    def __init__(self, kernel_name: str, info: ArgumentInfo, ctype: CType, probe: TypeProbe):
        self.kernel_name, self.info, self.ctype = kernel_name, info, ctype
        self.probe, self.program = probe, probe.program
        self._mismatches: dict[DType, str | None] = {}
        self.configure()

    def configure(self) -> None:
        """Choose the packing, and what the fast path accepts."""

    def convert(self, value: Any, usage: Usage) -> Any:
        raise NotImplementedError

    def pack(self, argument: object, usage: Usage) -> bytes:
        """What C passes on for an argument, which may be wrapped."""
        given = unchecked_bytes(argument)
        if given is None or self.check in (lib.PYOCL_OPAQUE, lib.PYOCL_LOCAL):
            return struct.pack("=" + self.format, self.convert(unwrapped(argument), usage))
        if len(given) != self.ctype.size:
            raise self.refuse(
                f"the unchecked value has {len(given)} bytes; pass one of {self.ctype.size}"
            )
        return given

    def freeze(self, value: Any) -> object:
        """An accepted argument in a form that later changes to it do not reach."""
        return value

    def refuse(self, reason: str) -> ArgumentError:
        name = self.info.name
        return ArgumentError(
            f"{self.kernel_name}(): {name!r} is `{declared_type(self.info)}`, but {reason}"
        )

    def mismatch(self, ctype: CType, dtype: DType) -> str | None:
        """Why ``dtype`` does not suit this parameter's elements, which are of ``ctype``."""
        if dtype not in self._mismatches:
            self._mismatches[dtype] = layout.mismatch(self.probe, ctype, dtype)
        return self._mismatches[dtype]

    def require_dtype(self, dtype: DType, *, is_array: bool = False) -> None:
        if reason := self.mismatch(self.ctype, dtype):
            lane = SCALARS.get(self.ctype.scalar or "")
            convert = f', or pass {self.info.name}.astype("{lane}"){self.copy_back()}'
            raise self.refuse(reason.replace(layout.CONVERT, convert if is_array else ""))

    @property
    def only_reads(self) -> bool:
        is_constant = self.info.address_qualifier is AddressQualifier.CONSTANT
        return is_constant or TypeQualifier.CONST in self.info.type_qualifier

    def copy_back(self) -> str:
        """What must follow the advice to pass a copy, if the kernel may write to that."""
        name = self.info.name
        return "" if self.only_reads else f" as t, and after the launch call {name}.set(t)"

    def require_context(self, owner: Any) -> None:
        role = f"{self.kernel_name}(): {self.info.name!r}"
        require_same_context(context_of(self.program), context_of(owner), "the kernel", role)


class LocalParameter(Parameter):
    """A ``local`` pointer."""

    check = lib.PYOCL_LOCAL

    def configure(self) -> None:
        self.accepted, self.step = {LocalMemory}, self.ctype.size

    def convert(self, value: Any, usage: Usage) -> int:
        if not isinstance(value, LocalMemory):
            raise self.refuse(f"got {describe(value)}; pass pyocl.local(count)")
        usage.local_bytes += self.nbytes(value)
        return self.nbytes(value)

    def nbytes(self, value: LocalMemory) -> int:
        return value._count * self.ctype.size


def describe(value: object) -> str:
    if value is None or isinstance(value, numbers.Number | LocalMemory | Null):
        return repr(value)
    name = type(value).__name__
    if is_pyopencl(value):
        return f"a PyOpenCL {name}, which {CONVERTER} converts"
    size = f" of {len(value)}" if isinstance(value, tuple | list) else ""
    return f"{'an' if name[0] in 'AEIOUaeiou' else 'a'} {name}{size}"

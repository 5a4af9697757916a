"""Checking one kernel argument, and converting it to what is packed for C.

Each kind of parameter has a thorough `convert`, which also explains a refusal, and tells the C
shortcut what it may accept by itself.
"""

from __future__ import annotations

import copy
import math
import numbers
import struct
from typing import TYPE_CHECKING, Any

import numpy as np

from .._dtypes import SCALARS, DType, canonical
from .._native import lib
from ..constants import AddressQualifier, MemoryFlags, TypeQualifier
from ..errors import ArgumentError, InvalidValue
from . import layout
from .buffer import Buffer
from .checks import whole_number
from .handle import Handle
from .mapping import require_unmapped
from .opaque import wanted
from .operand import UNPREPARED, DeviceData, Location
from .peer import CONVERTER, is_pyopencl
from .queue import Queue
from .signature import ArgumentInfo, CType, declared_type, is_opaque, is_pointer

if TYPE_CHECKING:
    from .program import Program

STRUCT_CODES = dict(zip(SCALARS, "bBhHiIqQefd", strict=True))
INTEGER_TYPES = frozenset({int, *(dtype.type for dtype in SCALARS.values() if dtype.kind != "f")})
REAL_TYPES = INTEGER_TYPES | {float, np.float32, np.float64}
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
        """Queues that own some of the data, and must be kept in step."""
        self.local_bytes = 0
        self.has_image = False

    def add(self, handle: Handle) -> int:
        """Note that the launch uses ``handle``, and return its address."""
        reference = handle._held()
        require_unmapped(handle)
        self.handles.append(handle)
        self.held.append(reference)
        for svm in reference.state.get("reaches", ()):  # a kernel's, from `Kernel.with_svm`
            svm._enlist(self)
        address: int = reference.address
        return address


class Parameter:
    """One declared argument of a kernel."""

    format = "Q"
    """The `struct` code of what `convert` returns."""
    check = lib.PYOCL_OPAQUE
    """How the shortcut treats the argument, within `limit` and in multiples of `step`."""
    limit, step = UNLIMITED, 1
    accepted: Any = None
    """The set of types or dtypes that the shortcut takes."""

    def __init__(self, kernel_name: str, info: ArgumentInfo, ctype: CType, program: Program):
        self.kernel_name, self.info, self.ctype, self.program = kernel_name, info, ctype, program
        self._mismatches: dict[DType, str | None] = {}
        self.configure()

    def configure(self) -> None:
        """Choose the packing, and what the shortcut accepts."""

    def convert(self, value: Any, usage: Usage) -> Any:
        raise NotImplementedError

    def freeze(self, value: Any) -> object:
        """An accepted argument in a form that later changes to it do not reach."""
        return value

    def refuse(self, reason: str) -> ArgumentError:
        name = self.info.name
        return ArgumentError(
            f"{self.kernel_name}(): {name!r} is `{declared_type(self.info)}`, but {reason}"
        )

    def require_dtype(self, dtype: DType) -> None:
        if dtype not in self._mismatches:
            self._mismatches[dtype] = layout.mismatch(self.program, self.ctype, dtype)
        if reason := self._mismatches[dtype]:
            raise self.refuse(reason.replace("{name}", self.info.name))

    def require_context(self, owner: Any) -> None:
        role = f"{self.kernel_name}(): {self.info.name!r}"
        self.program._context._require_same(owner._context, "the kernel", role)


class NumberParameter(Parameter):
    """A scalar, or a vector of them."""

    def configure(self) -> None:
        assert self.ctype.scalar
        self.lane = SCALARS[self.ctype.scalar]
        self.code = STRUCT_CODES[self.ctype.scalar]
        self.format = self.code
        if self.ctype.width > 1 or self.ctype.scalar == "half":
            self.format = f"{self.ctype.size}s"
            self.check = lib.PYOCL_CONVERTED
        elif self.lane.kind == "f":
            self.check, self.accepted = lib.PYOCL_REAL, REAL_TYPES
        else:
            self.check = lib.PYOCL_SIGNED if self.lane.kind == "i" else lib.PYOCL_UNSIGNED
            self.limit, self.accepted = min(np.iinfo(self.lane).max, UNLIMITED), INTEGER_TYPES

    def convert(self, value: Any, usage: Usage | None = None) -> Any:
        width = self.ctype.width
        if width == 1:
            number = self._number(value)
            return number if self.format == self.code else struct.pack("=e", number)
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if isinstance(value, complex) and width == 2:
            value = (value.real, value.imag)
        if not isinstance(value, tuple | list) or len(value) != width:
            raise self.refuse(f"got {describe(value)}; pass a sequence of {width} numbers")
        return struct.pack(f"={width}{self.code}", *map(self._number, value)).ljust(
            self.ctype.size, b"\0"
        )

    def freeze(self, value: Any) -> object:
        return self._number(value) if self.ctype.width == 1 else copy.deepcopy(value)

    def _number(self, value: Any) -> float:
        if getattr(value, "shape", None) == () and not is_pyopencl(value):
            value = np.asarray(value).item()
        if not isinstance(value, numbers.Real) and hasattr(value, "__index__"):
            value = value.__index__() if not hasattr(value, "shape") else value
        if not isinstance(value, numbers.Real):
            raise self.refuse(f"got {describe(value)}; pass a real number")
        number: Any = value
        if self.lane.kind == "f":
            try:
                struct.pack("=" + self.code, float(number))
                if math.isinf(number) and number != float(number):
                    raise OverflowError
            except OverflowError:
                limit = np.finfo(self.lane).max
                raise self.refuse(f"{number} is beyond its limit of {limit:g}") from None
            return float(number)
        if not isinstance(number, int) and (not math.isfinite(number) or number != int(number)):
            raise self.refuse(f"{number} is not a whole number; round it, or declare a float")
        limits = np.iinfo(self.lane)
        if not limits.min <= number <= limits.max:
            raise self.refuse(
                f"{number} is outside its range of {limits.min} to {limits.max}; "
                "declare a type that holds it"
            )
        return int(number)


class StructParameter(Parameter):
    """A struct, by value."""

    check = lib.PYOCL_CONVERTED

    def configure(self) -> None:
        if not self.ctype.size:
            raise self.refuse("its layout is unknown without the program's source")
        self.format = f"{self.ctype.size}s"

    def convert(self, value: Any, usage: Usage | None = None) -> bytes:
        if not isinstance(value, np.ndarray | np.generic) or value.size != 1:
            raise self.refuse(
                f"got {describe(value)}; pass one record of a structured dtype. "
                + layout.STRUCT_ADVICE
            )
        dtype = canonical(value.dtype)
        self.require_dtype(dtype)
        return np.asarray(value, dtype).tobytes()

    def freeze(self, value: Any) -> object:
        return value.copy()


class LocalParameter(Parameter):
    """A ``local`` pointer."""

    check = lib.PYOCL_LOCAL

    def configure(self) -> None:
        if not self.ctype.size:
            raise self.refuse("its element's size is unknown without the program's source")
        self.accepted, self.step = {LocalMemory}, self.ctype.size

    def convert(self, value: Any, usage: Usage) -> int:
        if not isinstance(value, LocalMemory):
            raise self.refuse(f"got {describe(value)}; pass pyocl.local(count)")
        usage.local_bytes += value._count * self.ctype.size
        return value._count * self.ctype.size


class PointerParameter(Parameter):
    """A ``global`` or ``constant`` pointer."""

    check = lib.PYOCL_POINTER

    def configure(self) -> None:
        self.accepted = set()  # dtypes join once an array of them has passed
        self.step = self.ctype.size if self.ctype.width > 1 else 1
        if self.info.address_qualifier is AddressQualifier.CONSTANT:
            self.limit = min(device.max_constant_buffer_size for device in self.program._devices)

    def convert(self, value: Any, usage: Usage) -> int:
        if value is NULL:
            return 0
        if isinstance(value, DeviceData):
            return self._array(value, usage)
        if isinstance(value, Buffer):
            self.require_context(value)
            self.require_size(value.nbytes)
            return value._as_pointer(self, usage)
        if hasattr(value, "_as_argument"):
            return int(value._as_argument(self, usage))
        if value is None:
            raise self.refuse("got None; for a null pointer, pass pyocl.NULL")
        if isinstance(value, np.ndarray | list):
            raise self.refuse(
                f"got data in host memory; pass pyocl.asarray({self.info.name}), and call "
                ".get() on that for the result"
            )
        raise self.refuse(f"got {describe(value)}; pass a pyocl.Array or a pyocl.Buffer")

    def require_access(self, flags: MemoryFlags) -> str | None:
        """Check what kernels may do with some memory, and return its limit if it has one."""
        is_constant = self.info.address_qualifier is AddressQualifier.CONSTANT
        only_reads = is_constant or TypeQualifier.CONST in self.info.type_qualifier
        if MemoryFlags.READ_ONLY in flags:
            if not only_reads:
                raise self.refuse(
                    "the memory has access='read'; declare the pointer const, or allow writing"
                )
            return "read"
        if MemoryFlags.WRITE_ONLY in flags:
            if only_reads:
                raise self.refuse("the memory has access='write'; create it without that")
            return "write"
        return None

    def require_size(self, nbytes: int) -> None:
        if nbytes > self.limit:
            raise self.refuse(
                f"the data takes {nbytes} bytes, and constant memory holds {self.limit}; "
                "declare it `global const`"
            )

    def _array(self, array: DeviceData, usage: Usage) -> int:
        place = array._locate()
        self.require_context(place.queue)
        self.require_dtype(place.dtype)
        self.require_size(place.nbytes)
        if not place.contiguous:
            raise self.refuse(
                "the array's elements are not adjacent and in C order, which the kernel cannot "
                f"know; pass {self.info.name}.copy()"
            )
        self.require_whole_vectors(place.dtype, place.nbytes, getattr(array, "shape", ()))
        # The cycle collector may have taken a view's sub-buffer ahead of the view.
        if array._argument is UNPREPARED or array._argument[2].address is None:
            start = self._buffer_at(place)
            array._argument = (place.dtype, place.queue._address, start._held(), place.nbytes)
        if place.queue != usage.queue:
            place.owner.withdraw()
            if place.queue not in usage.other_queues:
                usage.other_queues.append(place.queue)
        usage.held.append(place.owner)
        return usage.add(Buffer._around(array._argument[2]))

    def require_whole_vectors(self, dtype: DType, nbytes: int, shape: tuple[int, ...]) -> None:
        """Check an array of plain numbers that a kernel will take for vectors."""
        lanes = self.ctype.size // dtype.itemsize
        if self.ctype.width == 3 and lanes > 1:
            if shape[-1:] == (3,) or nbytes % self.ctype.size:
                raise self.refuse(
                    f"a {self.ctype.name} takes the room of 4 numbers, and the array's shape is "
                    f"{shape}; pad it to (n, 4), or use vload3 on a {self.ctype.scalar} pointer"
                )
            return  # the dtype alone proves nothing here, so it earns no shortcut
        if self.ctype.width > 1 and nbytes % self.ctype.size:
            raise self.refuse(
                f"the array's {nbytes // dtype.itemsize} elements are not a multiple of {lanes}; "
                "pad it"
            )
        self.accepted.add(dtype)

    def _buffer_at(self, place: Location) -> Buffer:
        """A buffer that starts where the array does: a kernel's pointer cannot carry an offset."""
        if not place.offset or not place.nbytes:
            return place.buffer
        step = place.buffer._alignment
        if place.offset % step:
            raise self.refuse(
                f"the view starts {place.offset} bytes into its buffer, and this device needs a "
                f"multiple of {step}; pass {self.info.name}.copy(), or the whole array and the "
                "start as another argument"
            )
        return place.buffer.sub_buffer(place.offset, place.nbytes)


class OpaqueParameter(Parameter):
    """An image, a sampler, a pipe or an on-device queue, each of which checks itself."""

    def convert(self, value: Any, usage: Usage) -> int:
        if not hasattr(value, "_as_argument"):
            raise self.refuse(f"got {describe(value)}; pass {wanted(self)}")
        return int(value._as_argument(self, usage))


def parameter_class(info: ArgumentInfo, ctype: CType) -> type[Parameter]:
    if is_opaque(info) or ctype.name in ("sampler_t", "queue_t"):
        return OpaqueParameter
    if is_pointer(info):
        is_local = info.address_qualifier is AddressQualifier.LOCAL
        return LocalParameter if is_local else PointerParameter
    return NumberParameter if ctype.scalar in SCALARS else StructParameter


def describe(value: object) -> str:
    if value is None or isinstance(value, numbers.Number | LocalMemory | Null):
        return repr(value)
    name = type(value).__name__
    if is_pyopencl(value):
        return f"a PyOpenCL {name}, which {CONVERTER} converts"
    size = f" of {len(value)}" if isinstance(value, tuple | list) else ""
    return f"{'an' if name[0] in 'AEIOUaeiou' else 'a'} {name}{size}"

"""The array class: what describes an array, and Python's protocols."""

from __future__ import annotations

import copyreg
import operator
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pyocl._core.base import native, shared
from pyocl._core.devices import Device
from pyocl._core.memory import Buffer, operand
from pyocl._core.queues import Queue, profiled_as
from pyocl._dtypes import canonical
from pyocl._engines.base import View, real_part
from pyocl._engines.elementwise import assign, deferred_copy, fill
from pyocl._runtime import Stream, stream_for
from pyocl.array._base import exchange, printing
from pyocl.array._base.checks import (
    ON_THE_HOST,
    ReadOnly,
    Refused,
    check_cast,
    element_dtype,
    refuse_keywords,
    why_read_only,
)
from pyocl.array._base.interface import NumPyMethods, Operators
from pyocl.array._base.placement import device_of
from pyocl.array._base.transfer import download, upload
from pyocl.array._base.views import reinterpreted, reversed_axes
from pyocl.errors import ArgumentError, InvalidValue

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from pyocl.array._base.swaps import Overwritten


_FLAG_NAMES = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable"}


@dataclass(frozen=True)
class ArrayFlags:
    """How an array lies in memory, under NumPy's names."""

    c_contiguous: bool
    """Whether the elements lie without gaps, the last axis varying fastest."""
    f_contiguous: bool
    """Whether they lie without gaps, the first axis varying fastest."""
    writeable: bool
    """False for a view that repeats elements, and for a copy that may be taken for a view."""

    def __getitem__(self, name: str) -> bool:
        flag = _FLAG_NAMES.get(name, str(name).lower())
        if flag not in vars(self):
            raise KeyError(
                f"there is no flag {name!r}; use C_CONTIGUOUS, F_CONTIGUOUS or WRITEABLE"
            )
        return bool(vars(self)[flag])


class Array(Operators, NumPyMethods, operand.DeviceData):
    """An n-dimensional array in device memory, tied to one in-order queue.

    Make one with ``asarray``, ``zeros`` or their like. Operations are enqueued and return at
    once, except those that move values to or from the host.
    """

    __slots__ = ("__weakref__", "_is_container", "_last_rows", "_overwritten", "_view")
    _view: View
    # These are set only on the arrays that they apply to. The last two belong to `swaps`.
    _is_container: bool
    _last_rows: tuple[weakref.ref[Array], ...]
    _overwritten: Overwritten

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise ArgumentError("make an Array with cl.asarray, pyocl.array.empty or pyocl.array.zeros")

    _of: ClassVar[Callable[[View], Array]] = native["array_of"]

    @staticmethod
    def _container(view: View, source: object = None) -> Array:
        """Like `_of`, but a 0-d result is no scalar, unless it is made from one."""
        array = Array._of(view)
        if not view.shape:
            array._is_container = not (isinstance(source, Array) and source._is_scalar)
        return array

    @property
    def _is_scalar(self) -> bool:
        """Whether NumPy would have a scalar here, such as a sum or an element, not a 0-d array."""
        return not (self._view.shape or getattr(self, "_is_container", False))

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements, as a NumPy dtype."""
        return self._view.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._view.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._view.size

    @property
    def nbytes(self) -> int:
        """The bytes of all elements."""
        return self._view.nbytes

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self._view.dtype.itemsize

    @property
    def flags(self) -> ArrayFlags:
        """Whether the array is contiguous, and whether it can be written to."""
        view = self._view
        return ArrayFlags(view.contiguous, reversed_axes(view).contiguous, not why_read_only(view))

    @property
    def strides(self) -> tuple[int, ...]:
        """Bytes from one element to the next along each axis."""
        return self._view.strides

    @property
    def offset(self) -> int:
        """Bytes from the start of ``buffer`` to the first element."""
        return self._view.offset

    @property
    def buffer(self) -> Buffer:
        """The whole memory that every view shares, in which the elements start at `offset`.

        The pool never reuses it. A single element such as ``x[i]`` is a copy, and has none.
        """
        _require_writable_memory(self._view)
        return self._view.block.expose()

    if not TYPE_CHECKING:  # so that type checkers refuse it too
        # Not a `__getattr__`, which would slow the reading of every attribute.
        @property
        def data(self) -> NoReturn:
            raise AttributeError(
                "an Array has no attribute 'data'; its memory is x.buffer, from byte x.offset on, "
                "and x.get() returns its values"
            )

        # NumPy takes anything with a `dtype` for one, and so would SciPy's ``output=x``.
        @property
        def __numpy_dtype__(self) -> NoReturn:
            raise ArgumentError(
                f"an Array is not a dtype; pass x.dtype, or if this is an output, {ON_THE_HOST}"
            )

    @property
    def queue(self) -> Queue:
        """The queue that orders this array's operations."""
        return shared(self._view.stream.queue)

    @property
    def device(self) -> Device:
        """The device. Passed as ``device=``, it also stands for this array's queue."""
        return device_of(self._view.stream)

    @property
    def T(self) -> Array:
        """A view with the axes reversed."""
        return Array._container(reversed_axes(self._view), self)

    @property
    def mT(self) -> Array:
        """A view with the last two axes swapped."""
        if self.ndim < 2:
            raise InvalidValue(
                f"shape {self.shape} has fewer than 2 axes, and so no matrix transpose; "
                "use .T, or make a column with x.reshape(-1, 1)"
            )
        return self.swapaxes(-1, -2)

    @property
    def real(self) -> Array:
        """A view of the real parts."""
        return self._part(0) if self.dtype.kind == "c" else self

    @real.setter
    def real(self, values: Array | ArrayLike) -> None:
        self.real.set(values)

    @property
    def imag(self) -> Array:
        """A view of the imaginary parts, or read-only zeros if the array is not complex."""
        if self.dtype.kind == "c":
            return self._part(1)
        zero = View.empty(self._view.stream, self.dtype, ())
        fill(zero, np.zeros((), self.dtype))
        zero.block.read_only = "it is the .imag of a real array; use a complex dtype"
        return Array._container(zero.broadcast(self.shape))

    @imag.setter
    def imag(self, values: Array | ArrayLike) -> None:
        if self.dtype.kind != "c":
            raise ArgumentError(f"{self.dtype} has no imaginary part to set; use a complex dtype")
        self.imag.set(values)

    def _part(self, which: int) -> Array:
        dtype = real_part(self.dtype)
        return Array._container(self._view.retyped(dtype, which * dtype.itemsize), self)

    @profiled_as("astype")
    def astype(self, dtype: DTypeLike, *, copy: bool = True, **options: Unpack[Refused]) -> Array:
        """Return a converted copy, or with ``copy=False`` this array if it has that dtype."""
        if options:
            refuse_keywords("astype", options)
        view = self._view
        target = element_dtype(dtype, view.stream)
        if target != view.dtype:
            check_cast(view.dtype, target)
            return Array._container(deferred_copy("astype", view, target), self)
        return self.copy() if copy else self

    def view(self, dtype: DTypeLike | None = None) -> Array:
        """Return a view that reads the same bytes as ``dtype``."""
        view = self._view
        if dtype is not None:
            view = reinterpreted(view, element_dtype(dtype, view.stream))
        return Array._container(view, self)

    def get(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Wait for the values and return them in a NumPy array: ``out``, or a new one."""
        return download(self._view, out)

    def set(self, values: Array | ArrayLike) -> None:
        """Overwrite the elements, as ``array[...] = values`` does in NumPy."""
        self[...] = values

    def __len__(self) -> int:
        if not self.shape:
            raise ArgumentError("a 0-d array has no length; read it with float() or .get()")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def item(self, *index: int | tuple[int, ...]) -> Any:
        """Wait, and return as a Python number the only element, or the one at ``index``."""
        if not index:
            if self.size != 1:
                raise InvalidValue(f"item() needs an index, since there are {self.size} elements")
            return self.get().item()
        key: Any = index[0] if len(index) == 1 else index
        if not isinstance(key, tuple):
            flat = operator.index(key)
            if not -self.size <= flat < self.size:
                raise IndexError(f"index {flat} is out of bounds for size {self.size}")
            key = np.unravel_index(flat % self.size, self.shape)
        if len(key) != self.ndim:
            raise InvalidValue(f"item() takes 1 or {self.ndim} indices, not {len(key)}")
        return self[(*map(operator.index, key), ...)].item()

    def __float__(self) -> float:
        return float(self._scalar("float"))

    def __int__(self) -> int:
        return int(self._scalar("int"))

    def __bytes__(self) -> bytes:
        # As with NumPy's, one integer is a count of zero bytes.
        return self.tobytes() if self.shape or self.dtype.kind not in "iu" else bytes(int(self))

    def __complex__(self) -> complex:
        return complex(self._scalar("complex"))

    @overload
    def __round__(self, ndigits: None = None) -> int: ...
    @overload
    def __round__(self, ndigits: int) -> Any: ...
    def __round__(self, ndigits: int | None = None) -> Any:
        """Wait, and round a 0-d array to a host number, as NumPy's scalars do."""
        return round(self.dtype.type(self._scalar("round")), ndigits)

    def __index__(self) -> int:
        if self.dtype.kind not in "iu":
            raise ArgumentError(f"an index must be an integer, not {self.dtype}; use int()")
        if self.shape:
            # After a TypeError, `bytearray` would go on to take each element for one byte.
            raise InvalidValue(
                f"an index needs a 0-d array, not shape {self.shape}; index it, use .get(), "
                "or for its bytes, bytes(x)"
            )
        return int(self)

    def __bool__(self) -> bool:
        if self.size != 1:
            raise InvalidValue(
                f"the truth of {self.size} elements is ambiguous; use .any() or .all()"
            )
        return bool(self.get())

    def _scalar(self, conversion: str) -> Any:
        if self._view.shape:
            raise ArgumentError(
                f"{conversion}() needs a 0-d array, not shape {self.shape}; index it or use .get()"
            )
        return download(self._view).item()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return exchange.as_numpy(self._view, dtype, copy)

    def __dlpack__(
        self,
        /,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return exchange.capsule(self._view, stream, max_version, dl_device, copy)

    def __dlpack_device__(self, /) -> tuple[int, int]:
        return exchange.dlpack_device(self._view)

    def __reduce__(self) -> tuple[Any, ...]:
        return copyreg.__newobj__, (Array,), exchange.pickled(self._view)  # type: ignore[attr-defined]

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._view = from_host(exchange.unpickled(*state), stream_for(None))._view
        self._argument = operand.UNPREPARED

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Array:
        return self.copy()

    def __repr__(self) -> str:
        return printing.as_repr(self._view)

    def __str__(self) -> str:
        return printing.as_str(self._view)

    def __format__(self, spec: str) -> str:
        if spec and self.shape:
            raise ArgumentError(
                f"the format {spec!r} needs a 0-d array, not shape {self.shape}; index it, "
                "or use np.printoptions"
            )
        return format(self.get(), spec) if spec else str(self)

    def _empty_like(self) -> Array:
        return Array._of(View.empty(self._view.stream, self.dtype, self.shape))

    @profiled_as("copy")
    def _copy_from(self, source: Array) -> None:
        assign(self._view, source._view)

    def _locate(self, *, only_reads: bool = False) -> operand.Location:
        view = self._view
        if not only_reads:
            _require_writable_memory(view)
        return operand.Location(
            view.block.buffer_to_read if only_reads else view.block.buffer,
            view.stream.queue,
            view.offset,
            view.nbytes,
            view.dtype,
            view.contiguous,
            view.block,
        )


native["connect_to"]("Array", Array)
native["connect_to"]("unprepared", operand.UNPREPARED)


def _require_writable_memory(view: View) -> None:
    if reason := view.block.read_only:
        raise ReadOnly(f"the array is read-only: {reason}")


def from_host(host: NDArray[Any], stream: Stream) -> Array:
    """Return a copy of ``host`` on the stream's device."""
    view = View.empty(stream, element_dtype(canonical(host.dtype), stream), host.shape)
    upload(view, host)
    return Array._container(view)


def is_scalar(value: object) -> bool:
    """Whether ``value`` is an array without axes that behaves as one of NumPy's scalars."""
    return bool(getattr(value, "_is_scalar", False))


def stream_among(*values: object) -> Stream | None:
    """Return the stream of the first device array, which is where host data beside it goes."""
    for value in values:
        if isinstance(value, Array):
            return value._view.stream
    return None


view_of: Callable[[Array], View] = operator.attrgetter("_view")
"""Return where an array's elements lie."""
array_of = Array._of
"""Return the result of an operation. If it has no axes, it behaves as one of NumPy's scalars."""
container_of = Array._container

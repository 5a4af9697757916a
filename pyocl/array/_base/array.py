"""The array class: what describes an array, and Python's protocols."""

from __future__ import annotations

import copyreg
import inspect
import math
import operator
import weakref
from collections.abc import Callable, Iterator, Sequence
from types import GenericAlias
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, SupportsIndex, overload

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
    array_shape,
    asks_for_fortran,
    check_conversion,
    element_dtype,
    why_read_only,
)
from pyocl.array._base.flags import ArrayFlags
from pyocl.array._base.interface import NumPyMethods, Operators
from pyocl.array._base.placement import device_of, element_or_default
from pyocl.array._base.transfer import download, upload
from pyocl.array._base.views import along, empty_in_order, reinterpreted, reversed_axes
from pyocl.errors import ArgumentError, InvalidValue

if TYPE_CHECKING:
    from pyocl.array._base.swaps import Overwritten


class Array(Operators, NumPyMethods, operand.DeviceData):
    """An n-dimensional array in device memory, tied to one in-order queue.

    Make one with ``asarray``, ``zeros`` or their like. Operations are enqueued and return at
    once, except those that move values to or from the host.
    """

    # NumPy's generators read an ndarray's flags from any `out=`, in the seventh word of its body.
    # A slot there, null or an aligned pointer, reads as not contiguous. Other memory could crash.
    __slots__ = ("__weakref__", "_is_container", "_last_rows", "_overwritten", "_padding", "_view")
    _view: View
    # These are set only on the arrays that they apply to. The last two belong to `swaps`.
    _is_container: bool
    _last_rows: tuple[weakref.ref[Array], ...]
    _overwritten: Overwritten

    def __init__(
        self,
        shape: SupportsIndex | Sequence[SupportsIndex],
        dtype: DTypeLike | None = None,
        buffer: None = None,
        offset: int = 0,
        strides: None = None,
        order: str | None = None,
    ) -> None:
        """Allocate uninitialised elements on the current queue, as ``empty`` does."""
        if buffer is not None or offset or strides is not None:
            raise ArgumentError(
                "an Array has memory of its own; for host bytes pass cl.asarray(np.ndarray(...)), "
                "and for another array's use its view()"
            )
        stream, is_fortran = stream_for(None), asks_for_fortran(order)
        element, extents = element_or_default(dtype, stream), array_shape(shape)
        self._own(empty_in_order(stream, element, extents, is_fortran=is_fortran))
        self._is_container = True

    def __class_getitem__(cls, parameters: Any) -> GenericAlias:
        return GenericAlias(cls, parameters)

    def _set_view(self, view: View) -> None:
        """Make this an array of other elements, which the next launch must check anew."""
        self._view, self._argument = view, operand.UNPREPARED

    def _own(self, view: View) -> None:
        """Make this the array of new memory, and so the base of its views."""
        self._set_view(Array._of(view)._view)  # which has the block note the layout
        view.block.owner = self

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
        """The type of the elements. Assigning to it does in place what `view` does."""
        return self._view.dtype

    @dtype.setter
    def dtype(self, dtype: DTypeLike) -> None:
        self._retype(dtype)

    def _retype(self, dtype: DTypeLike) -> None:
        if self._is_scalar:
            raise AttributeError("a scalar's dtype cannot be set; write x = x.view(dtype)")
        self._set_view(reinterpreted(self._view, element_dtype(dtype, self._view.stream)))
        self._is_container = True

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis. Assigning to it reshapes the array, if that needs no copy."""
        return self._view.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._reshape(shape)

    def _reshape(self, shape: Any) -> None:
        view = self._view.reshaped(self.reshape(shape).shape)
        if view is None:
            raise AttributeError(f"shape {shape} needs a copy; write x = x.reshape({shape})")
        self._set_view(view)
        self._is_container = True

    @property
    def base(self) -> Array | None:
        """The array whose memory this one is a view of, or None if it has its own."""
        view = self._view
        owner: Array | None = view.block.owner
        if owner is None or owner._view.block is not view.block:
            # A view does not keep its base alive. One that has all the elements takes its place.
            first = view.of_owner().with_read_only(view.is_read_only)
            has_all = view.size == view.distinct and view.nbytes >= first.nbytes
            owner = self if has_all else Array._container(first)
            view.block.owner = owner
        return None if owner is self else owner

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
        is_fortran = reversed_axes(view).contiguous
        return ArrayFlags(view.contiguous, is_fortran, not why_read_only(view), self)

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

        @property
        def ctypes(self) -> NoReturn:
            raise AttributeError(f"an Array has no 'ctypes', nor a host address; {ON_THE_HOST}")

        @property
        def __array_interface__(self) -> NoReturn:  # which Pillow asks for
            raise AttributeError(f"an Array has no '__array_interface__'; {ON_THE_HOST}")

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
    def astype(
        self,
        dtype: DTypeLike,
        order: str | None = None,
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Array:
        """Return a converted copy, or with ``copy=False`` this array if nothing would change."""
        view = self._view
        target = element_dtype(dtype, view.stream)
        if order is not None and asks_for_fortran(order, self):
            if not copy and target == view.dtype and self.flags.f_contiguous:
                return self
            return self.T.astype(target, "C", casting).T
        if casting != "unsafe" and not np.can_cast(view.dtype, target, casting):
            raise ArgumentError(
                f"astype: {view.dtype} does not become {target} with casting={casting!r}; drop that"
            )
        if target != view.dtype:
            check_conversion(view.dtype, target)
            return Array._container(deferred_copy("astype", view, target), self)
        return self.copy() if copy or (order in ("C", "c") and not view.contiguous) else self

    def view(self, dtype: DTypeLike | None = None, type: type[Array] | None = None) -> Array:
        """Return a view that reads the same bytes as ``dtype``."""
        if dtype is Array:
            dtype = None
        if type not in (None, Array) or (inspect.isclass(dtype) and issubclass(dtype, np.ndarray)):
            raise ArgumentError("a view of an Array is an Array; for another class view x.get()")
        view = self._view
        if dtype is not None:
            view = reinterpreted(view, element_dtype(dtype, view.stream))
        return Array._container(view.with_read_only(view.is_read_only), self)

    def getfield(self, dtype: DTypeLike, offset: int = 0) -> Array:
        """Return a view of the ``dtype`` that lies ``offset`` bytes into each element."""
        part = element_dtype(dtype, self._view.stream)
        if not 0 <= offset <= self.itemsize - part.itemsize:
            raise InvalidValue(f"{part} at byte {offset} does not lie within {self.dtype}")
        return Array._container(reinterpreted(self._view.retyped(part, offset), part), self)

    def setflags(
        self, write: bool | None = None, align: bool | None = None, uic: bool | None = None
    ) -> None:
        """Forbid or allow writes through this array, and through its later views."""
        if uic or not (align is None or align):
            raise InvalidValue("setflags: an array is always aligned and no copy; pass only write=")
        if write is None:
            return
        view = self._view.with_read_only(not write)
        if write and not self.flags.writeable:
            base = self.base
            if reason := why_read_only(view) or (base is not None and why_read_only(base._view)):
                raise InvalidValue(f"the array cannot be made writeable: {reason.format(name='x')}")
        self._set_view(view)

    @profiled_as("resize")
    def resize(self, *new_shape: Any, refcheck: bool = True) -> None:
        """Change the shape and size in place. New elements are zero."""
        given = new_shape[0] if len(new_shape) == 1 else new_shape
        if given is None or not new_shape:
            return
        shape, old, flags = array_shape(given), self._view, self.flags
        if not flags.forc:
            raise InvalidValue("resize needs a contiguous array; call it on x.copy()")
        direction = -1 if flags.fnc else 1
        line = old.rearranged((old.size,), None, old.offset)
        if (size := math.prod(shape)) != old.size:
            # `old` and `line` are two of the views.
            if refcheck and old.block.views > 2:
                raise InvalidValue(
                    "resize would part this array from others that share its memory; "
                    "use xp.resize(x, shape), or pass refcheck=False"
                )
            kept, resized = min(size, old.size), View.empty(old.stream, old.dtype, (size,))
            assign(along(resized, 0, 0, kept), along(line, 0, 0, kept))
            fill(along(resized, 0, kept, size), np.zeros((), old.dtype))
            line = resized.with_read_only(old.is_read_only)
        view = line.rearranged(shape[::direction], None, line.offset)
        set_view = self._set_view if size == old.size else self._own
        set_view(reversed_axes(view) if flags.fnc else view)
        self._is_container = True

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

    def __floor__(self) -> int:
        return math.floor(self._scalar("floor"))  # type: ignore[no-any-return]

    def __ceil__(self) -> int:
        return math.ceil(self._scalar("ceil"))  # type: ignore[no-any-return]

    def __trunc__(self) -> int:
        return int(self._scalar("trunc"))

    def is_integer(self) -> bool:
        """Wait, and tell whether a 0-d array is a whole number, as NumPy's scalars do."""
        return float(self._scalar("is_integer")).is_integer()

    def __hash__(self) -> int:
        """Wait, and hash what would be a scalar in NumPy as the number that it equals."""
        if not self._is_scalar:
            raise ArgumentError("an array cannot be hashed; use x.item() or x.tobytes()")
        value = self.item()
        return hash(value) if value == value else id(self)

    def __delitem__(self, key: object) -> NoReturn:
        raise InvalidValue("an array's elements cannot be deleted; write x = xp.delete(x, index)")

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
        self._set_view(from_host(exchange.unpickled(*state), stream_for(None))._view)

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
            view.is_read_only or bool(view.block.read_only),
        )


native["connect_to"]("Array", Array)
native["connect_to"]("unprepared", operand.UNPREPARED)


def _require_writable_memory(view: View) -> None:
    if view.is_read_only or view.block.read_only:
        raise ReadOnly(f"the array is read-only: {why_read_only(view).format(name='x')}")


def from_host(host: NDArray[Any], stream: Stream) -> Array:
    """Return a copy of ``host`` on the stream's device."""
    view = View.empty(stream, element_dtype(canonical(host.dtype), stream), host.shape)
    upload(view, host)
    return Array._container(view)


def downloaded(value: Any) -> Any:
    """Return a device array's copy on the host, and anything else as it is."""
    return value.get() if isinstance(value, Array) else value


def call_with_downloads(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """Call ``function`` with host copies in place of the device arrays among its arguments."""
    return function(*map(downloaded, args), **{name: downloaded(x) for name, x in options.items()})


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

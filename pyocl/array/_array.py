"""The array class."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pyocl._algorithms.elementwise import assign, copied
from pyocl._algorithms.view import View
from pyocl._core import operand
from pyocl._core.buffer import Buffer
from pyocl._core.queue import Queue
from pyocl._runtime.stream import Stream, stream_for
from pyocl.array._checks import check_cast, check_same_queue, element_dtype, host_array
from pyocl.array._indexing import has_ellipsis, select
from pyocl.array._transfer import download, upload
from pyocl.errors import ArgumentError, InvalidValue

_new = object.__new__


class Array(operand.DeviceData):
    """An n-dimensional array in device memory, tied to one in-order queue.

    Make one with ``asarray``, ``empty`` or ``zeros``. Operations are enqueued and return at
    once, except those that move values to or from the host.
    """

    __slots__ = ("_view",)
    _view: View

    # Stops NumPy's operators and ufuncs from quietly computing on the host.
    __array_ufunc__ = None

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise ArgumentError("make an Array with cl.asarray, pyocl.array.empty or pyocl.array.zeros")

    @staticmethod
    def _of(view: View) -> Array:
        array = _new(Array)
        array._view = view
        array._argument = operand.UNPREPARED
        return array

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._view.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape

    @property
    def ndim(self) -> int:
        return len(self._view.shape)

    @property
    def size(self) -> int:
        return self._view.size

    @property
    def nbytes(self) -> int:
        return self._view.nbytes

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
        """The memory that holds the elements, shared with every view. The pool never reuses it."""
        return self._view.block.expose()

    @property
    def queue(self) -> Queue:
        """The queue that orders this array's operations."""
        return self._view.stream.queue._share()

    @property
    def T(self) -> Array:
        """A view with the axes reversed."""
        view = self._view
        return Array._of(view.rearranged(view.shape[::-1], view.strides[::-1], view.offset))

    def copy(self) -> Array:
        """Return a contiguous copy."""
        return Array._of(copied(self._view))

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Array:
        """Return a converted copy, or with ``copy=False`` this array if it has that dtype."""
        target = element_dtype(dtype, self._view.stream)
        check_cast(self.dtype, target)
        return Array._of(copied(self._view, target)) if copy or target != self.dtype else self

    def get(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Wait for the values and return them in a NumPy array: ``out``, or a new one."""
        return download(self._view, out)

    def set(self, values: Array | ArrayLike) -> None:
        """Overwrite the elements, as ``array[...] = values`` does in NumPy."""
        view = self._view
        if isinstance(values, Array):
            check_same_queue("set()", array=view, values=values._view)
            check_cast(values.dtype, view.dtype)
            assign(view, _broadcast(values._view, view.shape))
            return
        host = host_array(values, view.dtype)
        if host.shape == view.shape:
            upload(view, host)
        else:
            assign(view, _broadcast(from_host(host, view.stream)._view, view.shape))

    def __getitem__(self, key: Any) -> Array:
        view = select(self._view, key)
        # NumPy returns a single element by value, so later writes must not show through it.
        return Array._of(view if view.shape or has_ellipsis(key) else copied(view))

    def __setitem__(self, key: Any, values: Array | ArrayLike) -> None:
        Array._of(select(self._view, key)).set(values)

    def __len__(self) -> int:
        if not self.shape:
            raise ArgumentError("a 0-d array has no length; read it with float() or .get()")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InvalidValue("a device array cannot be read without a copy; drop copy=False")
        return np.asarray(self.get(), dtype)

    def __float__(self) -> float:
        return float(self._item("float"))

    def __int__(self) -> int:
        return int(self._item("int"))

    def __complex__(self) -> complex:
        return complex(self._item("complex"))

    def __bool__(self) -> bool:
        if self.size != 1:
            raise InvalidValue(
                f"the truth of {self.size} elements is ambiguous; use .get().any() or .get().all()"
            )
        return bool(self.get())

    def _item(self, conversion: str) -> Any:
        if self.shape:
            raise ArgumentError(
                f"{conversion}() needs a 0-d array, not shape {self.shape}; index it or use .get()"
            )
        return self.get().item()

    def __eq__(self, other: object) -> NoReturn:
        # The default would compare identities, where NumPy compares elements.
        raise ArgumentError("device arrays cannot be compared; compare the results of .get()")

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.get(),)

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Array:
        return self.copy()

    def __repr__(self) -> str:
        # No values: a debugger or traceback that prints an array must not wait for the device.
        device = self._view.stream.queue.device.name
        return f"<Array shape={self.shape} dtype={self.dtype} on {device!r}>"

    def _locate(self) -> operand.Location:
        view = self._view
        return operand.Location(
            view.block.buffer,
            view.stream.queue,
            view.offset,
            view.nbytes,
            view.dtype,
            view.contiguous,
            view.block,
        )


def from_host(host: NDArray[Any], stream: Stream) -> Array:
    """Return a copy of ``host`` on the stream's device."""
    view = View.empty(stream, element_dtype(host.dtype, stream), host.shape)
    upload(view, host)
    return Array._of(view)


def _unpickle(host: NDArray[Any]) -> Array:
    return from_host(host, stream_for(None))


def _broadcast(view: View, shape: tuple[int, ...]) -> View:
    new_axes = len(shape) - len(view.shape)
    if new_axes < 0 or any(
        n not in (1, wanted) for n, wanted in zip(view.shape, shape[new_axes:], strict=True)
    ):
        raise InvalidValue(f"cannot store values of shape {view.shape} in shape {shape}")
    kept = (0 if n == 1 else stride for n, stride in zip(view.shape, view.strides, strict=True))
    return view.rearranged(shape, (0,) * new_axes + tuple(kept), view.offset)

"""Handing arrays to other libraries: NumPy's protocols, DLPack and pickle."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import DTypeLike, NDArray

from pyocl._core.devices import devices, lineage
from pyocl._core.memory import works_in_host_memory
from pyocl._core.queues import device_of
from pyocl._engines.base import Shape, View
from pyocl.array._base.checks import why_read_only
from pyocl.array._base.transfer import download, shared_with_host
from pyocl.array._base.views import reversed_axes
from pyocl.errors import InvalidValue

DLPACK_HOST = (1, 0)
DLPACK_OPENCL = 4
PICKLE_VERSION = 1
# These refuse read-only arrays, but change no argument, so no write can be lost. They call
# ``np.asarray(x)`` just as a function that writes to ``output=x`` does, and NumPy reports no write
# to the result, so only the caller's name tells them apart. An unlisted caller gets an error.
_READERS = {
    ("scipy.signal._signaltools", "sosfilt"),
    ("scipy.signal._signaltools", "sosfiltfilt"),
    ("sklearn.metrics._classification", "brier_score_loss"),
    ("sklearn.metrics.pairwise", "additive_chi2_kernel"),
}
# This does not dispatch. It applies ``x.strides`` to ``np.asarray(x)`` unchecked, and may go beyond
# ``x``, so it needs a copy of all the memory that ``x`` is a view of.
_AS_STRIDED = ("numpy.lib._stride_tricks_impl", "as_strided")
_CALLER_DEPTH = 7  # calls from one of those to here


def as_numpy(view: View, dtype: DTypeLike | None, copy: bool | None) -> NDArray[Any]:
    """Wait, and return a copy of the elements, or with ``copy=False`` their own memory.

    A caller who asked for no copy may take it for the array itself, so theirs is read-only.
    """
    if copy is not False:
        callers = [] if copy else _callers()
        if _AS_STRIDED in callers and view.block.nbytes:
            return _in_a_copy_of_its_block(view)
        # In the array's own order, or ``order="F"`` would make a writable copy of this one.
        is_fortran = not view.contiguous and reversed_axes(view).contiguous
        host = download(reversed_axes(view)).T if is_fortran else download(view)
        values = np.asarray(host, dtype)
        is_for_a_reader = not _READERS.isdisjoint(callers)
        values.flags.writeable = bool(copy) or values.dtype != view.dtype or is_for_a_reader
        return values
    if dtype is not None and np.dtype(dtype) != view.dtype:
        raise InvalidValue(
            f"{view.dtype} becomes {np.dtype(dtype)} only in a copy; drop copy=False"
        )
    shared = _shared(view)
    if shared is None:
        raise InvalidValue(f"{_own_memory(view)}, so NumPy needs a copy; drop copy=False")
    return shared


def _callers() -> list[tuple[str, str]]:
    """Return the module and the name of each function that is converting an array."""
    frame: FrameType | None = sys._getframe()
    callers: list[tuple[str, str]] = []
    while len(callers) < _CALLER_DEPTH and (frame := frame and frame.f_back):
        callers.append((frame.f_globals.get("__name__", ""), frame.f_code.co_name))
    return callers


def _in_a_copy_of_its_block(view: View) -> NDArray[Any]:
    _ = view.block.buffer_to_read  # Pending elements cannot be read as bytes.
    memory = download(view.retyped(np.dtype(np.uint8)).rearranged((view.block.nbytes,), None, 0))
    memory.flags.writeable = False
    return np.ndarray(view.shape, view.dtype, memory, view.offset, view.strides)


def dlpack_device(view: View) -> tuple[int, int]:
    """Return DLPack's device type and number. Memory that the host reaches is the host's."""
    queue = view.stream.queue
    if works_in_host_memory(queue):
        return DLPACK_HOST
    return DLPACK_OPENCL, devices().index(lineage(device_of(queue))[-1])


def capsule(
    view: View,
    stream: object,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    """Wait, and return a DLPack capsule of the elements in host memory."""
    if stream is not None:
        raise InvalidValue(f"DLPack has no streams for host memory; pass None, not {stream!r}")
    if dl_device is not None and tuple(dl_device) != DLPACK_HOST:
        raise BufferError(f"an array is exported only to the host, not to device {dl_device}")
    host = None if copy else _shared(view)
    if host is None:
        if copy is False or not (copy or dl_device):
            raise BufferError(
                f"{_own_memory(view)}; ask for a copy, with "
                'np.from_dlpack(array, device="cpu", copy=True) or array.get()'
            )
        # Only NumPy's own copy gets the capsule's flag that says so.
        return download(view).__dlpack__(max_version=max_version, copy=True)
    return host.__dlpack__(max_version=max_version)


def pickled(view: View) -> tuple[int, Any, Shape, bytes]:
    """Return the arguments of `unpickled`, all of built-in types."""
    return PICKLE_VERSION, dtype_to_descr(view.dtype), view.shape, download(view).tobytes()


def unpickled(version: int, *fields: Any) -> NDArray[Any]:
    """Undo `pickled`. Every version ever written must load."""
    if version != PICKLE_VERSION:
        raise InvalidValue(f"this array was pickled in format {version}; upgrade pyocl to load it")
    description, shape, data = fields
    return np.frombuffer(data, descr_to_dtype(description)).reshape(shape)


def _shared(view: View) -> NDArray[Any] | None:
    host = shared_with_host(view)
    if host is not None and why_read_only(view):
        host.flags.writeable = False
    return host


def _own_memory(view: View) -> str:
    return f"the host cannot reach the memory of {device_of(view.stream.queue).name}"

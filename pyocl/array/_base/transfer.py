"""Moving elements between views and NumPy arrays, and sharing them where no move is needed."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import refuse_pyopencl
from pyocl._core.devices import context_of
from pyocl._core.memory import host_memory
from pyocl._dtypes import DType
from pyocl._engines.base import View, real_part
from pyocl._engines.elementwise import assign, copied, read_after_all
from pyocl._runtime import STAGED_FROM, Block, Stream
from pyocl.array._base.checks import check_conversion
from pyocl.errors import ArgumentError, InvalidValue


def download(view: View, out: NDArray[Any] | None = None) -> NDArray[Any]:
    """Wait for the elements, and return them in ``out`` or in a new C-ordered array."""
    is_plain = out is None
    if out is None:
        out = np.empty(view.shape, view.dtype)
    else:
        _check_target(view, out)
        is_plain = out.flags.c_contiguous and (out.flags.owndata or not view.block.is_shared)
    if is_plain:
        read_after_all(view, partial(_read_into, out))
    else:
        out[...] = download(view)
    return out


def _read_into(out: NDArray[Any], view: View) -> None:
    if view.size:
        source = view if view.contiguous else copied(view)
        view.stream.staging.read(source.block.buffer_to_read, out.reshape(-1), source.offset)


def upload(view: View, host: NDArray[Any]) -> None:
    """Store ``host``, which has the view's shape and any layout."""
    if not view.size:
        return
    if not host.flags.c_contiguous and host.flags.f_contiguous:
        # The device transposes much faster.
        view, host = view.permuted(range(host.ndim)[::-1]), host.T
    # In shared memory, ``host`` may be the very elements that are overwritten.
    is_direct = view.contiguous and not view.block.is_shared
    target = view if is_direct else View.empty(view.stream, view.dtype, view.shape)
    flat = np.ascontiguousarray(host, view.dtype).reshape(-1)
    view.stream.staging.write(target.block.buffer, flat, target.offset)
    if not is_direct:
        assign(view, target)


def uploaded(host: NDArray[Any], stream: Stream) -> View:
    """Return a copy of an operand whose dtype the device has. Only a large one waits."""
    view = View.empty(stream, host.dtype, host.shape)
    if host.nbytes >= STAGED_FROM:
        upload(view, host)
    elif host.size:
        stream.staging.store(view.block.buffer, 0, host.ravel())
    return view


def transferred(view: View, dtype: DType, stream: Stream) -> View:
    """Return a converted copy on ``stream``, which may belong to any queue."""
    check_conversion(view.dtype, dtype)
    if view.stream is stream:
        return copied(view, dtype)
    target = View.empty(stream, dtype, view.shape)
    if context_of(view.stream.queue) != context_of(stream.queue):
        upload(target, np.asarray(download(_wanted_part(view, dtype)), dtype))
    elif view.size:
        # The other queue may read much later, when the source has been overwritten or reused.
        snapshot = copied(view, dtype).block
        snapshot.forbid_reuse()
        ready = view.stream.queue.marker()
        done = stream.queue.copy(
            snapshot.buffer, target.block.buffer, target.nbytes, wait_for=ready
        )
        # The host waits only if that queue is far behind.
        stream.backlog.add(done, snapshot.nbytes)
    return target


def _wanted_part(view: View, dtype: DType) -> View:
    """Drop an imaginary part here, or NumPy would warn of it again."""
    is_lost = view.dtype.kind == "c" and dtype.kind in "iuf"
    return view.retyped(real_part(view.dtype)) if is_lost else view


def shared_with_device(host: NDArray[Any], stream: Stream) -> View | None:
    """Return a view of ``host``'s own memory, or None if the device cannot work there."""
    if not host.size:
        return View.empty(stream, host.dtype, host.shape)
    # OpenCL aligns a complex number to its whole size.
    whole_elements = not any(n % host.itemsize for n in (host.ctypes.data, *host.strides))
    is_usable = host.flags.writeable and host.dtype.isnative and whole_elements
    if not (is_usable and host_memory.works_in_host_memory(stream.queue)):
        return None
    buffer, offset = host_memory.buffer_around(stream.queue, host)
    return View(stream, Block.around(buffer), host.dtype, host.shape, host.strides, offset)


def shared_with_host(view: View) -> NDArray[Any] | None:
    """Wait, and return a NumPy array over the view's own memory, or None if there can be none."""
    if not view.size:
        return np.empty(view.shape, view.dtype)
    if not host_memory.works_in_host_memory(view.stream.queue):
        return None
    view.stream.flush()
    view.block.is_shared = True
    memory = host_memory.bytes_of(view.stream.queue, view.block.expose())
    return np.ndarray(view.shape, view.dtype, memory, view.offset, view.strides)


def _check_target(view: View, out: NDArray[Any]) -> None:
    wanted = f"np.empty({view.shape}, '{view.dtype}')"
    if not isinstance(out, np.ndarray) or out.dtype != view.dtype:
        refuse_pyopencl(out, "get(): 'out'")
        found = out.dtype if isinstance(out, np.ndarray) else type(out).__name__
        raise ArgumentError(f"get(): 'out' is {found}; pass a NumPy array such as {wanted}")
    if out.shape != view.shape or not out.flags.writeable:
        problem = f"has shape {out.shape}" if out.flags.writeable else "is read-only"
        raise InvalidValue(f"get(): 'out' {problem}; pass an array such as {wanted}")

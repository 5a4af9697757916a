"""Blocking copies between views and NumPy arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._algorithms.elementwise import assign, copied
from pyocl._algorithms.view import View


def download(view: View) -> NDArray[Any]:
    """Return the elements in a new C-ordered array."""
    host = np.empty(view.shape, view.dtype)
    if view.size:
        dense = view if view.contiguous else copied(view)
        view.stream.queue.read(dense.block.buffer, host.reshape(-1), offset=dense.offset)
    return host


def upload(view: View, host: NDArray[Any]) -> None:
    """Store ``host``, which has the view's shape and any layout."""
    if not view.size:
        return
    dense = view if view.contiguous else View.empty(view.stream, view.dtype, view.shape)
    flat = np.ascontiguousarray(host, view.dtype).reshape(-1)
    view.stream.queue.write(dense.block.buffer, flat, offset=dense.offset)
    if dense is not view:
        assign(view, dense)

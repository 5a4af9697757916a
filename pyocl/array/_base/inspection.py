"""The standard's inspection API: what the namespace and its devices can do."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyocl._core.devices import Device, devices
from pyocl._dtypes import DType, canonical
from pyocl._engines.base import INT64
from pyocl.array._base.checks import MAX_DIMENSIONS
from pyocl.array._base.placement import Place, default_dtype, default_real, device_of, stream_at

__all__ = ["__array_namespace_info__"]

_STANDARD_DTYPES = (
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("float32", "float64", "complex64", "complex128"),
)


class NamespaceInfo:
    """What `__array_namespace_info__` returns. ``device=None`` means the current device."""

    def capabilities(self) -> dict[str, Any]:
        """Return which of the standard's optional features there are."""
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": MAX_DIMENSIONS,
        }

    def default_device(self) -> Device:
        """Return the device that new arrays go to."""
        return device_of(stream_at(None, None))

    def devices(self) -> tuple[Device, ...]:
        """Return every device."""
        return tuple(devices())

    def default_dtypes(self, *, device: Place = None) -> dict[str, DType]:
        """Return the dtype that each kind of number gets on a device."""
        stream = stream_at(device, None)
        return {
            "real floating": default_real(stream),
            "complex floating": default_dtype(canonical(np.complex128), stream),
            "integral": INT64,
            "indexing": INT64,
        }

    def dtypes(
        self, *, device: Place = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """Return the standard's dtypes of a ``kind`` that a device has, by name."""
        stream = stream_at(device, None)
        return {
            dtype.name: dtype
            for dtype in map(canonical, _STANDARD_DTYPES)
            if default_dtype(dtype, stream) == dtype and (kind is None or np.isdtype(dtype, kind))
        }


def __array_namespace_info__() -> NamespaceInfo:
    """Return the object that lists the namespace's capabilities, devices and dtypes."""
    return NamespaceInfo()

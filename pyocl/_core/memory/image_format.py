"""Pixel formats, and how they correspond to NumPy's dtypes."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyocl._core.base import Decoder, call, enum_member, state_of
from pyocl._core.devices import Context, Device, devices_of, require_feature
from pyocl._dtypes import DType, canonical
from pyocl._native import ffi, lib
from pyocl.constants import ChannelOrder, ChannelType, MemoryType
from pyocl.errors import (
    ArgumentError,
    ImageFormatNotSupported,
    InvalidImageFormatDescriptor,
    InvalidValue,
)

_PLAIN = {
    canonical("int8"): ChannelType.SIGNED_INT8,
    canonical("int16"): ChannelType.SIGNED_INT16,
    canonical("int32"): ChannelType.SIGNED_INT32,
    canonical("uint8"): ChannelType.UNSIGNED_INT8,
    canonical("uint16"): ChannelType.UNSIGNED_INT16,
    canonical("uint32"): ChannelType.UNSIGNED_INT32,
    canonical("float16"): ChannelType.HALF_FLOAT,
    canonical("float32"): ChannelType.FLOAT,
}
_NORMALIZED = {
    canonical("int8"): ChannelType.SNORM_INT8,
    canonical("int16"): ChannelType.SNORM_INT16,
    canonical("uint8"): ChannelType.UNORM_INT8,
    canonical("uint16"): ChannelType.UNORM_INT16,
}
_PACKED: dict[int, DType] = {
    ChannelType.UNORM_SHORT_565: canonical("uint16"),
    ChannelType.UNORM_SHORT_555: canonical("uint16"),
    ChannelType.UNORM_INT_101010: canonical("uint32"),
    ChannelType.UNORM_INT_101010_2: canonical("uint32"),
}
_DTYPES = {
    kind: dtype for table in (_PLAIN, _NORMALIZED) for dtype, kind in table.items()
} | _PACKED
_USUAL_ORDERS = {1: ChannelOrder.R, 2: ChannelOrder.RG, 4: ChannelOrder.RGBA}
_SINGLE = (ChannelOrder.DEPTH, ChannelOrder.LUMINANCE, ChannelOrder.INTENSITY)
_LETTERS: dict[int, str] = {
    order: "R" if order in _SINGLE else order.name.removeprefix("S") for order in ChannelOrder
}


@dataclass(frozen=True, init=False)
class ImageFormat:
    """What a pixel consists of. A value that an extension has added stays an integer."""

    order: ChannelOrder | int
    """The channels, in the order in which they are stored."""
    type: ChannelType | int
    """How each channel is stored."""

    def __init__(self, order: ChannelOrder | int | str, type: ChannelType | int | str) -> None:
        for name, cls, value in (("order", ChannelOrder, order), ("type", ChannelType, type)):
            is_extension = value.__class__ is int and value not in list(cls)
            object.__setattr__(self, name, value if is_extension else enum_member(cls, value, name))

    @property
    def dtype(self) -> DType:
        """The dtype of the pixels on the host."""
        self._require_known()
        return _DTYPES[self.type]

    @property
    def channels(self) -> int:
        """How many numbers of `dtype` make a pixel: one where the channels are packed."""
        self._require_known()
        return 1 if self.type in _PACKED else len(_LETTERS[self.order])

    @property
    def normalized(self) -> bool:
        """Whether kernels see the stored integers as fractions."""
        return self.type in _PACKED or self.type in _NORMALIZED.values()

    def _require_known(self) -> None:
        if self.order not in _LETTERS or self.type not in _DTYPES:
            raise ImageFormatNotSupported(
                f"{self} is an extension's format, and has no NumPy layout; use it in kernels only"
            )

    def __repr__(self) -> str:
        return f"ImageFormat({_name(self.order)!r}, {_name(self.type)!r})"


def _name(value: int) -> str | int:
    return getattr(value, "name", value)


def _decode(value: Any) -> ImageFormat:
    return ImageFormat(value.image_channel_order, value.image_channel_data_type)


FORMAT = Decoder("cl_image_format", _decode)


def channel_type(dtype: DTypeLike, normalized: bool) -> ChannelType:
    dtype = canonical(dtype)
    table = _NORMALIZED if normalized else _PLAIN
    if dtype not in table:
        raise InvalidImageFormatDescriptor(
            f"{'a normalized' if normalized else 'an'} image cannot hold {dtype}; convert the "
            f"data with astype() to one of {', '.join(map(str, table))}"
        )
    return table[dtype]


def usual_order(channels: int) -> ChannelOrder:
    if channels == 3:
        raise InvalidImageFormatDescriptor(
            "images have 1, 2 or 4 channels, not 3; add a fourth with "
            "np.insert(array, 3, 0, axis=-1), or pass channel_axis=False if the last axis is "
            "the width"
        )
    if channels not in _USUAL_ORDERS:
        raise InvalidImageFormatDescriptor(
            f"the last axis holds the channels, so its length must be 1, 2 or 4, not {channels}; "
            "move a leading channel axis there with np.moveaxis(array, 0, -1)"
        )
    return _USUAL_ORDERS[channels]


def imaging_devices(context: Context) -> list[Device]:
    """The context's devices that have images. Raises if there is none."""
    able = [device for device in devices_of(context) if device.image_support]
    require_feature(devices_of(context)[0], able, "images and samplers")
    return able


def supported_formats(context: Context, type: MemoryType, flags: int) -> tuple[ImageFormat, ...]:
    known, key = state_of(context).image_formats, (type, flags)
    if key not in known:
        imaging_devices(context)
        query, count = (lib.clGetSupportedImageFormats, context, flags, type), ffi.new("cl_uint *")
        call(*query, 0, None, count)
        found = ffi.new("cl_image_format[]", count[0])
        if count[0]:
            call(*query, count[0], found, None)
        known[key] = tuple(dict.fromkeys(map(_decode, found)))
    return known[key]


def require_supported(context: Context, format: ImageFormat, type: MemoryType, flags: int) -> None:
    formats = supported_formats(context, type, flags)
    if format not in formats:
        orders = ", ".join(str(_name(each.order)) for each in formats if each.type == format.type)
        raise ImageFormatNotSupported(
            f"{devices_of(context)[0].name} does not support {format} in an {type.name}; "
            + (f"that channel type comes in {orders}, and " if orders else "")
            + "Image.supported_formats() lists what there is"
        )


def fill_color(format: ImageFormat, color: Any) -> NDArray[Any]:
    """Check one number, or one for each channel, and pack them as a kernel's RGBA vector."""
    dtype = format.dtype
    lanes = [lane for lane, letter in enumerate("RGBA") if letter in _LETTERS[format.order]]
    given = color.tolist() if isinstance(color, np.ndarray | np.generic) else color
    values: Any = given if isinstance(given, list | tuple) else [given] * len(lanes)
    if len(values) != len(lanes) or not all(isinstance(each, numbers.Real) for each in values):
        raise ArgumentError(
            f"the colour for {format} is one number, or one for each of "
            f"{', '.join('RGBA'[lane] for lane in lanes)}, not {color!r}"
        )
    if format.normalized:
        low = -1 if dtype.kind == "i" else 0
        fits = all(low <= each <= 1 for each in values)
        expected = f"fractions from {low} to 1; divide by {np.iinfo(dtype).max}"
    elif dtype.kind == "f":
        most = float(np.finfo(dtype).max)
        fits = not any(most < abs(each) < np.inf for each in values)
        expected = f"numbers up to {most:g}"
    else:
        limits = np.iinfo(dtype)
        fits = all(limits.min <= each <= limits.max and each == int(each) for each in values)
        expected = f"whole numbers from {limits.min} to {limits.max}"
    if not fits:
        raise InvalidValue(f"the colour {color!r} does not fit {format}, which takes {expected}")
    vector = np.zeros(4, "f4" if format.normalized else f"{dtype.kind}4")
    vector[lanes] = values
    return vector


def stored_pixel(format: ImageFormat, rgba: NDArray[Any]) -> bytes | None:
    """The bytes of a pixel of that colour; None for a packed, sRGB or three-channel format."""
    letters = _LETTERS[format.order]
    if format.type in _PACKED or len(letters) == 3 or str(_name(format.order)).startswith("S"):
        return None
    values = np.append(rgba, rgba.dtype.type(0))[["RGBAX".index(letter) for letter in letters]]
    if format.normalized:
        values = np.rint(values * np.float32(np.iinfo(format.dtype).max))
    return values.astype(format.dtype).tobytes()

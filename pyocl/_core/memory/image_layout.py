"""How NumPy's shapes and offsets correspond to an image's pixels."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from numpy.typing import DTypeLike, NDArray

from pyocl._core.base import enum_member, whole_numbers
from pyocl._core.devices import Device
from pyocl._core.memory.image_format import ImageFormat, channel_type, usual_order
from pyocl.constants import ChannelOrder, ChannelType, MemoryType
from pyocl.errors import (
    ArgumentError,
    InvalidImageDescriptor,
    InvalidImageFormatDescriptor,
    InvalidImageSize,
    InvalidValue,
)

Shape = tuple[int, ...]

AXES: dict[MemoryType, tuple[str, ...]] = {
    MemoryType.IMAGE1D: ("width",),
    MemoryType.IMAGE1D_BUFFER: ("width",),
    MemoryType.IMAGE1D_ARRAY: ("array_size", "width"),
    MemoryType.IMAGE2D: ("height", "width"),
    MemoryType.IMAGE2D_ARRAY: ("array_size", "height", "width"),
    MemoryType.IMAGE3D: ("depth", "height", "width"),
}
"""Each type's pixel axes in NumPy's order, which is the reverse of a kernel's coordinates."""

_TYPES = {
    (1, False): MemoryType.IMAGE1D,
    (2, False): MemoryType.IMAGE2D,
    (3, False): MemoryType.IMAGE3D,
    (2, True): MemoryType.IMAGE1D_ARRAY,
    (3, True): MemoryType.IMAGE2D_ARRAY,
}


class PixelBox(NamedTuple):
    """A box of pixels, in NumPy's axis order."""

    start: Shape
    shape: Shape

    @property
    def origin(self) -> list[int]:
        return [*reversed(self.start), 0, 0][:3]

    @property
    def size(self) -> list[int]:
        return [*reversed(self.shape), 1, 1][:3]

    @property
    def pixels(self) -> int:
        return math.prod(self.shape)

    def overlaps(self, other: PixelBox) -> bool:
        spans = zip(self.start, self.shape, other.start, other.shape, strict=True)
        return all(a < b + n and b < a + m for a, m, b, n in spans)


class Layout(NamedTuple):
    """An image as NumPy sees it."""

    type: MemoryType
    format: ImageFormat
    grid: Shape
    """The lengths of the pixel axes."""
    channel_axis: Shape
    """Empty, or the length of the channel axis."""

    @property
    def shape(self) -> Shape:
        return self.grid + self.channel_axis

    @property
    def pixel_bytes(self) -> int:
        return self.format.dtype.itemsize * self.format.channels

    def region(self, offset: Any, shape: Any, role: str = "the image") -> PixelBox:
        """Check a box inside the image. Without ``shape`` it runs to the far corner."""
        start = whole_numbers(offset, "offset")
        start = self._per_axis(start * len(self.grid) if start == (0,) else start, 0, "offset")
        if shape is None:
            size = tuple(max(total - at, 0) for total, at in zip(self.grid, start, strict=True))
        else:
            size = self._per_axis(whole_numbers(shape, "shape"), self.format.channels, "shape")
        spans = zip(start, size, self.grid, strict=True)
        if any(at < 0 or length < 0 or at + length > total for at, length, total in spans):
            raise InvalidValue(
                f"{size} pixels at offset {start} do not fit in {role}, which has {self.grid}"
            )
        return PixelBox(start, size)

    def _per_axis(self, values: Shape, all_channels: int, role: str) -> Shape:
        count = len(self.grid)
        if len(values) < count or values[count:] not in ((), (all_channels,)):
            raise InvalidValue(
                f"{role} must have one number for each of ({', '.join(AXES[self.type])}), "
                f"not {values}; a pixel's channels go together"
            )
        return values[:count]

    def region_for(self, host: NDArray[Any], offset: Any, role: str) -> PixelBox:
        """The box that a host array covers."""
        dtype, count = self.format.dtype, len(self.grid)
        if host.dtype != dtype:
            fix = f'pass {role}.astype("{dtype}"), after scaling any fractions to its range'
            if role == "out":
                fix = f'make it with dtype="{dtype}"'
            elif dtype.kind == "f":
                fix = f'pass {role}.astype("{dtype}")'
            raise ArgumentError(f"{role} is {host.dtype}, but the image holds {dtype}; {fix}")
        if host.ndim < count or host.shape[count:] != self.channel_axis:
            axes = ", ".join([*AXES[self.type], *map(str, self.channel_axis)])
            raise ArgumentError(
                f"{role} has shape {host.shape}, but the image has {self.shape}; pass an array "
                f"of shape ({axes})"
            )
        return self.region(offset, host.shape[:count])

    def require_within_limits(self, devices: list[Device]) -> None:
        limits = [_limits(self.type, device) for device in devices]
        if not any(
            all(1 <= length <= most for length, most in zip(self.grid, each, strict=True))
            for each in limits
        ):
            raise InvalidImageSize(
                f"an {self.type.name} on {devices[0].name} has from 1 to {limits[0]} pixels in "
                f"({', '.join(AXES[self.type])}), not {self.grid}; split it, or use a Buffer"
            )


def _limits(type: MemoryType, device: Device) -> Shape:
    if type is MemoryType.IMAGE1D_BUFFER:
        return (device.image_max_buffer_size,)
    if type is MemoryType.IMAGE3D:
        return device.image3d_max_depth, device.image3d_max_height, device.image3d_max_width
    most = {
        "array_size": device.image_max_array_size,
        "height": device.image2d_max_height,
        "width": device.image2d_max_width,
    }
    return tuple(most[axis] for axis in AXES[type])


def layout_of(
    shape: Any,
    dtype: DTypeLike | ImageFormat,
    channel_axis: bool | None,
    order: ChannelOrder | str | None,
    normalized: bool,
    layered: bool,
) -> Layout:
    """Decide which image an array of this shape and dtype stands for."""
    shape = whole_numbers(shape, "shape")
    if channel_axis is not None and not isinstance(channel_axis, bool):
        raise ArgumentError(
            f"channel_axis says whether the last axis holds the channels, so it is True or False, "
            f"not {channel_axis!r}; move another axis there with np.moveaxis"
        )
    format = None
    if isinstance(dtype, ImageFormat):
        if order is not None or normalized:
            raise ArgumentError(f"{dtype} already says it all; leave out order= and normalized=")
        format = dtype
    else:
        kind: ChannelType = channel_type(dtype, normalized)
        if order is not None:
            format = ImageFormat(enum_member(ChannelOrder, order, "order"), kind)
    if channel_axis is None:
        most = format.channels if format else 4
        is_short = len(shape) == 3 and shape[-1] <= most
        channel_axis = len(shape) > 3 or is_short or (format is not None and most > 1)
    grid, tail = (shape[:-1], shape[-1:]) if channel_axis else (shape, ())
    if (len(grid), bool(layered)) not in _TYPES:
        raise InvalidImageDescriptor(
            f"shape {shape} has {len(grid)} axes besides the channels, and "
            f"{'a layered image has 2 or 3' if layered else 'an image has 1 to 3'}; reshape it"
        )
    channels = math.prod(tail)
    format = format or ImageFormat(usual_order(channels), kind)
    if channels != format.channels:
        raise InvalidImageFormatDescriptor(
            f"{format} needs a last axis of length {format.channels} for its channels, "
            f"but the shape is {shape}"
        )
    return Layout(_TYPES[len(grid), bool(layered)], format, grid, tail)

"""Images: pixels on a device, which kernels read through its texture hardware."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyocl._core.base import (
    SIZE,
    UINT,
    UNASKED,
    Decoder,
    Info,
    Kept,
    byte_range,
    enum_member,
    expect,
    host_source,
    host_target,
    offered,
    optional_handle,
    state_of,
    whole_number,
    wrap_borrowed,
)
from pyocl._core.devices import Context, Device, devices_of, quirks_of, require_feature
from pyocl._core.memory.buffer import Buffer, host_pointer
from pyocl._core.memory.image_format import (
    FORMAT,
    ImageFormat,
    fill_color,
    imaging_devices,
    require_supported,
    stored_pixel,
    supported_formats,
)
from pyocl._core.memory.image_layout import AXES, Layout, PixelBox, Shape, layout_of
from pyocl._core.memory.mapping import MapMode, Mappable, Mapped, Mapping, Span
from pyocl._core.memory.memory_object import (
    KERNEL_ACCESS,
    Access,
    HostAccess,
    Memory,
    MemoryState,
    access_flags,
    creator,
)
from pyocl._core.queues import (
    CopyRange,
    Event,
    Extent,
    MapCommands,
    Offset,
    Queue,
    Transfer,
    WaitFor,
    device_of,
    resolve_context,
    resolve_queue,
)
from pyocl._dtypes import DType
from pyocl._native import ffi, lib
from pyocl.constants import ChannelOrder, MemoryFlags, MemoryType
from pyocl.errors import (
    ArgumentError,
    ImageFormatMismatch,
    ImageFormatNotSupported,
    InvalidImageDescriptor,
    InvalidValue,
    MemCopyOverlap,
    MemObjectAllocationFailure,
    UnsupportedError,
)

_ACCESS_BITS = sum(KERNEL_ACCESS.values())


def _buffer_or_image(pointer: Any) -> Buffer | Image | None:
    if not pointer:
        return None
    memory = ffi.cast("cl_mem", pointer)
    is_image = UINT.fetch(lib.clGetMemObjectInfo, memory, lib.CL_MEM_TYPE) in AXES
    return wrap_borrowed(Image, memory) if is_image else wrap_borrowed(Buffer, memory)


@dataclass(eq=False, repr=False, kw_only=True)
class ImageState(MemoryState):
    parent: Buffer | Image | None = UNASKED
    buffer: Buffer | None = UNASKED
    has_channel_axis: bool | None = None
    layout: Layout | None = None


class Image(Memory, Mappable):
    """Pixels with the shape and dtype of a NumPy array, not initialised.

    The last axis holds the channels if there are four axes, or three and it is at most 4 long;
    ``channel_axis`` or an ``order`` overrules that. The others are ``(depth, height, width)`` or
    the last of those; with ``layered`` the first counts the images of an array. Kernels see
    ``normalized`` integers as fractions. ``dtype`` may also be an `ImageFormat`. ``access``,
    ``host_access`` and ``properties`` are as for a `Buffer`.
    """

    _state_type = ImageState
    _parents = ("_context", "_parent")

    format = Info(lib.CL_IMAGE_FORMAT, FORMAT, function=lib.clGetImageInfo)
    """The order and type of its channels."""
    element_size = Info(lib.CL_IMAGE_ELEMENT_SIZE, SIZE, function=lib.clGetImageInfo)
    """The bytes in one pixel."""
    width = Info(lib.CL_IMAGE_WIDTH, SIZE, function=lib.clGetImageInfo)
    """The pixels in a row."""
    height = Info(lib.CL_IMAGE_HEIGHT, SIZE, function=lib.clGetImageInfo)
    """How many rows it has, or 0 in one dimension."""
    depth = Info(lib.CL_IMAGE_DEPTH, SIZE, function=lib.clGetImageInfo)
    """How many slices a 3-D image has, or else 0."""
    array_size = Info(lib.CL_IMAGE_ARRAY_SIZE, SIZE, function=lib.clGetImageInfo)
    """How many layers a layered image has, or else 0."""
    row_pitch = Info(lib.CL_IMAGE_ROW_PITCH, SIZE, function=lib.clGetImageInfo)
    """The bytes from one row to the next."""
    slice_pitch = Info(lib.CL_IMAGE_SLICE_PITCH, SIZE, function=lib.clGetImageInfo)
    """The bytes from one slice or layer to the next, or 0 without any."""
    num_mip_levels = Info(lib.CL_IMAGE_NUM_MIP_LEVELS, UINT, function=lib.clGetImageInfo)
    """Its mipmap levels: 0 unless another library made it."""
    num_samples = Info(lib.CL_IMAGE_NUM_SAMPLES, UINT, function=lib.clGetImageInfo)
    """Its samples per pixel: 0 unless another library made it."""
    buffer = Info(lib.CL_IMAGE_BUFFER, optional_handle(lambda: Buffer), function=lib.clGetImageInfo)
    """The buffer that it lies over, or None."""
    parent = Info(lib.CL_MEM_ASSOCIATED_MEMOBJECT, Decoder("void *", _buffer_or_image))
    """The buffer or the image whose memory it uses, or None."""
    _parent = Kept(parent)

    def __init__(
        self,
        shape: int | Shape,
        dtype: DTypeLike | ImageFormat,
        *,
        channel_axis: bool | None = None,
        order: ChannelOrder | str | None = None,
        normalized: bool = False,
        layered: bool = False,
        access: Access = "read_write",
        host_access: HostAccess = "read_write",
        properties: Sequence[int] | None = None,
        context: Context | None = None,
    ) -> None:
        layout = layout_of(shape, dtype, channel_axis, order, normalized, layered)
        flags = access_flags(access, host_access)
        self._allocate(resolve_context(context), layout, flags, properties)

    @classmethod
    def from_host(
        cls,
        array: Any,
        copy: bool = True,
        *,
        channel_axis: bool | None = None,
        order: ChannelOrder | str | None = None,
        normalized: bool = False,
        layered: bool = False,
        access: Access = "read_write",
        host_access: HostAccess = "read_write",
        properties: Sequence[int] | None = None,
        context: Context | None = None,
    ) -> Image:
        """An image with the pixels of a NumPy array.

        Without ``copy`` the image uses the array's own memory, and keeps it alive.
        """
        host = host_source(array, "array") if copy else host_target(array, "with copy=False, array")
        layout = layout_of(host.shape, host.dtype, channel_axis, order, normalized, layered)
        flags = access_flags(access, host_access)
        flags |= lib.CL_MEM_COPY_HOST_PTR if copy else lib.CL_MEM_USE_HOST_PTR
        image = cls.__new__(cls)
        image._allocate(resolve_context(context), layout, flags, properties, host=host)
        if not copy:
            image._keep_alive(host)
        return image

    @classmethod
    def from_buffer(
        cls,
        buffer: Buffer,
        shape: int | Shape,
        dtype: DTypeLike | ImageFormat,
        *,
        channel_axis: bool | None = None,
        order: ChannelOrder | str | None = None,
        normalized: bool = False,
        row_pitch: int | None = None,
    ) -> Image:
        """A 1-D or 2-D image over a buffer's own memory, with the buffer's access.

        ``row_pitch`` is the bytes from one row to the next; by default rows have no gaps.
        """
        buffer = expect(buffer, Buffer, "buffer")._share()
        layout = layout_of(shape, dtype, channel_axis, order, normalized, False)
        needed, pitch = layout.grid[-1] * layout.pixel_bytes, 0
        if layout.type is MemoryType.IMAGE2D:
            pitch = _checked_pitch(buffer._context, layout, row_pitch)
            needed = pitch * layout.grid[0]
        elif layout.type is MemoryType.IMAGE1D and row_pitch is None:
            layout = layout._replace(type=MemoryType.IMAGE1D_BUFFER)
        else:
            raise InvalidImageDescriptor(
                "an image over a buffer is 2-D, or 1-D without row_pitch=; "
                f"for {layout.grid} pixels, create an Image and use queue.copy(buffer, image)"
            )
        byte_range(0, max(needed, 0), buffer.nbytes, "the buffer")
        if buffer._parent and quirks_of(buffer).needs_whole_buffers_for_images:
            raise UnsupportedError(
                f"{devices_of(buffer._context)[0].name} does not support images over a sub-buffer, "
                "which an array's .buffer may be; use a whole Buffer, or queue.copy(buffer, image)"
            )
        image = cls.__new__(cls)
        image._allocate(buffer._context, layout, 0, None, parent=buffer, row_pitch=pitch)
        return image

    @staticmethod
    def supported_formats(
        type: MemoryType | str = MemoryType.IMAGE2D,
        *,
        access: Access = "read_write",
        in_one_kernel: bool = False,
        context: Context | None = None,
    ) -> tuple[ImageFormat, ...]:
        """The formats that a context has for one type of image.

        With ``in_one_kernel``, those that a ``read_write`` argument takes.
        """
        kind, context = enum_member(MemoryType, type, "type"), resolve_context(context)
        if kind not in AXES:
            raise InvalidValue(f"type must be one of {[each.name for each in AXES]}, not {type!r}")
        flags = access_flags(access)
        if in_one_kernel:
            devices = imaging_devices(context)
            if not any(offered(device, "max_read_write_image_args") for device in devices):
                return ()
            flags = MemoryFlags.KERNEL_READ_AND_WRITE
        return supported_formats(context, kind, flags)

    @property
    def shape(self) -> Shape:
        """The shape of the matching NumPy array, with the channel axis if there is one."""
        return self._layout.shape

    @property
    def dtype(self) -> DType:
        """The dtype of the matching NumPy array."""
        return self.format.dtype

    @property
    def global_size(self) -> Shape:
        """The range with one work-item per pixel: ``(width, height)`` for a 2-D image."""
        return tuple(getattr(self, axis) for axis in reversed(AXES[self.type]))

    def get(self, *, queue: Queue | None = None, wait_for: WaitFor = ()) -> NDArray[Any]:
        """Wait for the pixels, and return them as a new NumPy array."""
        out = np.empty(self.shape, self.dtype)
        resolve_queue(queue).read(self, out, wait_for=wait_for)
        return out

    def map(
        self,
        shape: int | Sequence[int] | None = None,
        *,
        offset: Offset = 0,
        mode: MapMode = "read_write",
        queue: Queue | None = None,
        wait_for: WaitFor = (),
    ) -> Mapping:
        """For ``with``: the pixels from ``offset`` on as a NumPy array. Entry and exit both wait.

        With ``mode="discard"`` the old contents are not fetched, so set every element.
        """
        home, layout = resolve_queue(queue), self._layout
        region, dtype = layout.region(offset, shape), layout.format.dtype

        lengths = region.shape + layout.channel_axis
        if buffer := self._backing_buffer:
            start, _ = self._bytes_of(region)
            return buffer.map(
                dtype, lengths, offset=start, mode=mode, queue=home, wait_for=wait_for
            )

        if layout.type is MemoryType.IMAGE1D_ARRAY and region.start[0]:
            able = not quirks_of(self).maps_first_layer
            require_feature(device_of(home), able, "maps that skip the first layers of a 1-D image")

        def enqueue(commands: MapCommands, flags: int, events: WaitFor) -> Mapped:
            pitches = ffi.new("size_t[2]")
            what = (flags, region.origin, region.size, pitches, pitches + 1)
            event = commands.map(lib.clEnqueueMapImage, *what, wait_for=events)
            row, layer = pitches
            # A 1-D array's rows are its layers.
            outer = (layer,) if layout.type is MemoryType.IMAGE1D_ARRAY else (layer, row)
            strides = (*outer, layout.pixel_bytes)[-len(layout.grid) :]
            strides += (dtype.itemsize,) * len(layout.channel_axis)
            return Mapped(event, commands.address, strides)

        return Mapping(self, home, mode, dtype, lengths, enqueue, wait_for)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InvalidValue("an image's pixels must be copied to the host; or use image.map()")
        return np.asarray(self.get(), dtype)

    @property
    def _layout(self) -> Layout:
        state = state_of(self)
        if state.layout is None:
            channels = self.format.channels
            has_axis = channels > 1 if state.has_channel_axis is None else state.has_channel_axis
            grid = self.global_size[::-1]
            found = Layout(self.type, self.format, grid, (channels,) if has_axis else ())
            # Drivers differ on whether the x of Rx and the like takes room.
            if found.pixel_bytes != self.element_size:
                raise ImageFormatNotSupported(
                    f"the driver gives a pixel of {self.format} {self.element_size} bytes instead "
                    f"of {found.pixel_bytes}; choose another format"
                )
            state.layout = found
        return state.layout

    def _allocate(
        self,
        context: Context,
        layout: Layout,
        flags: int,
        properties: Sequence[int] | None,
        *,
        host: NDArray[Any] | None = None,
        parent: Buffer | None = None,
        row_pitch: int = 0,
    ) -> None:
        devices = imaging_devices(context)
        layout.require_within_limits(devices)
        nbytes = math.prod(layout.grid) * layout.pixel_bytes
        if nbytes > (most := max(device.global_mem_size for device in devices)):
            raise MemObjectAllocationFailure(
                f"{layout.grid} pixels take {nbytes:,} bytes, and {devices[0].name} has {most:,}; "
                "split the image"
            )
        access = (parent.flags if parent else flags) & _ACCESS_BITS or MemoryFlags.READ_WRITE
        require_supported(context, layout.format, layout.type, access)
        format = ffi.new("cl_image_format *", (layout.format.order, layout.format.type))
        description = ffi.new("cl_image_desc *")
        description.image_type, description.image_row_pitch = layout.type, row_pitch
        for axis, length in zip(AXES[layout.type], layout.grid, strict=True):
            setattr(description, f"image_{axis}", length)
        if parent:
            description.mem_object = ffi.cast("cl_mem", parent._address)
        arguments = (flags, format, description, host_pointer(host))
        make = creator(
            lib.clCreateImage, lib.clCreateImageWithProperties, context, properties, *arguments
        )
        known = partial(
            ImageState, parent=parent, buffer=parent, has_channel_axis=bool(layout.channel_axis)
        )
        if parent:  # not every driver reports the inherited flags
            inherited = parent.flags & ~MemoryFlags.USE_HOST_PTR
            self._own(make(), known(context=context._share(), flags=inherited))
        else:
            self._create(context, nbytes, flags, make, known)

    # In the commands below, offsets and shapes count pixels, in NumPy's axis order.

    @property
    def _span(self) -> Span:
        return self._parent._span if self._parent else super()._span

    @property
    def _backing_buffer(self) -> Buffer | None:
        """The buffer under a 1-D image. It takes the commands, which drivers get wrong here."""
        is_flat = self._layout.type is MemoryType.IMAGE1D_BUFFER
        return self._parent if is_flat and isinstance(self._parent, Buffer) else None

    def _bytes_of(self, region: PixelBox) -> tuple[int, int]:
        """The start and the size of a region of a 1-D image."""
        return region.start[0] * self._layout.pixel_bytes, region.pixels * self._layout.pixel_bytes

    def _maps_in_place(self, device: Device) -> bool:
        return False  # a driver may untile the pixels into memory that the unmap frees

    def _read(self, queue: Queue, out: Any, offset: Offset, wait_for: WaitFor) -> Transfer:
        self._require_host(reads=True, writes=False)
        host = host_target(out, "out")
        region = self._layout.region_for(host, offset, "out")
        if buffer := self._backing_buffer:
            return buffer._read(queue, host, self._bytes_of(region)[0], wait_for)
        return self._transfer(lib.clEnqueueReadImage, queue, host, region, wait_for), host

    def _write(self, queue: Queue, data: Any, offset: Offset, wait_for: WaitFor) -> Transfer:
        self._require_host(reads=False, writes=True)
        host = host_source(data, "host")
        region = self._layout.region_for(host, offset, "host")
        if buffer := self._backing_buffer:
            return buffer._write(queue, host, self._bytes_of(region)[0], wait_for)
        return self._transfer(lib.clEnqueueWriteImage, queue, host, region, wait_for), host

    def _transfer(
        self, function: Any, queue: Queue, host: NDArray[Any], region: PixelBox, wait_for: WaitFor
    ) -> Event:
        arguments = (self, False, region.origin, region.size, 0, 0, host_pointer(host))
        return _enqueue(queue, function, region, arguments, wait_for)

    def _fill(
        self, queue: Queue, pattern: Any, offset: Offset, extent: Extent, wait_for: WaitFor
    ) -> Event:
        region = self._region(offset, extent, "the image")
        rgba = fill_color(self._layout.format, pattern)
        if (buffer := self._backing_buffer) and (pixel := stored_pixel(self._layout.format, rgba)):
            start, nbytes = self._bytes_of(region)
            return buffer._fill(queue, pixel, start, Extent(nbytes, None), wait_for)
        arguments = (self, rgba.tobytes(), region.origin, region.size)
        return _enqueue(queue, lib.clEnqueueFillImage, region, arguments, wait_for)

    def _copy(self, queue: Queue, target: Any, part: CopyRange, wait_for: WaitFor) -> Event:
        region = self._region(part.source_offset, part.extent, "the source")
        if isinstance(target, Image):
            place = self._place_in(target, region, part.target_offset)
            if buffer := self._backing_buffer:
                start, _ = self._bytes_of(region)
                return target._region_from(queue, buffer, start, place, wait_for)
            if buffer := target._backing_buffer:
                return self._region_to(queue, region, buffer, target._bytes_of(place)[0], wait_for)
            arguments = (self, target, region.origin, place.origin, region.size)
            return _enqueue(queue, lib.clEnqueueCopyImage, region, arguments, wait_for)
        if not isinstance(target, Buffer):
            raise ArgumentError(
                f"an image is copied to an Image or a Buffer, not to {type(target).__name__}; "
                "copy through a Buffer"
            )
        start = self._start_in(target, region, part.target_offset, "the target")
        return self._region_to(queue, region, target, start, wait_for)

    def _copy_from_buffer(
        self, queue: Queue, source: Buffer, part: CopyRange, wait_for: WaitFor
    ) -> Event:
        region = self._region(part.target_offset, part.extent, "the target")
        start = self._start_in(source, region, part.source_offset, "the source")
        return self._region_from(queue, source, start, region, wait_for)

    def _region_to(
        self, queue: Queue, region: PixelBox, target: Buffer, start: int, wait_for: WaitFor
    ) -> Event:
        if buffer := self._backing_buffer:
            first, nbytes = self._bytes_of(region)
            part = CopyRange(Extent(nbytes, None), first, start)
            return buffer._copy(queue, target, part, wait_for)
        if spare := self._spare_layer(region):
            for origin, offset in self._layers(region, start):
                moved = queue.copy(
                    self, spare, source_offset=origin, shape=spare._layout.grid, wait_for=wait_for
                )
                wait_for = queue.copy(spare, target, target_offset=offset, wait_for=moved)
            return queue.marker(wait_for)
        arguments = (self, target, region.origin, region.size, start)
        return _enqueue(queue, lib.clEnqueueCopyImageToBuffer, region, arguments, wait_for)

    def _region_from(
        self, queue: Queue, source: Buffer, start: int, region: PixelBox, wait_for: WaitFor
    ) -> Event:
        if buffer := self._backing_buffer:
            first, nbytes = self._bytes_of(region)
            part = CopyRange(Extent(nbytes, None), start, first)
            return source._copy(queue, buffer, part, wait_for)
        if spare := self._spare_layer(region):
            for origin, offset in self._layers(region, start):
                moved = queue.copy(source, spare, source_offset=offset, wait_for=wait_for)
                wait_for = queue.copy(spare, self, target_offset=origin, wait_for=moved)
            return queue.marker(wait_for)
        arguments = (source, self, start, region.origin, region.size)
        return _enqueue(queue, lib.clEnqueueCopyBufferToImage, region, arguments, wait_for)

    def _spare_layer(self, region: PixelBox) -> Image | None:
        """An image to pass each layer through, where the driver cannot reach it from a buffer."""
        if self._layout.type is not MemoryType.IMAGE1D_ARRAY or not region.pixels:
            return None
        if region.start[0] + region.shape[0] == 1 or not quirks_of(self).packs_first_layer:
            return None
        shape = (1, region.shape[1], self.format.channels)
        return Image(shape, self.format, channel_axis=True, layered=True, context=self._context)

    def _layers(self, region: PixelBox, start: int) -> list[tuple[tuple[int, int], int]]:
        """Where each layer of ``region`` starts, in the image and in a buffer."""
        (first, x), (count, width) = region
        pitch = width * self._layout.pixel_bytes
        return [((first + layer, x), start + layer * pitch) for layer in range(count)]

    def _region(self, offset: Offset, extent: Extent, role: str) -> PixelBox:
        if extent.nbytes is not None:
            raise ArgumentError("a part of an image is measured in pixels; pass shape=, not nbytes")
        return self._layout.region(offset, extent.shape, role)

    def _place_in(self, target: Image, region: PixelBox, offset: Offset) -> PixelBox:
        """Where a copy of ``region`` lands in another image."""
        mine, theirs = self._layout, target._layout
        if mine.format != theirs.format:
            raise ImageFormatMismatch(
                f"the source is {mine.format} and the target {theirs.format}; "
                "convert the pixels in a kernel, or copy their bytes through a Buffer"
            )
        # As in a NumPy assignment, leading axes of length 1 come and go.
        padded = (1, 1, *region.shape)
        spare, shape = padded[: -len(theirs.grid)], padded[-len(theirs.grid) :]
        if any(length != 1 for length in spare):
            raise ArgumentError(
                f"{region.shape} pixels have more axes than the target's {theirs.grid}; "
                f"copy one slice, with shape={(1,) * (len(mine.grid) - len(shape)) + shape}"
            )
        place = theirs.region(offset, shape, "the target")
        if region.pixels and (
            region.overlaps(place) if self == target else self._span.overlaps(target._span)
        ):
            raise MemCopyOverlap("source and target share memory; copy through a third image")
        return place

    def _start_in(self, buffer: Buffer, region: PixelBox, offset: Offset, role: str) -> int:
        """Where the pixels of ``region`` lie in a buffer, without gaps."""
        needed = region.pixels * self._layout.pixel_bytes
        start, _ = byte_range(offset, needed, buffer.nbytes, role)
        allocation, base, _ = buffer._span
        used = Span(allocation, base + start, base + start + needed)
        if buffer == self._parent or self._span.overlaps(used):
            raise MemCopyOverlap("the image lies over this buffer; copy to or from another")
        return start

    def _summary(self) -> str:
        return f"{type_name(self)} of {self.global_size[::-1]} {self.format}"


def type_name(image: Image) -> str:
    """The image's type in OpenCL C."""
    is_depth = image.format.order is ChannelOrder.DEPTH
    return f"{MemoryType(image.type).name.lower()}{'_depth' if is_depth else ''}_t"


def _checked_pitch(context: Context, layout: Layout, row_pitch: int | None) -> int:
    devices = imaging_devices(context)
    pixels = max(offered(device, "image_pitch_alignment") or 0 for device in devices)
    require_feature(devices[0], pixels, "2-D images over a buffer")
    row, step = layout.grid[-1] * layout.pixel_bytes, pixels * layout.pixel_bytes
    pitch = row if row_pitch is None else whole_number(row_pitch, "row_pitch")
    if pitch < row or pitch % step:
        raise InvalidImageDescriptor(
            f"rows of {row} bytes cannot lie {pitch} apart: {devices[0].name} needs a multiple "
            f"of {step}; pad the rows and pass row_pitch={-(-row // step) * step}"
        )
    return pitch


def _enqueue(
    queue: Queue, function: Any, region: PixelBox, arguments: tuple[Any, ...], wait_for: WaitFor
) -> Event:
    require_feature(device_of(queue), device_of(queue).image_support, "images and samplers")
    if not region.pixels:
        return queue.marker(wait_for)
    return queue._enqueue(function, *arguments, wait_for=wait_for)

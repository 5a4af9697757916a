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
    choose,
    create,
    expect,
    host_source,
    host_target,
    offered,
    optional_handle,
    state_of,
    whole_number,
    wrap_borrowed,
)
from pyocl._core.devices import Context, devices_of, quirks_of, require_feature
from pyocl._core.memory.buffer import Buffer, host_pointer
from pyocl._core.memory.image_format import (
    FORMAT,
    ImageFormat,
    imaging_devices,
    require_supported,
    supported_formats,
)
from pyocl._core.memory.image_layout import AXES, Layout, Shape, layout_of
from pyocl._core.memory.image_storage import ImageStorage
from pyocl._core.memory.memory_object import (
    KERNEL_ACCESS,
    Access,
    HostAccess,
    MemoryState,
    access_flags,
    property_list,
)
from pyocl._core.queues import Queue, WaitFor, resolve_context, resolve_queue
from pyocl._dtypes import DType
from pyocl._native import ffi, lib
from pyocl.constants import ChannelOrder, MemoryFlags, MemoryType
from pyocl.errors import (
    ImageFormatNotSupported,
    InvalidImageDescriptor,
    InvalidValue,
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


class Image(ImageStorage):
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
        kind, context = choose(MemoryType, type, "type"), resolve_context(context)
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
        listed = None if properties is None else property_list(properties)

        def make() -> Any:
            if listed is None:
                return create(lib.clCreateImage, context, *arguments)
            return create(lib.clCreateImageWithProperties, context, listed, *arguments)

        known = partial(
            ImageState, parent=parent, buffer=parent, has_channel_axis=bool(layout.channel_axis)
        )
        if parent:  # not every driver reports the inherited flags
            inherited = parent.flags & ~MemoryFlags.USE_HOST_PTR
            self._own(make(), known(context=context._share(), flags=inherited))
        else:
            self._create(context, nbytes, flags, make, known)

    def _new_layer(self, width: int) -> Image:
        shape = (1, width, self.format.channels)
        return Image(shape, self.format, channel_axis=True, layered=True, context=self._context)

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

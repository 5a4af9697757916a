"""The commands that move an image's pixels: the `Storage` side of `Image`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from pyocl._core.base import byte_range, host_source, host_target
from pyocl._core.devices import Device, quirks_of, require_feature
from pyocl._core.memory.buffer import Buffer, host_pointer
from pyocl._core.memory.image_format import fill_color, stored_pixel
from pyocl._core.memory.image_layout import Layout, Region
from pyocl._core.memory.mapping import MapMode, Mapped, Mapping, Span
from pyocl._core.memory.memory_object import Memory
from pyocl._core.queues import (
    Event,
    Extent,
    Offset,
    Queue,
    WaitFor,
    device_of,
    enqueue_map,
    resolve_queue,
)
from pyocl._native import ffi, lib
from pyocl.constants import MemoryType
from pyocl.errors import ArgumentError, ImageFormatMismatch, MemCopyOverlap


class ImageStorage(Memory):
    """Offsets and shapes count pixels, in NumPy's axis order."""

    if TYPE_CHECKING:

        @property
        def _layout(self) -> Layout: ...
        @property
        def _parent(self) -> Buffer | ImageStorage | None: ...
        def _new_layer(self, width: int) -> ImageStorage: ...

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
        if buffer := self._flat:
            start, _ = self._bytes_of(region)
            return buffer.map(
                dtype, lengths, offset=start, mode=mode, queue=home, wait_for=wait_for
            )

        if layout.type is MemoryType.IMAGE1D_ARRAY and region.start[0]:
            able = not quirks_of(self).maps_first_layer
            require_feature(device_of(home), able, "maps that skip the first layers of a 1-D image")

        def enqueue(image: ImageStorage, flags: int, events: WaitFor) -> Mapped:
            pitches = ffi.new("size_t[2]")
            what = (image, False, flags, region.origin, region.size, pitches, pitches + 1)
            event, address = enqueue_map(home, lib.clEnqueueMapImage, *what, wait_for=events)
            row, layer = pitches
            # A 1-D array's rows are its layers.
            outer = (layer,) if layout.type is MemoryType.IMAGE1D_ARRAY else (layer, row)
            strides = (*outer, layout.pixel_bytes)[-len(layout.grid) :]
            return Mapped(event, address, strides + (dtype.itemsize,) * len(layout.channel_axis))

        return Mapping(self, home, mode, dtype, lengths, enqueue, wait_for)

    @property
    def _span(self) -> Span:
        return self._parent._span if self._parent else super()._span

    @property
    def _flat(self) -> Buffer | None:
        """The buffer under a 1-D image. It takes the commands, which drivers get wrong here."""
        is_flat = self._layout.type is MemoryType.IMAGE1D_BUFFER
        return self._parent if is_flat and isinstance(self._parent, Buffer) else None

    def _bytes_of(self, region: Region) -> tuple[int, int]:
        """The start and the size of a region of a 1-D image."""
        return region.start[0] * self._layout.pixel_bytes, region.pixels * self._layout.pixel_bytes

    def _maps_in_place(self, device: Device) -> bool:
        return False  # a driver may untile the pixels into memory that the unmap frees

    def _read(
        self, queue: Queue, out: Any, offset: Offset, wait_for: WaitFor
    ) -> tuple[Event, object]:
        self._require_host(reads=True, writes=False)
        host = host_target(out, "out")
        region = self._layout.region_for(host, offset, "out")
        if buffer := self._flat:
            return buffer._read(queue, host, self._bytes_of(region)[0], wait_for)
        return self._transfer(lib.clEnqueueReadImage, queue, host, region, wait_for), host

    def _write(
        self, queue: Queue, data: Any, offset: Offset, wait_for: WaitFor
    ) -> tuple[Event, object]:
        self._require_host(reads=False, writes=True)
        host = host_source(data, "host")
        region = self._layout.region_for(host, offset, "host")
        if buffer := self._flat:
            return buffer._write(queue, host, self._bytes_of(region)[0], wait_for)
        return self._transfer(lib.clEnqueueWriteImage, queue, host, region, wait_for), host

    def _transfer(
        self, function: Any, queue: Queue, host: NDArray[Any], region: Region, wait_for: WaitFor
    ) -> Event:
        arguments = (self, False, region.origin, region.size, 0, 0, host_pointer(host))
        return _enqueue(queue, function, region, arguments, wait_for)

    def _fill(
        self, queue: Queue, pattern: Any, offset: Offset, extent: Extent, wait_for: WaitFor
    ) -> Event:
        region = self._region(offset, extent, "the image")
        rgba = fill_color(self._layout.format, pattern)
        if (buffer := self._flat) and (pixel := stored_pixel(self._layout.format, rgba)):
            start, nbytes = self._bytes_of(region)
            return buffer._fill(queue, pixel, start, Extent(nbytes, None), wait_for)
        arguments = (self, rgba.tobytes(), region.origin, region.size)
        return _enqueue(queue, lib.clEnqueueFillImage, region, arguments, wait_for)

    def _copy(
        self,
        queue: Queue,
        target: Any,
        extent: Extent,
        source_offset: Offset,
        target_offset: Offset,
        wait_for: WaitFor,
    ) -> Event:
        region = self._region(source_offset, extent, "the source")
        if isinstance(target, ImageStorage):
            place = self._place_in(target, region, target_offset)
            if buffer := self._flat:
                start, _ = self._bytes_of(region)
                return target._unpack(queue, buffer, start, place, wait_for)
            if buffer := target._flat:
                return self._pack(queue, region, buffer, target._bytes_of(place)[0], wait_for)
            arguments = (self, target, region.origin, place.origin, region.size)
            return _enqueue(queue, lib.clEnqueueCopyImage, region, arguments, wait_for)
        if not isinstance(target, Buffer):
            raise ArgumentError(
                f"an image is copied to an Image or a Buffer, not to {type(target).__name__}; "
                "copy through a Buffer"
            )
        start = self._start_in(target, region, target_offset, "the target")
        return self._pack(queue, region, target, start, wait_for)

    def _copy_from_buffer(
        self,
        queue: Queue,
        source: Buffer,
        extent: Extent,
        source_offset: Offset,
        target_offset: Offset,
        wait_for: WaitFor,
    ) -> Event:
        region = self._region(target_offset, extent, "the target")
        start = self._start_in(source, region, source_offset, "the source")
        return self._unpack(queue, source, start, region, wait_for)

    def _pack(
        self, queue: Queue, region: Region, target: Buffer, start: int, wait_for: WaitFor
    ) -> Event:
        if buffer := self._flat:
            first, nbytes = self._bytes_of(region)
            return buffer._copy(queue, target, Extent(nbytes, None), first, start, wait_for)
        if spare := self._spare_layer(region):
            for origin, offset in self._layers(region, start):
                moved = queue.copy(
                    self, spare, source_offset=origin, shape=spare._layout.grid, wait_for=wait_for
                )
                wait_for = queue.copy(spare, target, target_offset=offset, wait_for=moved)
            return queue.marker(wait_for)
        arguments = (self, target, region.origin, region.size, start)
        return _enqueue(queue, lib.clEnqueueCopyImageToBuffer, region, arguments, wait_for)

    def _unpack(
        self, queue: Queue, source: Buffer, start: int, region: Region, wait_for: WaitFor
    ) -> Event:
        if buffer := self._flat:
            first, nbytes = self._bytes_of(region)
            return source._copy(queue, buffer, Extent(nbytes, None), start, first, wait_for)
        if spare := self._spare_layer(region):
            for origin, offset in self._layers(region, start):
                moved = queue.copy(source, spare, source_offset=offset, wait_for=wait_for)
                wait_for = queue.copy(spare, self, target_offset=origin, wait_for=moved)
            return queue.marker(wait_for)
        arguments = (source, self, start, region.origin, region.size)
        return _enqueue(queue, lib.clEnqueueCopyBufferToImage, region, arguments, wait_for)

    def _spare_layer(self, region: Region) -> ImageStorage | None:
        """An image to pass each layer through, where the driver cannot reach it from a buffer."""
        if self._layout.type is not MemoryType.IMAGE1D_ARRAY or not region.pixels:
            return None
        if region.start[0] + region.shape[0] == 1 or not quirks_of(self).packs_first_layer:
            return None
        return self._new_layer(region.shape[1])

    def _layers(self, region: Region, start: int) -> list[tuple[tuple[int, int], int]]:
        """Where each layer of ``region`` starts, in the image and in a buffer."""
        (first, x), (count, width) = region
        pitch = width * self._layout.pixel_bytes
        return [((first + layer, x), start + layer * pitch) for layer in range(count)]

    def _region(self, offset: Offset, extent: Extent, role: str) -> Region:
        if extent.nbytes is not None:
            raise ArgumentError("a part of an image is measured in pixels; pass shape=, not nbytes")
        return self._layout.region(offset, extent.shape, role)

    def _place_in(self, target: ImageStorage, region: Region, offset: Offset) -> Region:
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

    def _start_in(self, buffer: Buffer, region: Region, offset: Offset, role: str) -> int:
        """Where the pixels of ``region`` lie in a buffer, without gaps."""
        needed = region.pixels * self._layout.pixel_bytes
        start, _ = byte_range(offset, needed, buffer.nbytes, role)
        allocation, base, _ = buffer._span
        used = Span(allocation, base + start, base + start + needed)
        if buffer == self._parent or self._span.overlaps(used):
            raise MemCopyOverlap("the image lies over this buffer; copy to or from another")
        return start


def _enqueue(
    queue: Queue, function: Any, region: Region, arguments: tuple[Any, ...], wait_for: WaitFor
) -> Event:
    require_feature(device_of(queue), device_of(queue).image_support, "images and samplers")
    if not region.pixels:
        return queue.marker(wait_for)
    return queue._enqueue(function, *arguments, wait_for=wait_for)

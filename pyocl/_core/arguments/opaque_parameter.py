"""Kernel arguments that are images, samplers, pipes or on-device queues."""

from __future__ import annotations

import re
from typing import Any

from pyocl._core.arguments.parameters import Parameter, Usage, describe
from pyocl._core.compiler import element_type
from pyocl._core.devices import context_of, quirks, quirks_of, require_feature
from pyocl._core.memory import (
    SVM,
    Image,
    Memory,
    Pipe,
    Sampler,
    note_use,
    supported_formats,
    type_name,
)
from pyocl._core.queues import DeviceQueue, device_of, keep_with_context
from pyocl.constants import AccessQualifier, MemoryFlags, MemoryType, TypeQualifier
from pyocl.errors import UnsupportedError

_HOW_TO_MAKE = {
    "image1d_t": "of shape (width,)",
    "image1d_buffer_t": "of shape (width,), from Image.from_buffer",
    "image1d_array_t": "of shape (layers, width), with layered=True",
    "image2d_t": "of shape (height, width)",
    "image2d_array_t": "of shape (layers, height, width), with layered=True",
    "image3d_t": "of shape (depth, height, width)",
    "image2d_depth_t": 'of shape (height, width), with order="depth"',
    "image2d_array_depth_t": 'of shape (layers, height, width), with layered=True, order="depth"',
}


class OpaqueParameter(Parameter):
    """An image, a sampler, a pipe or an on-device queue."""

    def configure(self) -> None:
        if TypeQualifier.PIPE in self.info.type_qualifier:
            self._wanted = "Pipe"
        elif self.info.access_qualifier is not AccessQualifier.NONE:
            self._wanted = "Image"
        else:
            self._wanted = "Sampler" if self.ctype.name == "sampler_t" else "DeviceQueue"
        plain_names = r"image[123]d\w*_t|sampler_t|queue_t"
        self._is_typedef = not re.fullmatch(plain_names, self.info.type_name)

    def convert(self, value: Any, usage: Usage) -> int:
        if isinstance(value, SVM):
            raise self.refuse("got SVM, which only a pointer takes")
        kind = opaque_kind(value)
        if kind is None or kind != self._wanted:
            got = f"a pyocl.{kind}" if kind else describe(value)
            raise self.refuse(f"got {got}; pass a pyocl.{self._wanted}")
        self.require_context(value)
        if self._is_typedef and kind != "Pipe" and quirks_of(self.program).misses_opaque_typedefs:
            raise self.refuse(
                f"this driver does not recognise a typedef for a pyocl.{kind}; write out the type"
            )
        if isinstance(value, Image):
            _check_image(value, self, usage)
        elif isinstance(value, Pipe):
            _check_pipe(value, self, usage)
        elif isinstance(value, DeviceQueue):
            _check_queue(value, self, usage)
        return usage.add(value)


def opaque_kind(value: object) -> str | None:
    """The name of the value's class, if that is one of the four."""
    classes = (Image, Sampler, Pipe, DeviceQueue)
    return next((each.__name__ for each in classes if isinstance(value, each)), None)


def _check_queue(queue: DeviceQueue, parameter: Parameter, usage: Usage) -> None:
    if device_of(queue) != device_of(usage.queue):
        raise parameter.refuse(
            f"that queue is on {device_of(queue)!r} and the launch on {device_of(usage.queue)!r}; "
            "create a DeviceQueue for that device"
        )
    keep_with_context(queue)


def _check_pipe(pipe: Pipe, parameter: Parameter, usage: Usage) -> None:
    if pipe in usage.handles:
        raise parameter.refuse("the launch already uses this pipe; a kernel holds one end")
    name, dtype = element_type(parameter.info), pipe.dtype
    packet = parameter.probe.types_of([name])[name]
    reason = None if dtype is None else parameter.mismatch(packet, dtype)
    if reason and packet.scalar is None:
        raise parameter.refuse(reason)
    if reason or packet.size != pipe.packet_size:
        given = f"{pipe.packet_size} bytes" if dtype is None else dtype
        raise parameter.refuse(
            f"the pipe's packets are {given}; create it with the dtype of `{packet.name}`"
        )


def _check_image(image: Image, parameter: Parameter, usage: Usage) -> None:
    usage.has_image = True
    note_use(image, usage.queue)
    device = device_of(usage.queue)
    require_feature(device, device.image_support, "images and samplers")
    declared, given = parameter.ctype.name, type_name(image)
    if declared != given and (declared in _HOW_TO_MAKE or not _is_alias(parameter, given)):
        other = f", or pass an Image {_HOW_TO_MAKE[declared]}" if declared in _HOW_TO_MAKE else ""
        raise parameter.refuse(f"got an {given}; declare that{other}")
    access = parameter.info.access_qualifier
    for word, limit in (("read", MemoryFlags.READ_ONLY), ("write", MemoryFlags.WRITE_ONLY)):
        if limit in image.flags and access.name != limit.name:
            raise parameter.refuse(f"the image has access={word!r}; create it without that")
    if access is AccessQualifier.READ_WRITE and image.format not in supported_formats(
        context_of(image), image.type, MemoryFlags.KERNEL_READ_AND_WRITE
    ):
        raise parameter.refuse(
            f"{device.name} cannot both read and write {image.format} in one kernel; use two "
            "images, or one of Image.supported_formats(in_one_kernel=True)"
        )


def refuse_lone_buffer_image(usage: Usage) -> None:
    """Refuse the launch that `quirks.mishandles_lone_buffer_image` describes."""
    memories = [each for each in usage.handles if isinstance(each, Memory)]
    device = device_of(usage.queue)
    if (
        len(memories) == 1
        and memories[0].type is MemoryType.IMAGE1D_BUFFER
        and quirks.mishandles_lone_buffer_image(device)
    ):
        raise UnsupportedError(
            f"PoCL {device.driver_version} crashes on a kernel whose only memory is an "
            "image1d_buffer_t; add an argument that takes a buffer or an array, or use PoCL 7"
        )


def _is_alias(parameter: Parameter, name: str) -> bool:
    """Whether the parameter's type is a typedef of ``name``, which only the compiler knows."""
    access = parameter.info.access_qualifier.name.lower()
    question = f"__builtin_types_compatible_p({parameter.ctype.name}, {access} {name})"
    return parameter.probe.ask([question]) == [1]

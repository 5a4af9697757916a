"""Checking an image against a kernel's declaration."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyocl._core.base.handle import state_of
from pyocl._core.devices import quirks
from pyocl._core.devices.context import context_of
from pyocl._core.devices.device import require_feature
from pyocl._core.kernels import opaque, probe
from pyocl._core.memory.image import Image, type_name
from pyocl._core.memory.image_format import supported_formats
from pyocl._core.memory.memory_object import Memory
from pyocl._core.queues.queue import device_of
from pyocl.constants import AccessQualifier, MemoryFlags, MemoryType
from pyocl.errors import UnsupportedError

if TYPE_CHECKING:
    from pyocl._core.kernels.parameters import Parameter, Usage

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


def check(image: Image, parameter: Parameter, usage: Usage) -> None:
    opaque.require_kind(parameter, image, "Image")
    usage.has_image = True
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


def require_company(usage: Usage) -> None:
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
    known = state_of(parameter.program).type_checks
    if question not in known:
        known[question] = probe.ask(parameter.program, [question]) == [1]
    return bool(known[question])

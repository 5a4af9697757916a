"""What particular drivers get wrong, so that no other module needs to know a vendor's name."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .device import Device
    from .platform import Platform


class Quirks(NamedTuple):
    alias: str = ""
    """A name that people use for the platform, but that is not in its own."""
    garbles_attributes: bool = False
    """It reads ``CL_KERNEL_ATTRIBUTES`` from freed memory."""


_BY_PLATFORM_NAME = {
    "Portable Computing Language": Quirks(alias="pocl"),
    "Oclgrind": Quirks(garbles_attributes=True),
}
_NONE = Quirks()


def of(platform: Platform) -> Quirks:
    return _BY_PLATFORM_NAME.get(platform.name, _NONE)


def loop_step_limit(device: Device) -> int:
    """llvmpipe silently ends a work-item's loops after this many steps in all."""
    return 1 << 16 if "llvmpipe" in device.name else sys.maxsize


def kernel_name(reported: str) -> str:
    """The name in the source. PoCL prefixes a kernel that is named like a built-in function."""
    return reported.removeprefix("_cl_")

"""Platforms: one per installed driver."""

from __future__ import annotations

from pyocl._core.base import (
    NAMED_VERSIONS,
    TEXT,
    ULONG,
    VERSION,
    WORDS,
    Handle,
    Info,
    Kind,
    as_address,
    call,
    fetch_list,
    invoke,
    wrap_borrowed,
)
from pyocl._core.devices import discovery, quirks
from pyocl._core.devices.device import Device
from pyocl._core.devices.device_info import PLATFORM_CLASS
from pyocl._core.devices.displays import Displayed, Listing, platform_table
from pyocl._native import lib
from pyocl.constants import DeviceType
from pyocl.errors import DeviceNotFound, Error, ForkError, InvalidDeviceType


class Platform(Handle, Displayed):
    """One OpenCL driver. `platforms` lists them."""

    _kind = Kind("cl_platform_id", lib.clGetPlatformInfo)

    name = Info(lib.CL_PLATFORM_NAME, TEXT)
    """The driver's name."""
    vendor = Info(lib.CL_PLATFORM_VENDOR, TEXT)
    """Who makes the driver."""
    version = Info(lib.CL_PLATFORM_VERSION, TEXT)
    """``OpenCL major.minor``, then the vendor's own words."""
    profile = Info(lib.CL_PLATFORM_PROFILE, TEXT)
    """``FULL_PROFILE`` or ``EMBEDDED_PROFILE``."""
    extensions = Info(lib.CL_PLATFORM_EXTENSIONS, WORDS)
    """The extensions that all of its devices have."""
    numeric_version = Info(lib.CL_PLATFORM_NUMERIC_VERSION, VERSION, needs="OpenCL 3.0")
    """The OpenCL version as numbers."""
    extensions_with_version = Info(
        lib.CL_PLATFORM_EXTENSIONS_WITH_VERSION, NAMED_VERSIONS, needs="OpenCL 3.0"
    )
    """Each extension's name and version."""
    host_timer_resolution = Info(lib.CL_PLATFORM_HOST_TIMER_RESOLUTION, ULONG, needs="OpenCL 2.1")
    """The host timer's tick in nanoseconds, or 0 if there is no such timer."""

    def __init__(self) -> None:
        raise TypeError("platforms are not created; take one from pyocl.platforms()")

    def devices(self, type: DeviceType | str | None = None) -> list[Device]:
        """This platform's devices: all, or those of a type such as ``"gpu"`` or ``"cpu"``."""
        try:
            found = fetch_list("cl_device_id", lib.clGetDeviceIDs, self, device_type_bits(type))
        except DeviceNotFound:
            found = []
        return Listing(wrap_borrowed(Device, pointer) for pointer in found)

    def unload_compiler(self) -> None:
        """Let the driver free its compiler's memory. The next build loads it again."""
        call(lib.clUnloadPlatformCompiler, self)

    def extension_address(self, name: str) -> int | None:
        """The address of an extension's C function, for ``raw.ffi.cast``; None if it has none."""
        function = lib.clGetExtensionFunctionAddressForPlatform
        return as_address(invoke(function, self, name.encode())) or None

    def _summary(self) -> str:
        return repr(self.name)

    _table = platform_table


PLATFORM_CLASS.value = Platform


def has_version(platform: Platform, major: int, minor: int) -> bool:
    """Whether the platform has this version of OpenCL, or a later one."""
    return discovery.parse_version(platform.version) >= (major, minor)


def device_type_bits(type: DeviceType | str | None) -> int:
    if type is None:
        return int(lib.CL_DEVICE_TYPE_ALL)
    if isinstance(type, str) and type.upper() in DeviceType.__members__:
        return DeviceType[type.upper()]
    if isinstance(type, int) and 0 < type <= lib.CL_DEVICE_TYPE_ALL:
        return type
    names = ", ".join(repr(name.lower()) for name in DeviceType.__members__)
    raise InvalidDeviceType(f"{type!r} is not a device type; use one of {names}, or None for all")


def platforms() -> list[Platform]:
    """Every OpenCL platform on this machine; empty if there is no driver."""
    return Listing(wrap_borrowed(Platform, pointer) for pointer in discovery.search().platforms)


def devices(type: DeviceType | str | None = None) -> list[Device]:
    """The devices of every platform: all, or those of a type such as ``"gpu"`` or ``"cpu"``."""
    device_type_bits(type)  # checked here, since the loop takes any error for a driver's
    found: list[Device] = Listing()
    for platform in platforms():
        try:
            found += platform.devices(type)
        except ForkError:
            raise
        except Error as error:
            # One broken driver must not hide the others.
            report, entry = discovery.search().report, (f"devices of {platform.name}", str(error))
            if entry not in report:
                report.append(entry)
    quirks.work_around_compiler_early(found)
    return found

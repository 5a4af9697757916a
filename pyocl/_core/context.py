"""Contexts: devices that share buffers and programs."""

from __future__ import annotations

from collections.abc import Iterable

from .._native import lib
from ..errors import ArgumentError, InvalidDevice, InvalidValue
from . import quirks
from .device import Device
from .handle import Handle, Kind, State, create, expect
from .info import UINT, Info, Kept, handles, integers


class Context(Handle):
    """One or more devices of one platform, with the memory and programs that they share."""

    _kind = Kind("cl_context", lib.clGetContextInfo, lib.clRetainContext, lib.clReleaseContext)
    _parents = ("_devices",)

    devices = Info(lib.CL_CONTEXT_DEVICES, handles(lambda: Device))
    """The context's devices."""
    num_devices = Info(lib.CL_CONTEXT_NUM_DEVICES, UINT)
    """How many devices it has."""
    properties = Info(lib.CL_CONTEXT_PROPERTIES, integers("cl_context_properties"))
    """The property list that it was created with."""
    reference_count = Info(lib.CL_CONTEXT_REFERENCE_COUNT, UINT, changes=True)
    """The driver's count of references, for hunting leaks."""
    _devices = Kept(devices)

    def __init__(self, devices: Device | Iterable[Device]) -> None:
        given = devices if isinstance(devices, Iterable) else [devices]
        members = list(dict.fromkeys(expect(each, Device, "a device")._share() for each in given))
        if not members:
            raise InvalidValue("a context needs a device; take one from pyocl.devices()")
        platform = members[0]._platform
        for device in members:
            if device._platform != platform:
                raise InvalidDevice(
                    f"{members[0]!r} and {device!r} are on different platforms; "
                    "give each platform a context of its own"
                )
        properties = [lib.CL_CONTEXT_PLATFORM, platform._address, 0]
        pointer = create(lib.clCreateContext, properties, len(members), members, None, None)
        self._own(pointer, State(devices=members))

    @property
    def _quirks(self) -> quirks.Quirks:
        return quirks.of(self._devices[0]._platform)

    def _member(self, device: Device | None) -> Device:
        """``device`` if it is one of this context's; by default the first."""
        if device is None:
            return self._devices[0]
        if expect(device, Device, "device") not in self._devices:
            raise InvalidDevice(f"{device!r} is not in {self!r}; choose from context.devices")
        return device

    def _require_same(self, other: Context, owner: object, role: str) -> None:
        """Raise unless ``other``, the context of ``role``, is this one, which ``owner`` is in."""
        if other != self:
            raise ArgumentError(
                f"{role} belongs to {other!r}, but {owner} to {self!r}; create both in one "
                "context, with context=, queue= or `with pyocl.use(...)`"
            )

    def _summary(self) -> str:
        return "on " + ", ".join(repr(device.name) for device in self._devices)

"""Contexts: devices that share buffers and programs."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from pyocl._core.base import (
    UINT,
    UNASKED,
    Handle,
    HandleState,
    Info,
    Kept,
    Kind,
    Listener,
    Reference,
    address_of,
    call,
    create,
    dispatcher,
    expect,
    handles_to,
    integers,
    pyopencl_loader,
    shared,
    whole_number,
)
from pyocl._core.devices import quirks
from pyocl._core.devices.device import Device, require_feature
from pyocl._core.devices.platform import Platform, device_type_bits, has_version, platforms
from pyocl._native import lib
from pyocl.constants import DeviceType
from pyocl.errors import ArgumentError, InvalidDevice, InvalidValue, NoDeviceError, UnsupportedError

if TYPE_CHECKING:
    from pyocl._core.kernels import Program
    from pyocl._core.memory import ImageFormat, MemoryUsage

_ON_ERROR = dispatcher.c_callback("pyocl_on_error")
_ON_FREED = dispatcher.c_callback("pyocl_on_context")
_devices_in_use_for_ever: set[Device] = set()


@dataclass(eq=False, repr=False, kw_only=True)
class ContextState(HandleState):
    devices: list[Device] = UNASKED
    listener: weakref.ref[Listener] | None = None
    """What calls ``on_error``."""
    usage: MemoryUsage | None = None
    """The count of the bytes that are allocated on its device."""
    first_use: tuple[Reference, Reference] | None = None
    """The queue and the target of the copies that make a lazy driver allocate."""
    image_formats: dict[tuple[int, int], tuple[ImageFormat, ...]] = field(default_factory=dict)
    """By the type of image and the access flags."""
    device_queues: dict[int, Reference] = field(default_factory=dict)
    """The on-device queues that last as long as the context, by address."""


class Context(Handle):
    """One or more devices of one platform, with the memory and programs that they share.

    ``on_error(text)`` is called, on pyocl's callback thread, with each error that the driver
    reports, for as long as you keep this object, a queue or an array of it.
    ``properties`` adds ``CL_CONTEXT_*`` keys and their integer values.
    """

    _kind = Kind("cl_context", lib.clGetContextInfo, lib.clRetainContext, lib.clReleaseContext)
    _state_type = ContextState
    _parents = ("_devices",)

    devices = Info(lib.CL_CONTEXT_DEVICES, handles_to(lambda: Device))
    """The context's devices."""
    num_devices = Info(lib.CL_CONTEXT_NUM_DEVICES, UINT)
    """How many devices it has."""
    properties = Info(lib.CL_CONTEXT_PROPERTIES, integers("cl_context_properties"))
    """The property list that it was created with."""
    reference_count = Info(lib.CL_CONTEXT_REFERENCE_COUNT, UINT, changes=True)
    """The driver's count of references, for hunting leaks."""
    _devices = Kept(devices)

    def __init__(
        self,
        devices: Device | Iterable[Device],
        *,
        on_error: Callable[[str], object] | None = None,
        properties: Mapping[int, int] | None = None,
    ) -> None:
        given = devices if isinstance(devices, Iterable) else [devices]
        members = list(dict.fromkeys(shared(expect(each, Device, "a device")) for each in given))
        if not members:
            raise InvalidValue("a context needs a device; take one from pyocl.devices()")
        platform = members[0]._platform
        for device in members:
            if device._platform != platform:
                raise InvalidDevice(
                    f"{members[0]!r} and {device!r} are on different platforms; "
                    "give each platform a context of its own"
                )
        quirks.work_around_compiler(members)
        arguments = (_property_list(platform, properties), len(members), members)
        self._create(lib.clCreateContext, arguments, on_error, ContextState(devices=members))
        if any(device._parent for device in members):
            # Not every driver retains a sub-device, and commands may outlive every wrapper.
            try:
                self.add_destructor_callback(lambda: members)
            except UnsupportedError:
                _devices_in_use_for_ever.update(members)

    @classmethod
    def from_type(
        cls,
        type: DeviceType | str,
        platform: Platform | None = None,
        *,
        on_error: Callable[[str], object] | None = None,
        properties: Mapping[int, int] | None = None,
    ) -> Context:
        """A context of a platform's devices of one type; by default the first platform with any."""
        candidates = platforms() if platform is None else [expect(platform, Platform, "platform")]
        offering = [each for each in candidates if each.devices(type)]
        if platform is None and offering:
            unsafe = offering[0]
            offering = [p for p in offering if not any(map(quirks.name_to_ask_by, p.devices(type)))]
            if not offering:
                raise NoDeviceError(
                    f"the only devices of type {type!r} are on {unsafe.name!r}, which cuts long "
                    "loops short with no error; to use it anyway, pass it as platform="
                )
        chosen = next(iter(offering), None)
        if chosen is None:
            raise NoDeviceError(f"no device is of type {type!r}; pyocl.devices() lists them all")
        quirks.work_around_compiler(chosen.devices(type))
        context = cls.__new__(cls)
        arguments = (_property_list(chosen, properties), device_type_bits(type))
        context._create(lib.clCreateContextFromType, arguments, on_error, ContextState())
        return context

    def add_destructor_callback(self, fn: Callable[[], object]) -> None:
        """Call ``fn()`` on pyocl's callback thread once the driver has freed the context."""
        device = self._devices[0]
        require_feature(device, has_version(device._platform, 3, 0), "context destructor callbacks")
        dispatcher.when_called(
            fn, lambda token: call(lib.clSetContextDestructorCallback, self, _ON_FREED, token)
        )

    def _create(
        self,
        function: Any,
        arguments: tuple[Any, ...],
        on_error: Callable[[str], object] | None,
        state: ContextState,
    ) -> None:
        notify = (None, None)
        if on_error is not None:
            # Arrays' memory holds the state out of the cycle collector's sight, and the callback
            # may hold arrays. So this wrapper keeps it, as do the context's queues and arrays.
            self._kept_listener = listener = dispatcher.listen(on_error)
            state.listener = weakref.ref(listener)
            notify = (_ON_ERROR, listener.user_data)
        self._own(create(function, *arguments, *notify), state)

    @property
    def _quirks(self) -> quirks.Quirks:
        return quirks.of(self._devices[0]._platform)

    def _summary(self) -> str:
        return "on " + ", ".join(repr(device.name) for device in self._devices)


class InContext(Protocol):
    @property
    def _context(self) -> Context: ...


def context_of(owner: InContext) -> Context:
    """The context of a queue, program, kernel or memory: the kept wrapper, not for users."""
    return owner._context


def devices_of(owner: Context | Program) -> list[Device]:
    """The kept wrappers of its devices, which are not for users."""
    return owner._devices


def quirks_of(owner: Context | InContext) -> quirks.Quirks:
    """The known faults of the driver of a context, or of an object in one."""
    return (owner if isinstance(owner, Context) else owner._context)._quirks


def member_device(context: Context, device: Device | None) -> Device:
    """``device`` if it is one of the context's; by default the first."""
    if device is None:
        return context._devices[0]
    if expect(device, Device, "device") not in context._devices:
        raise InvalidDevice(f"{device!r} is not in {context!r}; choose from context.devices")
    return device


def require_same_context(context: Context, other: Context, owner: object, role: str) -> None:
    """Raise unless ``other``, the context of ``role``, is ``context``, which ``owner`` is in."""
    if other != context:
        raise ArgumentError(
            f"{role} belongs to {other!r}, but {owner} to {context!r}; create both in one "
            "context, with context=, queue= or `with pyocl.use(...)`"
        )


def refuse_context_first(first: object, form: str) -> None:
    """Raise for PyOpenCL's order of arguments. ``form`` is pyocl's, with {} for the context."""
    is_theirs = pyopencl_loader.is_pyopencl(first) and type(first).__name__ == "Context"
    if is_theirs or isinstance(first, Context):
        call_text = form.format(f"{pyopencl_loader.CONVERTER}(context)" if is_theirs else "context")
        raise ArgumentError(f"the context goes by keyword: write {call_text}")


def _property_list(platform: Platform, extra: Mapping[int, int] | None) -> list[int]:
    pyopencl_loader.introduce(address_of(platform))
    pairs = {**(extra or {}), lib.CL_CONTEXT_PLATFORM: address_of(platform)}
    return [*(whole_number(word, "a property") for pair in pairs.items() for word in pair), 0]

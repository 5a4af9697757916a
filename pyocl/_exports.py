"""The OpenCL objects that `pyocl` exports, loaded together when the first is used."""

from pyocl._core.arguments import NULL, LocalMemory, WrappedArgument, local, unchecked, write_back
from pyocl._core.base import Version
from pyocl._core.compiler import ArgumentInfo, BuildInfo
from pyocl._core.devices import (
    Context,
    Device,
    DevicePartition,
    PCIAddress,
    Platform,
    devices,
    platforms,
)
from pyocl._core.kernels import Kernel, Program, Recording, SubGroupInfo, Tuned, WorkGroupInfo
from pyocl._core.memory import SVM, Buffer, Image, ImageFormat, Pipe, Region, Sampler
from pyocl._core.queues import DeviceQueue, Event, Queue, UserEvent, current_queue, use, wait_all
from pyocl._public_names import set_module
from pyocl._structs import Struct

__all__ = [
    "NULL",
    "SVM",
    "Buffer",
    "Context",
    "Device",
    "DeviceQueue",
    "Event",
    "Image",
    "ImageFormat",
    "Kernel",
    "Pipe",
    "Platform",
    "Program",
    "Queue",
    "Recording",
    "Region",
    "Sampler",
    "Struct",
    "Tuned",
    "UserEvent",
    "WrappedArgument",
    "current_queue",
    "devices",
    "local",
    "platforms",
    "unchecked",
    "use",
    "wait_all",
    "write_back",
]

set_module("pyocl", *map(globals().get, __all__))
# Pickles of these must have public paths even if nothing has imported `pyocl.types`.
set_module("pyocl.types", BuildInfo, DevicePartition, PCIAddress, Version)
set_module("pyocl.types", ArgumentInfo, LocalMemory, SubGroupInfo, WorkGroupInfo)

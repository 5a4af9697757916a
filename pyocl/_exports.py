"""The OpenCL objects that `pyocl` exports, loaded together when the first is used."""

from pyocl._core.arguments.parameters import NULL, LocalMemory, local
from pyocl._core.base.info import Version
from pyocl._core.compiler.building import BuildInfo
from pyocl._core.compiler.signature import ArgumentInfo
from pyocl._core.devices.context import Context
from pyocl._core.devices.device import Device
from pyocl._core.devices.device_info import DevicePartition, PCIAddress
from pyocl._core.devices.platform import Platform, devices, platforms
from pyocl._core.kernels.kernel import Kernel, WorkGroupInfo
from pyocl._core.kernels.program import Program
from pyocl._core.kernels.recording import Recording
from pyocl._core.kernels.sub_groups import SubGroupInfo
from pyocl._core.memory.buffer import Buffer
from pyocl._core.memory.image import Image
from pyocl._core.memory.image_format import ImageFormat
from pyocl._core.memory.pipe import Pipe
from pyocl._core.memory.region import Region
from pyocl._core.memory.sampler import Sampler
from pyocl._core.memory.svm import SVM
from pyocl._core.queues.current import current_queue, use
from pyocl._core.queues.device_queue import DeviceQueue
from pyocl._core.queues.event import Event, wait_all
from pyocl._core.queues.queue import Queue
from pyocl._core.queues.user_event import UserEvent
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
    "UserEvent",
    "current_queue",
    "devices",
    "local",
    "platforms",
    "use",
    "wait_all",
]

set_module("pyocl", *map(globals().get, __all__))
# Pickles of these must have public paths even if nothing has imported `pyocl.types`.
set_module("pyocl.types", BuildInfo, DevicePartition, PCIAddress, Version)
set_module("pyocl.types", ArgumentInfo, LocalMemory, SubGroupInfo, WorkGroupInfo)

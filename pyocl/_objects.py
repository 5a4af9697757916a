"""The OpenCL objects that the package exports, loaded together when the first is used."""

from ._core.buffer import Buffer
from ._core.context import Context
from ._core.current import current_queue, use
from ._core.device import Device
from ._core.device_queue import DeviceQueue
from ._core.event import Event, wait_all
from ._core.image import Image
from ._core.image_format import ImageFormat
from ._core.kernel import Kernel
from ._core.parameters import NULL, local
from ._core.pipe import Pipe
from ._core.platform import Platform, devices, platforms
from ._core.program import Program
from ._core.queue import Queue
from ._core.recording import Recording
from ._core.region import Region
from ._core.sampler import Sampler
from ._core.svm import SVM
from ._core.user_event import UserEvent
from ._structs import Struct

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

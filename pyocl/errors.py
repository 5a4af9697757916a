"""Every exception that pyocl raises.

A class that is named after a status, as `InvalidValue` is after ``CL_INVALID_VALUE``, stands for
it. Its docstring is also the advice shown when the driver reports that status.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pyocl._native import lib


class Error(Exception):
    """The root of pyocl's exceptions."""

    code: int | None = None
    """The OpenCL status, if one stands for this error."""
    function: str | None = None
    """The OpenCL function that failed, or None if pyocl caught the mistake first."""


class ArgumentError(Error, TypeError):
    """An argument is of the wrong kind, or does not fit a kernel's signature."""


class ReleasedError(Error, ValueError):
    """An object was used after its ``release()``."""


class UnsupportedError(Error):
    """The device or its platform lacks a feature."""


class NoDeviceError(Error):
    """No OpenCL device was found, or none matches ``PYOCL_DEVICE``."""


class MissingExtraError(Error, ImportError):
    """A feature needs a package that is not installed."""


class ForkError(Error, RuntimeError):
    """OpenCL was used in a forked child of a process that had loaded a driver."""


class WaitTimeout(Error, TimeoutError):
    """A wait outlasted its ``timeout``. The command carries on."""


class OutOfMemory(Error, MemoryError):
    """The device or the driver ran out of memory."""


class BuildError(Error):
    """A program did not compile or link."""

    log: str = ""
    """What the compiler said."""
    logs: Mapping[Any, str] = {}
    """Each device's log."""
    statuses: Mapping[Any, int] = {}
    """Each device's `BuildStatus`."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Devices cannot leave the process, and the error must be able to.
        return type(self), self.args, {"log": self.log, "function": self.function}


class DeviceNotFound(Error):
    """No device is of the type asked for."""


class DeviceNotAvailable(Error):
    """The device is busy or switched off; see whether another process holds it."""


class CompilerNotAvailable(UnsupportedError):
    """The device has no compiler; use Program.from_binaries."""


class MemObjectAllocationFailure(OutOfMemory):
    """The device's memory is full; release data or work in smaller parts."""


class OutOfResources(OutOfMemory):
    """The device ran out of memory or registers, or an earlier kernel went out of bounds."""


class OutOfHostMemory(OutOfMemory):
    """The driver could not allocate host memory; release data or work in smaller parts."""


class ProfilingInfoNotAvailable(Error):
    """Times need a Queue(..., profiling=True) and a finished command."""


class MemCopyOverlap(Error, ValueError):
    """Source and target overlap; copy through a third buffer."""


class ImageFormatMismatch(Error, ValueError):
    """The two images must have the same format."""


class ImageFormatNotSupported(UnsupportedError):
    """The device lacks this image format; choose one that it lists."""


class BuildProgramFailure(BuildError):
    """The source did not build; see the log."""


class MapFailure(Error):
    """The driver could not map the memory; map less of it, or read it."""


class MisalignedSubBufferOffset(Error, ValueError):
    """A sub-buffer must start at a multiple of the device's base alignment."""


class ExecStatusErrorForEventsInWaitList(Error):
    """A command that this one waited for has failed."""


class CompileProgramFailure(BuildError):
    """The source did not compile; see the log."""


class LinkerNotAvailable(UnsupportedError):
    """The device has no linker; build the program from one source."""


class LinkProgramFailure(BuildError):
    """The programs did not link; see the log."""


class DevicePartitionFailed(Error):
    """The device cannot be split that way; try another scheme or size."""


class KernelArgInfoNotAvailable(Error):
    """The program does not describe its kernels' arguments."""


class InvalidValue(Error, ValueError):
    """A value is out of range."""


class InvalidDeviceType(Error, ValueError):
    """That is not a device type."""


class InvalidPlatform(Error):
    """That is not a platform; take one from platforms()."""


class InvalidDevice(Error):
    """The device is not one of this context's or program's."""


class InvalidContext(Error):
    """The objects of one call must belong to one context."""


class InvalidQueueProperties(Error):
    """The device does not offer this kind of queue."""


class InvalidCommandQueue(Error):
    """The queue is unusable, which may follow a kernel's bad memory access."""


class InvalidHostPtr(Error):
    """The host memory does not suit the flags."""


class InvalidMemObject(Error):
    """That is not a memory object of the right kind."""


class InvalidImageFormatDescriptor(Error, ValueError):
    """The channel order and the channel type do not go together."""


class InvalidImageSize(Error, ValueError):
    """The image is empty or past the device's limits."""


class InvalidSampler(Error):
    """That is not a sampler."""


class InvalidBinary(Error):
    """The binary is damaged or is for another device or driver; build from source."""


class InvalidBuildOptions(BuildError):
    """The compiler does not know one of the options."""


class InvalidProgram(Error):
    """That is not a program of the right kind."""


class InvalidProgramExecutable(Error):
    """The program is not built for this device; build or link it first."""


class InvalidKernelName(Error):
    """The program has no kernel of that name."""


class InvalidKernelDefinition(Error):
    """The kernel's signature differs between the program's devices."""


class InvalidKernel(Error):
    """That is not a kernel."""


class InvalidArgIndex(Error):
    """The kernel has no argument at that position."""


class InvalidArgValue(Error):
    """The value does not suit the kernel's argument."""


class InvalidArgSize(Error):
    """The value's size differs from that of the kernel's argument."""


class InvalidKernelArgs(Error):
    """Some of the kernel's arguments are not set."""


class InvalidWorkDimension(Error, ValueError):
    """A range has one, two or three dimensions."""


class InvalidWorkGroupSize(Error, ValueError):
    """The local size does not suit the kernel or the global size."""


class InvalidWorkItemSize(Error, ValueError):
    """The local size is past device.max_work_item_sizes."""


class InvalidGlobalOffset(Error, ValueError):
    """The offset is out of range."""


class InvalidEventWaitList(Error):
    """The wait list holds something that is not an event."""


class InvalidEvent(Error):
    """That is not an event of the right kind."""


class InvalidOperation(Error):
    """The device or the object does not allow this in its present state."""


class InvalidGlObject(Error):
    """That is not an OpenGL object."""


class InvalidBufferSize(Error, ValueError):
    """A buffer holds from 1 byte to device.max_mem_alloc_size."""


class InvalidMipLevel(Error, ValueError):
    """The image has no such mipmap level."""


class InvalidGlobalWorkSize(Error, ValueError):
    """The global size is out of range."""


class InvalidProperty(Error, ValueError):
    """The driver does not know a property, or was given it twice."""


class InvalidImageDescriptor(Error, ValueError):
    """The image's shape and type do not go together."""


class InvalidCompilerOptions(BuildError):
    """The compiler does not know one of the options."""


class InvalidLinkerOptions(BuildError):
    """The linker does not know one of the options."""


class InvalidDevicePartitionCount(Error, ValueError):
    """The device has too few compute units for these parts."""


class InvalidPipeSize(Error, ValueError):
    """The packet size or count is zero or past the device's limit."""


class InvalidDeviceQueue(Error):
    """That is not an on-device queue."""


class InvalidSpecId(Error, ValueError):
    """The module has no specialization constant with that number."""


class MaxSizeRestrictionExceeded(Error, ValueError):
    """The argument is larger than the kernel allows."""


class BuildWarning(UserWarning):
    """The compiler warned about a line of a program's source, or cannot be trusted."""


class CacheWarning(UserWarning):
    """The compile cache's folder cannot be used, so programs are built from source."""


if not TYPE_CHECKING:
    __all__ = [
        name for name, each in globals().items() if getattr(each, "__module__", "") == __name__
    ]
    for _name in __all__:
        _status = "CL" + re.sub("(?=[A-Z])", "_", _name).upper()
        if hasattr(lib, _status) and _status != "CL_BUILD_ERROR":  # that is a `BuildStatus`
            globals()[_name].code = getattr(lib, _status)

    def __dir__() -> list[str]:
        return __all__

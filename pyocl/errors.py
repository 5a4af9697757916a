"""Every exception that pyocl raises.

A status class's docstring is also the advice shown when the driver reports that status.
"""

from __future__ import annotations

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

    code = lib.CL_DEVICE_NOT_FOUND


class DeviceNotAvailable(Error):
    """The device is busy or switched off; see whether another process holds it."""

    code = lib.CL_DEVICE_NOT_AVAILABLE


class CompilerNotAvailable(UnsupportedError):
    """The device has no compiler; use Program.from_binaries."""

    code = lib.CL_COMPILER_NOT_AVAILABLE


class MemObjectAllocationFailure(OutOfMemory):
    """The device's memory is full; release data or work in smaller parts."""

    code = lib.CL_MEM_OBJECT_ALLOCATION_FAILURE


class OutOfResources(OutOfMemory):
    """The device ran out of memory or registers, or an earlier kernel went out of bounds."""

    code = lib.CL_OUT_OF_RESOURCES


class OutOfHostMemory(OutOfMemory):
    """The driver could not allocate host memory; release data or work in smaller parts."""

    code = lib.CL_OUT_OF_HOST_MEMORY


class ProfilingInfoNotAvailable(Error):
    """Times need a Queue(..., profiling=True) and a finished command."""

    code = lib.CL_PROFILING_INFO_NOT_AVAILABLE


class MemCopyOverlap(Error, ValueError):
    """Source and target overlap; copy through a third buffer."""

    code = lib.CL_MEM_COPY_OVERLAP


class ImageFormatMismatch(Error, ValueError):
    """The two images must have the same format."""

    code = lib.CL_IMAGE_FORMAT_MISMATCH


class ImageFormatNotSupported(UnsupportedError):
    """The device lacks this image format; choose one that it lists."""

    code = lib.CL_IMAGE_FORMAT_NOT_SUPPORTED


class BuildProgramFailure(BuildError):
    """The source did not build; see the log."""

    code = lib.CL_BUILD_PROGRAM_FAILURE


class MapFailure(Error):
    """The driver could not map the memory; map less of it, or read it."""

    code = lib.CL_MAP_FAILURE


class MisalignedSubBufferOffset(Error, ValueError):
    """A sub-buffer must start at a multiple of the device's base alignment."""

    code = lib.CL_MISALIGNED_SUB_BUFFER_OFFSET


class ExecStatusErrorForEventsInWaitList(Error):
    """A command that this one waited for has failed."""

    code = lib.CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST


class CompileProgramFailure(BuildError):
    """The source did not compile; see the log."""

    code = lib.CL_COMPILE_PROGRAM_FAILURE


class LinkerNotAvailable(UnsupportedError):
    """The device has no linker; build the program from one source."""

    code = lib.CL_LINKER_NOT_AVAILABLE


class LinkProgramFailure(BuildError):
    """The programs did not link; see the log."""

    code = lib.CL_LINK_PROGRAM_FAILURE


class DevicePartitionFailed(Error):
    """The device cannot be split that way; try another scheme or size."""

    code = lib.CL_DEVICE_PARTITION_FAILED


class KernelArgInfoNotAvailable(Error):
    """The program does not describe its kernels' arguments."""

    code = lib.CL_KERNEL_ARG_INFO_NOT_AVAILABLE


class InvalidValue(Error, ValueError):
    """A value is out of range."""

    code = lib.CL_INVALID_VALUE


class InvalidDeviceType(Error, ValueError):
    """That is not a device type."""

    code = lib.CL_INVALID_DEVICE_TYPE


class InvalidPlatform(Error):
    """That is not a platform; take one from platforms()."""

    code = lib.CL_INVALID_PLATFORM


class InvalidDevice(Error):
    """The device is not one of this context's or program's."""

    code = lib.CL_INVALID_DEVICE


class InvalidContext(Error):
    """The objects of one call must belong to one context."""

    code = lib.CL_INVALID_CONTEXT


class InvalidQueueProperties(Error):
    """The device does not offer this kind of queue."""

    code = lib.CL_INVALID_QUEUE_PROPERTIES


class InvalidCommandQueue(Error):
    """The queue is unusable, which may follow a kernel's bad memory access."""

    code = lib.CL_INVALID_COMMAND_QUEUE


class InvalidHostPtr(Error):
    """The host memory does not suit the flags."""

    code = lib.CL_INVALID_HOST_PTR


class InvalidMemObject(Error):
    """That is not a memory object of the right kind."""

    code = lib.CL_INVALID_MEM_OBJECT


class InvalidImageFormatDescriptor(Error, ValueError):
    """The channel order and the channel type do not go together."""

    code = lib.CL_INVALID_IMAGE_FORMAT_DESCRIPTOR


class InvalidImageSize(Error, ValueError):
    """The image is empty or past the device's limits."""

    code = lib.CL_INVALID_IMAGE_SIZE


class InvalidSampler(Error):
    """That is not a sampler."""

    code = lib.CL_INVALID_SAMPLER


class InvalidBinary(Error):
    """The binary is damaged or is for another device or driver; build from source."""

    code = lib.CL_INVALID_BINARY


class InvalidBuildOptions(BuildError):
    """The compiler does not know one of the options."""

    code = lib.CL_INVALID_BUILD_OPTIONS


class InvalidProgram(Error):
    """That is not a program of the right kind."""

    code = lib.CL_INVALID_PROGRAM


class InvalidProgramExecutable(Error):
    """The program is not built for this device; build or link it first."""

    code = lib.CL_INVALID_PROGRAM_EXECUTABLE


class InvalidKernelName(Error):
    """The program has no kernel of that name."""

    code = lib.CL_INVALID_KERNEL_NAME


class InvalidKernelDefinition(Error):
    """The kernel's signature differs between the program's devices."""

    code = lib.CL_INVALID_KERNEL_DEFINITION


class InvalidKernel(Error):
    """That is not a kernel."""

    code = lib.CL_INVALID_KERNEL


class InvalidArgIndex(Error):
    """The kernel has no argument at that position."""

    code = lib.CL_INVALID_ARG_INDEX


class InvalidArgValue(Error):
    """The value does not suit the kernel's argument."""

    code = lib.CL_INVALID_ARG_VALUE


class InvalidArgSize(Error):
    """The value's size differs from that of the kernel's argument."""

    code = lib.CL_INVALID_ARG_SIZE


class InvalidKernelArgs(Error):
    """Some of the kernel's arguments are not set."""

    code = lib.CL_INVALID_KERNEL_ARGS


class InvalidWorkDimension(Error, ValueError):
    """A range has one, two or three dimensions."""

    code = lib.CL_INVALID_WORK_DIMENSION


class InvalidWorkGroupSize(Error, ValueError):
    """The local size does not suit the kernel or the global size."""

    code = lib.CL_INVALID_WORK_GROUP_SIZE


class InvalidWorkItemSize(Error, ValueError):
    """The local size is past device.max_work_item_sizes."""

    code = lib.CL_INVALID_WORK_ITEM_SIZE


class InvalidGlobalOffset(Error, ValueError):
    """The offset is out of range."""

    code = lib.CL_INVALID_GLOBAL_OFFSET


class InvalidEventWaitList(Error):
    """The wait list holds something that is not an event."""

    code = lib.CL_INVALID_EVENT_WAIT_LIST


class InvalidEvent(Error):
    """That is not an event of the right kind."""

    code = lib.CL_INVALID_EVENT


class InvalidOperation(Error):
    """The device or the object does not allow this in its present state."""

    code = lib.CL_INVALID_OPERATION


class InvalidGlObject(Error):
    """That is not an OpenGL object."""

    code = lib.CL_INVALID_GL_OBJECT


class InvalidBufferSize(Error, ValueError):
    """A buffer holds from 1 byte to device.max_mem_alloc_size."""

    code = lib.CL_INVALID_BUFFER_SIZE


class InvalidMipLevel(Error, ValueError):
    """The image has no such mipmap level."""

    code = lib.CL_INVALID_MIP_LEVEL


class InvalidGlobalWorkSize(Error, ValueError):
    """The global size is out of range."""

    code = lib.CL_INVALID_GLOBAL_WORK_SIZE


class InvalidProperty(Error, ValueError):
    """The driver does not know a property, or was given it twice."""

    code = lib.CL_INVALID_PROPERTY


class InvalidImageDescriptor(Error, ValueError):
    """The image's shape and type do not go together."""

    code = lib.CL_INVALID_IMAGE_DESCRIPTOR


class InvalidCompilerOptions(BuildError):
    """The compiler does not know one of the options."""

    code = lib.CL_INVALID_COMPILER_OPTIONS


class InvalidLinkerOptions(BuildError):
    """The linker does not know one of the options."""

    code = lib.CL_INVALID_LINKER_OPTIONS


class InvalidDevicePartitionCount(Error, ValueError):
    """The device has too few compute units for these parts."""

    code = lib.CL_INVALID_DEVICE_PARTITION_COUNT


class InvalidPipeSize(Error, ValueError):
    """The packet size or count is zero or past the device's limit."""

    code = lib.CL_INVALID_PIPE_SIZE


class InvalidDeviceQueue(Error):
    """That is not an on-device queue."""

    code = lib.CL_INVALID_DEVICE_QUEUE


class InvalidSpecId(Error, ValueError):
    """The module has no specialization constant with that number."""

    code = lib.CL_INVALID_SPEC_ID


class MaxSizeRestrictionExceeded(Error, ValueError):
    """The argument is larger than the kernel allows."""

    code = lib.CL_MAX_SIZE_RESTRICTION_EXCEEDED


class BuildWarning(UserWarning):
    """The compiler warned about a line of a program's source, or cannot be trusted."""


class CacheWarning(UserWarning):
    """The compile cache's folder cannot be used, so programs are built from source."""


if not TYPE_CHECKING:
    __all__ = [
        name for name, each in globals().items() if getattr(each, "__module__", "") == __name__
    ]

    def __dir__() -> list[str]:
        return __all__

"""OpenCL's enumerations and flags. `pyocl.raw.lib` has the plain ``CL_*`` integers."""

from enum import IntEnum, IntFlag
from typing import TYPE_CHECKING

from pyocl._native import lib


class DeviceType(IntFlag):
    """The class of a device."""

    DEFAULT = lib.CL_DEVICE_TYPE_DEFAULT
    CPU = lib.CL_DEVICE_TYPE_CPU
    GPU = lib.CL_DEVICE_TYPE_GPU
    ACCELERATOR = lib.CL_DEVICE_TYPE_ACCELERATOR
    CUSTOM = lib.CL_DEVICE_TYPE_CUSTOM


class FloatConfig(IntFlag):
    """What a device's floating-point arithmetic guarantees."""

    DENORM = lib.CL_FP_DENORM
    INF_NAN = lib.CL_FP_INF_NAN
    ROUND_TO_NEAREST = lib.CL_FP_ROUND_TO_NEAREST
    ROUND_TO_ZERO = lib.CL_FP_ROUND_TO_ZERO
    ROUND_TO_INF = lib.CL_FP_ROUND_TO_INF
    FMA = lib.CL_FP_FMA
    SOFT_FLOAT = lib.CL_FP_SOFT_FLOAT
    CORRECTLY_ROUNDED_DIVIDE_SQRT = lib.CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT


class CacheType(IntEnum):
    """The kind of cache in front of global memory."""

    NONE = lib.CL_NONE
    READ_ONLY = lib.CL_READ_ONLY_CACHE
    READ_WRITE = lib.CL_READ_WRITE_CACHE


class LocalMemoryType(IntEnum):
    """Whether local memory is dedicated storage or a part of global memory."""

    NONE = lib.CL_NONE
    LOCAL = lib.CL_LOCAL
    GLOBAL = lib.CL_GLOBAL


class ExecutionCapability(IntFlag):
    """What a device can run."""

    KERNEL = lib.CL_EXEC_KERNEL
    NATIVE_KERNEL = lib.CL_EXEC_NATIVE_KERNEL


class QueueFlags(IntFlag):
    """The properties of a queue."""

    OUT_OF_ORDER = lib.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
    PROFILING = lib.CL_QUEUE_PROFILING_ENABLE
    ON_DEVICE = lib.CL_QUEUE_ON_DEVICE
    ON_DEVICE_DEFAULT = lib.CL_QUEUE_ON_DEVICE_DEFAULT


class PartitionScheme(IntEnum):
    """A way to split a device into sub-devices."""

    EQUALLY = lib.CL_DEVICE_PARTITION_EQUALLY
    BY_COUNTS = lib.CL_DEVICE_PARTITION_BY_COUNTS
    BY_AFFINITY_DOMAIN = lib.CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN


class AffinityDomain(IntFlag):
    """A level of the memory hierarchy that compute units share."""

    NUMA = lib.CL_DEVICE_AFFINITY_DOMAIN_NUMA
    L4_CACHE = lib.CL_DEVICE_AFFINITY_DOMAIN_L4_CACHE
    L3_CACHE = lib.CL_DEVICE_AFFINITY_DOMAIN_L3_CACHE
    L2_CACHE = lib.CL_DEVICE_AFFINITY_DOMAIN_L2_CACHE
    L1_CACHE = lib.CL_DEVICE_AFFINITY_DOMAIN_L1_CACHE
    NEXT_PARTITIONABLE = lib.CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE


class SVMCapability(IntFlag):
    """The kinds of shared virtual memory that a device has."""

    COARSE_GRAIN_BUFFER = lib.CL_DEVICE_SVM_COARSE_GRAIN_BUFFER
    FINE_GRAIN_BUFFER = lib.CL_DEVICE_SVM_FINE_GRAIN_BUFFER
    FINE_GRAIN_SYSTEM = lib.CL_DEVICE_SVM_FINE_GRAIN_SYSTEM
    ATOMICS = lib.CL_DEVICE_SVM_ATOMICS


class AtomicCapability(IntFlag):
    """The memory orders and scopes of atomics and fences."""

    ORDER_RELAXED = lib.CL_DEVICE_ATOMIC_ORDER_RELAXED
    ORDER_ACQ_REL = lib.CL_DEVICE_ATOMIC_ORDER_ACQ_REL
    ORDER_SEQ_CST = lib.CL_DEVICE_ATOMIC_ORDER_SEQ_CST
    SCOPE_WORK_ITEM = lib.CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM
    SCOPE_WORK_GROUP = lib.CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
    SCOPE_DEVICE = lib.CL_DEVICE_ATOMIC_SCOPE_DEVICE
    SCOPE_ALL_DEVICES = lib.CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES


class DeviceEnqueueCapability(IntFlag):
    """What a device offers to kernels that enqueue kernels."""

    SUPPORTED = lib.CL_DEVICE_QUEUE_SUPPORTED
    REPLACEABLE_DEFAULT = lib.CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT


class MemoryFlags(IntFlag):
    """How a memory object is allocated and may be accessed."""

    READ_WRITE = lib.CL_MEM_READ_WRITE
    WRITE_ONLY = lib.CL_MEM_WRITE_ONLY
    READ_ONLY = lib.CL_MEM_READ_ONLY
    USE_HOST_PTR = lib.CL_MEM_USE_HOST_PTR
    ALLOC_HOST_PTR = lib.CL_MEM_ALLOC_HOST_PTR
    COPY_HOST_PTR = lib.CL_MEM_COPY_HOST_PTR
    HOST_WRITE_ONLY = lib.CL_MEM_HOST_WRITE_ONLY
    HOST_READ_ONLY = lib.CL_MEM_HOST_READ_ONLY
    HOST_NO_ACCESS = lib.CL_MEM_HOST_NO_ACCESS
    SVM_FINE_GRAIN_BUFFER = lib.CL_MEM_SVM_FINE_GRAIN_BUFFER
    SVM_ATOMICS = lib.CL_MEM_SVM_ATOMICS
    KERNEL_READ_AND_WRITE = lib.CL_MEM_KERNEL_READ_AND_WRITE


class MemoryType(IntEnum):
    """The kind of a memory object."""

    BUFFER = lib.CL_MEM_OBJECT_BUFFER
    IMAGE2D = lib.CL_MEM_OBJECT_IMAGE2D
    IMAGE3D = lib.CL_MEM_OBJECT_IMAGE3D
    IMAGE2D_ARRAY = lib.CL_MEM_OBJECT_IMAGE2D_ARRAY
    IMAGE1D = lib.CL_MEM_OBJECT_IMAGE1D
    IMAGE1D_ARRAY = lib.CL_MEM_OBJECT_IMAGE1D_ARRAY
    IMAGE1D_BUFFER = lib.CL_MEM_OBJECT_IMAGE1D_BUFFER
    PIPE = lib.CL_MEM_OBJECT_PIPE


class ChannelOrder(IntEnum):
    """Which channels a pixel has, in the order that memory holds them."""

    R = lib.CL_R
    A = lib.CL_A
    DEPTH = lib.CL_DEPTH
    LUMINANCE = lib.CL_LUMINANCE
    INTENSITY = lib.CL_INTENSITY
    RG = lib.CL_RG
    RA = lib.CL_RA
    RX = lib.CL_Rx
    RGB = lib.CL_RGB
    RGX = lib.CL_RGx
    RGBA = lib.CL_RGBA
    ARGB = lib.CL_ARGB
    BGRA = lib.CL_BGRA
    ABGR = lib.CL_ABGR
    RGBX = lib.CL_RGBx
    SRGB = lib.CL_sRGB
    SRGBA = lib.CL_sRGBA
    SBGRA = lib.CL_sBGRA
    SRGBX = lib.CL_sRGBx


class ChannelType(IntEnum):
    """How a channel is stored. Kernels see the ``NORM`` types as fractions."""

    SNORM_INT8 = lib.CL_SNORM_INT8
    SNORM_INT16 = lib.CL_SNORM_INT16
    UNORM_INT8 = lib.CL_UNORM_INT8
    UNORM_INT16 = lib.CL_UNORM_INT16
    UNORM_SHORT_565 = lib.CL_UNORM_SHORT_565
    UNORM_SHORT_555 = lib.CL_UNORM_SHORT_555
    UNORM_INT_101010 = lib.CL_UNORM_INT_101010
    UNORM_INT_101010_2 = lib.CL_UNORM_INT_101010_2
    SIGNED_INT8 = lib.CL_SIGNED_INT8
    SIGNED_INT16 = lib.CL_SIGNED_INT16
    SIGNED_INT32 = lib.CL_SIGNED_INT32
    UNSIGNED_INT8 = lib.CL_UNSIGNED_INT8
    UNSIGNED_INT16 = lib.CL_UNSIGNED_INT16
    UNSIGNED_INT32 = lib.CL_UNSIGNED_INT32
    HALF_FLOAT = lib.CL_HALF_FLOAT
    FLOAT = lib.CL_FLOAT


class AddressingMode(IntEnum):
    """What a sampler reads outside an image."""

    NONE = lib.CL_ADDRESS_NONE
    CLAMP_TO_EDGE = lib.CL_ADDRESS_CLAMP_TO_EDGE
    CLAMP = lib.CL_ADDRESS_CLAMP
    REPEAT = lib.CL_ADDRESS_REPEAT
    MIRRORED_REPEAT = lib.CL_ADDRESS_MIRRORED_REPEAT


class FilterMode(IntEnum):
    """What a sampler reads between pixels."""

    NEAREST = lib.CL_FILTER_NEAREST
    LINEAR = lib.CL_FILTER_LINEAR


class BinaryType(IntEnum):
    """How far a program has been built."""

    NONE = lib.CL_PROGRAM_BINARY_TYPE_NONE
    COMPILED_OBJECT = lib.CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT
    LIBRARY = lib.CL_PROGRAM_BINARY_TYPE_LIBRARY
    EXECUTABLE = lib.CL_PROGRAM_BINARY_TYPE_EXECUTABLE


class BuildStatus(IntEnum):
    """The outcome of a program's last build on one device."""

    SUCCESS = lib.CL_BUILD_SUCCESS
    NONE = lib.CL_BUILD_NONE
    ERROR = lib.CL_BUILD_ERROR
    IN_PROGRESS = lib.CL_BUILD_IN_PROGRESS


class AddressQualifier(IntEnum):
    """The address space of a kernel argument."""

    GLOBAL = lib.CL_KERNEL_ARG_ADDRESS_GLOBAL
    LOCAL = lib.CL_KERNEL_ARG_ADDRESS_LOCAL
    CONSTANT = lib.CL_KERNEL_ARG_ADDRESS_CONSTANT
    PRIVATE = lib.CL_KERNEL_ARG_ADDRESS_PRIVATE


class AccessQualifier(IntEnum):
    """How a kernel may access an image or a pipe."""

    READ_ONLY = lib.CL_KERNEL_ARG_ACCESS_READ_ONLY
    WRITE_ONLY = lib.CL_KERNEL_ARG_ACCESS_WRITE_ONLY
    READ_WRITE = lib.CL_KERNEL_ARG_ACCESS_READ_WRITE
    NONE = lib.CL_KERNEL_ARG_ACCESS_NONE


class TypeQualifier(IntFlag):
    """The qualifiers on a kernel argument's type."""

    NONE = lib.CL_KERNEL_ARG_TYPE_NONE
    CONST = lib.CL_KERNEL_ARG_TYPE_CONST
    RESTRICT = lib.CL_KERNEL_ARG_TYPE_RESTRICT
    VOLATILE = lib.CL_KERNEL_ARG_TYPE_VOLATILE
    PIPE = lib.CL_KERNEL_ARG_TYPE_PIPE


class CommandType(IntEnum):
    """The command that an event stands for."""

    NDRANGE_KERNEL = lib.CL_COMMAND_NDRANGE_KERNEL
    TASK = lib.CL_COMMAND_TASK
    NATIVE_KERNEL = lib.CL_COMMAND_NATIVE_KERNEL
    READ_BUFFER = lib.CL_COMMAND_READ_BUFFER
    WRITE_BUFFER = lib.CL_COMMAND_WRITE_BUFFER
    COPY_BUFFER = lib.CL_COMMAND_COPY_BUFFER
    READ_IMAGE = lib.CL_COMMAND_READ_IMAGE
    WRITE_IMAGE = lib.CL_COMMAND_WRITE_IMAGE
    COPY_IMAGE = lib.CL_COMMAND_COPY_IMAGE
    COPY_IMAGE_TO_BUFFER = lib.CL_COMMAND_COPY_IMAGE_TO_BUFFER
    COPY_BUFFER_TO_IMAGE = lib.CL_COMMAND_COPY_BUFFER_TO_IMAGE
    MAP_BUFFER = lib.CL_COMMAND_MAP_BUFFER
    MAP_IMAGE = lib.CL_COMMAND_MAP_IMAGE
    UNMAP_MEM_OBJECT = lib.CL_COMMAND_UNMAP_MEM_OBJECT
    MARKER = lib.CL_COMMAND_MARKER
    ACQUIRE_GL_OBJECTS = lib.CL_COMMAND_ACQUIRE_GL_OBJECTS
    RELEASE_GL_OBJECTS = lib.CL_COMMAND_RELEASE_GL_OBJECTS
    READ_BUFFER_RECT = lib.CL_COMMAND_READ_BUFFER_RECT
    WRITE_BUFFER_RECT = lib.CL_COMMAND_WRITE_BUFFER_RECT
    COPY_BUFFER_RECT = lib.CL_COMMAND_COPY_BUFFER_RECT
    USER = lib.CL_COMMAND_USER
    BARRIER = lib.CL_COMMAND_BARRIER
    MIGRATE_MEM_OBJECTS = lib.CL_COMMAND_MIGRATE_MEM_OBJECTS
    FILL_BUFFER = lib.CL_COMMAND_FILL_BUFFER
    FILL_IMAGE = lib.CL_COMMAND_FILL_IMAGE
    SVM_FREE = lib.CL_COMMAND_SVM_FREE
    SVM_MEMCPY = lib.CL_COMMAND_SVM_MEMCPY
    SVM_MEMFILL = lib.CL_COMMAND_SVM_MEMFILL
    SVM_MAP = lib.CL_COMMAND_SVM_MAP
    SVM_UNMAP = lib.CL_COMMAND_SVM_UNMAP
    SVM_MIGRATE_MEM = lib.CL_COMMAND_SVM_MIGRATE_MEM
    COMMAND_BUFFER = lib.CL_COMMAND_COMMAND_BUFFER_KHR


class ExecutionStatus(IntEnum):
    """How far a command has come. A failed one has a negative status instead."""

    COMPLETE = lib.CL_COMPLETE
    RUNNING = lib.CL_RUNNING
    SUBMITTED = lib.CL_SUBMITTED
    QUEUED = lib.CL_QUEUED


if not TYPE_CHECKING:
    __all__ = [
        name for name, each in globals().items() if getattr(each, "__module__", "") == __name__
    ]

    def __dir__() -> list[str]:
        return __all__

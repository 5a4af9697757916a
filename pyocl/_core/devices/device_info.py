"""Everything that a device can be asked about."""

from __future__ import annotations

from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pyocl._core.base import (
    BOOL,
    BYTES,
    NAMED_VERSIONS,
    NAMES,
    SIZE,
    SIZES,
    TEXT,
    UINT,
    ULONG,
    VERSION,
    WORDS,
    Decoder,
    Handle,
    Info,
    LateBound,
    flags,
    handle_to,
    member,
)
from pyocl._native import lib
from pyocl.constants import (
    AffinityDomain,
    AtomicCapability,
    CacheType,
    DeviceEnqueueCapability,
    DeviceType,
    ExecutionCapability,
    FloatConfig,
    LocalMemoryType,
    PartitionScheme,
    QueueFlags,
    SVMCapability,
)

if TYPE_CHECKING:
    from pyocl._core.devices.platform import Platform

T = TypeVar("T")
PLATFORM_CLASS: LateBound[type[Platform]] = LateBound()


class DevicePartition(NamedTuple):
    """How a sub-device was split off."""

    scheme: PartitionScheme
    value: int | tuple[int, ...] | AffinityDomain
    """The units, the counts or the domain."""


class PCIAddress(NamedTuple):
    """A place on the PCI bus."""

    domain: int
    bus: int
    device: int
    function: int


def _schemes(values: Any) -> tuple[PartitionScheme, ...]:
    return tuple(scheme for scheme in PartitionScheme if scheme in list(values))


def _partition(values: Any) -> DevicePartition | None:
    words = list(takewhile(bool, values))
    if not words:
        return None
    scheme = PartitionScheme(words[0])
    if scheme is PartitionScheme.BY_COUNTS:
        return DevicePartition(scheme, tuple(words[1:]))
    return DevicePartition(
        scheme, words[1] if scheme is PartitionScheme.EQUALLY else AffinityDomain(words[1])
    )


_SCHEMES = Decoder("cl_device_partition_property", _schemes, array=True)
_PARTITION = Decoder("cl_device_partition_property", _partition, array=True)
_PCI_ADDRESS = Decoder(
    "cl_device_pci_bus_info_khr",
    lambda at: PCIAddress(at.pci_domain, at.pci_bus, at.pci_device, at.pci_function),
)
_V2_0, _V2_1, _V3_0 = "OpenCL 2.0", "OpenCL 2.1", "OpenCL 3.0"
_UUID = "cl_khr_device_uuid"
_NV, _AMD = "cl_nv_device_attribute_query", "cl_amd_device_attribute_query"


class _Query(Info[T]):
    """The query ``CL_DEVICE_<NAME>``, for the property of that name."""

    def __init__(self, decoder: Decoder[T], **options: Any) -> None:
        super().__init__(0, decoder, **options)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.code = name, getattr(lib, f"CL_DEVICE_{name.upper()}")


class DeviceInfo(Handle):
    """The info properties of `Device`."""

    name = _Query(TEXT)
    """The device's name."""
    vendor = _Query(TEXT)
    """Who makes the device."""
    vendor_id = _Query(UINT)
    """The vendor's PCI or Khronos number."""
    type = _Query(flags(DeviceType))
    """The class of the device."""
    version = _Query(TEXT)
    """``OpenCL major.minor``, then the vendor's own words."""
    numeric_version = _Query(VERSION, needs=_V3_0)
    """The OpenCL version as numbers."""
    driver_version = Info(lib.CL_DRIVER_VERSION, TEXT)
    """The driver's own version."""
    profile = _Query(TEXT)
    """``FULL_PROFILE`` or ``EMBEDDED_PROFILE``."""
    platform = _Query(handle_to(PLATFORM_CLASS.get))
    """The platform that the device belongs to."""
    available = _Query(BOOL, changes=True)
    """Whether the device can run commands now."""
    reference_count = _Query(UINT, changes=True)
    """The driver's count of references; 1 for a whole device."""
    extensions = _Query(WORDS)
    """The names of the device's extensions."""
    extensions_with_version = _Query(NAMED_VERSIONS, needs=_V3_0)
    """Each extension's name and version."""
    latest_conformance_version_passed = _Query(TEXT, needs=_V3_0)
    """The newest conformance suite that the device has passed."""

    # Execution
    max_compute_units = _Query(UINT)
    """How many compute units run work-groups in parallel."""
    max_clock_frequency = _Query(UINT)
    """The highest clock rate, in MHz."""
    max_work_item_dimensions = _Query(UINT)
    """How many dimensions a range may have."""
    max_work_item_sizes = _Query(SIZES)
    """The largest local size in each dimension."""
    max_work_group_size = _Query(SIZE)
    """The most work-items in one work-group."""
    preferred_work_group_size_multiple = _Query(SIZE, needs=_V3_0)
    """Work-groups run best at multiples of this size."""
    non_uniform_work_group_support = _Query(BOOL, needs=_V3_0)
    """Whether the last work-group may be smaller than the rest."""
    work_group_collective_functions_support = _Query(BOOL, needs=_V3_0)
    """Whether kernels have ``work_group_reduce_add`` and the like."""
    max_num_sub_groups = _Query(UINT, needs=_V2_1)
    """The most sub-groups in a work-group, or 0 without sub-groups."""
    sub_group_independent_forward_progress = _Query(BOOL, needs=_V2_1)
    """Whether one sub-group may wait for another."""
    max_parameter_size = _Query(SIZE)
    """The most bytes of arguments to one kernel."""
    execution_capabilities = _Query(flags(ExecutionCapability))
    """Whether the device runs native kernels too."""
    printf_buffer_size = _Query(SIZE)
    """How many bytes one launch may print."""
    profiling_timer_resolution = _Query(SIZE)
    """The device timer's tick, in nanoseconds."""

    # Compiler
    compiler_available = _Query(BOOL)
    """Whether programs can be built from source."""
    linker_available = _Query(BOOL)
    """Whether compiled programs can be linked."""
    opencl_c_version = _Query(TEXT)
    """The newest fully backward-compatible OpenCL C version."""
    opencl_c_all_versions = _Query(NAMED_VERSIONS, needs=_V3_0)
    """Every OpenCL C version that the compiler takes."""
    opencl_c_features = _Query(NAMED_VERSIONS, needs=_V3_0)
    """The optional language features, with their versions."""
    il_version = _Query(TEXT, needs=_V2_1)
    """The intermediate languages that the device takes, such as ``SPIR-V_1.2``."""
    ils_with_version = _Query(NAMED_VERSIONS, needs=_V3_0)
    """Each intermediate language's name and version."""
    built_in_kernels = _Query(NAMES)
    """The names of the kernels that come with the device."""
    built_in_kernels_with_version = _Query(NAMED_VERSIONS, needs=_V3_0)
    """Each built-in kernel's name and version."""
    generic_address_space_support = _Query(BOOL, needs=_V3_0)
    """Whether a pointer may leave out its address space."""

    # Arithmetic
    address_bits = _Query(UINT)
    """The width of a pointer and of ``size_t`` on the device."""
    endian_little = _Query(BOOL)
    """Whether the device is little-endian."""
    half_fp_config = _Query(flags(FloatConfig), needs="cl_khr_fp16")
    """What ``half`` arithmetic guarantees."""
    single_fp_config = _Query(flags(FloatConfig))
    """What ``float`` arithmetic guarantees."""
    double_fp_config = _Query(flags(FloatConfig))
    """What ``double`` arithmetic guarantees; empty without it."""
    atomic_memory_capabilities = _Query(flags(AtomicCapability), needs=_V3_0)
    """The orders and scopes of atomic operations."""
    atomic_fence_capabilities = _Query(flags(AtomicCapability), needs=_V3_0)
    """The orders and scopes of fences."""
    preferred_platform_atomic_alignment = _Query(UINT, needs=_V2_0)
    """The best alignment of platform atomics in bytes, or 0 for their own size."""
    preferred_global_atomic_alignment = _Query(UINT, needs=_V2_0)
    """The best alignment of global atomics in bytes, or 0 for their own size."""
    preferred_local_atomic_alignment = _Query(UINT, needs=_V2_0)
    """The best alignment of local atomics in bytes, or 0 for their own size."""
    preferred_vector_width_char = _Query(UINT)
    """The best number of lanes for ``char`` vectors."""
    preferred_vector_width_short = _Query(UINT)
    """The best number of lanes for ``short`` vectors."""
    preferred_vector_width_int = _Query(UINT)
    """The best number of lanes for ``int`` vectors."""
    preferred_vector_width_long = _Query(UINT)
    """The best number of lanes for ``long`` vectors."""
    preferred_vector_width_half = _Query(UINT)
    """The best number of lanes for ``half`` vectors."""
    preferred_vector_width_float = _Query(UINT)
    """The best number of lanes for ``float`` vectors."""
    preferred_vector_width_double = _Query(UINT)
    """The best number of lanes for ``double`` vectors."""
    native_vector_width_char = _Query(UINT)
    """How many ``char`` lanes the hardware has."""
    native_vector_width_short = _Query(UINT)
    """How many ``short`` lanes the hardware has."""
    native_vector_width_int = _Query(UINT)
    """How many ``int`` lanes the hardware has."""
    native_vector_width_long = _Query(UINT)
    """How many ``long`` lanes the hardware has."""
    native_vector_width_half = _Query(UINT)
    """How many ``half`` lanes the hardware has."""
    native_vector_width_float = _Query(UINT)
    """How many ``float`` lanes the hardware has."""
    native_vector_width_double = _Query(UINT)
    """How many ``double`` lanes the hardware has."""

    # Memory
    global_mem_size = _Query(ULONG)
    """The size of global memory, in bytes."""
    max_mem_alloc_size = _Query(ULONG)
    """The size of the largest buffer, in bytes."""
    global_mem_cache_type = _Query(member(CacheType))
    """The kind of cache in front of global memory."""
    global_mem_cache_size = _Query(ULONG)
    """That cache's size, in bytes."""
    global_mem_cacheline_size = _Query(UINT)
    """That cache's line length, in bytes."""
    local_mem_type = _Query(member(LocalMemoryType))
    """Whether local memory is dedicated storage."""
    local_mem_size = _Query(ULONG)
    """The local memory of one work-group, in bytes."""
    max_constant_buffer_size = _Query(ULONG)
    """The size of the largest ``constant`` argument, in bytes."""
    max_constant_args = _Query(UINT)
    """The most ``constant`` arguments to one kernel."""
    max_global_variable_size = _Query(SIZE, needs=_V2_0)
    """The size of the largest program-scope variable, or 0 without them."""
    global_variable_preferred_total_size = _Query(SIZE, needs=_V2_0)
    """How many bytes of program-scope variables stay fast."""
    mem_base_addr_align = _Query(UINT)
    """The alignment of a sub-buffer's start, in **bits**."""
    min_data_type_align_size = _Query(UINT)
    """An alignment that suits every type, in bytes."""
    host_unified_memory = _Query(BOOL)
    """Whether the device and the host share their memory."""
    error_correction_support = _Query(BOOL)
    """Whether the memory corrects errors."""
    svm_capabilities = _Query(flags(SVMCapability), needs=_V2_0)
    """The kinds of shared virtual memory; empty without any."""
    preferred_interop_user_sync = _Query(BOOL)
    """Whether the user had better synchronise memory shared with other APIs."""

    # Images and pipes
    image_support = _Query(BOOL)
    """Whether the device has images and samplers."""
    image2d_max_width = _Query(SIZE)
    """The greatest width of a 1-D or 2-D image, in pixels."""
    image2d_max_height = _Query(SIZE)
    """The greatest height of a 2-D image."""
    image3d_max_width = _Query(SIZE)
    """The greatest width of a 3-D image."""
    image3d_max_height = _Query(SIZE)
    """The greatest height of a 3-D image."""
    image3d_max_depth = _Query(SIZE)
    """The greatest depth of a 3-D image."""
    image_max_buffer_size = _Query(SIZE)
    """The most pixels in a 1-D image over a buffer."""
    image_max_array_size = _Query(SIZE)
    """The most layers in an image array."""
    image_pitch_alignment = _Query(UINT, needs=_V2_0)
    """The row alignment of a 2-D image over a buffer, in pixels; 0 without such images."""
    image_base_address_alignment = _Query(UINT, needs=_V2_0)
    """The alignment of host memory under such an image, in pixels."""
    max_read_image_args = _Query(UINT)
    """The most ``read_only`` images in one kernel."""
    max_write_image_args = _Query(UINT)
    """The most ``write_only`` images in one kernel."""
    max_read_write_image_args = _Query(UINT, needs=_V2_0)
    """The most writable images in one kernel, or 0 without ``read_write`` images."""
    max_samplers = _Query(UINT)
    """The most samplers in one kernel."""
    pipe_support = _Query(BOOL, needs=_V3_0)
    """Whether the device has pipes."""
    max_pipe_args = _Query(UINT, needs=_V2_0)
    """The most pipes in one kernel."""
    pipe_max_active_reservations = _Query(UINT, needs=_V2_0)
    """The most open reservations per work-item and pipe."""
    pipe_max_packet_size = _Query(UINT, needs=_V2_0)
    """The size of the largest packet, in bytes."""

    # Queues
    queue_on_host_properties = _Query(flags(QueueFlags))
    """The properties that a queue may have."""
    queue_on_device_properties = _Query(flags(QueueFlags), needs=_V2_0)
    """The properties that an on-device queue may have."""
    queue_on_device_preferred_size = _Query(UINT, needs=_V2_0)
    """The best size for an on-device queue, in bytes."""
    queue_on_device_max_size = _Query(UINT, needs=_V2_0)
    """The size of the largest on-device queue, in bytes."""
    max_on_device_queues = _Query(UINT, needs=_V2_0)
    """The most on-device queues in one context."""
    max_on_device_events = _Query(UINT, needs=_V2_0)
    """The most events in use by an on-device queue."""
    device_enqueue_capabilities = _Query(flags(DeviceEnqueueCapability), needs=_V3_0)
    """Whether kernels can enqueue kernels."""

    # Sub-devices
    partition_max_sub_devices = _Query(UINT)
    """The most parts that the device splits into."""
    partition_properties = _Query(_SCHEMES)
    """The schemes by which the device can be split."""
    partition_affinity_domain = _Query(flags(AffinityDomain))
    """The domains along which the device can be split."""
    partition_type = _Query(_PARTITION)
    """How this sub-device was split off, or None for a whole device."""

    # Extensions
    uuid = Info(lib.CL_DEVICE_UUID_KHR, BYTES, needs=_UUID)
    """16 bytes that identify the device across processes and APIs."""
    driver_uuid = Info(lib.CL_DRIVER_UUID_KHR, BYTES, needs=_UUID)
    """16 bytes that identify the driver."""
    luid_valid = Info(lib.CL_DEVICE_LUID_VALID_KHR, BOOL, needs=_UUID)
    """Whether `luid` and `node_mask` mean anything."""
    luid = Info(lib.CL_DEVICE_LUID_KHR, BYTES, needs=_UUID)
    """The device's locally unique identifier on Windows."""
    node_mask = Info(lib.CL_DEVICE_NODE_MASK_KHR, UINT, needs=_UUID)
    """The device's Direct3D 12 node."""
    pci_bus_info = Info(lib.CL_DEVICE_PCI_BUS_INFO_KHR, _PCI_ADDRESS, needs="cl_khr_pci_bus_info")
    """Where the device sits on the PCI bus."""
    compute_capability_major_nv = _Query(UINT, needs=_NV)
    """The first number of the CUDA compute capability."""
    compute_capability_minor_nv = _Query(UINT, needs=_NV)
    """The second number of the CUDA compute capability."""
    registers_per_block_nv = _Query(UINT, needs=_NV)
    """How many 32-bit registers a work-group may use."""
    warp_size_nv = _Query(UINT, needs=_NV)
    """How many work-items run in lockstep."""
    gpu_overlap_nv = _Query(BOOL, needs=_NV)
    """Whether transfers can run beside kernels."""
    kernel_exec_timeout_nv = _Query(BOOL, needs=_NV)
    """Whether a watchdog limits a kernel's run time."""
    integrated_memory_nv = _Query(BOOL, needs=_NV)
    """Whether the GPU uses the host's memory."""
    profiling_timer_offset_amd = _Query(ULONG, needs=_AMD)
    """The nanoseconds from the epoch to the device timer's zero."""
    topology_amd = _Query(BYTES, needs=_AMD)
    """The bytes of the ``cl_device_topology_amd`` union."""
    board_name_amd = _Query(TEXT, needs=_AMD)
    """The board's marketing name."""
    global_free_memory_amd = _Query(SIZES, changes=True, needs=_AMD)
    """Free memory in KiB: the total, then the largest block."""
    simd_per_compute_unit_amd = _Query(UINT, needs=_AMD)
    """How many SIMD units a compute unit has."""
    simd_width_amd = _Query(UINT, needs=_AMD)
    """How many lanes a SIMD unit has."""
    simd_instruction_width_amd = _Query(UINT, needs=_AMD)
    """How many operations one SIMD instruction holds."""
    wavefront_width_amd = _Query(UINT, needs=_AMD)
    """How many work-items run in lockstep."""
    global_mem_channels_amd = _Query(UINT, needs=_AMD)
    """How many channels global memory has."""
    global_mem_channel_banks_amd = _Query(UINT, needs=_AMD)
    """How many banks a channel has."""
    global_mem_channel_bank_width_amd = _Query(UINT, needs=_AMD)
    """The width of such a bank, in bytes."""
    local_mem_size_per_compute_unit_amd = _Query(UINT, needs=_AMD)
    """The local memory of one compute unit, in bytes."""
    local_mem_banks_amd = _Query(UINT, needs=_AMD)
    """How many banks local memory has."""
    thread_trace_supported_amd = _Query(BOOL, needs=_AMD)
    """Whether the device can trace threads."""
    gfxip_major_amd = _Query(UINT, needs=_AMD)
    """The first number of the graphics architecture."""
    gfxip_minor_amd = _Query(UINT, needs=_AMD)
    """The second number of the graphics architecture."""
    available_async_queues_amd = _Query(UINT, needs=_AMD)
    """How many hardware queues the device has."""
    preferred_work_group_size_amd = _Query(SIZE, needs=_AMD)
    """The best size for a work-group."""
    max_work_group_size_amd = _Query(SIZE, needs=_AMD)
    """The hardware's limit on a work-group."""
    preferred_constant_buffer_size_amd = _Query(SIZE, needs=_AMD)
    """How many bytes of ``constant`` data stay fast."""
    pcie_id_amd = _Query(UINT, needs=_AMD)
    """The device's PCI product number."""

"""The few facts about a device that decide the shape of a kernel."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from pyocl._core.devices import Device, quirks
from pyocl.constants import ExecutionCapability, FloatConfig

# Large enough to hide latency on every GPU, and small enough to leave registers for unrolling.
GPU_GROUP_SIZE = 256
# The most local memory that a kernel takes for each work-item. With less, groups are smaller.
LOCAL_BYTES_PER_ITEM = 128
# Long enough that starting a group costs a CPU little beside running it.
CPU_GROUP_SIZE = 4096
CPU_LOOP_LENGTH = 16384
# A kernel with more arrays than fit in this runs out of registers.
MAX_ARGUMENT_BYTES = 2048


@dataclass(frozen=True)
class Traits:
    """Device properties, read once."""

    is_cpu: bool
    """A CPU wants a contiguous chunk per work-item; anything else wants neighbours side by side."""
    compute_units: int
    group_size: int
    """Work-items per group in the library's kernels: a power of two, and 1 on a CPU."""
    wide_group_size: int
    """The same for kernels without loops, which a CPU too runs best in groups."""
    vectorises_loops: bool
    """Whether a CPU's compiler makes vectors from a loop's steps, rather than from work-items."""
    cpu_run: int
    """How many independent elements a CPU's work-group takes."""
    has_fp64: bool
    rounds_division: bool
    """Whether float32 division and square roots can be asked to round correctly, as NumPy's do."""
    has_vector_angles: bool
    """Whether ``sin``, ``cos`` and ``tan`` of vectors can be trusted."""
    local_bytes: int
    argument_bytes: int
    """What all the arguments of a generated kernel may take."""
    max_allocation: int
    max_loop_steps: int
    """The most elements that one work-item can be trusted to loop over."""
    device_fence: str
    """A statement that orders global memory among work-groups, if one is known."""
    has_warps: bool
    """Whether each 32 neighbouring work-items can exchange values without a group's barrier."""
    compute_capability: int
    """NVIDIA's number for what PTX a GPU takes, such as 90 for 9.0. For other devices, 0."""
    checks_bounds: bool
    """Whether the driver reports a kernel that runs past the end of a buffer."""
    uses_host_libraries: bool
    """Whether NumPy can work in the device's memory: a CPU's, but not a simulator's."""

    @cached_property
    def for_math(self) -> tuple[bool, ...]:
        """All that the code of an elementwise function depends on, as a key for caches."""
        return self.has_fp64, self.is_cpu, self.vectorises_loops, self.has_vector_angles

    @classmethod
    def of(cls, device: Device) -> Traits:
        driver = quirks.of(device.platform)
        most = min(device.max_work_group_size, device.max_work_item_sizes[0])
        fitting = max(1, device.local_mem_size // LOCAL_BYTES_PER_ITEM)
        widest = 1 << (min(GPU_GROUP_SIZE, most, fitting).bit_length() - 1)
        return cls(
            vectorises_loops=driver.vectorises_loops,
            cpu_run=CPU_LOOP_LENGTH if driver.vectorises_loops else min(CPU_GROUP_SIZE, most),
            is_cpu=device.is_cpu,
            compute_units=device.max_compute_units,
            group_size=1 if device.is_cpu else widest,
            wide_group_size=widest,
            has_fp64=device.has_fp64,
            rounds_division=FloatConfig.CORRECTLY_ROUNDED_DIVIDE_SQRT in device.single_fp_config,
            has_vector_angles=not driver.spoils_vector_angles,
            local_bytes=device.local_mem_size,
            argument_bytes=min(device.max_parameter_size, MAX_ARGUMENT_BYTES),
            max_allocation=device.max_mem_alloc_size,
            # Half leaves room for the loops around the one that does the work.
            max_loop_steps=quirks.loop_step_limit(device) // 2,
            device_fence=driver.device_fence,
            has_warps=driver.takes_ptx,
            compute_capability=_compute_capability(device) if driver.takes_ptx else 0,
            checks_bounds=driver.checks_bounds,
            uses_host_libraries=device.is_cpu
            and driver.keeps_mapped_memory
            and not driver.is_synchronous
            and ExecutionCapability.NATIVE_KERNEL in device.execution_capabilities,
        )


def _compute_capability(device: Device) -> int:
    if "cl_nv_device_attribute_query" not in device.extensions:
        return 0
    return 10 * device.compute_capability_major_nv + device.compute_capability_minor_nv

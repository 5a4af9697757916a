"""How a kernel's work-groups divide into sub-groups."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from pyocl._core.base import SIZE, THREE_SIZES, Info, offered, shared, whole_number, whole_numbers
from pyocl._core.devices import Device, has_version, platform_of, require_feature
from pyocl._core.kernels.geometry import Size
from pyocl._native import ffi, lib
from pyocl.errors import InvalidValue

if TYPE_CHECKING:
    from pyocl._core.kernels.kernel import Kernel


class _WithoutInput(Info[int]):
    def query(self, owner: Any) -> tuple[object, ...]:
        return (*owner._query, self.code, 0, None)


class SubGroupInfo:
    """A kernel's sub-groups on one device."""

    max_count = _WithoutInput(lib.CL_KERNEL_MAX_NUM_SUB_GROUPS, SIZE)
    """The most sub-groups in a work-group."""
    compile_count = _WithoutInput(lib.CL_KERNEL_COMPILE_NUM_SUB_GROUPS, SIZE)
    """The number of sub-groups that the kernel's source demands, or 0."""

    def __init__(self, kernel: Kernel, device: Device) -> None:
        # AMD's devices list the extension, and do not answer the query.
        has_any = has_version(platform_of(device), 2, 1) and (
            "cl_khr_subgroups" in device.extensions or offered(device, "max_num_sub_groups")
        )
        require_feature(device, has_any, "sub-groups")
        self._query = (lib.clGetKernelSubGroupInfo, shared(kernel), shared(device))
        self._most_items = kernel.work_group_info(device).size

    def max_size(self, local_size: Size) -> int:
        """The work-items in the largest sub-group of a work-group of ``local_size``."""
        return self._for_group(lib.CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, local_size)

    def count(self, local_size: Size) -> int:
        """How many sub-groups a work-group of ``local_size`` has."""
        return self._for_group(lib.CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, local_size)

    def local_size_for(self, count: int, dimensions: int = 1) -> tuple[int, ...] | None:
        """A local size that gives ``count`` whole sub-groups, or None if there is none."""
        count, dimensions = whole_number(count, "count"), whole_number(dimensions, "dimensions")
        if count < 1 or not 1 <= dimensions <= 3:
            raise InvalidValue(
                f"count must be positive and dimensions 1 to 3, not {count} and {dimensions}"
            )
        if count > self._most_items:
            return None
        code, given = lib.CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, ffi.new("size_t[]", [count])
        sizes = THREE_SIZES.fetch(*self._query, code, ffi.sizeof(given), given)
        return (math.prod(sizes), *[1] * (dimensions - 1)) if all(sizes) else None

    def _for_group(self, code: int, local_size: Size) -> int:
        sizes = whole_numbers(local_size, "local_size")
        if not 1 <= len(sizes) <= 3 or min(sizes) < 1 or math.prod(sizes) > self._most_items:
            raise InvalidValue(
                f"local_size must be 1 to 3 positive sizes with at most {self._most_items} "
                f"work-items in all, not {local_size!r}"
            )
        given = ffi.new("size_t[]", sizes)
        return SIZE.fetch(*self._query, code, ffi.sizeof(given), given)

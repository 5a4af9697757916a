"""Devices and sub-devices."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pyocl._core.base import (
    UNASKED,
    HandleState,
    Info,
    Kept,
    Kind,
    call,
    fetch_list,
    offered,
    optional_handle,
    whole_number,
    whole_numbers,
    wrap_all_created,
)
from pyocl._core.devices.device_info import DeviceInfo
from pyocl._core.devices.displays import Displayed, device_table
from pyocl._native import ffi, lib
from pyocl.constants import AffinityDomain, DeviceType, PartitionScheme
from pyocl.errors import (
    DevicePartitionFailed,
    InvalidDevicePartitionCount,
    InvalidValue,
    UnsupportedError,
)

if TYPE_CHECKING:
    from pyocl._core.devices.platform import Platform


@dataclass(eq=False, repr=False, kw_only=True)
class DeviceState(HandleState):
    parent: Device | None = UNASKED


class Device(DeviceInfo, Displayed):
    """A processor that runs kernels. `devices` lists them."""

    _kind = Kind("cl_device_id", lib.clGetDeviceInfo, lib.clRetainDevice, lib.clReleaseDevice)
    _state_type = DeviceState
    _parents = ("_parent",)

    parent: Info[Device | None] = Info(lib.CL_DEVICE_PARENT_DEVICE, optional_handle(lambda: Device))
    """The device that this sub-device was split from, or None for a whole device."""
    _parent = Kept(parent)
    _platform = Kept(DeviceInfo.platform)

    def __init__(self) -> None:
        raise TypeError("devices are not created; take one from pyocl.devices()")

    @property
    def is_gpu(self) -> bool:
        """Whether the device calls itself a GPU."""
        return DeviceType.GPU in self.type

    @property
    def is_cpu(self) -> bool:
        """Whether the device is a CPU and nothing else."""
        return DeviceType.CPU in self.type and not self.is_gpu

    @property
    def has_fp64(self) -> bool:
        """Whether kernels can use ``double``."""
        return "cl_khr_fp64" in self.extensions

    def partition_equally(self, units: int) -> list[Device]:
        """Split into as many sub-devices of ``units`` compute units as fit."""
        self._require_scheme(PartitionScheme.EQUALLY)
        units = whole_number(units, "units")
        if not 1 <= units <= self.max_compute_units:
            raise InvalidDevicePartitionCount(
                f"{self.name} has {self.max_compute_units} compute units, so a part has 1 to "
                f"{self.max_compute_units}, not {units}"
            )
        return self._partition(PartitionScheme.EQUALLY, units)

    def partition_by_counts(self, counts: Iterable[int]) -> list[Device]:
        """Split into one sub-device for each count of compute units."""
        self._require_scheme(PartitionScheme.BY_COUNTS)
        counts = whole_numbers(counts, "counts")
        most_units, most_parts = self.max_compute_units, self.partition_max_sub_devices
        if not 1 <= len(counts) <= most_parts or min(counts) < 1 or sum(counts) > most_units:
            raise InvalidDevicePartitionCount(
                f"{self.name} cannot be split into {list(counts)}: give 1 to {most_parts} "
                f"positive counts that add up to at most {most_units}"
            )
        end = lib.CL_DEVICE_PARTITION_BY_COUNTS_LIST_END
        return self._partition(PartitionScheme.BY_COUNTS, *counts, end)

    def partition_by_affinity(
        self, domain: AffinityDomain = AffinityDomain.NEXT_PARTITIONABLE
    ) -> list[Device]:
        """Split into sub-devices that each share a NUMA node or a cache."""
        self._require_scheme(PartitionScheme.BY_AFFINITY_DOMAIN)
        if domain not in list(AffinityDomain):
            raise InvalidValue(f"domain must be one pyocl.AffinityDomain, not {domain!r}")
        domains = [known for known in AffinityDomain if known in self.partition_affinity_domain]
        if domain not in domains:
            raise UnsupportedError(
                f"{self.name} cannot be split along {AffinityDomain(domain).name}; "
                f"it has {', '.join(str(known.name) for known in domains) or 'no domains'}"
            )
        return self._partition(PartitionScheme.BY_AFFINITY_DOMAIN, domain)

    def host_timer(self) -> int:
        """The host's clock as the driver reads it, in nanoseconds."""
        return self._read_timers(lib.clGetHostTimer, 1)[0]

    def device_and_host_timer(self) -> tuple[int, int]:
        """The clock of events' times and the host's clock at one moment, in nanoseconds."""
        device_time, host_time = self._read_timers(lib.clGetDeviceAndHostTimer, 2)
        return device_time, host_time

    def _read_timers(self, function: Any, count: int) -> list[int]:
        require_feature(
            self, offered(self._platform, "host_timer_resolution"), "synchronised timers"
        )
        times = ffi.new("cl_ulong[]", count)
        call(function, self, *(times + index for index in range(count)))
        return list(times)

    def _require_scheme(self, scheme: PartitionScheme) -> None:
        if scheme not in self.partition_properties:
            known = ", ".join(known.name for known in self.partition_properties)
            raise UnsupportedError(
                f"{self.name} cannot be partitioned {scheme.name}; "
                + (f"it supports {known}" if known else "it supports no partition scheme")
            )

    def _partition(self, *properties: int) -> list[Device]:
        pointers = fetch_list("cl_device_id", lib.clCreateSubDevices, self, [*properties, 0])
        if not pointers:
            raise DevicePartitionFailed(f"{self.name} gave no sub-devices; try another scheme")
        return wrap_all_created(Device, pointers)

    def _summary(self) -> str:
        part = f" ({self.max_compute_units} units of it)" if self._parent else ""
        return f"{self.name!r}{part} on {self._platform.name!r}"

    _table = device_table


def platform_of(device: Device) -> Platform:
    """The kept wrapper of its platform, which is not for users."""
    return device._platform


def lineage(device: Device) -> list[Device]:
    """The device, its parent, and so on."""
    return [device, *(lineage(device._parent) if device._parent else ())]


def require_feature(device: Device, present: object, feature: str) -> None:
    """Raise unless the device has an optional feature."""
    if not present:
        raise UnsupportedError(f"{device.name} does not support {feature}; use another device")

"""The classes of objects that calls return, for annotations and ``isinstance``.

Get the objects from those calls: the constructors are not public.
"""

from ._core.building import BuildInfo
from ._core.device_info import DevicePartition, PCIAddress
from ._core.info import Version
from ._core.kernel import WorkGroupInfo
from ._core.parameters import LocalMemory
from ._core.signature import ArgumentInfo
from ._core.sub_groups import SubGroupInfo
from ._runtime.profile_report import ProfileRecord, ProfileTotal
from .array._array import ArrayFlags
from .array._data_types import FloatInfo
from .array._inspection import NamespaceInfo
from .array._sets import UniqueAllResult, UniqueCountsResult, UniqueInverseResult

__all__ = [
    "ArgumentInfo",
    "ArrayFlags",
    "BuildInfo",
    "DevicePartition",
    "FloatInfo",
    "LocalMemory",
    "NamespaceInfo",
    "PCIAddress",
    "ProfileRecord",
    "ProfileTotal",
    "SubGroupInfo",
    "UniqueAllResult",
    "UniqueCountsResult",
    "UniqueInverseResult",
    "Version",
    "WorkGroupInfo",
]

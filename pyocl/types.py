"""The classes of objects that calls return, for annotations and ``isinstance``.

Get the objects from those calls: the constructors are not public.
"""

from pyocl._core.arguments.parameters import LocalMemory
from pyocl._core.base.info import Version
from pyocl._core.compiler.building import BuildInfo
from pyocl._core.compiler.signature import ArgumentInfo
from pyocl._core.devices.device_info import DevicePartition, PCIAddress
from pyocl._core.kernels.kernel import WorkGroupInfo
from pyocl._core.kernels.sub_groups import SubGroupInfo
from pyocl._runtime.profile_report import ProfileRecord, ProfileTotal
from pyocl.array._base.array import ArrayFlags
from pyocl.array._base.inspection import NamespaceInfo
from pyocl.array._math.data_types import FloatInfo
from pyocl.array._sorting.sets import UniqueAllResult, UniqueCountsResult, UniqueInverseResult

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

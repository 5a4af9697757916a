"""The classes of objects that calls return, for annotations and ``isinstance``.

Get the objects from those calls: the constructors are not public.
"""

from pyocl._core.arguments import LocalMemory
from pyocl._core.base import Version
from pyocl._core.compiler import ArgumentInfo, BuildInfo
from pyocl._core.devices import DevicePartition, PCIAddress
from pyocl._core.kernels import SubGroupInfo, WorkGroupInfo
from pyocl._runtime import ProfileRecord, ProfileTotal
from pyocl.array._base import ArrayFlags, NamespaceInfo
from pyocl.array._linalg import EighResult, EigResult, QRResult, SlogdetResult, SVDResult
from pyocl.array._math import FloatInfo
from pyocl.array._sorting import UniqueAllResult, UniqueCountsResult, UniqueInverseResult
from pyocl.array._utilities import NpzFile

__all__ = [
    "ArgumentInfo",
    "ArrayFlags",
    "BuildInfo",
    "DevicePartition",
    "EigResult",
    "EighResult",
    "FloatInfo",
    "LocalMemory",
    "NamespaceInfo",
    "NpzFile",
    "PCIAddress",
    "ProfileRecord",
    "ProfileTotal",
    "QRResult",
    "SVDResult",
    "SlogdetResult",
    "SubGroupInfo",
    "UniqueAllResult",
    "UniqueCountsResult",
    "UniqueInverseResult",
    "Version",
    "WorkGroupInfo",
]

"""Discovery, platforms, devices, contexts and the faults of drivers."""

from pyocl._core.devices import discovery as discovery, quirks as quirks
from pyocl._core.devices.context import (
    Context as Context,
    context_of as context_of,
    devices_of as devices_of,
    member_device as member_device,
    quirks_of as quirks_of,
    refuse_context_first as refuse_context_first,
    require_same_context as require_same_context,
)
from pyocl._core.devices.device import (
    Device as Device,
    lineage as lineage,
    platform_of as platform_of,
    require_feature as require_feature,
)
from pyocl._core.devices.device_info import (
    DevicePartition as DevicePartition,
    PCIAddress as PCIAddress,
)
from pyocl._core.devices.discovery import (
    Place as Place,
    Sort as Sort,
    parse_version as parse_version,
)
from pyocl._core.devices.linker_check import require_linker as require_linker
from pyocl._core.devices.platform import (
    Platform as Platform,
    devices as devices,
    has_version as has_version,
    platforms as platforms,
)
from pyocl._core.devices.selection import (
    DEBUG_FOLDER_VARIABLE as DEBUG_FOLDER_VARIABLE,
    select_device as select_device,
    suitable_devices as suitable_devices,
)

"""How IPython and notebooks show devices and platforms."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from pyocl._core.base import Handle
from pyocl._tables import Table, byte_size
from pyocl.constants import DeviceType
from pyocl.errors import Error

if TYPE_CHECKING:
    from pyocl._core.devices.device import Device
    from pyocl._core.devices.platform import Platform

T = TypeVar("T")
Facts = dict[str, Callable[[Any], object]]

_DEVICE_COLUMNS = ("Name", "Platform", "Type", "Units", "Memory", "fp64")
_PLATFORM_COLUMNS = ("Name", "Version", "Devices")


class Displayed:
    """An object that is shown as a table when it is a cell's result."""

    __slots__ = ()

    def _table(self) -> Table | None:
        raise NotImplementedError

    def _repr_html_(self) -> str | None:
        return self._repr_mimebundle_().get("text/html")

    # Unlike _repr_pretty_, this leaves the object on one line inside a dict or a tuple.
    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        try:
            table = self._table()
        except Error:  # released, or the driver fails: the repr is shown
            return {}
        return {"text/plain": str(table), "text/html": table.html()} if table else {}


class Listing(list[T], Displayed):
    """A list that is shown as a table while it holds only devices, or only platforms."""

    __slots__ = ()

    def _table(self) -> Table | None:
        items: list[Any] = self
        ctypes = {item._kind.ctype if isinstance(item, Handle) else None for item in items}
        if ctypes == {"cl_device_id"}:
            return _rows(items, _DEVICE_FACTS, _DEVICE_COLUMNS, numeric=(0, 4, 5))
        if ctypes == {"cl_platform_id"}:
            return _rows(items, _PLATFORM_FACTS, _PLATFORM_COLUMNS, numeric=(0,))
        return None

    # IPython prefers its own text for a list to that of the bundle.
    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        is_alone = len(getattr(printer, "stack", ())) == 1
        if is_cycle:
            printer.text("[...]")
        elif is_alone and (forms := self._repr_mimebundle_()):
            printer.text(forms["text/plain"])
        else:
            printer.pretty(list(self))


def device_table(device: Device) -> Table:
    return _facts(device, _DEVICE_FACTS)


def platform_table(platform: Platform) -> Table:
    return _facts(platform, _PLATFORM_FACTS)


def _facts(owner: Device | Platform, facts: Facts) -> Table:
    rows = [(label, _answer(ask, owner)) for label, ask in facts.items() if label != "Name"]
    return Table([row for row in rows if row[1] is not None], title=owner.name)


def _rows(
    items: list[Any], facts: Facts, columns: tuple[str, ...], numeric: tuple[int, ...]
) -> Table:
    rows = [
        [index, *(_answer(facts[label], item) for label in columns)]
        for index, item in enumerate(items)
    ]
    return Table(rows, header=["", *columns], numeric=numeric)


def _answer(ask: Callable[[Any], object], owner: object) -> object:
    try:
        answer = ask(owner)
    except Error:  # one query that fails must not hide the rest
        return "?"
    return ("yes" if answer else "no") if isinstance(answer, bool) else answer


def _type(device: Device) -> str:
    kinds = {"GPU": "GPU", "CPU": "CPU", "ACCELERATOR": "accelerator", "CUSTOM": "custom"}
    return ", ".join(word for name, word in kinds.items() if DeviceType[name] in device.type)


def _work_group(device: Device) -> str:
    sizes = " x ".join(map(str, device.max_work_item_sizes))
    return f"{device.max_work_group_size} items, within {sizes}"


_DEVICE_FACTS: Facts = {
    "Name": lambda device: device.name,
    "Platform": lambda device: device.platform.name,
    "Type": _type,
    "Part of": lambda device: device.parent and device.parent._summary(),
    "Available": lambda device: None if device.available else False,
    "Version": lambda device: device.version,
    "Driver": lambda device: device.driver_version,
    "Units": lambda device: device.max_compute_units,
    "Clock": lambda device: f"{mhz} MHz" if (mhz := device.max_clock_frequency) else None,
    "Memory": lambda device: byte_size(device.global_mem_size),
    "Largest buffer": lambda device: byte_size(device.max_mem_alloc_size),
    "Local memory": lambda device: byte_size(device.local_mem_size),
    "Largest work-group": _work_group,
    "fp64": lambda device: device.has_fp64,
    "fp16": lambda device: "cl_khr_fp16" in device.extensions,
    "Images": lambda device: device.image_support,
}


_PLATFORM_FACTS: Facts = {
    "Name": lambda platform: platform.name,
    "Vendor": lambda platform: platform.vendor,
    "Version": lambda platform: platform.version,
    "Profile": lambda platform: platform.profile,
    "Devices": lambda platform: "; ".join(each.name for each in platform.devices()) or "none",
}

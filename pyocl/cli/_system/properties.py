"""A platform's or a device's properties, as plain JSON values and as text."""

from __future__ import annotations

from enum import Enum, IntFlag
from typing import Any

from pyocl._core.base import Info, Version
from pyocl._core.devices import Platform
from pyocl._tables import byte_size

_DERIVED = ("is_gpu", "is_cpu", "has_fp64")
_IN_BYTES = ("_mem_size", "_alloc_size", "_cache_size", "_buffer_size", "_variable_size")


def names(cls: type) -> list[str]:
    """In the order of their declarations, which groups them by subject."""
    return [
        name
        for base in reversed(cls.__mro__)
        for name, member in vars(base).items()
        if (isinstance(member, Info) and not name.startswith("_")) or name in _DERIVED
    ]


def plain(value: Any) -> Any:
    if isinstance(value, IntFlag):
        bits = {member.value: name for name, member in type(value).__members__.items()}
        present = [1 << shift for shift in range(value.bit_length()) if value.value >> shift & 1]
        return [bits.get(bit, hex(bit)) for bit in present]
    if isinstance(value, Enum | Platform):
        return value.name
    if isinstance(value, Version):
        return ".".join(map(str, value))
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, frozenset):
        return sorted(value)
    if not isinstance(value, tuple):
        return value
    if hasattr(value, "_asdict"):
        return {name: plain(item) for name, item in value._asdict().items()}
    if len(value) == 2 and isinstance(value[1], Version):
        return {"name": value[0], "version": plain(value[1])}
    return [plain(item) for item in value]


def text(name: str, value: Any) -> str:
    """A `plain` value, for reading."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(text("", item) for item in value) or "none"
    if isinstance(value, dict):
        if "name" in value:
            return f"{value['name']} {value['version']}"
        return ", ".join(f"{key} {text('', item)}" for key, item in value.items())
    # An image's "buffer size" counts pixels.
    if isinstance(value, int) and value >= 1024 and name.endswith(_IN_BYTES):
        return str(value) if name.startswith("image") else f"{value} ({byte_size(value)})"
    return str(value)

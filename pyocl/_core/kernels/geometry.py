"""Checking a launch's global size, local size and offset against the kernel and the device."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pyocl._core.base import whole_numbers
from pyocl._core.compiler import stack_bytes
from pyocl._core.devices import Device
from pyocl.errors import (
    ArgumentError,
    InvalidGlobalOffset,
    InvalidGlobalWorkSize,
    InvalidWorkDimension,
    InvalidWorkGroupSize,
    OutOfResources,
)

Size = int | np.integer[Any] | Sequence[int | np.integer[Any]]

# The dimensions, then three each of offset, global size and local size.
GEOMETRY = struct.Struct("=10Q")
_OFFSET, _GLOBAL, _LOCAL = 1, 4, 7
# For the driver's own frames.
_STACK_RESERVE = 64 << 10
# The compiler may copy a function's variables for each call, and adds its own at barriers.
_INLINING_MARGIN = 8


class Range(NamedTuple):
    """The keywords of a launch that say which work-items run."""

    global_size: Size | None = None
    local_size: Size | None = None
    offset: Size | None = None
    groups: Size | None = None


class Limits(NamedTuple):
    """What one kernel allows on one device."""

    required_size: tuple[int, ...]
    """From ``reqd_work_group_size``; zeros without it."""
    group_size: int
    static_local_bytes: int
    non_uniform: bool
    """Whether the last work-group may be smaller than the others."""
    stack_bytes_per_item: int = 0
    """The private memory of a work-item, where the driver would overflow its stack with it."""


def pack_geometry(name: str, device: Device, limits: Limits, sizes: Range) -> bytes:
    global_size, local_size, offset, groups = sizes
    if (global_size is None) == (groups is None):
        raise ArgumentError(
            f"{name}(): say how many work-items to run, either with global_size= or with groups= "
            "and local_size="
        )
    if global_size is None:
        global_size = _items_in(name, limits, groups, local_size)
    whole = whole_numbers(global_size, f"{name}(): global_size")
    rank = len(whole)
    if not 1 <= rank <= 3:
        raise InvalidWorkDimension(f"{name}(): global_size has 1 to 3 dimensions, not {rank}")
    top = 2**device.address_bits
    if min(whole) < 0 or max(*whole, math.prod(whole)) >= top:
        raise InvalidGlobalWorkSize(
            f"{name}(): global size {show(whole)} must be from 0 to 2**{device.address_bits}"
        )
    start = (0,) * rank if offset is None else _same_rank(name, offset, "offset", whole)
    if not all(0 <= first < top - size for first, size in zip(start, whole, strict=True)):
        raise InvalidGlobalOffset(f"{name}(): offset {show(start)} is negative or too large")
    if local_size is not None:
        group = _same_rank(name, local_size, "local_size", whole)
    else:
        group = limits.required_size[:rank]
    if local_size is not None or any(group):
        _check_group(name, device, limits, whole, group)
    if limits.stack_bytes_per_item:
        group = _group_within_stack(name, device, limits, whole, group)
    padding = (0,) * (3 - rank)
    return GEOMETRY.pack(rank, *start, *padding, *whole, *padding, *group, *padding)


def sizes_in(geometry: bytes) -> tuple[tuple[int, ...], tuple[int, ...] | None, tuple[int, ...]]:
    """The global size, local size and offset that were packed."""
    words = GEOMETRY.unpack(geometry)
    start, whole, group = (words[at : at + words[0]] for at in (_OFFSET, _GLOBAL, _LOCAL))
    return whole, group if any(group) else None, start


def show(size: Sequence[int]) -> str:
    return str(size[0] if len(size) == 1 else tuple(size))


def _items_in(name: str, limits: Limits, groups: Any, local_size: Size | None) -> tuple[int, ...]:
    """The global size of so many work-groups."""
    counts = whole_numbers(groups, f"{name}(): groups")
    if local_size is not None:
        group = whole_numbers(local_size, f"{name}(): local_size")
    elif any(limits.required_size):
        group = limits.required_size[: len(counts)]
    else:
        raise ArgumentError(f"{name}(): groups= needs the size of each; pass local_size= too")
    if len(group) != len(counts):
        raise InvalidWorkDimension(
            f"{name}(): local_size {show(group)} and groups {show(counts)} must have the same "
            "number of dimensions"
        )
    return tuple(count * size for count, size in zip(counts, group, strict=True))


def _same_rank(name: str, size: Size, role: str, whole: tuple[int, ...]) -> tuple[int, ...]:
    numbers = whole_numbers(size, f"{name}(): {role}")
    if len(numbers) != len(whole):
        raise InvalidWorkDimension(
            f"{name}(): {role} {show(numbers)} and global_size {show(whole)} must have the "
            "same number of dimensions"
        )
    return numbers


def _group_within_stack(
    name: str, device: Device, limits: Limits, whole: tuple[int, ...], group: tuple[int, ...]
) -> tuple[int, ...]:
    """Check a local size, or choose one if the driver's own choice could be too large."""
    each, stack = limits.stack_bytes_per_item, stack_bytes()
    most = (stack - _STACK_RESERVE) // each
    if max(math.prod(group), 1) > most:
        fix = f"use a local size of at most {most}, or " if most else ""
        raise OutOfResources(
            f"{name}() needs {each} bytes of private memory per work-item, and a work-group on "
            f"{device.name} has a stack of {stack}; {fix}move its large arrays to global memory"
        )
    room = max(most // _INLINING_MARGIN, 1)
    if any(group) or room >= min(math.prod(whole), device.max_work_group_size):
        return group
    chosen = []
    for size, top in zip(whole, device.max_work_item_sizes, strict=False):
        chosen.append(next(step for step in range(min(room, top), 0, -1) if size % step == 0))
        room //= chosen[-1]
    return tuple(chosen)


def _check_group(
    name: str, device: Device, limits: Limits, whole: tuple[int, ...], group: tuple[int, ...]
) -> None:
    def refuse(reason: str) -> InvalidWorkGroupSize:
        return InvalidWorkGroupSize(f"{name}(): {reason}")

    if min(group) < 1:
        raise refuse(f"local size {show(group)} must be positive; None lets the driver choose")
    if any(limits.required_size) and (*group, 1, 1)[:3] != limits.required_size:
        raise refuse(
            f"the kernel requires local size {limits.required_size}, not {show(group)}; "
            "leave local_size out, and give global_size as many dimensions"
        )
    # The kernel's own limit only explains a failure: some drivers understate it. AMD's is above
    # the device's if the kernel asks for that, since the device reports only its preferred size.
    most = max(device.max_work_group_size, limits.group_size)
    if math.prod(group) > most:
        raise refuse(
            f"local size {show(group)} makes {math.prod(group)} work-items, and {device.name} "
            f"allows {most}; use a smaller one"
        )
    if any(size > top for size, top in zip(group, device.max_work_item_sizes, strict=False)):
        raise refuse(
            f"local size {show(group)} is past {device.name}'s limits of "
            f"{device.max_work_item_sizes}; use a smaller one"
        )
    rounded = tuple(-(-size // step) * step for size, step in zip(whole, group, strict=True))
    if rounded != whole and not limits.non_uniform:
        raise refuse(
            f"global size {show(whole)} is not a multiple of local size {show(group)}; "
            f"use {show(rounded)} and guard the kernel"
        )

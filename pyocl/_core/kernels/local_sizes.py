"""The local sizes that are worth timing, and safe to run, when the caller names none."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pyocl._core.arguments import LocalMemory, LocalParameter, PointerParameter
from pyocl._core.compiler import linked_text
from pyocl._core.kernels.geometry import Limits
from pyocl._core.kernels.snapshots import part_of
from pyocl.errors import ArgumentError

if TYPE_CHECKING:
    from pyocl._core.devices import Device
    from pyocl._core.kernels.plan import Plan

Group = tuple[int, ...]

# By rank, likeliest first. Few, because a CPU driver may compile the kernel again for each.
_FOR_GPUS: dict[int, list[Group]] = {
    1: [(256,), (128,), (64,), (512,), (1024,), (32,)],
    2: [(32, 8), (16, 16), (64, 4), (256, 1), (32, 4), (8, 32), (8, 8), (32, 32), (2, 128)],
    3: [(32, 4, 2), (64, 4, 1), (8, 8, 4), (256, 1, 1), (16, 4, 4), (32, 4, 1), (2, 4, 32)],
}
_FOR_CPUS: dict[int, list[Group]] = {
    1: [(256,), (4096,), (1024,), (64,), (16,), (4,)],
    2: [(256, 4), (64, 64), (16, 16), (1, 256), (4096, 1), (8, 128), (4, 16), (64, 4)],
    3: [(256, 4, 1), (64, 8, 8), (8, 8, 8), (256, 16, 1), (16, 4, 1), (4, 4, 64), (1, 1, 256)],
}
# A driver may count a few bytes for a kernel without local arrays, and a scalar fits any group.
_LOCAL_SLACK_BYTES = 8


def default_sizes(
    plan: Plan, device: Device, arguments: Sequence[object], whole: Group, known: Group | None
) -> list[Group | None]:
    """``known`` is a size that the caller launches with. None stands for the driver's choice."""
    limits = plan.limits[device]
    if any(limits.required_size):
        return [known or limits.required_size[: len(whole)]]
    _refuse_local_arrays(plan, limits)
    pairs = zip(plan.parameters, arguments, strict=True)
    fixed = [(each.info.name, value) for each, value in pairs if isinstance(value, LocalMemory)]
    if fixed and known is None:
        name, value = fixed[0]
        raise ArgumentError(
            f"{plan.name}(): {name!r} is {value!r}, and nothing tells which local sizes overrun "
            "that; pass a function of the size, such as `lambda size: pyocl.local(size)`, or the "
            "local_size= that it is for, or candidates="
        )
    ceiling = known if fixed and known else device.max_work_item_sizes
    # Work-items that share memory usually halve their number step by step.
    shares_memory = any(isinstance(each, LocalParameter) for each in plan.parameters)
    lengths = [
        [
            length
            for length in range(1, min(size, most, limits.group_size) + 1)
            if (limits.non_uniform or not size % length)
            and not (shares_memory and length & length - 1)
        ]
        or [1]
        for size, most in zip(whole, ceiling, strict=False)
    ]
    targets = (_FOR_CPUS if device.is_cpu else _FOR_GPUS)[len(whole)]
    groups = [_nearest(target, lengths, limits.group_size) for target in targets]
    sizes: list[Group | None] = [known] if known else []
    most_groups = _most_groups(plan, arguments, whole, known)
    if not (shares_memory or any(map(callable, arguments))) and math.prod(whole) <= most_groups:
        sizes.append(None)
    sizes += [group for group in groups if _count(whole, group) <= most_groups]
    if not sizes:
        raise ArgumentError(
            f"{plan.name}() may write a result per work-group, and an output of {most_groups} "
            "elements is too short for that; pass a function of the local size that makes the "
            "output, or list the sizes that are safe in candidates="
        )
    return list(dict.fromkeys(sizes))


def _refuse_local_arrays(plan: Plan, limits: Limits) -> None:
    # One driver counts an element for each `local` argument that has not been set.
    elements = sum(each.step for each in plan.parameters if isinstance(each, LocalParameter))
    if limits.static_local_bytes > _LOCAL_SLACK_BYTES + elements:
        raise ArgumentError(
            f"{plan.name}() declares {limits.static_local_bytes} bytes of `local` arrays, and "
            "nothing tells which local sizes they suit; list those in candidates="
        )


def _nearest(target: Group, lengths: list[list[int]], most: int) -> Group:
    """A group like ``target`` with allowed ``lengths``. What one axis lacks, the next makes up."""
    group: list[int] = []
    for axis, allowed in enumerate(lengths, 1):
        taken = math.prod(group)
        wanted = math.prod(target[:axis]) / taken
        fitting = [length for length in allowed if length * taken <= most]
        group.append(min((abs(math.log(each / wanted)), each) for each in fitting)[1])
    return tuple(group)


def _count(whole: Group, group: Group) -> int:
    return math.prod(-(-size // length) for size, length in zip(whole, group, strict=True))


def _most_groups(
    plan: Plan, arguments: Sequence[object], whole: Group, known: Group | None
) -> float:
    """How many work-groups there is room for, if a short output holds a result for each."""
    source = linked_text(plan.program)
    if source and "get_group_id" not in source:
        return math.inf
    lengths = [
        part.nbytes // max(each.ctype.size, 1)
        for each, value in zip(plan.parameters, arguments, strict=True)
        if isinstance(each, PointerParameter) and not each.only_reads and (part := part_of(value))
    ]
    if known and any(_count(whole, known) <= length < math.prod(whole) for length in lengths):
        return _count(whole, known)  # each group may write several
    # A single element is a total or a flag.
    return min((length for length in lengths if length > 1), default=math.inf)

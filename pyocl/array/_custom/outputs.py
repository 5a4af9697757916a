"""Storing several results with one kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyocl._engines.base import Node, View, converted
from pyocl._engines.elementwise import assign, kernel_storing_all
from pyocl.array._base import Array, view_of
from pyocl.errors import InvalidValue


def listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, (tuple, list)) else (value,)


def outputs_of(function: str, out: Any, count: int) -> Sequence[Array | None]:
    """Return what ``out=`` gives for each of ``count`` results."""
    if out is None:
        return (None,) * count
    outputs = listed(out)
    if len(outputs) != count:
        raise InvalidValue(
            f"{function} has {count} results, but 'out' has {len(outputs)}; "
            "pass a tuple with an array, or None, for each"
        )
    views = [view_of(each) for each in outputs if isinstance(each, Array)]
    if any(view.coincides(other) for at, view in enumerate(views) for other in views[:at]):
        raise InvalidValue(f"{function}: 'out' has the same array twice; pass one for each result")
    return outputs


def store(nodes: Sequence[Node], operands: Sequence[Any], targets: Sequence[View]) -> None:
    """Store each node in its target. Targets that overlap each other are written in order."""
    direct: list[View] = []
    late: list[tuple[View, View]] = []
    for target in targets:
        if late or any(map(target.may_overlap, direct)):
            # One kernel's stores to the same element would race.
            late.append((target, View.empty(target.stream, target.dtype, target.shape)))
        else:
            direct.append(target)
    values = (converted(node, target.dtype) for node, target in zip(nodes, targets, strict=True))
    kernel_storing_all(len(operands), *values)(*operands, *direct, *(spare for _, spare in late))
    for target, spare in late:
        assign(target, spare)

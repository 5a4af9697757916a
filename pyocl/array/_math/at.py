"""``ufunc.at``: an operation in place, once for each time that an index names an element."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from pyocl._dtypes import DType
from pyocl._engines.base import View, added, converted, element, formula
from pyocl._engines.elementwise import Step, copied
from pyocl._engines.sort import Update
from pyocl.array._base import as_view, check_cast, check_same_queue, writable
from pyocl.array._indexing import any_selection, unrepeated
from pyocl.array._math.operation import Operation, broadcast_shape
from pyocl.errors import InvalidValue

_SELECTING = ("maximum", "minimum", "fmax", "fmin")
# The kinds of dtype for which two operands can be merged into one. A product of floats could
# overflow on the way.
_MERGED_KINDS = {
    **dict.fromkeys(("add", "subtract"), "biufc"),
    **dict.fromkeys(_SELECTING, "biuf"),
    **dict.fromkeys(("multiply", "bitwise_and", "bitwise_or", "bitwise_xor"), "biu"),
    **dict.fromkeys(("logical_and", "logical_or", "logical_xor"), "b"),
}


def apply_at(ufunc: Operation, inputs: int, a: object, indices: object, b: Any) -> None:
    """Apply a ufunc to ``a[indices]`` and any other operand. An error leaves ``a`` as it was."""
    function = f"{ufunc.__name__}.at"
    if (b is None) != (inputs == 1):
        raise InvalidValue(f"{function} takes {'no' if inputs == 1 else 'a'} second operand, 'b'")
    target = writable(function, "a", a)
    stream = target.stream
    # As in NumPy, a Python number is not weak here.
    others = [] if b is None else [as_view(function, b, stream)]
    for other in others:
        check_same_queue(function, a=target, b=other)
    step = ufunc._resolve([each.dtype for each in (target, *others)], stream)
    check_cast(step.result, target.dtype)
    chosen = any_selection(target, indices)
    shape = chosen.table.shape
    values = _operand(function, others[0], step.inputs[1], shape) if others else None
    chosen.update(_update(step, target.dtype), values, target)


def _operand(function: str, view: View, dtype: DType, shape: tuple[int, ...]) -> View:
    if view.shape != shape and broadcast_shape(function, [view.shape, shape]) != shape:
        raise InvalidValue(
            f"{function}: 'b' has shape {view.shape}, but a[indices] {shape}; "
            "give one value, or one for each chosen element"
        )
    return (view if view.dtype == dtype else copied(unrepeated(view), dtype)).broadcast(shape)


@lru_cache(256)
def _update(step: Step, dtype: DType) -> Update:
    others = [element(1, each) for each in step.inputs[1:]]
    updated = converted(step.node([element(0, dtype), *others]), dtype)
    if not _can_merge(step, dtype):
        return Update(updated)
    a, b = element(0, step.result), element(1, step.result)
    if step.name not in ("add", "subtract"):
        return Update(updated, step.node([a, b]))
    total = formula(added("a", "b", step.result), step.result, a=a, b=b)
    return Update(updated, total, dtype.kind in "iu" and dtype.itemsize >= 4)


def _can_merge(step: Step, dtype: DType) -> bool:
    """Whether merged operands give the same but for rounding, with results stored as ``dtype``."""
    result = step.result
    if result.kind not in _MERGED_KINDS.get(step.name, "") or {*step.inputs} != {result}:
        return False
    if dtype.kind in "iu" and step.name not in _SELECTING:
        return result.kind in "iu"
    return dtype.char != "e" and (result == dtype or result.kind == dtype.kind in "fc")

"""Find an operator that leaves ``out`` unwritten, which a solver would take for its product."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pyocl.array import Array
from pyocl.array._base.array import view_of
from pyocl.errors import InvalidValue

# Finite, since `0 * out + product` is a fair way to write. So large that it absorbs what
# `out += product` adds, and that no product equals it by chance.
_MARKERS = {"f": -1.2345678e37, "d": -1.2345678e307}


class WritesAll:
    """Marks the library's operators, which need no check or make their own."""


def apply_of(operator: Any, local_part: Callable[[Any], Any]) -> Callable[..., None]:
    """Return the operator's ``apply``, with a check if it is a user's."""
    apply: Callable[..., None] = operator.apply
    is_trusted = isinstance(operator, WritesAll) or hasattr(operator, "_bind_product")
    return apply if is_trusted else CheckedApply(apply, local_part)


class CheckedApply:
    """An operator's ``apply``, whose first call waits to see that all of ``out`` is overwritten."""

    def __init__(self, apply: Callable[..., object], local_part: Callable[[Any], Any]) -> None:
        self._apply, self._local_part, self._has_passed = apply, local_part, False

    def __call__(self, x: Any, *, out: Any) -> None:
        if self._has_passed or not _can_mark(target := self._local_part(out), self._local_part(x)):
            self._apply(x, out=out)
            return
        marker = target.dtype.type(_MARKERS[target.dtype.char.lower()])
        target[...] = marker
        self._apply(x, out=out)
        if count := int((target.real == marker.real).sum()):
            first = int(np.argmax(target.get().real == marker.real))
            name = "out" if target is out else "out.local"
            raise InvalidValue(
                f"an operator did not overwrite {count:,} of the {target.size:,} elements of "
                f"'out', the first at index {first}; store the whole product with "
                f"`{name}[...] = product`, since `out = product` only binds a name, and "
                f"`{name} += product` adds to what was there"
            )
        self._has_passed = True


def _can_mark(out: object, x: object) -> bool:
    """Solvers always pass two separate device vectors, but a direct call may not."""
    return (
        isinstance(out, Array)
        and isinstance(x, Array)
        and out.dtype.char in "fdFD"
        and view_of(out).block is not view_of(x).block
    )

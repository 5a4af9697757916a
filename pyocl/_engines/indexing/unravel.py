"""From positions in C order to the indices along one axis."""

from __future__ import annotations

from pyocl._dtypes import canonical
from pyocl._engines.base import Expression, View, element, formula, scalar
from pyocl._engines.elementwise import evaluated

_INT64 = canonical("int64")
# Division in 32 bits is several times faster.
_INDEX = formula(
    "(at | period | side) >> 32 ? at / period % side : (uint)at / (uint)period % (uint)side",
    _INT64,
    at=element(0, _INT64),
    period=scalar(1, _INT64),
    side=scalar(2, _INT64),
)


def unravelled(positions: View, period: int, side: int, target: View | None = None) -> View:
    """Return ``positions // period % side``, in ``target`` if that is given."""
    operands = (positions, period, side)
    return evaluated(Expression(_INDEX, operands, positions.shape, positions.stream), target)

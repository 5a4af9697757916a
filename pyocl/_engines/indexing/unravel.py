"""From positions in C order to the indices along one axis."""

from __future__ import annotations

from functools import cache

import numpy as np

from pyocl._dtypes import canonical
from pyocl._engines.elementwise.elementwise import Elementwise
from pyocl._engines.elementwise.traversal import Parameter, Role

_INT64 = canonical(np.int64)


@cache
def unravelling() -> Elementwise:
    """Return the engine for ``along = position // period % side``."""
    parameters = [
        Parameter(Role.WRITE, "along", _INT64),
        Parameter(Role.READ, "position", _INT64),
        Parameter(Role.SCALAR, "period", _INT64),
        Parameter(Role.SCALAR, "side", _INT64),
    ]
    # Division in 32 bits is several times faster.
    narrow = "(uint)position / (uint)period % (uint)side"
    body = f"along = (position | period | side) >> 32 ? position / period % side : {narrow}"
    return Elementwise(parameters, body)

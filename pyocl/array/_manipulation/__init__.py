"""Reshaping, joining and padding."""

from pyocl.array._manipulation import shapes as shapes
from pyocl.array._manipulation.joining import (
    concat as concat,
    roll as roll,
    stack as stack,
    tile as tile,
)
from pyocl.array._manipulation.shapes import (
    broadcast_arrays as broadcast_arrays,
    broadcast_to as broadcast_to,
    diagonal as diagonal,
    expand_dims as expand_dims,
    flip as flip,
    moveaxis as moveaxis,
    ndim as ndim,
)

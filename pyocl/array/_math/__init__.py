"""Ufuncs, dtypes, cumulative operations and products."""

from pyocl.array._math import (
    composite as composite,
    data_types as data_types,
    functions as functions,
    products as products,
)
from pyocl.array._math.composite import where as where
from pyocl.array._math.cumulative import scanned as scanned
from pyocl.array._math.data_types import FloatInfo as FloatInfo
from pyocl.array._math.functions import floor as floor, pow as pow
from pyocl.array._math.operation import (
    Operand as Operand,
    apply_known as apply_known,
    broadcast_shape as broadcast_shape,
    cast_into as cast_into,
    is_number as is_number,
    kind_of as kind_of,
    masked as masked,
    nan_replaced as nan_replaced,
    stretched as stretched,
)

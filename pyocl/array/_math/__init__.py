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
    Kind as Kind,
    Lengthy as Lengthy,
    Operand as Operand,
    Operation as Operation,
    cast_into as cast_into,
    common_dtype as common_dtype,
    masked as masked,
    nan_replaced as nan_replaced,
    stretched as stretched,
    without_options as without_options,
)
from pyocl.array._math.ufuncs import Binary as Binary, Unary as Unary

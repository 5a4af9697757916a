"""Making arrays."""

from pyocl.array._creation.basic import (
    empty as empty,
    full_like as full_like,
    ones as ones,
    zeros as zeros,
)
from pyocl.array._creation.conversion import asarray as asarray, asnumpy as asnumpy
from pyocl.array._creation.index_arrays import as_integers as as_integers, in_range as in_range
from pyocl.array._creation.matrices import eye as eye, tril as tril, triu as triu
from pyocl.array._creation.ranges import arange as arange

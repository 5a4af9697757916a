"""Arrays in device memory. An operation agrees with NumPy or raises."""

from pyocl.array._array import Array
from pyocl.array._creation import asarray, empty, zeros

__all__ = ["Array", "asarray", "empty", "zeros"]

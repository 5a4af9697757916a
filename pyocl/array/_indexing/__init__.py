"""Subscripts, and the functions that pick or overwrite elements."""

from pyocl.array._indexing.routines import (
    copyto as copyto,
    nonzero as nonzero,
    take_along_axis as take_along_axis,
)
from pyocl.array._indexing.selection import unrepeated as unrepeated

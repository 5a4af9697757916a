"""Subscripts, and the functions that pick or overwrite elements."""

from pyocl.array._indexing.routines import (
    copyto as copyto,
    nonzero as nonzero,
    put_along_axis as put_along_axis,
    take as take,
    take_along_axis as take_along_axis,
)
from pyocl.array._indexing.selection import any_selection as any_selection, unrepeated as unrepeated

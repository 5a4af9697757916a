"""Subscripts, and the functions that pick or overwrite elements."""

from pyocl.array._indexing.compaction import nonzero as nonzero
from pyocl.array._indexing.inserting import copyto as copyto
from pyocl.array._indexing.selection import unrepeated as unrepeated

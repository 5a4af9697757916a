"""Compressed rows on the device, which the sparse algebra and the preconditioners work on."""

from __future__ import annotations

from typing import NamedTuple

from pyocl.array._base import Array
from pyocl.sparse._formats.host import HostCSR


class Rows(NamedTuple):
    """Contiguous arrays on one queue. A row's columns ascend, and none occurs twice."""

    data: Array
    indices: Array
    indptr: Array
    """Of the dtype of ``indices``, which is `index_dtype`'s."""
    shape: tuple[int, int]

    def has_pattern_of(self, other: Rows) -> bool:
        """Wait, and compare with rows of the same shape."""
        if self.data.size != other.data.size:
            return False
        return bool((self.indptr == other.indptr).all() & (self.indices == other.indices).all())

    def to_host(self) -> HostCSR:
        """Wait, and return a copy."""
        return HostCSR(self.data.get(), self.indices.get(), self.indptr.get(), self.shape)

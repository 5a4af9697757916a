"""Which rows each rank holds."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import accumulate

import numpy as np

from pyocl._core.base import whole_number, whole_numbers
from pyocl.errors import InvalidValue


class Partition:
    """Consecutive blocks of rows, one for each rank in order. ``counts`` may be uneven or zero."""

    __slots__ = ("_counts", "_offsets")

    def __init__(self, counts: Iterable[int]) -> None:
        self._counts = whole_numbers(counts, "Partition(): 'counts'")
        if not self._counts or min(self._counts) < 0:
            raise InvalidValue(
                f"Partition(): 'counts' is {list(self._counts)}; give each rank 0 or more rows"
            )
        self._offsets = tuple(accumulate(self._counts, initial=0))

    @classmethod
    def even(cls, size: int, ranks: int, *, block_size: int = 1) -> Partition:
        """Split ``size`` rows as evenly as whole blocks allow. The first ranks get the extra."""
        size, ranks = whole_number(size, "even(): 'size'"), whole_number(ranks, "even(): 'ranks'")
        block_size = whole_number(block_size, "even(): 'block_size'")
        if size < 0 or ranks < 1 or block_size < 1 or size % block_size:
            raise InvalidValue(
                f"even(): cannot split {size} rows over {ranks} ranks in blocks of {block_size}; "
                "give at least one rank, and 0 or more whole blocks"
            )
        each, extra = divmod(size // block_size, ranks)
        return cls([(each + (rank < extra)) * block_size for rank in range(ranks)])

    @property
    def counts(self) -> tuple[int, ...]:
        """How many rows each rank holds."""
        return self._counts

    @property
    def offsets(self) -> tuple[int, ...]:
        """Each rank's first row, and then the number of all rows."""
        return self._offsets

    @property
    def size(self) -> int:
        """The number of rows over all ranks."""
        return self._offsets[-1]

    def rows(self, rank: int) -> slice:
        """The rows of ``rank``, as a slice of the whole vector or matrix."""
        rank = whole_number(rank, "rows(): 'rank'")
        if not 0 <= rank < len(self._counts):
            raise InvalidValue(f"rows(): 'rank' must be 0 to {len(self._counts) - 1}, not {rank}")
        return slice(self._offsets[rank], self._offsets[rank + 1])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Partition):
            return NotImplemented
        return self is other or self._counts == other._counts

    def __hash__(self) -> int:
        return hash(self._counts)

    def __repr__(self) -> str:
        counts = np.array2string(
            np.array(self._counts), 999, separator=", ", threshold=16, formatter={"int": str}
        )
        return f"Partition({counts})"

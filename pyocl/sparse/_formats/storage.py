"""What a matrix shares with its transposes: the stored entries, and a transposed copy of them."""

from __future__ import annotations

import threading
from collections import defaultdict
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._core.base import to_completion
from pyocl._dtypes import DType
from pyocl._engines.base import View, real_part
from pyocl._engines.elementwise import assign, copied, dense
from pyocl._engines.indexing import gathered
from pyocl._runtime import Stream
from pyocl.array._base import Array, array_of, from_host, narrowed, view_of
from pyocl.errors import ArgumentError, InvalidValue, OutOfMemory, UnsupportedError
from pyocl.sparse._formats import choice as _choice
from pyocl.sparse._formats.csr import CSR
from pyocl.sparse._formats.format import Format, Product, index_dtype
from pyocl.sparse._formats.host import HostCSR
from pyocl.sparse._formats.rows import Rows
from pyocl.sparse._formats.strips import MAX_GROWTH
from pyocl.sparse._formats.transpose import transposed_rows

Products = dict[tuple[DType, int, bool], Product]
"""By a variant's ``vector``, ``width`` and ``has_pitch``."""


class Storage:
    """Keeps the transposed copy's values in step with the matrix's."""

    def __init__(
        self,
        source: HostCSR | Rows | Format,
        stream: Stream,
        format: str | None,
        block_size: int | None,
        *,
        was_reordered: bool,
        defers: bool = False,
    ) -> None:
        """``source`` is canonical and has the matrix's dtype. It is neither changed nor kept.

        Of `Rows` the pattern may be kept, and a format is taken as it is. With ``defers`` so are
        rows, which get their format when `plain` is first called.
        """
        if isinstance(source, HostCSR):
            source = _choice.build(
                rows_from_host(source, stream), format, block_size, source.block_hint
            )
        elif isinstance(source, Rows):
            source = _for_kernels(source)
            if not defers:
                source = _choice.build(source, format, block_size)
            if isinstance(source, CSR):
                source = source.astype(source.dtype)  # `set_values` must not reach the caller's
        self._source = source
        self.stream, self.shape = stream, source.shape
        self.dtype: DType = source.data.dtype if isinstance(source, Rows) else source.dtype
        self.nnz = source.data.size if isinstance(source, Rows) else source.nnz
        self.request = (format, block_size)
        """What the user asked for, where None leaves the choice to us."""
        self.was_reordered = was_reordered
        """Whether the values were given in another order than the canonical one."""
        self.products: dict[tuple[bool, bool], Products] = defaultdict(dict)
        """By whether they transpose and conjugate."""
        self.facts: dict[bool, set[str]] = defaultdict(set)
        """What others have found out about the current values, by whether they transposed."""
        self._transposed: tuple[Format, View] | None = None
        self._lock = threading.Lock()

    @property
    def has_format(self) -> bool:
        return isinstance(self._source, Format)

    @property
    def has_transposed_copy(self) -> bool:
        return self._transposed is not None

    def plain(self) -> Format:
        """Return the matrix in its format. Choosing and building that waits."""
        if isinstance(self._source, Rows):
            with self._lock:
                if isinstance(self._source, Rows):
                    self._source = _choice.build(self._source, *self.request)
        return self._source

    @property
    def nbytes(self) -> int:
        return self.plain().nbytes + sum(part.nbytes for part in self._transposed or ())

    @cached_property
    def pattern(self) -> HostCSR:
        """The rows without their values, kept on the host for those who compare with them."""
        return self.rows(False).to_host()._replace(data=np.empty(0))

    def transposed(self) -> Format:
        """Return the transposed copy. Scattering from the rows instead would need atomics."""
        with self._lock:
            if self._transposed is None:
                check_row_count(self.shape[1], self.stream)
                rows, order = transposed_rows(self.rows(False))
                rows = _for_kernels(rows)
                try:
                    copy = _choice.build(rows, *self.request)
                except (InvalidValue, UnsupportedError):
                    # A format that suits the rows may not suit the columns.
                    copy = _choice.build(rows, None, None)
                self._transposed = copy, dense(view_of(order), copy.index)
            return self._transposed[0]

    def rows(self, is_transposed: bool) -> Rows:
        """Return the rows of the matrix or its transpose, in arrays that may be the stored ones."""
        if not is_transposed:
            source = self._source
            return source if isinstance(source, Rows) else source.rows()
        if self._transposed is not None:
            return self._transposed[0].rows()
        check_row_count(self.shape[1], self.stream)
        return transposed_rows(self.rows(False))[0]

    def astype(self, dtype: DType) -> Storage:
        """Return a copy with real values converted to any dtype, or complex ones to a complex."""
        plain = self.plain()
        source: Rows | Format | None = (
            plain.astype(dtype) if dtype.kind == plain.dtype.kind else None
        )
        if not isinstance(source, Format) or source.nbytes > MAX_GROWTH * source.csr_nbytes:
            rows = plain.rows()
            source = rows._replace(data=array_of(dense(view_of(rows.data), dtype)))
        return Storage(source, plain.stream, *self.request, was_reordered=self.was_reordered)

    def set_values(self, values: View) -> None:
        """Enqueue a copy of contiguous values in canonical order."""
        if not values.size:
            return
        with self._lock:
            own = self._source
            write = partial(assign, view_of(own.data)) if isinstance(own, Rows) else own.set_values
            updates = [(write, values)]
            if self._transposed is not None:
                copy, places = self._transposed
                updates.append((copy.set_values, gathered(values, places)))
            try:
                to_completion(lambda: [write(new) for write, new in updates])
            finally:
                self.facts = defaultdict(set)  # a search under way keeps the old ones


def rows_from_host(host: HostCSR, stream: Stream) -> Rows:
    index = index_dtype(*host.shape, len(host.data))
    indices, indptr = (from_host(part.astype(index, copy=False), stream) for part in host[1:3])
    return Rows(from_host(host.data, stream), indices, indptr, host.shape)


def _for_kernels(rows: Rows) -> Rows:
    """Return arrays that start their blocks, with indices no wider than they need be."""

    def at_start(array: Array, dtype: DType) -> Array:
        view = view_of(array)
        return array_of(copied(view, dtype) if view.offset else dense(view, dtype))

    index = index_dtype(*rows.shape, rows.data.size)
    indices, indptr = at_start(rows.indices, index), at_start(rows.indptr, index)
    return Rows(at_start(rows.data, rows.data.dtype), indices, indptr, rows.shape)


def check_row_count(rows: int, stream: Stream) -> None:
    """Refuse an impossible shape before the host allocates its row pointers."""
    limit = stream.traits.max_allocation
    if (rows + 1) * index_dtype(rows).itemsize > limit:
        raise OutOfMemory(
            f"a matrix of {rows:,} rows needs more than the {limit:,} bytes that the device "
            "allows for one array"
        )


def converted_values(role: str, values: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """Return host numbers in ``dtype``, unless that loses more than precision."""
    if values.dtype.kind not in ("biufc" if dtype.kind == "c" else "biuf"):
        kind = "numbers" if dtype.kind == "c" else f"real numbers to become {dtype}"
        raise ArgumentError(f"{role} must hold {kind}, not {values.dtype}")
    if values.dtype.kind != "c":
        values = narrowed(role, values, real_part(dtype))
    return narrowed(role, values, dtype)

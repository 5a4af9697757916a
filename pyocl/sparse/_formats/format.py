"""What a storage format provides, and what all formats' kernels share."""

from __future__ import annotations

import abc
import copy
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pyocl._dtypes import DType, c_name
from pyocl._engines.base import Function, Kernels, KernelSpec, View, defines, real_part
from pyocl._engines.elementwise import copied
from pyocl._runtime import Traits
from pyocl.array._base import view_of
from pyocl.sparse._formats.rows import Rows

# Leaves room for a work-group to step past the last entry or row.
MAX_INT32_INDEX = 2**31 - 2**16

Product = Callable[..., Callable[[], None]]
"""Takes ``product.cl``'s ``OPERANDS``, and returns what enqueues ``y = alpha * A @ x + beta * y``.

``x`` and ``y`` do not overlap, and there is at least one row.
"""


class Variant(NamedTuple):
    """What a product's kernel is specialised for."""

    vector: DType
    """The dtype of ``x`` and ``y``: the matrix's, or the complex one of the same precision."""
    width: int = 1
    """How many neighbouring columns of ``x`` and ``y`` are taken at once."""
    conjugate: bool = False
    """Whether the matrix's values are conjugated as they are read."""
    has_pitch: bool = False
    """Whether ``x`` and ``y`` have several columns, taken at once or not."""

    @property
    def sum_bytes(self) -> int:
        """The size of a ``Sum``, which is at most 64."""
        return self.vector.itemsize * (4 if self.width == 3 else self.width)


class RowProduct(NamedTuple):
    """An element of ``A @ x``, for another kernel to compute on its way."""

    function: Function
    """It takes the row's index, and a pointer to each array, whose names end in an underscore."""
    arrays: tuple[View, ...]


class Format(abc.ABC):
    """A matrix in device memory.

    It is built from `Rows` whose arrays start their blocks. It may keep them, and of those it
    changes only ``data``.
    """

    name: ClassVar[str]
    spec: ClassVar[KernelSpec]
    block_size: int | None = None
    _arrays: tuple[View, ...]
    """The kernels' ``MATRIX``, with the values last."""
    _tables: tuple[View, ...]
    """Whatever else is kept on the device."""

    def __init__(self, rows: Rows) -> None:
        self.stream = view_of(rows.data).stream
        self.shape = rows.shape
        self.dtype: DType = rows.data.dtype
        self.index: DType = rows.indices.dtype
        self.nnz = rows.data.size

    @property
    def csr_nbytes(self) -> int:
        """The size of the three arrays, of which a format may take 1.5 times."""
        indices = self.nnz + self.shape[0] + 1
        return self.nnz * self.dtype.itemsize + indices * self.index.itemsize

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (*self._arrays, *self._tables))

    def astype(self, dtype: DType) -> Format:
        """Return a copy in any precision of the same kind, which shares all but the values."""
        return self.mapped(lambda values: copied(values, dtype))

    def mapped(self, function: Callable[[View], View]) -> Format:
        """The same with new values from the stored ones. Zeros, which may be padding, must stay."""
        other, values = copy.copy(self), function(self._arrays[-1])
        other.dtype, other._arrays = values.dtype, (*self._arrays[:-1], values)
        return other

    @abc.abstractmethod
    def product(self, variant: Variant) -> Product:
        """Build a product, which the caller keeps."""

    def row_product(self, x: View) -> RowProduct | None:
        """Return the product with a contiguous vector by rows, if that is faster than a launch."""
        return None

    @abc.abstractmethod
    def rows(self) -> Rows:
        """Return the pattern with the current values, in arrays that may be this format's own."""

    @abc.abstractmethod
    def set_values(self, values: View) -> None:
        """Enqueue a copy, in place, of ``nnz > 0`` contiguous values in canonical order."""

    @abc.abstractmethod
    def write_diagonal_blocks(self, size: int, out: View) -> None:
        """Enqueue ``out[row, column % size] = value`` where ``row // size == column // size``.

        ``out`` is new, zeroed and not empty. Rows from ``out.shape[0]`` on are left out.
        """

    def _build(self, variant: Variant, **constants: Any) -> Kernels:
        return self.spec.on(
            self.stream, 0, "matmul", dtype=self.dtype, variant=variant, **constants
        )


def index_dtype(*counts: int) -> DType:
    """Return the narrowest dtype that can number so many rows, columns and entries."""
    return np.dtype(np.int32 if max(counts) <= MAX_INT32_INDEX else np.int64)


def format_spec(name: str, *constants: str) -> KernelSpec:
    """Declare the kernels of a format, whose file follows ``product.cl``."""
    return KernelSpec(
        __file__,
        "product.cl",
        f"{name}.cl",
        constants=("dtype", "variant", *constants),
        generate=_product_macros,
        main="multiply",
        role=f"{name} product",
        on_demand=("to_csr", "diagonal_blocks", "add_carries"),
    )


def _product_macros(traits: Traits, dtype: DType, variant: Variant, **_: object) -> str:
    real = c_name(real_part(dtype))
    lanes = variant.width * (2 if variant.vector.kind == "c" else 1)
    macros = {
        "REAL": real,
        "VALUE": dtype,
        "ELEMENT": variant.vector,
        "SUM": f"{real}{lanes if lanes > 1 else ''}",
        "COMPLEX_VALUES": dtype.kind == "c",
        "COMPLEX_ELEMENTS": variant.vector.kind == "c",
        "CONJUGATE": variant.conjugate,
        "WIDTH": variant.width,
        "HAS_PITCH": variant.has_pitch or variant.width > 1,
        "LANES": lanes,
    }
    return defines(macros) + "#include <pyocl/complex.h>" * (variant.vector.kind == "c")

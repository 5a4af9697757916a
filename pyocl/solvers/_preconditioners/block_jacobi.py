"""The block Jacobi preconditioner."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, overload

import numpy as np

from pyocl._dtypes import DType
from pyocl._engines.base.view import View
from pyocl._runtime.traits import Traits
from pyocl.array import Array
from pyocl.array._base.array import view_of
from pyocl.errors import ArgumentError, InvalidValue, UnsupportedError
from pyocl.solvers._base.protocols import DistributedOperator, S, Space, V
from pyocl.solvers._base.scalars import preamble
from pyocl.solvers._preconditioners.jacobi import reciprocals
from pyocl.solvers._preconditioners.preconditioner import Preconditioner, checked_count

# The inverses then move less memory than the product with a five-point stencil.
DEFAULT_BLOCK_SIZE = 4
# One work-item inverts a whole block.
MAX_BLOCK_SIZE = 64
# Entries per work-item on a CPU: enough to pay for starting it.
CPU_RUN_ENTRIES = 1 << 13


class BlockJacobi(Preconditioner[V]):
    """Multiplies by the inverses of the square blocks on the diagonal of the matrix ``A``.

    ``block_size`` defaults to that of a matrix in block CSR, or else 4. The last block may be
    smaller. In a distributed matrix, blocks start afresh at each rank's first row.
    """

    @overload
    def __init__(
        self: BlockJacobi[S], A: DistributedOperator[S], block_size: int | None = None
    ) -> None: ...

    @overload
    def __init__(self: BlockJacobi[Array], A: object, block_size: int | None = None) -> None: ...

    def __init__(self, A: Any, block_size: int | None = None) -> None:
        super().__init__(A, block_size=block_size)

    @property
    def block_size(self) -> int:
        """The side of the blocks."""
        return self._size

    def _set_up(
        self, function: str, operator: Any, space: Space[Any], block_size: int | None = None
    ) -> None:
        if not hasattr(operator, "_diagonal_blocks"):
            raise ArgumentError(
                f"{function}: block Jacobi reads the entries of 'A', which must be a sparse "
                "matrix; wrap dense values in scipy.sparse.csr_array, or use Jacobi or Chebyshev"
            )
        if block_size is None:
            own = operator.block_size
            block_size = own if own and 1 < own <= MAX_BLOCK_SIZE else DEFAULT_BLOCK_SIZE
        size = checked_count(function, "block_size", block_size, MAX_BLOCK_SIZE)
        stream, traits = space.stream, space.stream.traits
        if _inversion_steps(size) > traits.max_loop_steps:
            most = max(n for n in range(size) if _inversion_steps(n) <= traits.max_loop_steps)
            raise UnsupportedError(
                f"{function}: {stream.queue.device.name} cuts long loops short, and so cannot "
                f"invert blocks of {size} rows; use a block_size up to {most}, or another device"
            )
        self._space, self._size = space, size
        self._kernels = stream.kernels(
            (BlockJacobi, space.dtype, size),
            lambda: _source(space.dtype, size, traits),
            "block Jacobi",
        )

        space.group.check_errors()
        blocks, regular = view_of(operator._diagonal_blocks(size)), space.zeros()
        self._inverses = View.empty(stream, space.dtype, blocks.shape)
        flags = space.part(regular)
        addresses = (view.block.address for view in (blocks, self._inverses, flags))
        group = min(traits.wide_group_size, 64)
        self._kernels["invert"](*_grid(blocks.shape[0], group), flags.size, *addresses)
        _, row = reciprocals(space, regular)
        if row is not None:
            last = min(row + size, space.first_row + flags.size) - 1
            raise InvalidValue(
                f"{function}: the diagonal block in rows {row} to {last} is singular in "
                f"{space.dtype}, or not finite; choose a block_size other than {size}, or reorder "
                "the matrix"
            )

    def _bind_product(self, x: V, out: V) -> Callable[[], None]:
        source, target = self._space.part(x), self._space.part(out)
        traits, rows, size = source.stream.traits, source.size, self._size
        items = -(-rows // (_run(size) * size)) if traits.is_cpu else rows
        values = [*_grid(items, traits.group_size), rows, self._inverses.block.address]
        for view in (source, target):
            values += (view.block.address, view.offset // view.dtype.itemsize)
        multiply = self._kernels["multiply"]

        def enqueue(_keep_alive: object = (self, source, target)) -> None:
            multiply(*values)

        return enqueue


def _grid(items: int, group: int) -> tuple[int, int]:
    return max(1, -(-items // group)) * group, group


def _run(size: int) -> int:
    return max(1, CPU_RUN_ENTRIES // size**2)


def _inversion_steps(size: int) -> int:
    return size**3 + 6 * size**2


def _source(dtype: DType, size: int, traits: Traits) -> str:
    return preamble(
        dtype,
        "block_jacobi.cl",
        SIZE=size,
        RUN=_run(size),
        ON_CPU=int(traits.is_cpu),
        EPSILON=f"0x1p{np.finfo(dtype).machep}f",
    )

"""The block Jacobi preconditioner."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, overload

from pyocl._engines.base import KernelSpec, View
from pyocl._engines.elementwise import dense
from pyocl.array import Array
from pyocl.array._base import view_of
from pyocl.errors import ArgumentError, InvalidValue, UnsupportedError
from pyocl.solvers._base import DistributedOperator, HasDiagonalBlocks, S, Space, V, preamble
from pyocl.solvers._preconditioners.jacobi import reciprocals
from pyocl.solvers._preconditioners.preconditioner import Preconditioner, checked_count
from pyocl.sparse._algebra import check_queue

# The inverses then move less memory than the product with a five-point stencil.
DEFAULT_BLOCK_SIZE = 4
# One work-item inverts a whole block.
MAX_BLOCK_SIZE = 64
# Entries per work-item on a CPU: enough to pay for starting it.
CPU_RUN_ENTRIES = 1 << 13
BLOCK_JACOBI = KernelSpec(
    __file__,
    "block_jacobi.cl",
    constants=("dtype", "SIZE", "RUN"),
    generate=lambda traits, dtype, **_: preamble(dtype),
    main="multiply",
    role="block Jacobi",
)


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
        if not isinstance(operator, HasDiagonalBlocks):
            raise ArgumentError(
                f"{function}: block Jacobi reads the entries of 'A', which must be a sparse "
                "matrix or have diagonal_blocks(size); wrap dense values in "
                "scipy.sparse.csr_array, or use Jacobi or Chebyshev"
            )
        if block_size is None:
            own = getattr(operator, "block_size", None)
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
        self._kernels = BLOCK_JACOBI.on(
            stream, name="apply", dtype=space.dtype, SIZE=size, RUN=_run(size)
        )

        space.group.check_errors()
        regular = space.zeros()
        flags = space.part(regular)
        shape = (-(-flags.size // size), size, size)
        blocks = _checked_blocks(function, operator.diagonal_blocks(size), shape, space)
        self._inverses = View.empty(stream, space.dtype, shape)
        group_size = min(traits.wide_group_size, 64, self._kernels.limits["invert"])
        invert = partial(self._kernels["invert"], group_size=group_size)
        invert(flags.size, blocks, self._inverses, flags, items=max(1, shape[0]))
        _, row = reciprocals(space, regular)
        if row is not None:
            last = min(row + size, space.first_row + flags.size) - 1
            raise InvalidValue(
                f"{function}: the diagonal block in rows {row} to {last} is singular in "
                f"{space.dtype}, or not finite; choose a block_size other than {size}, or reorder "
                "the matrix"
            )

    def _bind(self, x: V, out: V) -> Callable[[], None]:
        source, target = self._space.part(x), self._space.part(out)
        traits, rows, size = source.stream.traits, source.size, self._size
        items = -(-rows // (_run(size) * size)) if traits.is_cpu else rows
        multiply = self._kernels["multiply"]
        return partial(multiply, rows, self._inverses, source, target, items=max(1, items))


def _checked_blocks(function: str, blocks: Any, shape: tuple[int, ...], space: Space[Any]) -> View:
    if not isinstance(blocks, Array) or (blocks.shape, blocks.dtype) != (shape, space.dtype):
        found = f"{blocks.shape} of {blocks.dtype}" if isinstance(blocks, Array) else type(blocks)
        raise InvalidValue(
            f"{function}: A.diagonal_blocks({shape[1]}) must return a device array with shape "
            f"{shape} of {space.dtype}, not {found}"
        )
    check_queue(function, "A.diagonal_blocks(size)", view_of(blocks), space.stream)
    return dense(view_of(blocks))


def _run(size: int) -> int:
    return max(1, CPU_RUN_ENTRIES // size**2)


def _inversion_steps(size: int) -> int:
    return size**3 + 6 * size**2

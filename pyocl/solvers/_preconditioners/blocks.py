"""Preconditioners that are put together from one for each group of unknowns."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from pyocl._dtypes import DType
from pyocl._engines.base import real_part
from pyocl._runtime import Stream, stream_for
from pyocl.array import Array
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.solvers._base import (
    SINGLE_PROCESS,
    PassWriter,
    Space,
    Step,
    in_turn,
    process_group_of,
    queue_of,
    uses_lower_precision,
)
from pyocl.solvers._preconditioners.adapters import adapted, host_dtype, is_on_host
from pyocl.solvers._preconditioners.preconditioner import Preconditioner

Parts = dict[tuple[int, int], Any]


class _Blocks(Preconditioner[Array]):
    """Block substitution. Each part works on vectors of its own, which are aligned."""

    def __init__(self, parts: Parts, count: int) -> None:
        function = f"{type(self).__name__}()"
        for place, part in parts.items():
            if len(getattr(part, "shape", ())) != 2:
                raise ArgumentError(
                    f"{function}: '{self._name(*place)}' must be a preconditioner, an operator or "
                    f"a matrix, such as solvers.Jacobi(block), not {part!r}"
                )
        if process_group_of(*parts.values()) is not SINGLE_PROCESS:
            raise ArgumentError(f"{function}: the parts must not be distributed")
        self._parts, self._sizes = parts, [int(parts[k, k].shape[0]) for k in range(count)]
        stream = stream_for(queue_of(*parts.values()))
        space = SINGLE_PROCESS.space(function, sum(self._sizes), _dtype_of(parts, stream), stream)
        self._set_up(function, None, space)

    def uses_lower_precision(self) -> bool:
        """Whether any part computes in a lower precision than the whole has."""
        return any(map(uses_lower_precision, self._operators))

    def _name(self, row: int, column: int) -> str:
        return f"parts[{row}][{column}]"

    def _for_space(self, space: Space[Any]) -> Preconditioner[Array]:
        """Parts on the host take the solve's dtype and queue."""
        own = self._space
        if space.group is not SINGLE_PROCESS or (own.dtype, own.stream) == (
            space.dtype,
            space.stream,
        ):
            return self
        other = copy.copy(self)
        other._set_up(space.function, None, replace(space, size=own.size, local_size=own.size))
        return other

    def _set_up(self, function: str, operator: Any, space: Space[Any]) -> None:
        self._space = space
        spaces = [replace(space, size=size, local_size=size) for size in self._sizes]
        self._inputs, self._outputs = ([each.zeros() for each in spaces] for _ in range(2))

        def product(row: int, column: int, x: Array) -> Step:
            part, rows = self._parts[row, column], spaces[row]
            if isinstance(part, Preconditioner):
                part = part._for_space(rows)
            columns = None if row == column else spaces[column]
            part = adapted(self._name(row, column), part, rows, columns)
            self._operators.append(part)
            return rows.bind_product(part, x, self._outputs[row])

        self._steps: list[Step] = []
        self._operators: list[object] = []
        is_upper = any(column > row for row, column in self._parts)
        for row in sorted(range(len(spaces)), reverse=is_upper):
            # A row's output is free for the products with its other blocks until its turn.
            write = PassWriter(spaces[row], b=self._outputs[row], r=self._inputs[row])
            for column in (at for each, at in self._parts if each == row != at):
                self._steps += [product(row, column, self._outputs[column]), write("r -= b")]
            self._steps.append(product(row, row, self._inputs[row]))

    def _bind(self, x: Array, out: Array) -> Callable[[], None]:
        ends = list(accumulate(self._sizes, initial=0))
        pieces = list(map(slice, ends, ends[1:]))
        split = [
            partial(to.__setitem__, ..., x[at]) for to, at in zip(self._inputs, pieces, strict=True)
        ]
        join = [
            partial(out[at].__setitem__, ..., y)
            for y, at in zip(self._outputs, pieces, strict=True)
        ]
        return in_turn([*split, *self._steps, *join])


class BlockDiagonal(_Blocks):
    """Applies each of ``parts`` to its own stretch of the vector, in order.

    A part is anything that a solver takes as ``M``, except a name, and approximates the inverse of
    its block. If all are positive definite, so is the whole, as ``minres`` needs.
    """

    def __init__(self, parts: Sequence[object]) -> None:
        if not isinstance(parts, list | tuple) or not parts:
            raise ArgumentError("BlockDiagonal(): 'parts' must be a list of preconditioners")
        super().__init__({(k, k): part for k, part in enumerate(parts)}, len(parts))

    def _name(self, row: int, column: int) -> str:
        return f"parts[{row}]"


class BlockTriangular(_Blocks):
    """Solves a block-triangular system, given as rows of blocks with None for zeros.

    The diagonal holds approximate *inverses*, as in ``BlockDiagonal``. The other blocks are those
    of the matrix itself, all above the diagonal or all below: ``[[M1, B.T], [None, M2]]``.
    """

    def __init__(self, parts: Sequence[Sequence[object]]) -> None:
        count = len(parts) if isinstance(parts, list | tuple) else 0
        if not (count and all(isinstance(r, list | tuple) and len(r) == count for r in parts)):
            raise ArgumentError(
                "BlockTriangular(): 'parts' must be a square list of lists, "
                "such as [[M1, B.T], [None, M2]]"
            )
        given = {
            (row, column): part
            for row, blocks in enumerate(parts)
            for column, part in enumerate(blocks)
            if part is not None or row == column
        }
        if len({row < column for row, column in given if row != column}) > 1:
            raise InvalidValue(
                "BlockTriangular(): 'parts' has blocks both above and below the diagonal; "
                "replace those on one side by None"
            )
        super().__init__(given, count)


def _dtype_of(parts: Parts, stream: Stream) -> DType:
    """Return the widest dtype of the parts, in single precision if the device has no other."""
    dtypes = [host_dtype(p) if is_on_host(p) else getattr(p, "dtype", None) for p in parts.values()]
    dtype = np.result_type(np.float32, *(each for each in dtypes if each is not None))
    if real_part(dtype).itemsize > 4 and not stream.queue.device.has_fp64:
        return np.dtype(np.complex64 if dtype.kind == "c" else np.float32)
    return dtype

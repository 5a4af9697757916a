"""Matrices from diagonals and from other matrices, with the arguments of SciPy's functions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import pyocl.array as xp
from pyocl._core.queues import Queue, profiled_as
from pyocl._dtypes import DType
from pyocl._runtime import Stream
from pyocl.array._base import (
    Array,
    Place,
    default_dtype,
    default_real,
    integer,
    integers,
    stream_among,
    stream_at,
    view_of,
)
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.sparse._algebra import rowwise
from pyocl.sparse._algebra.arithmetic import kronecker_product
from pyocl.sparse._algebra.entries import entry_rows, kept
from pyocl.sparse._algebra.matrix import Matrix, result_of, rows_of
from pyocl.sparse._algebra.methods import is_sparse
from pyocl.sparse._algebra.operands import (
    check_matrix_queue,
    checked_request,
    given_array,
    matrix_dtype,
    uploaded_rows,
    values_on,
)
from pyocl.sparse._algebra.triplets import assembled
from pyocl.sparse._formats import Rows, check_row_count, matrix_shape

Triplets = tuple[Array, Array, Array]


@profiled_as("diags")
def diags(
    diagonals: Any,
    offsets: int | Sequence[int] = 0,
    shape: Sequence[int] | None = None,
    format: str | None = None,
    dtype: DTypeLike | None = None,
    *,
    queue: Queue | None = None,
    device: Place = None,
) -> Matrix:
    """Return a matrix with one diagonal, or with one for each offset. Those above are positive.

    A diagonal is a host or device array, or with ``shape`` a number. Further values than fit
    are left out. Without ``shape`` the matrix is square, and the first diagonal sets its size.
    """
    checked_request(format, None)
    places = integers("'offsets'", offsets)
    is_number = not np.iterable(diagonals)
    if is_number or not (np.iterable(offsets) or (len(diagonals) and np.ndim(diagonals[0]))):
        diagonals = [diagonals]
    if len(diagonals) != len(places) or len(set(places)) != len(places) or not places:
        raise InvalidValue(
            f"diags(): each diagonal needs an offset of its own, but there are {len(diagonals)} "
            f"for the offsets {list(places)}"
        )
    given = list(diagonals)
    parts = [given_array(each) for each in given]
    stream = stream_at(device, queue, stream_among(*parts))
    element = _common_dtype(dtype, given, parts, stream)
    side = parts[0].size + abs(places[0])
    height, width = sides = (side, side) if shape is None else matrix_shape(shape)
    check_row_count(height, stream)
    placed, lengths = {}, []
    for part, offset in zip(parts, places, strict=True):
        length = min(height + offset, width - offset, height, width)
        if length < 0:
            raise InvalidValue(f"diags(): a matrix of shape {sides} has no diagonal {offset}")
        if part.ndim > 1 or (part.size < length and part.size != 1):
            raise InvalidValue(
                f"diags(): diagonal {offset} of a matrix of shape {sides} needs one value or "
                f"{length}, but has shape {part.shape}"
            )
        values = part.reshape(-1)[:length]
        placed[offset] = values_on("diags(): a diagonal", values, element, stream)
        lengths.append(length)
    if rowwise.suits(placed[places[0]]):
        return result_of(rowwise.from_diagonals(placed, sides), format)
    triplets = []
    for (offset, values), length in zip(placed.items(), lengths, strict=True):
        rows = xp.arange(length, queue=stream.queue) + max(-offset, 0)
        triplets.append((xp.broadcast_to(values, (length,)), rows, rows + offset))
    return _joined(triplets, sides, format)


@profiled_as("eye")
def eye(
    m: int,
    n: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    format: str | None = None,
    *,
    queue: Queue | None = None,
    device: Place = None,
) -> Matrix:
    """Return an ``m`` x ``n`` matrix with ones on diagonal ``k``. By default it is square."""
    stream = stream_at(device, queue)
    element = default_real(stream) if dtype is None else dtype
    return diags(1, k, (m, m if n is None else n), format, element, queue=stream.queue)


@profiled_as("kron")
def kron(A: Any, B: Any, format: str | None = None) -> Matrix:
    """Return the Kronecker product, in which each entry of ``A`` scales a copy of ``B``."""
    a, b = _operands("kron()", [A, B], format)
    shape = matrix_shape((a.shape[0] * b.shape[0], a.shape[1] * b.shape[1]))
    check_row_count(shape[0], view_of(a.data).stream)
    return result_of(kronecker_product(a, b), format)


@profiled_as("block_array")
def block_array(
    blocks: Iterable[Iterable[Any]], *, format: str | None = None, dtype: DTypeLike | None = None
) -> Matrix:
    """Join a list of rows of matrices. None stands for zeros."""
    grid = [_listed("block_array()", row) for row in _listed("block_array()", blocks)]
    if len(lengths := {len(row) for row in grid}) > 1:
        raise InvalidValue(
            f"block_array(): the rows have {min(lengths)} to {max(lengths)} blocks; fill them up "
            "with None"
        )
    placed = {(i, j): each for i, row in enumerate(grid) for j, each in enumerate(row)}
    return _from_blocks("block_array()", placed, format, dtype)


@profiled_as("hstack")
def hstack(
    blocks: Iterable[Any], format: str | None = None, dtype: DTypeLike | None = None
) -> Matrix:
    """Join matrices side by side."""
    placed = {(0, j): each for j, each in enumerate(_listed("hstack()", blocks))}
    return _from_blocks("hstack()", placed, format, dtype)


@profiled_as("vstack")
def vstack(
    blocks: Iterable[Any], format: str | None = None, dtype: DTypeLike | None = None
) -> Matrix:
    """Join matrices one below the other."""
    placed = {(i, 0): each for i, each in enumerate(_listed("vstack()", blocks))}
    return _from_blocks("vstack()", placed, format, dtype)


@profiled_as("block_diag")
def block_diag(
    mats: Iterable[Any], format: str | None = None, dtype: DTypeLike | None = None
) -> Matrix:
    """Join matrices along the diagonal."""
    placed = {(i, i): each for i, each in enumerate(_listed("block_diag()", mats))}
    return _from_blocks("block_diag()", placed, format, dtype)


@profiled_as("tril")
def tril(A: Any, k: int = 0, format: str | None = None) -> Matrix:
    """Return the entries on and below diagonal ``k``."""
    [a] = _operands("tril()", [A], format)
    return result_of(_band(a, -a.shape[0], integer("tril()", "k", k)), format)


@profiled_as("triu")
def triu(A: Any, k: int = 0, format: str | None = None) -> Matrix:
    """Return the entries on and above diagonal ``k``."""
    [a] = _operands("triu()", [A], format)
    return result_of(_band(a, integer("triu()", "k", k), a.shape[1]), format)


def _band(a: Rows, lowest: int, highest: int) -> Rows:
    """Return the entries on the diagonals from ``lowest`` to ``highest``."""
    lowest, highest = (min(max(k, -a.shape[0]), a.shape[1]) for k in (lowest, highest))
    if rowwise.suits(a.data):
        return rowwise.band(a, lowest, highest)
    offsets = a.indices - entry_rows(a)
    return kept(a, (offsets >= lowest) & (offsets <= highest))


def _listed(function: str, blocks: Any) -> list[Any]:
    if is_sparse(blocks) or not isinstance(blocks, Iterable):
        example = "[[A, B], [None, C]]" if function == "block_array()" else "[A, B]"
        raise ArgumentError(
            f"{function} found {type(blocks).__name__} in place of a list; write {example}"
        )
    return list(blocks)


def _from_blocks(
    function: str, placed: dict[tuple[int, int], Any], format: str | None, dtype: DTypeLike | None
) -> Matrix:
    given = {place: each for place, each in placed.items() if each is not None}
    if not given:
        raise InvalidValue(f"{function} needs at least one matrix")
    blocks = dict(zip(given, _operands(function, [*given.values()], format, dtype), strict=True))
    starts = []
    for axis, name in enumerate(("row", "column")):
        sides: dict[int, int] = {}
        for place, block in blocks.items():
            if (side := sides.setdefault(place[axis], block.shape[axis])) != block.shape[axis]:
                raise InvalidValue(
                    f"{function}: block {list(place)} has {block.shape[axis]} {name}s, but "
                    f"another in its {name} has {side}"
                )
        starts.append([0, *accumulate(sides.get(at, 0) for at in range(max(sides) + 1))])
    tops, lefts = starts
    located = [(tops[i], lefts[j], block) for (i, j), block in blocks.items()]
    shape, values = matrix_shape((tops[-1], lefts[-1])), located[0][2].data
    check_row_count(shape[0], view_of(values).stream)
    if rowwise.suits(values):
        return result_of(rowwise.from_blocks(located, shape), format)
    triplets = [
        (block.data, entry_rows(block) + top, block.indices.astype("int64") + left)
        for top, left, block in located
    ]
    return _joined(triplets, shape, format)


def _joined(triplets: Sequence[Triplets], shape: tuple[int, int], format: str | None) -> Matrix:
    values, rows, columns = (xp.concatenate(parts) for parts in zip(*triplets, strict=True))
    return result_of(assembled(values, rows, columns, shape)[0], format)


def _operands(
    function: str, given: Sequence[Any], format: str | None, dtype: DTypeLike | None = None
) -> list[Rows]:
    """Return the rows of sparse or dense matrices, in one dtype and on one queue."""
    checked_request(format, None)
    parts = [each if is_sparse(each) else given_array(each) for each in given]
    queues = [each.queue for each in parts if isinstance(each, Matrix | Array)]
    stream = stream_at(None, queues[0] if queues else None)
    for queue in queues[1:]:
        check_matrix_queue(function, stream_at(None, queue), stream)
    element = _common_dtype(dtype, given, parts, stream)
    return [_as_rows(function, each, element, stream) for each in parts]


def _as_rows(function: str, matrix: Any, dtype: DType, stream: Stream) -> Rows:
    if isinstance(matrix, Matrix):
        a = rows_of(matrix)
        return a._replace(data=values_on(f"{function}: a matrix", a.data, dtype, stream))
    if is_sparse(matrix):
        return uploaded_rows(matrix, dtype, stream)
    if matrix.ndim != 2:
        raise InvalidValue(f"{function}: a matrix has two axes, but one has shape {matrix.shape}")
    values = values_on(f"{function}: a matrix", matrix, dtype, stream)
    rows, columns = xp.nonzero(values)
    return assembled(values[rows, columns], rows, columns, matrix.shape)[0]


def _common_dtype(
    dtype: DTypeLike | None, given: Sequence[Any], parts: Sequence[Any], stream: Stream
) -> DType:
    """Python's numbers, which have no dtype of their own, take the device's precision."""
    kinds = {
        part.dtype
        if hasattr(each, "dtype")
        else default_dtype(np.promote_types(part.dtype, np.float64), stream)
        for each, part in zip(given, parts, strict=True)
    }
    return matrix_dtype(dtype, np.result_type(*kinds), stream)

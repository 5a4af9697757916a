"""``matvec`` for operators that have only ``apply``. SciPy knows an operator by that method."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from pyocl._dtypes import DType
from pyocl._runtime import Stream
from pyocl.array import Array, empty
from pyocl.array._base import product_of, view_of
from pyocl.errors import ArgumentError
from pyocl.solvers._base.space import SINGLE_PROCESS, process_group_of
from pyocl.sparse._algebra import check_source, uploaded


class Apply(Protocol):
    def __call__(self, x: Array, /, *, out: Array) -> None: ...


def require_local(function: str, operator: object) -> None:
    if process_group_of(operator) is not SINGLE_PROCESS:
        raise ArgumentError(
            f"{function}: the operator is distributed, but SciPy's vectors lie on one rank; "
            "use pyocl.solvers, or the operator's apply(x, out=...)"
        )


def product(
    apply: Apply, shape: tuple[int, int], dtype: DType, stream: Stream, x: Array | ArrayLike
) -> Array:
    """Return the image of a vector, or of each column, in the precision of ``dtype``."""
    (rows, columns), queue = shape, stream.queue
    source = x if isinstance(x, Array) else uploaded(x, dtype, stream)
    check_source(view_of(source), columns, dtype, stream)
    image = empty(rows, dtype, queue=queue)
    if source.ndim == 1 and source.dtype == dtype and not isinstance(x, Array):
        apply(source, out=image)
        return product_of(x, image)
    is_split = source.dtype.kind == "c" and dtype.kind != "c"
    result = empty((rows, *source.shape[1:]), source.dtype if is_split else dtype, queue=queue)
    parts = [(source.real, result.real), (source.imag, result.imag)] if is_split else []
    # Operators are promised contiguous, aligned vectors.
    vector = empty(columns, dtype, queue=queue)
    for given, wanted in parts or [(source, result)]:
        for index in np.ndindex(source.shape[1:]):
            vector[...] = given[(slice(None), *index)]
            apply(vector, out=image)
            wanted[(slice(None), *index)] = image
    return product_of(x, result)

"""NumPy's rules for the arguments of linear algebra, and the error for a matrix that fails."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import Shape, View
from pyocl._engines.elementwise import copied
from pyocl.array._base import Array, array_of, as_view, default_dtype, default_real, download
from pyocl.errors import ArgumentError, Error, InvalidValue

Status = View | NDArray[Any]

NOT_FINITE = "holds a NaN or an infinity; find them with xp.isfinite"
UNCONVERGED = f"did not converge, as when it {NOT_FINITE}"
# A longer status takes more time to download than to reduce on the device.
MAX_STATUS_TO_READ = 8192


# It is not in `pyocl.errors`, which loads without NumPy.
class LinAlgError(Error, np.linalg.LinAlgError):
    """A matrix has the wrong shape, is singular or indefinite, or an iteration did not converge.

    It is also NumPy's ``LinAlgError``, and so a ``ValueError``.
    """


def working_dtype(function: str, *views: View) -> DType:
    """Return the dtype to compute in. Bools and integers count as float64."""
    stream, first = views[0].stream, views[0].dtype
    if first.char in "fdFD" and all(view.dtype == first for view in views):
        return first
    for view in views:
        if view.dtype.char not in "fdFD" and view.dtype.kind not in "biu":
            fix = "pass one field" if view.dtype.names else 'pass x.astype("float32")'
            raise ArgumentError(f"{function} cannot compute in {view.dtype}; {fix}")
    dtypes = [default_real(stream) if view.dtype.kind in "biu" else view.dtype for view in views]
    return default_dtype(canonical(np.result_type(*dtypes)), stream)


def in_dtype(view: View, dtype: DType) -> View:
    """Return the view, or a converted copy."""
    return view if view.dtype == dtype else copied(view, dtype)


def as_stack(function: str, a: object) -> Array:
    """Return a matrix, or a stack of them, in the dtype to compute in. It may be ``a`` itself."""
    view = as_view(function, a)
    check_stack(function, view)
    return array_of(in_dtype(view, working_dtype(function, view)))


def check_matrix(function: str, view: View, name: str = "a") -> None:
    """Require one matrix."""
    if len(view.shape) != 2:
        raise LinAlgError(f"{function}: '{name}' must be one matrix, but has shape {view.shape}")


def check_stack(function: str, view: View, name: str = "a") -> None:
    """Require a matrix, or a stack of them."""
    if len(view.shape) < 2:
        raise LinAlgError(
            f"{function}: '{name}' has shape {view.shape}, but must be a matrix or a stack of "
            "them, with at least two axes"
        )


def check_square(function: str, view: View, name: str = "a") -> None:
    """Require a square matrix, or a stack of them."""
    check_stack(function, view, name)
    if view.shape[-2] != view.shape[-1]:
        raise LinAlgError(
            f"{function}: '{name}' has shape {view.shape}, but must be square in its last two axes"
        )


def common_stack(function: str, a: Shape, b: Shape) -> Shape:
    """Return the shape to which two stacks, without their matrices' axes, broadcast."""
    try:
        return a if a == b else np.broadcast_shapes(a, b)
    except ValueError:
        raise InvalidValue(
            f"{function}: stacks of {a} and {b} do not broadcast; each pair of lengths must be "
            "equal or include a 1"
        ) from None


def check_status(function: str, status: Status, problem: str) -> None:
    """Raise for the first matrix whose status is not 0. For one on the device, this waits.

    ``status`` has the stack's shape. As LAPACK's ``info`` does, it counts a failed pivot from 1.
    ``problem`` continues "the matrix ...", and may hold ``{pivot}``, which counts from 0.
    """
    if isinstance(status, View):
        if status.size > MAX_STATUS_TO_READ and not array_of(status).any():
            return
        status = download(status)
    if failed := np.count_nonzero(status):
        place = tuple(map(int, np.argwhere(status)[0]))
        matrix = f"matrix {list(place)} of the stack" if place else "the matrix"
        more = f" ({failed - 1} more of the stack's {status.size} failed too)" if failed > 1 else ""
        raise LinAlgError(
            f"{function}: {matrix} {problem.format(pivot=int(status[place]) - 1)}{more}"
        )

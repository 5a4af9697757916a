"""Dense linear algebra on the device, as in ``numpy.linalg``.

The last two axes of an array hold a matrix, and any axes before them make a stack of matrices.
"""

import typing as _typing

import numpy as _np

from pyocl import _public_names
from pyocl.array._base import ON_THE_HOST as _ON_THE_HOST
from pyocl.array._linalg.checks import LinAlgError as LinAlgError
from pyocl.array._linalg.eigen import (
    eig as eig,
    eigh as eigh,
    eigvals as eigvals,
    eigvalsh as eigvalsh,
)
from pyocl.array._linalg.factors import (
    cho_factor as cho_factor,
    cho_solve as cho_solve,
    lu_factor as lu_factor,
    lu_solve as lu_solve,
    solve_triangular as solve_triangular,
)
from pyocl.array._linalg.inverses import (
    cond as cond,
    tensorinv as tensorinv,
    tensorsolve as tensorsolve,
)
from pyocl.array._linalg.least_squares import (
    lstsq as lstsq,
    matrix_rank as matrix_rank,
    pinv as pinv,
)
from pyocl.array._linalg.norms import (
    matrix_norm as matrix_norm,
    norm as norm,
    vector_norm as vector_norm,
)
from pyocl.array._linalg.products import (
    cross as cross,
    diagonal as diagonal,
    matrix_power as matrix_power,
    multi_dot as multi_dot,
    outer as outer,
    trace as trace,
)
from pyocl.array._linalg.qr import qr as qr
from pyocl.array._linalg.solving import (
    cholesky as cholesky,
    det as det,
    inv as inv,
    slogdet as slogdet,
    solve as solve,
)
from pyocl.array._linalg.svd import svd as svd, svdvals as svdvals
from pyocl.array._math.products import (
    matmul as matmul,
    matrix_transpose as matrix_transpose,
    tensordot as tensordot,
    vecdot as vecdot,
)
from pyocl.array._namespace import _name_for_profiles

_name_for_profiles(globals())
__all__ = [name for name in globals() if name[0].isalpha()]
_public_names.publish(__name__)

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        is_numpys = not name.startswith("_") and name in dir(_np.linalg)
        hint = f": it is left out; use np.linalg.{name}, and for that {_ON_THE_HOST}"
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint * is_numpys}")

"""Vectors and sparse matrices whose rows are spread over MPI ranks."""

from pyocl import _extras, _public_names, errors as _errors

try:
    _extras.require("mpi4py.MPI", extra="mpi", feature="pyocl.distributed")
except RuntimeError as error:
    raise _errors.MissingExtraError(
        f"pyocl.distributed needs an MPI library, but mpi4py says: {error}\n"
        f"Load your cluster's MPI module, or install one with: {_extras.pip('install', 'mpich')}"
    ) from None

from pyocl.distributed import _multigrid, _space  # noqa: F401 (they tell the solvers of these classes)
from pyocl.distributed._assembly import matrix
from pyocl.distributed._devices import queue
from pyocl.distributed._local import LocalPreconditioner
from pyocl.distributed._matrix import Matrix
from pyocl.distributed._partition import Partition
from pyocl.distributed._root import gather, scatter
from pyocl.distributed._vector import Vector, vector

__all__ = [
    "LocalPreconditioner",
    "Matrix",
    "Partition",
    "Vector",
    "gather",
    "matrix",
    "queue",
    "scatter",
    "vector",
]
_public_names.publish(__name__)

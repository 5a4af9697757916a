"""Vectors and sparse matrices whose rows are spread over MPI ranks."""

from pyocl._extras import require as _require

_require("mpi4py", extra="mpi", feature="pyocl.distributed")

from pyocl.distributed._assembly import matrix  # noqa: E402
from pyocl.distributed._devices import queue  # noqa: E402
from pyocl.distributed._matrix import Matrix  # noqa: E402
from pyocl.distributed._partition import Partition  # noqa: E402
from pyocl.distributed._root import gather, scatter  # noqa: E402
from pyocl.distributed._vector import Vector, vector  # noqa: E402

__all__ = ["Matrix", "Partition", "Vector", "gather", "matrix", "queue", "scatter", "vector"]

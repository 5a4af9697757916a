"""Vectors and sparse matrices whose rows are spread over MPI ranks."""

from pyocl._extras import require as _require

_require("mpi4py", extra="mpi", feature="pyocl.distributed")

from pyocl.distributed._devices import queue  # noqa: E402
from pyocl.distributed._partition import Partition  # noqa: E402
from pyocl.distributed._vector import Vector, vector  # noqa: E402

__all__ = ["Partition", "Vector", "queue", "vector"]

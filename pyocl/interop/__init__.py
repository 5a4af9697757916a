"""Bridges to other libraries: PyOpenCL, without copies, and SciPy's solvers."""

from pyocl import _public_names
from pyocl.interop._from_pyopencl import from_pyopencl
from pyocl.interop._scipy import linear_operator
from pyocl.interop._to_pyopencl import to_pyopencl

__all__ = ["from_pyopencl", "linear_operator", "to_pyopencl"]
_public_names.publish(__name__)

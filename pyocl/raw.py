"""The OpenCL C API, unchecked: every core ``cl*`` function and ``CL_*`` constant is on `lib`.

Signatures are those of the C headers. A function that the platform lacks reports
``CL_INVALID_OPERATION``. Pass an object as ``ffi.cast("cl_mem", buffer.int_ptr)``.
"""

from pyocl._native import ffi, lib

__all__ = ["ffi", "lib"]

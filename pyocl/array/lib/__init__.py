"""What has a meaning on a device of ``numpy.lib``."""

import sys as _sys

from numpy.lib import NumpyVersion as NumpyVersion

from pyocl.array import emath as scimath
from pyocl.array.lib import stride_tricks as stride_tricks

__all__ = ["NumpyVersion", "scimath", "stride_tricks"]
# So that `from pyocl.array.lib.scimath import sqrt` works.
_sys.modules[f"{__name__}.scimath"] = scimath

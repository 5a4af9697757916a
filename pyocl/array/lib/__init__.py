"""What has a meaning on a device of ``numpy.lib``."""

from numpy.lib import NumpyVersion as NumpyVersion

from pyocl.array.lib import stride_tricks as stride_tricks

__all__ = ["NumpyVersion", "stride_tricks"]

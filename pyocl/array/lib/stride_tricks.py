"""Views with strides of your own, as in ``numpy.lib.stride_tricks``."""

from pyocl import _public_names
from pyocl.array.lib._strides import as_strided, sliding_window_view

__all__ = ["as_strided", "sliding_window_view"]
_public_names.publish(__name__)

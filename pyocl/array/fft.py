"""Discrete Fourier transforms on the device, as in ``numpy.fft``, with SciPy's `dct` and `dst`.

The module is also a backend for ``scipy.fft.set_backend``.
"""

from pyocl import _public_names
from pyocl.array._fourier.cosine import *  # noqa: F403
from pyocl.array._fourier.frequencies import *  # noqa: F403
from pyocl.array._fourier.scipy_backend import run_for_scipy as __ua_function__  # noqa: F401
from pyocl.array._fourier.transforms import *  # noqa: F403
from pyocl.array._namespace import _name_for_profiles

__ua_domain__ = "numpy.scipy.fft"

_name_for_profiles(globals())
__all__ = [name for name in globals() if name[0] != "_"]
_public_names.publish(__name__)

"""What ``scipy.fft.set_backend`` calls."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from pyocl._core.queues import profiled_as
from pyocl._runtime import stream_for
from pyocl.array._base import Array, as_view
from pyocl.array._fourier import cosine, transforms
from pyocl.array._fourier.checks import many_axes

_signature = cache(inspect.signature)


def _hermitian(name: str) -> Callable[..., Array]:
    def function(a: Array, s: Any, axes: Any, norm: Any) -> Array:
        x = as_view(name, a)
        return transforms.hermitian(name, x, many_axes(name, x, s, axes), norm, None)

    return function


_FUNCTIONS = {name: getattr(part, name) for part in (transforms, cosine) for name in part.__all__}
_FUNCTIONS |= {name: _hermitian(name) for name in ("hfft2", "hfftn", "ihfft2", "ihfftn")}


def run_for_scipy(method: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Make a call of ``scipy.fft``. Host arrays give host arrays, or are left to SciPy."""
    name = method.__name__
    if name not in _FUNCTIONS:
        return NotImplemented
    call = _signature(method).bind(*args, **kwargs)
    call.apply_defaults()
    options = call.arguments
    x, plan = options.pop("x"), options.pop("plan", None)
    del options["overwrite_x"], options["workers"]
    is_on_host = not isinstance(x, Array)
    if plan is not None or (is_on_host and not _suits_device(x := np.asarray(x))):
        return NotImplemented
    result = profiled_as(name)(_FUNCTIONS[name])(x.astype("f") if x.dtype == "e" else x, **options)
    return result.get() if is_on_host else result


def _suits_device(x: np.ndarray[Any, Any]) -> bool:
    """Whether the device has the precision in which SciPy would transform ``x``."""
    is_double = x.dtype.kind in "biu" or x.dtype.char in "dD"
    return x.dtype.char in "efF" or (is_double and stream_for(None).traits.has_fp64)

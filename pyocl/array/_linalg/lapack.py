"""Calls of NumPy's LAPACK, for what the device has no kernels for. They wait."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyocl._engines.base import View, on_host_now
from pyocl.array._base import Array, download, from_host
from pyocl.array._linalg.checks import NOT_FINITE, LinAlgError, check_status


def by_lapack(function: str, routine: Callable[..., Any], *views: View) -> list[Array]:
    """Return the one or more results of ``routine``, which gets the views as NumPy's arrays."""
    stream = views[0].stream
    try:
        if stream.traits.uses_host_libraries:
            results = on_host_now(routine, views, ())
        else:
            with np.errstate(all="ignore"):
                results = routine(*map(download, views))
    except LinAlgError:
        raise
    except np.linalg.LinAlgError as error:
        raise LinAlgError(f"{function}: {error}") from None
    results = results if isinstance(results, tuple) else (results,)
    return [from_host(np.asarray(each), stream) for each in results]


def finite(function: str, a: NDArray[Any]) -> NDArray[Any]:
    """Return a stack that has no NaN or infinity. On those, LAPACK may give NaNs or never end."""
    if not np.isfinite(a).all():
        check_status(function, ~np.isfinite(a).all((-2, -1)), NOT_FINITE)
    return a

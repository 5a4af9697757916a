"""Covariances and correlation coefficients."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._dtypes import canonical
from pyocl.array._base import (
    Array,
    array_of,
    as_views,
    default_dtype,
    default_real,
    element_dtype,
    view_of,
)
from pyocl.array._creation import empty
from pyocl.array._manipulation import concat, diagonal
from pyocl.array._math import functions
from pyocl.array._statistics.moments import average
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["corrcoef", "cov"]


def cov(
    m: Array | ArrayLike,
    y: Array | ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Array | ArrayLike | None = None,
    aweights: Array | ArrayLike | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Return the covariances between the rows, or else the columns, of ``m`` and ``y``.

    With weights the call waits, to check them.
    """
    if ddof is not None and ddof != int(ddof):
        raise InvalidValue(f"cov(): 'ddof' must be a whole number, not {ddof}")
    optional = {"y": y, "fweights": fweights, "aweights": aweights}
    given = {"m": m} | {name: each for name, each in optional.items() if each is not None}
    arrays = dict(zip(given, map(array_of, as_views("cov()", **given)), strict=True))
    tables = [arrays.pop(name) for name in ("m", "y") if name in arrays]
    stream = view_of(tables[0]).stream
    if dtype is None:
        promoted = np.result_type(np.float64, *(each.dtype for each in tables))
        dtype = default_dtype(canonical(promoted), stream)
    elif element_dtype(dtype, stream).kind not in "fc":
        raise ArgumentError(f"cov(): 'dtype' must be floating-point, not {np.dtype(dtype)}")
    for at, table in enumerate(tables):
        if table.ndim > 2:
            raise InvalidValue(f"cov(): shape {table.shape} has over 2 axes; reshape the array")
        is_transposed = not rowvar and table.ndim == 2 and not (at and len(table) == 1)
        tables[at] = table.T if is_transposed else table[(None,) * (2 - table.ndim)]
    if not len(tables[0]):
        return empty((0, 0), default_real(stream), device=tables[0].device)
    x = (concat(tables) if tables[1:] else tables[0]).astype(dtype, copy=False)

    weights = {name: _checked(name, each, x.shape[1]) for name, each in arrays.items()}
    lost = int(not bias) if ddof is None else int(ddof)
    if weights:
        w: Any = weights.get("fweights", 1) * weights.get("aweights", 1)
        total = w.sum()
        share = (w * weights["aweights"]).sum() / total if "aweights" in weights else 1
        centred = (x - average(x, 1, w, keepdims=True)).astype(dtype, copy=False)
        products: Array = centred @ (centred * w).conj().T
        return (products / functions.maximum(total - lost * share, 0)).squeeze()
    # Columns stay columns, which spares a transposing copy.
    centred = x - x.mean(1, keepdims=True) if rowvar else (x.T - x.T.mean(0)).T
    products = centred @ (centred.conj() if x.dtype.kind == "c" else centred).T
    return (products / max(x.shape[1] - lost, 0)).squeeze()


def corrcoef(
    x: Array | ArrayLike,
    y: Array | ArrayLike | None = None,
    rowvar: bool = True,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Return Pearson's coefficients between the rows, or else the columns, of ``x`` and ``y``."""
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    deviations = functions.sqrt(diagonal(c).real)
    c = c / deviations[:, None] / deviations
    for part in (c.real, c.imag) if c.dtype.kind == "c" else (c,):
        part.clip(-1, 1, out=part)
    return c


def _checked(name: str, weights: Array, samples: int) -> Array:
    w = weights.astype(default_real(view_of(weights).stream), copy=False)
    if name == "fweights" and (w != functions.rint(w)).any():
        raise ArgumentError("cov(): 'fweights' must be whole numbers; pass others as 'aweights'")
    if w.shape != (samples,):
        raise RuntimeError(f"cov(): '{name}' has shape {w.shape}; pass {samples}, one per sample")
    if (w < 0).any():
        raise InvalidValue(f"cov(): '{name}' has a negative element; pass weights from 0 up")
    return w

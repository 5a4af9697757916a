"""The QR decomposition."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyocl._engines import batched
from pyocl._engines.base import Shape, View, on_host
from pyocl._engines.elementwise import copied
from pyocl._engines.factorization import factor_qr, form_q
from pyocl.array._base import Array, array_of, as_view
from pyocl.array._creation import eye, tril, triu
from pyocl.array._linalg.checks import check_stack, in_dtype, working_dtype
from pyocl.array._linalg.results import QRResult
from pyocl.array._manipulation import diagonal
from pyocl.errors import InvalidValue

MODES = ("reduced", "complete", "r", "raw")


@overload
def qr(a: Array | ArrayLike, mode: Literal["reduced", "complete"] = ...) -> QRResult: ...
@overload
def qr(a: Array | ArrayLike, mode: Literal["r"]) -> Array: ...
@overload
def qr(a: Array | ArrayLike, mode: Literal["raw"]) -> tuple[Array, Array]: ...
def qr(a: Array | ArrayLike, mode: str = "reduced") -> Array | tuple[Array, Array]:
    """Return ``Q`` with orthonormal columns and an upper triangular ``R``, whose product is ``a``.

    For m by n matrices, ``Q`` has min(m, n) columns, or m in the mode "complete". The mode "r"
    returns only ``R``, and "raw" LAPACK's reflectors and their factors, as NumPy does.
    """
    if mode not in MODES:
        raise InvalidValue(f"qr: mode must be one of {MODES}, not {mode!r}")
    view = as_view("qr", a)
    check_stack("qr", view)
    dtype = working_dtype("qr", view)
    *stack, m, n = view.shape
    inner = m if mode == "complete" else min(m, n)
    by_mode: dict[str, list[Shape]] = {"r": [(inner, n)], "raw": [(n, m), (inner,)]}
    shapes = [(*stack, *shape) for shape in by_mode.get(mode, [(m, inner), (inner, n)])]

    if not view.size:
        results = [array_of(View.empty(view.stream, dtype, shape)) for shape in shapes]
        if results[0].size:
            results[0][...] = eye(m, dtype=dtype, queue=results[0].queue)
    elif mode != "raw" and batched.QR.suits(view, inner, dtype):
        both = batched.qr(in_dtype(view, dtype), 0 if mode == "r" else inner)
        results = [array_of(each) for each in both[-len(shapes) :]]
    elif view.stream.traits.uses_host_libraries:
        targets = [View.empty(view.stream, dtype, shape) for shape in shapes]
        on_host(partial(_by_lapack, mode), [in_dtype(view, dtype)], targets)
        results = [array_of(target) for target in targets]
    else:
        work = copied(view, dtype)
        factors = _by_kernels(work.rearranged((math.prod(stack), m, n), None, 0), mode, inner)
        results = [each.reshape(shape) for each, shape in zip(factors, shapes, strict=True)]
    if mode == "r":
        return results[0]
    return (results[0], results[1]) if mode == "raw" else QRResult(*results)


def _by_lapack(mode: Any, a: NDArray[Any], *targets: NDArray[Any]) -> None:
    results = np.linalg.qr(a, mode)
    for target, result in zip(targets, [results] if mode == "r" else results, strict=True):
        target[...] = result


def _by_kernels(work: View, mode: str, inner: int) -> list[Array]:
    reflectors, upper = factor_qr(work), array_of(work)
    if mode == "raw":
        packed = triu(upper)
        packed[..., :inner] += tril(array_of(reflectors.v), -1)
        return [packed.mT, diagonal(array_of(reflectors.t), 0, 1, 2).copy()]
    r = triu(upper[:, :inner])
    return [r] if mode == "r" else [array_of(form_q(reflectors, inner)), r]

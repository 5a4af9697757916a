"""The transforms of ``numpy.fft``."""

from __future__ import annotations

from numpy.typing import ArrayLike

from pyocl._engines.base import View, planned, real_part
from pyocl._engines.elementwise import copied
from pyocl.array._base import Array, array_of, as_view, checked_out, delivered
from pyocl.array._fourier.checks import (
    Axes,
    Lengths,
    Plan,
    check_norm,
    checked_length,
    many_axes,
    one_axis,
    spectrum_dtype,
)
from pyocl.array._fourier.steps import Kind, Norm, Step, transform_into
from pyocl.array._math import functions
from pyocl.errors import ArgumentError, InvalidValue

__all__ = [
    "fft",
    "fft2",
    "fftn",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftn",
]

_OPPOSITE: dict[Norm, Norm] = {
    None: "forward",
    "backward": "forward",
    "ortho": "ortho",
    "forward": "backward",
}


@planned
def fft(
    a: Array | ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    out: Array | None = None,
) -> Array:
    """Return the discrete Fourier transform along an axis, cut or padded with zeros to ``n``.

    ``norm`` says which direction is divided by ``n``: ``"backward"``, which is the default,
    ``"forward"``, or with ``"ortho"`` each by its square root.
    """
    x = as_view("fft", a)
    return transformed("fft", "fft", x, one_axis("fft", x, n, axis), norm, out)


@planned
def ifft(
    a: Array | ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    out: Array | None = None,
) -> Array:
    """Return the inverse of `fft`."""
    x = as_view("ifft", a)
    return transformed("ifft", "ifft", x, one_axis("ifft", x, n, axis), norm, out)


@planned
def rfft(
    a: Array | ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    out: Array | None = None,
) -> Array:
    """Return the first ``n // 2 + 1`` values of the transform of real ones."""
    x = as_view("rfft", a)
    return transformed("rfft", "rfft", x, one_axis("rfft", x, n, axis), norm, out)


@planned
def irfft(
    a: Array | ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    out: Array | None = None,
) -> Array:
    """Return the inverse of `rfft`: ``n`` real values, by default an even number."""
    x = as_view("irfft", a)
    return transformed("irfft", "irfft", x, one_axis("irfft", x, n, axis), norm, out)


@planned
def hfft(
    a: Array | ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    out: Array | None = None,
) -> Array:
    """Return the real transform of a Hermitian signal of length ``n``, given its first half."""
    x = as_view("hfft", a)
    return hermitian("hfft", x, one_axis("hfft", x, n, axis), norm, out)


@planned
def ihfft(
    a: Array | ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    out: Array | None = None,
) -> Array:
    """Return the inverse of `hfft`."""
    x = as_view("ihfft", a)
    return hermitian("ihfft", x, one_axis("ihfft", x, n, axis), norm, out)


@planned
def fft2(
    a: Array | ArrayLike,
    s: Lengths = None,
    axes: Axes = (-2, -1),
    norm: Norm = None,
    out: Array | None = None,
) -> Array:
    """Return `fftn` over two axes."""
    x = as_view("fft2", a)
    return transformed("fft2", "fft", x, many_axes("fft2", x, s, axes), norm, out)


@planned
def ifft2(
    a: Array | ArrayLike,
    s: Lengths = None,
    axes: Axes = (-2, -1),
    norm: Norm = None,
    out: Array | None = None,
) -> Array:
    """Return the inverse of `fft2`."""
    x = as_view("ifft2", a)
    return transformed("ifft2", "ifft", x, many_axes("ifft2", x, s, axes), norm, out)


@planned
def rfft2(
    a: Array | ArrayLike,
    s: Lengths = None,
    axes: Axes = (-2, -1),
    norm: Norm = None,
    out: Array | None = None,
) -> Array:
    """Return `rfftn` over two axes."""
    x = as_view("rfft2", a)
    return transformed("rfft2", "rfft", x, many_axes("rfft2", x, s, axes), norm, out)


@planned
def irfft2(
    a: Array | ArrayLike,
    s: Lengths = None,
    axes: Axes = (-2, -1),
    norm: Norm = None,
    out: Array | None = None,
) -> Array:
    """Return the inverse of `rfft2`."""
    x = as_view("irfft2", a)
    return transformed("irfft2", "irfft", x, many_axes("irfft2", x, s, axes), norm, out)


@planned
def fftn(
    a: Array | ArrayLike,
    s: Lengths = None,
    axes: Axes = None,
    norm: Norm = None,
    out: Array | None = None,
) -> Array:
    """Return the transform over ``axes``, by default all, whose lengths become ``s``."""
    x = as_view("fftn", a)
    return transformed("fftn", "fft", x, many_axes("fftn", x, s, axes), norm, out)


@planned
def ifftn(
    a: Array | ArrayLike,
    s: Lengths = None,
    axes: Axes = None,
    norm: Norm = None,
    out: Array | None = None,
) -> Array:
    """Return the inverse of `fftn`."""
    x = as_view("ifftn", a)
    return transformed("ifftn", "ifft", x, many_axes("ifftn", x, s, axes), norm, out)


@planned
def rfftn(
    a: Array | ArrayLike,
    s: Lengths = None,
    axes: Axes = None,
    norm: Norm = None,
    out: Array | None = None,
) -> Array:
    """Return the transform of real values, with half of the last of ``axes``."""
    x = as_view("rfftn", a)
    return transformed("rfftn", "rfft", x, many_axes("rfftn", x, s, axes), norm, out)


@planned
def irfftn(
    a: Array | ArrayLike,
    s: Lengths = None,
    axes: Axes = None,
    norm: Norm = None,
    out: Array | None = None,
) -> Array:
    """Return the inverse of `rfftn`. ``s`` is the shape of the result along ``axes``."""
    x = as_view("irfftn", a)
    return transformed("irfftn", "irfft", x, many_axes("irfftn", x, s, axes), norm, out)


def hermitian(function: str, x: View, plan: Plan, norm: Norm, out: Array | None) -> Array:
    """Conjugating a transform's complex side turns its direction round."""
    check_norm(function, norm)
    if function.startswith("i"):
        spectrum = transformed(function, "rfft", x, plan, _OPPOSITE[norm], out)
        return functions.conj(spectrum, out=spectrum)
    x = as_view(function, functions.conj(array_of(x))) if x.dtype.kind == "c" else x
    return transformed(function, "irfft", x, plan, _OPPOSITE[norm], out)


def transformed(
    function: str, kind: Kind, x: View, plan: Plan, norm: Norm, out: Array | None
) -> Array:
    check_norm(function, norm)
    dtype = returned = spectrum_dtype(function, x)
    if kind == "rfft" and x.dtype.kind == "c":
        raise ArgumentError(f"{function} takes real values, not {x.dtype}; pass x.real, or use fft")
    if not plan:
        if kind in ("rfft", "irfft"):
            raise InvalidValue(f"{function} needs at least one axis to transform")
        return delivered(function, copied(x), out)
    if kind == "irfft":
        dtype = real_part(dtype)
        returned = x.dtype if x.dtype.kind == "f" and len(plan) == 1 else dtype  # float16 stays
    steps, shape = _steps(function, kind, x, plan), x.shape
    for step in steps:
        shape = step.target_shape(shape)
    given = None if out is None else checked_out(function, out, shape, returned, x.stream)
    target = given if given and given.dtype == dtype else View.empty(x.stream, dtype, shape)
    if target.size:
        transform_into(target, x, steps, norm)
    if out is not None and target is given:
        return out
    return delivered(function, target if returned == dtype else copied(target, returned), out)


def _steps(function: str, kind: Kind, x: View, plan: Plan) -> list[Step]:
    """The last axis is the real one: it comes first, or on the way back last."""
    steps = []
    for axis, n in plan[:-1]:
        length = checked_length(function, axis, n, x.shape[axis])
        steps.append(Step("ifft" if kind[0] == "i" else "fft", axis, length))
    axis, n = plan[-1]
    default = 2 * (x.shape[axis] - 1) if kind == "irfft" else x.shape[axis]
    steps.append(Step(kind, axis, checked_length(function, axis, n, default)))
    return steps if kind == "irfft" else steps[::-1]

"""A transform over several axes, as one step along each: by the device's kernels, or by NumPy."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyocl._dtypes import DType, canonical
from pyocl._engines.base import Shape, View, on_host, real_part
from pyocl._engines.elementwise import assign, fill_where
from pyocl._engines.fft import real_forward, real_inverse, transform
from pyocl.array._base import along
from pyocl.array._fourier.long_lines import rows_for, transform_line
from pyocl.array._fourier.threads import for_each

Norm = Literal["backward", "ortho", "forward"] | None
Kind = Literal["fft", "ifft", "rfft", "irfft"]

# The elements that pay for a thread.
THREAD_ELEMENTS = 1 << 16
# NumPy widens single precision in copies of four times the size, so a core takes lines in parts.
PARTS_PER_CORE = 8
# But each call plans anew, and runs neighbouring lines in vectors. Smaller parts are not halved.
PART_ELEMENTS, PART_LINES = 1 << 15, 8
# Too few lines of this length for such parts are themselves split.
LONG_LINE = 1 << 19
_ENGINES = {"fft": transform, "ifft": transform, "rfft": real_forward, "irfft": real_inverse}


class Step(NamedTuple):
    """A transform of length ``n``, named as in NumPy."""

    kind: Kind
    axis: int
    n: int

    def source_shape(self, shape: Shape) -> Shape:
        return self._with_length(shape, self.kind == "irfft")

    def target_shape(self, shape: Shape) -> Shape:
        return self._with_length(shape, self.kind == "rfft")

    def _with_length(self, shape: Shape, is_half: bool) -> Shape:
        length = self.n // 2 + 1 if is_half else self.n
        return (*shape[: self.axis], length, *shape[self.axis + 1 :])


def scale_of(n: int, norm: Norm, is_inverse: bool) -> float:
    if norm == "ortho":
        return float(n**-0.5)
    return 1 / n if is_inverse != (norm == "forward") else 1.0


def transform_into(target: View, x: View, steps: list[Step], norm: Norm) -> None:
    """Take the steps in the target's precision, in place wherever that spares ``x``."""
    real = real_part(target.dtype)
    complex_ = canonical(np.result_type(real, 1j))
    source = x
    for step in steps:
        shape = step.target_shape(source.shape)
        dtype = real if step.kind == "irfft" else complex_
        if (shape, dtype) == (target.shape, target.dtype):
            result = target
        elif source is not x and (shape, dtype) == (source.shape, source.dtype):
            result = source
        else:
            result = View.empty(x.stream, dtype, shape)
        source = _fitted(source, step, real if step.kind == "rfft" else complex_, result)
        if x.stream.traits.uses_host_libraries:
            cores = x.stream.traits.compute_units
            on_host(partial(_by_numpy, step, norm, cores), [source], [result])
        else:
            inverse = step.kind[0] == "i"
            scale = scale_of(step.n, norm, inverse)
            _ENGINES[step.kind](source, result, step.axis, inverse=inverse, scale=scale)
        source = result


def _fitted(x: View, step: Step, dtype: DType, spare: View) -> View:
    """Return ``x`` cut, padded with zeros and converted, in ``spare`` if a copy fits there."""
    shape, axis = step.source_shape(x.shape), step.axis
    kept = min(shape[axis], x.shape[axis])
    x = along(x, axis, 0, kept)
    if (x.shape, x.dtype) == (shape, dtype):
        return x
    fits = (spare.shape, spare.dtype) == (shape, dtype)
    copy = spare if fits else View.empty(x.stream, dtype, shape)
    assign(along(copy, axis, 0, kept), x)
    if kept < shape[axis]:
        padding = along(copy, axis, kept, shape[axis]).as_words()
        fill_where(padding, np.zeros((), padding.dtype))
    return copy


def _by_numpy(step: Step, norm: Norm, cores: int, x: NDArray[Any], out: NDArray[Any]) -> None:
    function = partial(getattr(np.fft, step.kind), n=step.n, axis=step.axis, norm=norm)
    most = max(PART_ELEMENTS, PART_LINES * x.shape[step.axis], x.size // (PARTS_PER_CORE * cores))
    has_few = x.size < PARTS_PER_CORE * PART_LINES * x.shape[step.axis]
    rows = rows_for(step.kind, step.n) if has_few and step.n >= LONG_LINE else 0
    if x.size <= most and not rows:
        function(x, out=out)
        return
    if np.may_share_memory(x, out) and x.__array_interface__ != out.__array_interface__:
        x = x.copy()  # or one part's results could overwrite another's values
    threads = min(cores, -(-(step.n if rows else x.size) // THREAD_ELEMENTS))
    if rows:
        x, out = np.moveaxis(x, step.axis, -1), np.moveaxis(out, step.axis, -1)
        for line in np.ndindex(x.shape[:-1]):
            transform_line(step.kind, rows, norm, threads, x[line], out[line])
    else:
        parts = [*_parts(x, out, step.axis, most)]
        for_each(lambda part: function(part[0], out=part[1]), parts, threads)


def _parts(x: NDArray[Any], out: NDArray[Any], axis: int, most: int) -> Iterator[tuple[Any, Any]]:
    """Halve both arrays along their outer axes, down to ``most`` elements, at least a line."""
    if x.size <= most:
        yield x, out
        return
    others = [each for each in range(x.ndim) if each != axis and x.shape[each] > 1]
    outer = max(others, key=lambda each: abs(out.strides[each]))
    for half in (slice(x.shape[outer] // 2), slice(x.shape[outer] // 2, None)):
        key = (*[slice(None)] * outer, half)
        yield from _parts(x[key], out[key], axis, most)

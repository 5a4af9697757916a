"""Transforms as passes over memory: one if a line fits in a work-group, and otherwise several.

Source and target have the same precision, and the same shape but for a half spectrum's axis. They
may overlap. Results are multiplied by ``scale``, and by nothing else.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pyocl._engines.base import View, planned, within_limits
from pyocl._engines.elementwise import copied
from pyocl._engines.fft.passes import Axis, Form, Side, lies_across, multiply_by_chirp, run_pass
from pyocl._engines.fft.tables import cached_table, pass_table
from pyocl._engines.fft.tiles import Limits, convolution_size, pass_lengths
from pyocl._runtime import Block, Traits


@planned
def transform(
    source: View, target: View, axis: int, *, inverse: bool = False, scale: float = 1.0
) -> None:
    """Transform complex values along an axis."""
    # The inverse is the conjugate of the transform of the conjugate.
    _along(axis, source, target, Form.COMPLEX_VALUES, Form.COMPLEX_VALUES, inverse, inverse, scale)


@planned
def real_forward(
    source: View, target: View, axis: int, *, inverse: bool = False, scale: float = 1.0
) -> None:
    """Turn ``n`` real values into the first ``n // 2 + 1`` of their transform, or its inverse."""
    _along(axis, source, target, Form.REAL_VALUES, Form.HALF_SPECTRUM, False, inverse, scale)


@planned
def real_inverse(
    source: View, target: View, axis: int, *, inverse: bool = True, scale: float = 1.0
) -> None:
    """Turn the first ``n // 2 + 1`` values of a Hermitian sequence into its ``n`` real results."""
    _along(axis, source, target, Form.HALF_SPECTRUM, Form.REAL_VALUES, False, not inverse, scale)


def _along(
    axis: int,
    source: View,
    target: View,
    source_form: Form,
    target_form: Form,
    conjugates_source: bool,
    conjugates_target: bool,
    scale: float,
) -> None:
    if not target.size:
        return
    if source.may_overlap(target) and not (source_form is target_form and source.coincides(target)):
        source = copied(source)
    n = (target if source_form is Form.HALF_SPECTRUM else source).shape[axis]
    axes = [Axis(*each) for each in zip(source.shape, source.strides, target.strides, strict=True)]
    del axes[axis]
    axes = [each for each in axes if each.extent > 1]
    start = Side(source, source.strides[axis], source_form, conjugates_source)
    end = Side(target, target.strides[axis], target_form, conjugates_target, scale)
    is_across = lies_across(start.stride, [each.source for each in axes])
    is_across |= lies_across(end.stride, [each.target for each in axes])
    pairs = _in_pairs(start, end, axes, n)

    # Planning may start again, but the source is only written to by the last pass.
    def run(traits: Traits) -> None:
        limits = Limits.of(traits, max(source.dtype.itemsize, target.dtype.itemsize))
        if pairs and pass_lengths(n // 2, is_across, limits) == (n // 2,):
            _cooley_tukey(*pairs, axes, limits, n // 2, (n // 2,))
        elif lengths := pass_lengths(n, is_across, limits):
            _cooley_tukey(start, end, axes, limits, n, lengths)
        else:
            _bluestein(start, end, axes, limits, n)

    within_limits(source.stream, run)


def _in_pairs(source: Side, target: Side, axes: list[Axis], n: int) -> tuple[Side, Side] | None:
    """Return the sides with the real values as complex ones, if they lie like those."""
    is_forward = source.form is Form.REAL_VALUES
    real = source if is_forward else target
    size = 2 * real.view.dtype.itemsize
    steps = [axis.source if is_forward else axis.target for axis in axes]
    if real.form is not Form.REAL_VALUES or n % 2 or 2 * real.stride != size:
        return None
    if math.gcd(size, real.view.offset, *steps) < size:
        return None
    pairs = real._replace(stride=size, form=Form.COMPLEX_VALUES, conjugates=not is_forward)
    if is_forward:
        return pairs, target._replace(form=Form.SPECTRUM_OF_PAIRS)
    return source._replace(form=Form.SPECTRUM_OF_PAIRS, conjugates=not target.conjugates), pairs


def _scratch(like: Side, axes: Sequence[Axis], length: int, itemsize: int) -> tuple[View, Side]:
    """Allocate lines of ``length`` along a last axis, laid out in the order of a target's axes."""
    extents = [*(axis.extent for axis in axes), length]
    steps = [*(axis.target for axis in axes), like.stride]
    strides, nbytes = [0] * len(extents), itemsize
    for i in sorted(range(len(extents)), key=lambda i: abs(steps[i])):
        strides[i], nbytes = nbytes, nbytes * extents[i]
    stream, dtype = like.view.stream, np.dtype(f"c{itemsize}")
    view = View(stream, stream.allocate(nbytes), dtype, tuple(extents), tuple(strides))
    return view, Side(view, strides[-1])


def _into(scratch: View, axes: Sequence[Axis]) -> list[Axis]:
    return [axis._replace(target=step) for axis, step in zip(axes, scratch.strides, strict=False)]


def _out_of(scratch: View, axes: Sequence[Axis]) -> list[Axis]:
    return [axis._replace(source=step) for axis, step in zip(axes, scratch.strides, strict=False)]


def _cooley_tukey(
    source: Side, target: Side, axes: list[Axis], limits: Limits, n: int, lengths: Sequence[int]
) -> None:
    """Take a line as a matrix: transform its columns, and then in the same way its rows.

    The rows stay in scratch memory until the last pass, which writes them transposed.
    """
    stream, dtype = source.view.stream, np.dtype(f"c{limits.itemsize}")
    *leading, last = lengths
    period = 0
    if leading:
        # Half of the rows that real columns give are conjugates of the others, and are left out.
        period = 0 if source.form is Form.COMPLEX_VALUES else leading[0]
        kept = period // 2 + 1 if period else leading[0]
        scratch, middle = _scratch(target, axes, n // leading[0] * kept, limits.itemsize)
        columns, axes = _into(scratch, axes), _out_of(scratch, axes)
        rest, form = n, Form.HALF_SPECTRUM if period else Form.COMPLEX_VALUES
        for length in leading:
            whole, rest = rest, rest // length
            rows = Side(scratch, middle.stride * rest, form)
            columns.append(Axis(rest, source.stride, middle.stride, 1))
            table = pass_table(stream, length, dtype)
            run_pass(source, rows, columns, limits, length, whole, table, twiddles=True)
            # From here on each row is a line, whose results interleave with those of the others.
            done = n // whole
            count = kept if done == 1 else length
            axes.append(Axis(count, rows.stride, target.stride * done, done))
            source, form = middle, Form.COMPLEX_VALUES
            columns = [Axis(axis.extent, axis.source, axis.source) for axis in axes]
    table = pass_table(stream, last, dtype)
    run_pass(source, target, axes, limits, last, n, table, period=period)


def _bluestein(source: Side, target: Side, axes: list[Axis], limits: Limits, n: int) -> None:
    """Multiply by a chirp, convolve with its conjugate by two longer transforms, and multiply."""
    size = convolution_size(n)
    scratch, padded = _scratch(target, axes, size, limits.itemsize)
    stream, dtype = scratch.stream, scratch.dtype

    def chirp_spectrum() -> Block:
        # The chirp runs forward from the start, and backward from a spare value after the end.
        chirp, one = (View.empty(stream, dtype, (k,)) for k in (size + 1, 1))
        stream.staging.store(one.block.buffer, 0, np.ones(1, dtype))
        spare = chirp.retyped(dtype, size * dtype.itemsize)
        multiply_by_chirp(Side(one, 0), Side(chirp, dtype.itemsize), [], size, n)
        multiply_by_chirp(Side(one, 0), Side(spare, -dtype.itemsize), [], n, n)
        chirp = chirp.rearranged((size,), None, 0)
        transform(chirp, chirp, 0, scale=1 / size)
        return chirp.block

    table = cached_table(stream, ("spectrum", n, dtype), chirp_spectrum)
    multiply_by_chirp(source, padded, _into(scratch, axes), size, n)
    transform(scratch, scratch, -1)
    multiply_by_chirp(padded, padded, _out_of(scratch, _into(scratch, axes)), size, size, table)
    transform(scratch, scratch, -1, inverse=True)
    multiply_by_chirp(padded, target, _out_of(scratch, axes), n, n)

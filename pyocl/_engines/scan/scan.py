"""The scan engine: running totals along an axis."""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pyocl._dtypes import DType, c_name, canonical
from pyocl._engines.base.arithmetic import added, cast, multiplied, value_type
from pyocl._engines.base.scaling import scaling_source
from pyocl._engines.base.source import read_beside, specialise
from pyocl._engines.base.view import Shape, View
from pyocl._engines.base.warp import warp_source
from pyocl._engines.elementwise.elementwise import assign, copied, reshaped
from pyocl._engines.elementwise.formula import Deferred, Formula
from pyocl._engines.elementwise.traversal import Role, scalar_packer
from pyocl._runtime.traits import Traits

# Elements that a GPU work-item has in flight.
GPU_RUN = 7
GPU_LONG_RUN = 11
# From this many elements on, long contiguous lines get kernels of their own.
GPU_LONG_SIZE = 1 << 20
# Neighbouring lines that a GPU group reads side by side.
GPU_WIDTH = 32
# With this many groups busy on whole lines, cutting the lines does not repay the extra pass.
GPU_ENOUGH_GROUPS_PER_UNIT = 3
GPU_GROUPS_PER_UNIT = 64
# The kernels for long lines start so cheaply that a tile or so per group streams best.
GPU_LONG_GROUPS_PER_UNIT = 256
# A line of this many tiles is done sooner by one group than by three launches.
GPU_UNCUT_TILES = 4
# Columns that a CPU work-item walks together: whole pages, with totals that stay in the cache.
CPU_WIDTH = 1024
# Less work than this does not pay for waking another core.
CPU_MIN_WORK = 1 << 16
CPU_ITEMS_PER_UNIT = 8

# A kernel can leave any number in a bool.
_READS = {"e": "READ_HALF", "?": "0 != *"}


class Wider(NamedTuple):
    """A C type for totals, where that of some of the elements may not fit in their own dtype."""

    c_type: str
    itemsize: int
    lift: str
    """The total of the one element ``x``."""
    finish: str
    """The element that stands for the total ``a``."""


class Monoid(NamedTuple):
    """An associative operation, as C expressions. It need not commute."""

    dtype: DType
    """Never float16, which has no arithmetic."""
    combine: str
    """The total of ``a`` and then ``b``."""
    neutral: str
    """The element that stands for the total of none."""
    preamble: str = ""
    """What those two need. It stands in for the preamble of a formula that it scans."""
    commutes: bool = False
    """Whether a chunk's total may be taken in any order, which is a little faster on a GPU."""
    wider: Wider | None = None

    @property
    def total_dtype(self) -> DType:
        return np.dtype(f"V{self.wider.itemsize}") if self.wider else self.dtype


class _Grid(NamedTuple):
    """How the work is dealt out; scan.cl explains the fields."""

    chunk_length: int
    width: int
    height: int
    blocks: int


@cache
def addition(dtype: DType) -> Monoid:
    """Return the sum. Floats are also summed shrunk, for where a part of a line overflows."""
    if dtype.kind not in "fc":
        return Monoid(dtype, added("a", "b", dtype), "0", commutes=True)
    pair = f"{c_name(np.finfo(dtype).dtype)}{4 if dtype.kind == 'c' else 2}"
    # A part is the difference of two running sums or, on a GPU, a few thousand scattered elements.
    lift, finish = f"({pair})(x, x * 0x1p-16f)", "a.lo - a.lo == 0 ? a.lo : a.hi * 0x1p16f"
    wider = Wider(pair, 2 * dtype.itemsize, lift, finish)
    return Monoid(dtype, "a + b", "0", commutes=True, wider=wider)


@cache
def multiplication(dtype: DType) -> Monoid:
    """Return the product. The exponents of floats are summed apart, so that no part overflows."""
    one = cast("1", canonical(np.int32), dtype)
    if dtype.kind not in "fc":
        return Monoid(dtype, multiplied("a", "b", dtype), one)
    # The number's bits and then the exponent, in a vector: Rusticl crashes on a struct here.
    name, size = c_name(dtype), max(8, dtype.itemsize)
    half, pair = ("long2", "long4") if size == 16 else ("long", "long2")
    bits = "as_long((float2)(value, 0))" if dtype.itemsize == 4 else f"as_{half}(value)"
    value = "as_float2(a.lo).x" if dtype.itemsize == 4 else f"as_{name}(a.lo)"
    preamble = f"""{scaling_source(dtype)}
static inline {name} value_of_(const {pair} a) {{ return {value}; }}
static inline long exponent_of_(const {pair} a) {{ return a.s{size // 8}; }}
static inline {pair} normalised_({name} value, long exponent)
{{
    // Most numbers need no shift, and a branch keeps it out of the chain of multiplications.
    if (exponent_(value) < -30 || exponent_(value) > 30) {{
        exponent += exponent_(value);
        value = shifted_(value, -exponent_(value));
    }}
    return ({pair})({bits}, ({half})(exponent));
}}"""
    product = multiplied("value_of_(a)", "value_of_(b)", dtype)
    combine = f"normalised_({product}, exponent_of_(a) + exponent_of_(b))"
    finish = "exponent_of_(a) ? expanded_(value_of_(a), exponent_of_(a)) : value_of_(a)"
    wider = Wider(pair, 2 * size, "normalised_(x, 0)", finish)
    return Monoid(dtype, combine, one, preamble, wider=wider)


def prefix_sums(values: View, dtype: DType, *, inclusive: bool) -> View:
    """Return the sums of a 1-d view's elements up to each one, computed in ``dtype``."""
    target = View.empty(values.stream, dtype, values.shape)
    scan(addition(dtype), Deferred.of(values), 0, target, inclusive=inclusive)
    return target


def scan(
    monoid: Monoid, source: Deferred, axis: int | None, target: View, *, inclusive: bool = True
) -> None:
    """Store running totals along ``axis``, or in C order if that is None, in ``target``.

    Unless ``inclusive``, they start with the neutral element, and ``target`` may be one longer
    along the axis. It may have any dtype and strides, and overlap the source.
    """
    if not target.size:
        return
    shape = source.shape
    if axis is None:
        rows, given, columns = 1, math.prod(shape), 1
    else:
        rows, given, columns = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    lines, written = (rows, given, columns), (rows, target.size // (rows * columns), columns)

    arrays, scalars = [], []
    for parameter, operand in zip(source.formula.parameters, source.operands, strict=True):
        if parameter.role is Role.SCALAR:
            scalars.append(scalar_packer(parameter.dtype)(operand))
        else:
            arrays.append(_as_lines(operand, lines) or reshaped(copied(operand), lines))
    direct = _as_lines(target, written)
    if direct and target.dtype == monoid.dtype and not any(map(target.may_overlap, arrays)):
        _scan_lines(monoid, source.formula, arrays, scalars, direct, inclusive)
    else:
        spare = View.empty(source.stream, monoid.dtype, written)
        _scan_lines(monoid, source.formula, arrays, scalars, spare, inclusive)
        assign(target, reshaped(spare, target.shape))


def _scan_lines(
    monoid: Monoid,
    formula: Formula | None,
    arrays: list[View],
    scalars: list[Any],
    target: View,
    inclusive: bool,
) -> None:
    """Scan along the middle one of three axes. With no ``formula``, both ends hold totals."""
    stream, traits = target.stream, target.stream.traits
    rows, length, columns = target.shape
    length -= not inclusive
    is_long = (
        not traits.is_cpu
        and columns == 1
        and target.size >= GPU_LONG_SIZE
        and length >= traits.group_size * GPU_LONG_RUN
        and all(view.strides[1] == view.dtype.itemsize for view in (target, *arrays))
    )
    if formula is None and not monoid.wider:
        # The same kernels may serve.
        formula = Deferred.of(target).formula
    key = (monoid, formula, is_long)
    run = _run_length(traits, target.dtype, monoid.total_dtype, is_long)
    kernels = stream.kernels(key, lambda: _source(monoid, formula, traits, run, is_long))
    if traits.is_cpu:
        grid = _cpu_grid(traits, rows, length, columns)
    else:
        grid = _gpu_grid(traits, rows, length, columns, run, is_long)
    carries = max(0, length - 1) // grid.chunk_length
    row_size = arrays[0].shape[1] * columns
    sizes = (rows, length, columns, row_size, carries, *grid, int(not inclusive))
    start = target.offset + (0 if inclusive else target.strides[1])
    values: list[Any] = [target.block.address, start, *target.strides]
    for view in arrays:
        values += (view.block.address, view.offset, *view.strides)
    values += scalars

    size, totals = traits.group_size, target
    if carries:
        folded = View.empty(stream, monoid.total_dtype, (rows, carries, columns))
        kernels["fold_"](carries * grid.blocks * size, size, *sizes, folded.block.address, *values)
        totals = View.empty(stream, folded.dtype, folded.shape)
        _scan_lines(monoid, None, [folded], [], totals, True)
    items = (carries + 1) * grid.blocks * size
    kernels["scan_"](items, size, *sizes, totals.block.address, *values)


def _as_lines(view: View, shape: Shape) -> View | None:
    """Return the view as (rows, length, columns), if its strides let the kernels walk it well."""
    lines = view.reshaped(shape)
    if lines is None or lines.contiguous:
        return lines
    steps = [abs(step) for n, step in zip(shape, lines.strides, strict=True) if n > 1 and step]
    # A transposed view would cost a cache line per element; the copy turns it in tiles.
    is_turned = bool(steps) and steps[-1] >= 64 > min(steps)
    return None if is_turned else lines


def _ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def _cpu_grid(traits: Traits, rows: int, length: int, columns: int) -> _Grid:
    length = max(length, 1)
    size = rows * length * columns
    # An element may take a step of each of the nested loops.
    most = traits.max_loop_steps // 8
    work = min(most, max(CPU_MIN_WORK, size // (traits.compute_units * CPU_ITEMS_PER_UNIT)))
    width = min(columns, CPU_WIDTH, most // 16)
    height = max(1, min(rows, work // (length * width), 1 << 30))
    blocks = _ceil_div(rows, height) * _ceil_div(columns, width)
    # Cutting lines costs a second reading, which takes more than two idle cores to win back.
    is_cut = 2 * blocks < traits.compute_units or length * width > most
    return _Grid(work // width if is_cut else length, width, height, blocks)


def _gpu_grid(
    traits: Traits, rows: int, length: int, columns: int, run: int, is_long: bool
) -> _Grid:
    width = min(columns, GPU_WIDTH, traits.group_size)
    height = max(1, min(traits.group_size // width, _ceil_div(length, run)))
    blocks = _ceil_div(rows * columns, traits.group_size // (width * height) * width)
    tiles = max(1, _ceil_div(length, height * run))
    if tiles > GPU_UNCUT_TILES and blocks < traits.compute_units * GPU_ENOUGH_GROUPS_PER_UNIT:
        per_unit = GPU_LONG_GROUPS_PER_UNIT if is_long else GPU_GROUPS_PER_UNIT
        tiles = _ceil_div(tiles, _ceil_div(traits.compute_units * per_unit, blocks))
    return _Grid(tiles * height * run, width, height, blocks)


def _run_length(traits: Traits, element: DType, total: DType, is_long: bool) -> int:
    run = GPU_LONG_RUN if is_long else GPU_RUN
    room = traits.local_bytes // traits.group_size - 2 * total.itemsize
    while run > 1 and (run + 1) * element.itemsize > room:
        run -= 2
    return run


def _source(
    monoid: Monoid, formula: Formula | None, traits: Traits, run: int, is_long: bool
) -> str:
    name = c_name(monoid.dtype)
    total, _, lift, finish = monoid.wider or Wider(name, monoid.dtype.itemsize, "x", "a")
    widening = lift
    if formula is None:
        element, neutral, lift, finish = total, "widened_(none_())", "x", "a"
        reads, sizes, scalar_types = ["*(global Total_ *)"], [monoid.total_dtype.itemsize], []
        names, body, preamble = ", Total_ x", "return x;", monoid.preamble
    else:
        arrays = [each for each in formula.parameters if each.role is not Role.SCALAR]
        scalars = [each for each in formula.parameters if each.role is Role.SCALAR]
        element, neutral, preamble = name, "none_()", monoid.preamble or formula.preamble
        reads = [_READS.get(a.dtype.char) or f"*(global {c_name(a.dtype)} *)" for a in arrays]
        sizes = [each.dtype.itemsize for each in arrays]
        scalar_types = [value_type(each.dtype) for each in scalars]
        names = "".join(f", {value_type(each.dtype)} {each.name}" for each in arrays + scalars)
        body = f"""{formula.statements}
const {value_type(formula.dtype)} value_ = (
{formula.value}
);
return {cast("value_", formula.dtype, monoid.dtype)};"""
    # Functions that come before the macros, so that users' text meets none of them.
    functions = f"""
{preamble}
typedef {total} Total_;
typedef {element} Element_;
static inline Element_ element_(const long index{names})
{{
{body}
}}
static inline Total_ combine_(const Total_ a, const Total_ b) {{ return (
{monoid.combine}
); }}
static inline {name} none_(void) {{ return (
{monoid.neutral}
); }}
static inline Total_ widened_(const {name} x) {{ return {widening}; }}
static inline Element_ neutral_(void) {{ return {neutral}; }}
static inline Total_ lifted_(const Element_ x) {{ return {lift}; }}
static inline Element_ finished_(const Total_ a) {{ return {finish}; }}"""
    # With these constant, most address arithmetic and every division fold away.
    known = "columns = width = 1; height = GROUP_SIZE; target_step = sizeof(Element_);"
    known += "".join(f" array{n}_step = {size};" for n, size in enumerate(sizes))
    defines = {
        "KNOWN_PARAMETERS": known if is_long else "",
        "COMMUTES": int(monoid.commutes),
        "ON_CPU": int(traits.is_cpu),
        "GROUP_SIZE": traits.group_size,
        "MAX_WIDTH": CPU_WIDTH,
        "RUN": run,
        "ARRAYS(X)": " ".join(f"X({read}, array{n}_)" for n, read in enumerate(reads)),
        "SCALARS(X)": " ".join(f"X({t}, scalar{n}_)" for n, t in enumerate(scalar_types)),
    }
    engine = specialise(defines, warp_source(traits), read_beside(__file__, "scan.cl"))
    return specialise({}, functions, engine)

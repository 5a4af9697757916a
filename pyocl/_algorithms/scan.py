"""The scan engine: running totals along an axis."""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

from pyocl._algorithms.arithmetic import added, cast, value_type
from pyocl._algorithms.elementwise import assign, copied, reshaped
from pyocl._algorithms.formula import Deferred, Formula
from pyocl._algorithms.traversal import Role, scalar_packer
from pyocl._algorithms.view import Shape, View
from pyocl._algorithms.warp import warp_source
from pyocl._dtypes import DType, c_name
from pyocl._runtime.source import read_beside, specialise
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


class Monoid(NamedTuple):
    """An associative operation, as C expressions. It need not commute."""

    dtype: DType
    """Never float16, which has no arithmetic."""
    combine: str
    """The total of ``a`` and then ``b``."""
    neutral: str
    """The total of no elements."""
    preamble: str = ""
    """What those two need. It stands in for the preamble of a formula that it scans."""
    commutes: bool = False
    """Whether a chunk's total may be taken in any order, which is a little faster on a GPU."""


class _Grid(NamedTuple):
    """How the work is dealt out; scan.cl explains the fields."""

    chunk_length: int
    width: int
    height: int
    blocks: int


@cache
def addition(dtype: DType) -> Monoid:
    return Monoid(dtype, added("a", "b", dtype), "0", commutes=True)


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
    formula: Formula,
    arrays: list[View],
    scalars: list[Any],
    target: View,
    inclusive: bool,
) -> None:
    """Scan along the middle one of three axes."""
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
    key = (monoid, formula, is_long)
    kernels = stream.kernels(key, lambda: _source(monoid, formula, traits, is_long))
    if traits.is_cpu:
        grid = _cpu_grid(traits, rows, length, columns)
    else:
        grid = _gpu_grid(traits, rows, length, columns, monoid.dtype, is_long)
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
        folded = View.empty(stream, monoid.dtype, (rows, carries, columns))
        kernels["fold_"](carries * grid.blocks * size, size, *sizes, folded.block.address, *values)
        totals = View.empty(stream, monoid.dtype, folded.shape)
        _scan_lines(monoid, Deferred.of(folded).formula, [folded], [], totals, True)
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
    traits: Traits, rows: int, length: int, columns: int, dtype: DType, is_long: bool
) -> _Grid:
    run = _run_length(traits, dtype, is_long)
    width = min(columns, GPU_WIDTH, traits.group_size)
    height = max(1, min(traits.group_size // width, _ceil_div(length, run)))
    blocks = _ceil_div(rows * columns, traits.group_size // (width * height) * width)
    tiles = max(1, _ceil_div(length, height * run))
    if tiles > GPU_UNCUT_TILES and blocks < traits.compute_units * GPU_ENOUGH_GROUPS_PER_UNIT:
        per_unit = GPU_LONG_GROUPS_PER_UNIT if is_long else GPU_GROUPS_PER_UNIT
        tiles = _ceil_div(tiles, _ceil_div(traits.compute_units * per_unit, blocks))
    return _Grid(tiles * height * run, width, height, blocks)


def _run_length(traits: Traits, dtype: DType, is_long: bool) -> int:
    run = GPU_LONG_RUN if is_long else GPU_RUN
    while run > 3 and (run + 3) * traits.group_size * dtype.itemsize > traits.local_bytes:
        run -= 2
    return run


def _source(monoid: Monoid, formula: Formula, traits: Traits, is_long: bool) -> str:
    arrays = [each for each in formula.parameters if each.role is not Role.SCALAR]
    scalars = [each for each in formula.parameters if each.role is Role.SCALAR]
    types = [value_type(each.dtype) for each in arrays + scalars]
    names = "".join(f", {t} {each.name}" for t, each in zip(types, arrays + scalars, strict=True))
    # Functions that come before the macros, so that users' text meets none of them.
    functions = f"""
{monoid.preamble or formula.preamble}
typedef {c_name(monoid.dtype)} Total_;
static inline Total_ element_(const long index{names})
{{
{formula.statements}
const {value_type(formula.dtype)} value_ = (
{formula.value}
);
return {cast("value_", formula.dtype, monoid.dtype)};
}}
static inline Total_ combine_(const Total_ a, const Total_ b) {{ return (
{monoid.combine}
); }}
static inline Total_ neutral_(void) {{ return (
{monoid.neutral}
); }}"""
    reads = [_READS.get(each.dtype.char) or f"*(global {c_name(each.dtype)} *)" for each in arrays]
    # With these constant, most address arithmetic and every division fold away.
    known = "columns = width = 1; height = GROUP_SIZE; target_step = sizeof(Total_);"
    known += "".join(f" array{n}_step = {each.dtype.itemsize};" for n, each in enumerate(arrays))
    defines = {
        "KNOWN_PARAMETERS": known if is_long else "",
        "COMMUTES": int(monoid.commutes),
        "ON_CPU": int(traits.is_cpu),
        "GROUP_SIZE": traits.group_size,
        "MAX_WIDTH": CPU_WIDTH,
        "RUN": _run_length(traits, monoid.dtype, is_long),
        "ARRAYS(X)": " ".join(f"X({read}, array{n}_)" for n, read in enumerate(reads)),
        "SCALARS(X)": " ".join(f"X({t}, scalar{n}_)" for n, t in enumerate(types[len(arrays) :])),
    }
    engine = specialise(defines, warp_source(traits), read_beside(__file__, "scan.cl"))
    return specialise({}, functions, engine)

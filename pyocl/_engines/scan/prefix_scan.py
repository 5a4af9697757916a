"""The scan engine: running totals along an axis."""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pyocl._dtypes import DType, c_name, canonical
from pyocl._engines.base import (
    Expression,
    KernelSpec,
    Node,
    Shape,
    View,
    added,
    cast,
    converted,
    defines,
    graph_of,
    multiplied,
    scaling_source,
    stored_type,
)
from pyocl._engines.elementwise import assign, copied, reshaped
from pyocl._runtime import Traits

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


class Wider(NamedTuple):
    """A C type for the total of a part of a line, which may overflow where no result does."""

    c_type: str
    itemsize: int
    widen: str
    """The total of the one element ``x``."""
    combine: str
    narrow: str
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
    """What those two need, unless the scanned expression defines it."""
    commutes: bool = False
    """Whether a chunk's total may be taken in any order, which is a little faster on a GPU."""
    wider: Wider | None = None

    @property
    def total(self) -> Wider:
        return self.wider or Wider(c_name(self.dtype), self.dtype.itemsize, "x", self.combine, "a")


class _Grid(NamedTuple):
    """How the lines are shared among groups; prefix_scan.cl explains the fields."""

    chunk_length: int
    width: int
    height: int
    blocks: int


@cache
def addition(dtype: DType) -> Monoid:
    """Return the sum. Floats are also summed scaled down, in case a part of a line overflows."""
    if dtype.kind not in "fc":
        return Monoid(dtype, added("a", "b", dtype), "0", commutes=True)
    pair = f"{c_name(np.finfo(dtype).dtype)}{4 if dtype.kind == 'c' else 2}"
    # A part is the difference of two running sums or, on a GPU, a few thousand scattered elements.
    widen, narrow = f"({pair})(x, x * 0x1p-16f)", "a.lo - a.lo == 0 ? a.lo : a.hi * 0x1p16f"
    wider = Wider(pair, 2 * dtype.itemsize, widen, "a + b", narrow)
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
    preamble = f"""#include <pyocl/complex.h>
{scaling_source(dtype)}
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
    narrow = "exponent_of_(a) ? expanded_(value_of_(a), exponent_of_(a)) : value_of_(a)"
    wider = Wider(pair, 2 * size, "normalised_(x, 0)", combine, narrow)
    return Monoid(dtype, multiplied("a", "b", dtype), one, preamble, wider=wider)


def prefix_sums(values: View, dtype: DType, *, inclusive: bool) -> View:
    """Return the sums of a 1-d view's elements up to each one, computed in ``dtype``."""
    target = View.empty(values.stream, dtype, values.shape)
    scan(addition(dtype), Expression.of(values), 0, target, inclusive=inclusive)
    return target


def scan(
    monoid: Monoid, source: Expression, axis: int | None, target: View, *, inclusive: bool = True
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

    node = converted(source.node, monoid.dtype)
    graph = graph_of(node)
    views = [source.operands[at] for at in graph.arrays]
    arrays = [_as_lines(view, lines) or reshaped(copied(view), lines) for view in views]
    read = arrays + [source.operands[at] for at in graph.pointers]
    result = _as_lines(target, written)
    if not result or target.dtype != monoid.dtype or any(map(target.may_overlap, read)):
        result = View.empty(source.stream, monoid.dtype, written)
    inputs = _Inputs(node, arrays, graph.values(source.operands), given)
    _scan_lines(monoid, inputs, result, inclusive)
    if result.block is not target.block:
        assign(target, reshaped(result, target.shape))


class _Inputs(NamedTuple):
    node: Node | None
    """None if the one array holds `Wider` totals, as the target then does."""
    arrays: list[View]
    values: list[Any]
    length: int


def _scan_lines(monoid: Monoid, inputs: _Inputs, target: View, inclusive: bool) -> None:
    """Scan along the middle one of three axes."""
    stream, traits, views = target.stream, target.stream.traits, (target, *inputs.arrays)
    rows, length, columns = target.shape
    length -= not inclusive
    is_long = (
        not traits.is_cpu
        and columns == 1
        and target.size >= GPU_LONG_SIZE
        and length >= traits.group_size * GPU_LONG_RUN
        and all(view.strides[1] == view.dtype.itemsize for view in views)
    )
    total_size = monoid.total.itemsize
    run = _run_length(traits, target.dtype.itemsize, total_size, is_long)
    kernels = SCAN.on(stream, monoid=monoid, node=inputs.node, run=run, is_long=is_long)
    if traits.is_cpu:
        grid = _cpu_grid(traits, rows, length, columns)
    else:
        grid = _gpu_grid(traits, kernels.group_size, target.shape, length, run, is_long)
    carries = max(0, length - 1) // grid.chunk_length
    arguments: list[Any] = [rows, length, columns, inputs.length * columns, carries, *grid]
    arguments.append(not inclusive)
    for view in views:
        arguments += (view, *view.strides)
    arguments += inputs.values

    carried = None
    if carries:
        dtype = np.dtype(f"V{total_size}") if monoid.wider else monoid.dtype
        totals, carried = (View.empty(stream, dtype, (rows, carries, columns)) for _ in range(2))
        kernels["chunk_totals_"](totals, *arguments, groups=carries * grid.blocks)
        # Unless the totals are wider, the same kernels may serve.
        node = None if monoid.wider else Expression.of(totals).node
        _scan_lines(monoid, _Inputs(node, [totals], [], carries), carried, True)
    kernels["scan_"](carried, *arguments, groups=(carries + 1) * grid.blocks)


def _as_lines(view: View, shape: Shape) -> View | None:
    """Return the view as (rows, length, columns), if its strides let the kernels walk it well."""
    lines = view.reshaped(shape)
    if lines is None or lines.contiguous:
        return lines
    steps = [abs(step) for n, step in zip(shape, lines.strides, strict=True) if n > 1 and step]
    # A transposed view would cost a cache line per element; the copy transposes it in tiles.
    is_transposed = bool(steps) and steps[-1] >= 64 > min(steps)
    return None if is_transposed else lines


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
    traits: Traits, group_size: int, shape: Shape, length: int, run: int, is_long: bool
) -> _Grid:
    rows, _, columns = shape
    width = min(columns, GPU_WIDTH, group_size)
    height = max(1, min(group_size // width, _ceil_div(length, run)))
    blocks = _ceil_div(rows * columns, group_size // (width * height) * width)
    tiles = max(1, _ceil_div(length, height * run))
    if tiles > GPU_UNCUT_TILES and blocks < traits.compute_units * GPU_ENOUGH_GROUPS_PER_UNIT:
        per_unit = GPU_LONG_GROUPS_PER_UNIT if is_long else GPU_GROUPS_PER_UNIT
        tiles = _ceil_div(tiles, _ceil_div(traits.compute_units * per_unit, blocks))
    return _Grid(tiles * height * run, width, height, blocks)


def _run_length(traits: Traits, element_size: int, total_size: int, is_long: bool) -> int:
    run = GPU_LONG_RUN if is_long else GPU_RUN
    room = traits.local_bytes // traits.group_size - 2 * total_size
    while run > 1 and (run + 1) * element_size > room:
        run -= 2
    return run


def _generate(traits: Traits, monoid: Monoid, node: Node | None, run: int, is_long: bool) -> str:
    name, total = c_name(monoid.dtype), monoid.total
    graph = graph_of(node) if node else None
    if graph:
        element, neutral, step = name, "none_()", monoid.combine
        widen, narrow = total.widen, total.narrow
        types = [stored_type(dtype) for dtype in graph.arrays.values()]
        helpers, function = graph.helpers, graph.function("element_")
    else:
        element, neutral, step = "Total_", "of_one_(none_())", total.combine
        widen, narrow = "x", "a"
        types = ["Total_"]
        helpers, function = "", "INLINE Total_ element_(long index, Total_ x) { return x; }"
    # The functions come before the macros, so that users' text meets none of them.
    functions = f"""{helpers}
{"" if monoid.preamble in helpers else monoid.preamble}
typedef {total.c_type} Total_;
typedef {element} Element_;
{function}
INLINE {name} none_(void) {{ return {monoid.neutral}; }}
INLINE Total_ of_one_(const {name} x) {{ return {total.widen}; }}
INLINE Total_ combine_(const Total_ a, const Total_ b) {{ return {total.combine}; }}
INLINE Element_ step_(const Element_ a, const Element_ b) {{ return {step}; }}
INLINE Element_ neutral_(void) {{ return {neutral}; }}
INLINE Total_ widened_(const Element_ x) {{ return {widen}; }}
INLINE Element_ narrowed_(const Total_ a) {{ return {narrow}; }}
"""
    # With these constant, most address arithmetic and every division disappear.
    known = "columns = width = 1; height = GROUP_SIZE; target_step = sizeof(Element_);"
    known += "".join(f" array{n}_step = sizeof({each});" for n, each in enumerate(types))
    macros = {
        "KNOWN_PARAMETERS": known if is_long else "",
        "COMMUTES": monoid.commutes,
        "MAX_WIDTH": CPU_WIDTH,
        "RUN": run,
        "ARRAYS(X)": " ".join(f"X({each}, array{n}_)" for n, each in enumerate(types)),
        "GRAPH_PARAMETERS": graph.parameters if graph else "",
        "GRAPH_ARGUMENTS": graph.arguments if graph else "",
    }
    return functions + defines(macros)


SCAN = KernelSpec(
    __file__,
    "prefix_scan.cl",
    constants=("monoid", "node", "run", "is_long"),
    generate=_generate,
    main="scan_",
    on_demand=["chunk_totals_"],
)

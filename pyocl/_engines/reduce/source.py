"""Writes what ``reduce.cl`` needs: macros, types, and the functions that load elements."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from pyocl._dtypes import DType, c_name, canonical
from pyocl._engines.base import (
    GPU_PACK_BYTES,
    Graph,
    Node,
    converted,
    defines,
    graph_of,
    pack_type,
    real_part,
    scaling_source,
    sizes,
    stored_dtype,
    value_type,
    with_macros,
)
from pyocl._engines.reduce.layout import CPU_MAX_WIDTH, FIELDS_PER_VECTOR, Access, Variant
from pyocl._engines.reduce.operations import Method, Reducer
from pyocl._runtime import Traits

_INT64 = canonical("int64")


class Epilogue(NamedTuple):
    """C statements that run once with the results, in place of storing them."""

    names: tuple[str, ...]
    """The fields of ``total``: one for each term."""
    statements: str
    """They see ``total``, and ``state``, which points to the last operand."""
    state_type: str
    skip_if: str = "0"
    """If this is true of ``state``, no element is visited. The statements still run."""


class Definition(NamedTuple):
    """What a reduction's kernel computes."""

    reducer: Reducer
    terms: tuple[Node, ...]
    """Each is reduced to a result of its own. Updates need an epilogue."""
    updates: tuple[tuple[int, Node], ...] = ()
    """The values to store in the same pass, each with the position of its view."""
    epilogue: Epilogue | None = None

    def graph(self) -> Graph:
        terms = (converted(x, self.reducer.source) for x in self.terms)
        return graph_of(*terms, *(value for _, value in self.updates))

    def arrays(self) -> dict[int, DType]:
        """Return the dtype of each view that is read or written, by position."""
        return self.graph().arrays | {at: value.dtype for at, value in self.updates}

    @property
    def element(self) -> Node:
        """The first term, or what the reducer has made its own terms of."""
        return self.terms[0].inputs[0] if self.reducer.terms else self.terms[0]

    @property
    def retries(self) -> bool:
        """Whether a sum that overflows is repeated. Others scale their own terms."""
        is_alone = self.epilogue is None and not self.reducer.terms
        return self.reducer.method is Method.COMPENSATED and is_alone


def generate(traits: Traits, definition: Definition, variant: Variant, is_shared: bool) -> str:
    """Return the text that goes before ``reduce.cl``."""
    reducer, terms, _, epilogue = definition
    lanes, method, graph = variant.lanes, reducer.method, definition.graph()
    position = canonical("int64" if variant.is_huge else "int32")
    arrays = [f"x{at}" for at in definition.arrays()]
    counters = ["index"] * graph.uses_index + ["position"] * (method is Method.POSITIONED)
    operands = [*arrays, *counters, "result", *["run"] * bool(variant.run_rank)]
    written = {f"x{at}" for at, _ in definition.updates}
    views = (f", {'VIEW' if name in written else 'CONST_VIEW'}({name})" for name in arrays)
    in_packs = _computes_packs(graph, lanes, traits)
    is_lengthy = graph.is_lengthy or variant.run_rank > 0 or (lanes > 1 and not in_packs)

    extra = {Method.POSITIONED: position, Method.SCALED: _INT64}.get(method, reducer.value)
    stored = {"Value": reducer.value, "Extra": extra, "Result": reducer.result}
    types = {"Source": reducer.source, "Position": position, **stored}
    scalar = real_part(reducer.value) if reducer.value.kind in "fc" else canonical("float32")
    offset = "long" if variant.has_long_offsets or traits.is_cpu else "int"
    macros = {
        "UNROLL_ONLY_ON_GPU": '_Pragma("nounroll")' if traits.is_cpu else '_Pragma("unroll")',
        "DEVICE_FENCE": traits.device_fence,
        "MERGES_IN_LAST_GROUP": merges_in_last_group(variant, traits),
        "MAX_WIDTH": CPU_MAX_WIDTH,
        "LANES": lanes,
        "BATCH": variant.batch,
        "ACROSS": variant.across,
        "LANE_AXIS": variant.lane_axis,
        "RUNS_LONG_LOOPS": sizes.runs_long_loops(traits),
        "IS_HUGE": variant.is_huge,
        "IS_LENGTHY": traits.is_cpu and is_lengthy,
        "IS_WHOLE": variant.is_whole,
        "IN_ORDER": variant.in_order,
        "KEPT_RANK": variant.kept_rank,
        "REDUCED_RANK": variant.reduced_rank,
        "RUN_RANK": variant.run_rank,
        "RUN_AXES(X)": _each(range(variant.run_rank)),
        "KEPT_AXES(X)": _each(range(variant.kept_rank)),
        "REDUCED_AXES(X)": _each(range(variant.reduced_rank)),
        "OPERANDS(X)": _each(operands),
        "TERMS(X)": _each(range(len(terms))),
        "TERM_COUNT": len(terms),
        **_layout_macros(variant.layout_fields, "long" if variant.has_long_offsets else "int"),
        "PARAMETERS": "".join(views) + graph.parameters,
        "ARGUMENTS": "".join(f", PASS_VIEW({name})" for name in arrays) + graph.arguments,
        "STORE_LANES": f"vstore{lanes * _parts(reducer.value)}",
        "FIRST_LANE(pack)": _split("pack", reducer.value, lanes)[0],
        **_rotations(reducer.value, lanes),
        **{each.name: method is each for each in Method if each is not Method.PLAIN},
        "RETRIES": definition.retries,
        "HAS_INITIAL": reducer.has_initial,
        "SCALAR_": reducer.value if reducer.has_initial else scalar,
        "WITH_EXTRA(code)": "" if method is Method.PLAIN else "code",
        "EXTRA(value)": "0" if method is Method.PLAIN else "value",
        "NO_POSITION": "LONG_MAX" if variant.is_huge else "INT_MAX",
        "NEUTRAL": reducer.neutral,
        "LIFT": reducer.lift,
        "COMBINE(a, b)": f"({reducer.combine})",
        "TIES": reducer.ties,
        "FINISH": reducer.finish,
        "JOIN": reducer.join,
    }
    declarations = [
        *(f"typedef {pack_type(dtype, 1)} {name}_;" for name, dtype in types.items()),
        *(f"typedef {pack_type(dtype, lanes)} {name}_pack_;" for name, dtype in types.items()),
        *(f"typedef {value_type(real_part(d))} {name}_part_;" for name, d in stored.items()),
        f"typedef {'ulong' if variant.is_huge else 'uint'} Index_;",
        f"typedef {offset} Offset_;",
        f"typedef struct {{ Offset_ {', '.join(operands)}; }} Place_;",
    ]
    if epilogue:
        macros |= {"EPILOGUE": epilogue.statements, "STATE": epilogue.state_type}
        macros |= {"SKIP_IF": epilogue.skip_if, "IS_SHARED": is_shared}
        declarations.append(f"typedef struct {{ Result_ {', '.join(epilogue.names)}; }} Results_;")
    # Users' text comes first and in functions of its own, where none of these macros reach it.
    return "\n".join(
        [
            graph.helpers + graph.function("element_"),
            graph.function("element_pack_", lanes) if in_packs else "",
            "#pragma OPENCL FP_CONTRACT OFF",
            "#include <pyocl/complex.h>" * ("pyocl_cmul" in reducer.combine),
            '#include "compensated.cl"',
            '#include "warp.cl"' * traits.has_warps,
            defines(macros),
            *declarations,
            '#include "layout.cl"',
            _accumulator("_", reducer, position, 1),
            _accumulator("_pack_", reducer, position, lanes),
            _loader("_", definition, graph, variant._replace(lanes=1), traits),
            _loader("_pack_", definition, graph, variant, traits),
        ]
    )


def merges_in_last_group(variant: Variant, traits: Traits) -> bool:
    return variant.is_whole and bool(traits.device_fence) and not traits.is_cpu


def _loops_over_lanes(graph: Graph, traits: Traits) -> bool:
    """Rusticl copies a function for each part of a vector, and would take minutes to build."""
    return graph.is_lengthy and traits.is_cpu and not sizes.runs_long_loops(traits)


def _computes_packs(graph: Graph, lanes: int, traits: Traits) -> bool:
    return lanes > 1 and graph.has_packs(lanes) and not _loops_over_lanes(graph, traits)


def _layout_macros(fields: int, c_type: str) -> dict[str, str]:
    """The ``Layout_`` comes in vectors, because learning a struct's size takes a second build."""
    vectors = (
        f"const {c_type}{FIELDS_PER_VECTOR} layout{at}"
        for at in range(-(-fields // FIELDS_PER_VECTOR))
    )
    places = (divmod(at, FIELDS_PER_VECTOR) for at in range(fields))
    values = ", ".join(f"layout{vector}.s{lane:x}" for vector, lane in places)
    return {"LAYOUT_PARAMETERS": ", ".join(vectors), "LAYOUT": f"{{{values}}}"}


def _each(items: Iterable[object]) -> str:
    return " ".join(f"X({item})" for item in items)


def _parts(dtype: DType) -> int:
    return 2 if dtype.kind == "c" else 1


def _split(pack: str, dtype: DType, lanes: int) -> list[str]:
    """Return the expressions for a pack's elements."""
    if lanes == 1:
        return [pack]
    if dtype.kind == "c":
        return [f"{pack}.s{2 * lane:x}{2 * lane + 1:x}" for lane in range(lanes)]
    return [f"{pack}.s{lane:x}" for lane in range(lanes)]


def _rotations(dtype: DType, lanes: int) -> dict[str, str]:
    """Return macros that reorder lanes so that, combined in turn, all reach the first."""
    shifts = [lanes >> level for level in range(1, lanes.bit_length())]
    each = _split("pack", dtype, lanes)
    macros = {
        f"SWAP_{shift}(pack)": ", ".join(each[lane ^ shift] for lane in range(lanes))
        for shift in shifts
    }
    return {**macros, "ROTATIONS(X)": _each(f"SWAP_{shift}" for shift in shifts)}


def _accumulator(suffix: str, reducer: Reducer, position: DType, lanes: int) -> str:
    mask = canonical(f"i{real_part(reducer.value).itemsize}")
    targets = {"VALUE": reducer.value, "RESULT": reducer.result, "POSITION": position}
    targets |= {"EXPONENT": _INT64, "MASK": mask}
    macros = {f"TO_{name}": f"convert_{pack_type(dtype, lanes)}" for name, dtype in targets.items()}
    is_scaled = reducer.method is Method.SCALED
    return with_macros(
        {"SIZED(name)": f"name##{suffix}", **macros},
        scaling_source(reducer.value, lanes, suffix) if is_scaled else "",
        '#include "accumulator.cl"',
    )


def _lanes_in_memory(at: int, dtype: DType, lanes: int, access: Access) -> list[str]:
    strides = {Access.REPEATED: "0", Access.STRIDED: f"layout->lane.x{at}"}
    address, stride = f"START(uchar, x{at}) + place.x{at}", strides.get(access, dtype.itemsize)
    return [f"*(global {c_name(dtype)} *)({address} + {n} * {stride})" for n in range(lanes)]


def _transfer(at: int, dtype: DType, lanes: int, access: Access, value: str = "") -> str:
    """Return the expression that loads an array's pack, or stores ``value`` there."""
    address, pack = f"START(uchar, x{at}) + place.x{at}", pack_type(dtype, lanes)
    if lanes == 1 or access is Access.ALIGNED:
        return f"*(global {pack} *)({address})" + (value and f" = {value}")
    if access is Access.CONTIGUOUS:
        call = f"vstore{{}}({value}, " if value else "vload{}("
        pointer = f"(global {c_name(real_part(dtype))} *)({address})"
        return f"{call.format(lanes * _parts(dtype))}0, {pointer})"
    places = _lanes_in_memory(at, dtype, lanes, access)
    if value:
        return ", ".join(map("{} = {}".format, places, _split(value, dtype, lanes)))
    return f"({pack})({', '.join(places)})"


def _loads(
    definition: Definition, stored: dict[int, DType], variant: Variant, traits: Traits
) -> list[str]:
    """Return the statements that set ``place``, and each array's pack ``x0``, ``x1`` and so on.

    A pack that no vector can hold is an array.
    """
    lanes, accesses = variant.lanes, dict(zip(definition.arrays(), variant.accesses, strict=True))
    lines = [f"Place_ place = {'place_of_lane_(layout, at, 0)' if variant.run_rank else 'at'};"]
    direct: list[str] = []
    joins: list[str] = []
    buffers, gathers = [], []
    for at, dtype in stored.items():
        name, each = f"x{at}", [f"x{at}_gathered[{n}]" for n in range(lanes)]
        buffers.append(f"{c_name(dtype)} {name}_gathered[LANES];")
        gathers.append(f"{name}_gathered[n] = {_transfer(at, dtype, 1, accesses[at])};")
        if not _is_vector(dtype, lanes):
            lines.append(f"{c_name(dtype)} {name}[LANES];")
            places = _lanes_in_memory(at, dtype, lanes, accesses[at])
            direct += (f"{name}[{n}] = {value};" for n, value in enumerate(places))
            joins += (f"{name}[{n}] = {value};" for n, value in enumerate(each))
            continue
        pack, load = pack_type(dtype, lanes), _transfer(at, dtype, lanes, accesses[at])
        # Of several arrays, one may be broadcast, and so be read again.
        is_once = len(accesses) == 1 and not definition.updates and accesses[at] is Access.ALIGNED
        if traits.has_warps and is_once and lanes * dtype.itemsize == GPU_PACK_BYTES:
            load = f"as_{pack}(streamed_(START(uchar, {name}) + place.{name}))"
        lines.append(f"{pack} {name};")
        direct.append(f"{name} = {load};")
        joins.append(f"{name} = ({pack})({', '.join(each)});")
    if lanes == 1 or not variant.run_rank:
        return lines + direct
    # A branch would keep a GPU from having the loads of several packs in flight.
    if sizes.runs_long_loops(traits):
        lines += ["if (left_in_row_(layout, at) >= LANES) {", *direct, "} else"]
    return [*lines, "{", *buffers, f"EACH_LANE_IN_RUN({' '.join(gathers)})", *joins, "}"]


def _is_vector(dtype: DType, lanes: int) -> bool:
    return lanes * _parts(dtype) <= sizes.MAX_LANES


def _loader(
    suffix: str, definition: Definition, graph: Graph, variant: Variant, traits: Traits
) -> str:
    """Return the function that computes the element, or the pack, at a place, and its totals."""
    lanes, reducer = variant.lanes, definition.reducer
    accesses = dict(zip(definition.arrays(), variant.accesses, strict=True))
    stored = {at: stored_dtype(t) for at, t in graph.arrays.items()}
    lines = _loads(definition, stored, variant, traits)

    def call(function: str, index: str, form: str) -> str:
        first, *others = (form.format(f"out{n}") for n in range(len(graph.outputs)))
        inputs = "".join(", " + form.format(f"x{at}") for at in stored) + graph.arguments
        return f"{first} = {function}({index}{inputs}{''.join(f', &{x}' for x in others)});"

    outputs = {f"out{n}": output.dtype for n, output in enumerate(graph.outputs)}
    lines += (f"{pack_type(dtype, lanes)} {name};" for name, dtype in outputs.items())
    index = "place.index" if graph.uses_index else "0"
    if lanes == 1 or _computes_packs(graph, lanes, traits):
        lines.append(call("element_pack_" if lanes > 1 else "element_", index, "{}"))
    else:
        for at, dtype in stored.items():
            each = ", ".join(
                _split(f"x{at}", dtype, lanes)
                if _is_vector(dtype, lanes)
                else (f"x{at}[{n}]" for n in range(lanes))
            )
            lines.append(f"const {c_name(dtype)} x{at}_lanes[] = {{{each}}};")
        lines += (f"{value_type(dtype)} {name}_lanes[LANES];" for name, dtype in outputs.items())
        lines.append("#pragma nounroll" if _loops_over_lanes(graph, traits) else "#pragma unroll")
        lines.append("for (int n = 0; n < LANES; n++)")
        lines.append(
            call("element_", index + " + n * layout->lane.index" * graph.uses_index, "{}_lanes[n]")
        )
        for name, dtype in outputs.items():
            each = ", ".join(f"{name}_lanes[{n}]" for n in range(lanes))
            lines.append(f"{name} = ({pack_type(dtype, lanes)})({each});")

    count, position = len(definition.terms), "0"
    for n, (at, value) in enumerate(definition.updates, count):
        lines.append(_transfer(at, value.dtype, lanes, accesses[at], f"out{n}") + ";")
    if reducer.method is Method.POSITIONED:
        counts = f"(Position{suffix})({', '.join(map(str, range(lanes)))})"
        position = f"(Position_)place.position + (Position_)layout->lane.position * {counts}"
    totals = ", ".join(f"lifted{suffix}(out{n}, {position})" for n in range(count))
    head = f"INLINE Totals{suffix} load{suffix}(const Layout_ *layout, const Place_ at PARAMETERS)"
    last = f"const Totals{suffix} totals = {{{{{totals}}}}};\nreturn totals;"
    return "\n".join([head, "{", *lines, last, "}"])

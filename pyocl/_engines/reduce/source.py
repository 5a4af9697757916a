"""The source of a reduction's kernels."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pyocl._dtypes import DType, c_name, canonical
from pyocl._engines.base.arithmetic import cast, real_part, value_type, working_dtype, zero_or_one
from pyocl._engines.base.scaling import scaling_source
from pyocl._engines.base.source import read_beside, specialise
from pyocl._engines.base.warp import warp_source
from pyocl._engines.elementwise.formula import Formula
from pyocl._engines.elementwise.traversal import Parameter, Role
from pyocl._engines.reduce.layout import CPU_MAX_WIDTH, Variant
from pyocl._engines.reduce.operations import Fold, Method
from pyocl._runtime.traits import Traits

_INLINE = "static inline __attribute__((always_inline))"


def uses_index(formula: Formula) -> bool:
    """Whether the formula may read its element's position."""
    return re.search(r"\bindex\b", f"{formula.statements} {formula.value}") is not None


def uses_centre(fold: Fold) -> bool:
    """Whether the fold takes an array of its own after the formula's operands."""
    return "centre" in fold.lift


def fold_source(formula: Formula, fold: Fold, variant: Variant, traits: Traits) -> str:
    """Return the program with the kernels ``fold_`` and ``merge_``."""
    lanes = variant.lanes
    position = canonical("int64" if variant.is_huge else "int32")
    parameters = list(formula.parameters)
    if uses_centre(fold):
        parameters.append(Parameter(Role.READ, "centre", fold.source))
    arrays = [f"x{at}" for at, each in enumerate(parameters) if each.role is Role.READ]
    counters = ["index"] * uses_index(formula) + ["position"] * (fold.method is Method.POSITIONED)
    operands = [*arrays, *counters, "result"]

    declared, passed = [], []
    for at, parameter in enumerate(parameters):
        if parameter.role is Role.READ:
            declared.append(f"global const uchar *x{at}_base, const long x{at}_offset")
            passed.append(f"x{at}_base, x{at}_offset")
        else:
            declared.append(f"const {value_type(parameter.dtype)} x{at}")
            passed.append(f"x{at}")

    extras = {Method.POSITIONED: position, Method.SCALED: canonical("int64")}
    extra = extras.get(fold.method, fold.value)
    stored = {"Value": fold.value, "Extra": extra, "Result": fold.result}
    types = {"Source": fold.source, "Position": position, **stored}
    defines = {
        "INLINE": _INLINE,
        "ON_CPU": int(traits.is_cpu),
        "UNROLL_ON_GPU": "" if traits.is_cpu else '_Pragma("unroll")',
        "UNROLL_ONLY_ON_GPU": '_Pragma("nounroll")' if traits.is_cpu else '_Pragma("unroll")',
        "GROUP_SIZE": traits.group_size,
        "MAX_WIDTH": CPU_MAX_WIDTH,
        "LANES": lanes,
        "ACROSS": int(variant.across),
        "KEPT_RANK": variant.kept_rank,
        "REDUCED_RANK": variant.reduced_rank,
        "KEPT_AXES(X)": _each(range(variant.kept_rank)),
        "REDUCED_AXES(X)": _each(range(variant.reduced_rank)),
        "OPERANDS(X)": _each(operands),
        "PARAMETERS": ", ".join(declared),
        "ARGUMENTS": ", ".join(passed),
        "STORE_LANES": f"vstore{lanes * _parts(fold.value)}",
        "IN_ORDER": int(variant.in_order),
        "FIRST_LANE(pack)": _split("pack", fold.value, lanes)[0],
        **_rotations(fold.value, lanes),
        "COMPENSATED": int(fold.method is Method.COMPENSATED),
        "HAS_INITIAL": int(fold.has_initial),
        "SCALED": int(fold.method is Method.SCALED),
        "POSITIONED": int(fold.method is Method.POSITIONED),
        "WITH_EXTRA(code)": "" if fold.method is Method.PLAIN else "code",
        "EXTRA(value)": "0" if fold.method is Method.PLAIN else "value",
        "NO_POSITION": "LONG_MAX" if variant.is_huge else "INT_MAX",
        "NEUTRAL": fold.neutral,
        "LIFT": fold.lift,
        "COMBINE(a, b)": f"({fold.combine})",
        "TIES": fold.ties,
        "FINISH": fold.finish,
    }
    scalar = real_part(fold.value) if fold.value.kind in "fc" else canonical("float32")
    scalar = fold.value if fold.has_initial else scalar
    declarations = [
        *(f"typedef {_pack(dtype, 1)} {name}_;" for name, dtype in types.items()),
        *(f"typedef {_pack(dtype, lanes)} {name}_pack_;" for name, dtype in types.items()),
        *(f"typedef {value_type(real_part(d))} {name}_part_;" for name, d in stored.items()),
        f"typedef {c_name(scalar)} Scalar_;",
        f"typedef {'ulong' if variant.is_huge else 'uint'} Index_;",
        f"typedef {'long' if variant.is_huge or traits.is_cpu else 'int'} Offset_;",
        f"typedef struct {{ Offset_ {', '.join(operands)}; }} Place_;",
    ]
    # Users' text comes first and in functions of its own, where none of our macros reach it.
    return specialise(
        {},
        formula.preamble,
        _element_function("element_", formula, 1),
        _element_function("element_pack_", formula, lanes) if _is_vector(formula) else "",
        specialise(
            defines,
            warp_source(traits),
            *declarations,
            _total_functions("_", fold, position, 1),
            _total_functions("_pack_", fold, position, lanes),
            _loader("_", formula, fold, parameters, variant._replace(lanes=1), traits),
            _loader("_pack_", formula, fold, parameters, variant, traits),
            read_beside(__file__, "reduce.cl"),
        ),
    )


def _each(items: Sequence[object]) -> str:
    return " ".join(f"X({item})" for item in items)


def _parts(dtype: DType) -> int:
    return 2 if dtype.kind == "c" else 1


def _pack(dtype: DType, lanes: int) -> str:
    """Return the C type that holds ``lanes`` elements."""
    width = lanes * _parts(dtype)
    return f"{value_type(real_part(dtype))}{width if width > 1 else ''}"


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
    return {**macros, "ROTATIONS(X)": _each([f"SWAP_{shift}" for shift in shifts])}


def _is_plain(formula: Formula) -> bool:
    first, *others = formula.parameters
    return not others and not formula.statements and formula[1:3] == (first.name, first.dtype)


def _is_vector(formula: Formula) -> bool:
    return formula.is_vector or _is_plain(formula)


def _element_function(name: str, formula: Formula, lanes: int) -> str:
    parameters = ", ".join(f"{_pack(each.dtype, lanes)} {each.name}" for each in formula.parameters)
    return (
        f"{_INLINE} {_pack(formula.dtype, lanes)} {name}({parameters}, const long index)\n"
        f"{{\n{formula.statements}\nreturn\n{formula.value}\n;\n}}"
    )


def _total_functions(suffix: str, fold: Fold, position: DType, lanes: int) -> str:
    mask = canonical(f"i{real_part(fold.value).itemsize}")
    macros = {
        "SIZED(name)": f"name##{suffix}",
        "TO_VALUE": f"convert_{_pack(fold.value, lanes)}",
        "TO_POSITION": f"convert_{_pack(position, lanes)}",
        "TO_RESULT": f"convert_{_pack(fold.result, lanes)}",
        "TO_EXPONENT": f"convert_{_pack(canonical('int64'), lanes)}",
        "TO_MASK": f"convert_{_pack(mask, lanes)}",
    }
    undefines = (f"#undef {name.partition('(')[0]}" for name in macros)
    scaling = scaling_source(fold.value, lanes, suffix) if fold.method is Method.SCALED else ""
    return specialise(macros, scaling, read_beside(__file__, "accumulator.cl"), *undefines)


def _load(
    name: str, dtype: DType, lanes: int, step: int | None, traits: Traits, is_streamed: bool
) -> str:
    """Return the expression for a pack of the array ``name``."""
    address = f"{name}_base + ({name}_offset + place.{name})"
    if is_streamed and step == 1 and dtype.char != "e" and lanes * dtype.itemsize == 16:
        return f"as_{_pack(dtype, lanes)}(streamed_({address}))"
    if dtype.char != "e" and (lanes == 1 or (step == 1 and not traits.is_cpu)):
        return f"*(global const {_pack(dtype, lanes)} *)({address})"
    if step == 1 and lanes > 1:
        load = "vload_half" if dtype.char == "e" else "vload"
        pointer = f"(global const {c_name(real_part(dtype))} *)({address})"
        return f"{load}{lanes * _parts(dtype)}(0, {pointer})"
    element = "vload_half(0, {})" if dtype.char == "e" else "*{}"
    stride = "0" if step == 0 else f"lane.{name}"
    pointers = (
        f"(global const {c_name(dtype)} *)({address} + {n} * {stride})" for n in range(lanes)
    )
    return f"({_pack(dtype, lanes)})({', '.join(map(element.format, pointers))})"


def _pack_cast(pack: str, source: DType, target: DType, lanes: int) -> str | None:
    """Convert a whole pack as `cast` does its elements, if OpenCL can."""
    if lanes == 1 or source == target:
        return cast(pack, source, target)
    if target.kind == "b" and source.kind != "c":
        return f"as_uchar{lanes}(convert_char{lanes}({pack} != ({value_type(source)})0)) & (uchar)1"
    is_truncated = source.kind == "f" and target.kind in "iu"
    if is_truncated or _parts(source) != _parts(target) or target != working_dtype(target):
        return None
    return f"convert_{_pack(target, lanes)}({pack})"


def _loader(
    suffix: str,
    formula: Formula,
    fold: Fold,
    parameters: Sequence[Parameter],
    variant: Variant,
    traits: Traits,
) -> str:
    """Return the function that makes a total of the element, or the pack, at a place."""
    lanes, steps = variant.lanes, iter(variant.lane_steps)
    # Of several arrays, one may be broadcast, and so be read again.
    is_streamed = traits.has_warps and len(variant.lane_steps) == 1
    lines = ["const Place_ lane = {0};"] if suffix == "_" else []
    for at, (role, _, dtype, _) in enumerate(parameters):
        if role is Role.READ:
            load = _load(f"x{at}", dtype, lanes, next(steps), traits, is_streamed)
            if dtype.kind == "b":
                load = zero_or_one(load, _pack(dtype, lanes))
            lines.append(f"const {_pack(dtype, lanes)} x{at} = {load};")

    names = [f"x{at}" for at in range(len(formula.parameters))]
    index = "place.index" if uses_index(formula) else "0"
    converted = _pack_cast("element", formula.dtype, fold.source, lanes)
    if lanes == 1 or (_is_vector(formula) and converted):
        call = f"element{suffix if lanes > 1 else '_'}({', '.join(names)}, {index})"
        lines.append(f"const {_pack(formula.dtype, lanes)} element = {call};")
        lines.append(f"const Source{suffix} x = {converted};")
    else:
        for at, (role, _, dtype, _) in enumerate(formula.parameters):
            if role is Role.READ:
                each = ", ".join(_split(f"x{at}", dtype, lanes))
                lines.append(f"const {value_type(dtype)} x{at}_lanes[LANES] = {{{each}}};")
                names[at] += "_lanes[n]"
        index += " + n * lane.index" * uses_index(formula)
        joined = ", ".join(f"lanes[{n}]" for n in range(lanes))
        lines += (
            "Source_ lanes[LANES];",
            "UNROLL_ON_GPU",
            "for (int n = 0; n < LANES; n++) {",
            f"const {value_type(formula.dtype)} element = element_({', '.join(names)}, {index});",
            f"lanes[n] = {cast('element', formula.dtype, fold.source)};",
            "}",
            f"const Source_pack_ x = (Source_pack_)({joined});",
        )

    position = "0"
    if fold.method is Method.POSITIONED:
        counts = f"(Position{suffix})({', '.join(map(str, range(lanes)))})"
        position = f"(Position_)place.position + (Position_)lane.position * {counts}"
    centre = f"x{len(formula.parameters)}" if uses_centre(fold) else "x"
    lines.append(f"return total_of{suffix}(lifted{suffix}(x, {centre}), {position});")
    lane = "" if suffix == "_" else "const Place_ lane, "
    head = f"INLINE Total{suffix} load{suffix}(const Place_ place, {lane}PARAMETERS)"
    return "\n".join([head, "{", *lines, "}"])

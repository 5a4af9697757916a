"""The text of the type probe: a kernel after the user's source that stores facts about types.

Argument info gives only the name of a typedef or a struct. The probe goes into the program's one
build, so its questions are chosen beforehand, from what `TypeScan` finds.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pyocl._core.compiler.signature import BUILT_IN_TYPES, CType, Member
from pyocl._core.compiler.source import Source
from pyocl._core.compiler.type_scan import Declaration, TypeScan, macros_of
from pyocl._core.queues import profiling

_TYPES = {**BUILT_IN_TYPES, "signed char": BUILT_IN_TYPES["char"]}
_TYPES |= {name: CType(name, 8) for name in ("sampler_t", "queue_t")}
_ATOMICS = ("int", "uint", "float", "long", "ulong", "double")
_TYPES |= {f"atomic_{name}": BUILT_IN_TYPES[name] for name in _ATOMICS}
_TYPES_BY_CODE = dict(enumerate(_TYPES.values(), 1))
_ENUM = 256
"""Added to a type's code."""
_PREDEFINED = {"size_t", "ptrdiff_t", "intptr_t", "uintptr_t"}
_WITHOUT_SIZE = r"\b(?:void|image\w+_t|pipe)\b"
_DEEPEST = 12
_MOST_STEPS = 100_000
"""Members multiply as structs nest. Past so many, a type is known only by its size."""
_HAS_ATOMICS = "(__OPENCL_C_VERSION__ >= 200 || defined(__cplusplus))"
_WIDE_ATOMICS = ("cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics")
# In C an enum is compatible with its integer type, but with no other enum.
_COMPARISONS = """\
#ifdef __cplusplus
#define PYOCL_IS(PYOCL_T, PYOCL_U) __is_same(const volatile __global PYOCL_T *, \
const volatile __global PYOCL_U *)
#define PYOCL_IS_ENUM(PYOCL_T) __is_enum(PYOCL_T)
#else
enum pyocl_enum { pyocl_enumerator };
#define PYOCL_IS(PYOCL_T, PYOCL_U) __builtin_types_compatible_p(PYOCL_T, PYOCL_U)
#define PYOCL_IS_ENUM(PYOCL_T) (PYOCL_IS(PYOCL_T, uint) && !PYOCL_IS(PYOCL_T, enum pyocl_enum))
#endif"""


class Question(NamedTuple):
    expression: str
    needs: tuple[int, ...] = ()
    """The ends of the conditional declarations without which it is not asked, and answers 0."""


class Probe(NamedTuple):
    name: str
    text: str
    """The whole source, with the probe."""
    questions: Sequence[Question]


class _Part(NamedTuple):
    """A type, a member or an array's element, with the place of its three answers."""

    name: str
    place: int
    parts: list[_Part]


def is_probe(kernel_name: str) -> bool:
    return kernel_name.startswith(profiling.PROBE_PREFIX)


def type_from(name: str, size: int, code: int) -> CType:
    """The type for the answers to ``sizeof(T)`` and ``PYOCL_CODE(T)``."""
    if code < _ENUM:
        return _TYPES_BY_CODE.get(code, CType(name, size))
    signed = {1: "char", 2: "short", 4: "int", 8: "long"}[size]
    return _TYPES_BY_CODE.get(code - _ENUM, BUILT_IN_TYPES[signed])._replace(is_enum=True)


class Survey:
    """The questions about every type that the kernels of a unit seem to take."""

    def __init__(self, unit: Source) -> None:
        self._questions: list[Question] = []
        self._roots: list[_Part] = []
        self._steps = 0
        self._sized: dict[tuple[str, int], bool] = {}
        self.ambiguous: dict[str, CType] = {}
        """Names that may mean another type to a kernel than to the probe. They have no size."""
        if re.search(r"typedef|struct|union|enum|size_t|ptr\w*_t", unit.text):
            self._scan = TypeScan(unit.text, unit.options)
            self._ask_about(self._scan.in_parameters())
            if "++" in unit.options:
                names = self._scan.beside_kernels_in_namespaces()
                self.ambiguous = {name: CType(name, 0) for name in names}
        self.probe = probe_of(unit, self._questions) if self._roots else None

    def types(self, answers: Sequence[int]) -> dict[str, CType]:
        def resolved(part: _Part, name: str) -> CType:
            ctype = type_from(name, *answers[part.place : part.place + 2])
            inner = [each for each in part.parts if answers[each.place]]
            if inner and not inner[0].name:
                element = resolved(inner[0], f"__typeof__((*(__global {name} *)0)[0])")
                return element._replace(length=ctype.size // element.size)
            members = (
                Member(each.name, answers[each.place + 2], resolved(each, each.name))
                for each in inner
            )
            return ctype._replace(members=tuple(members))

        return {each.name: resolved(each, each.name) for each in self._roots if answers[each.place]}

    def _ask_about(self, words: set[str]) -> None:
        for name in sorted(words & _PREDEFINED - self._scan.macros.keys()):
            self._roots.append(self._part(name, name, "0", (), ()))
        for name, declarations in self._scan.types.items():
            if name.split()[-1] not in words or name in BUILT_IN_TYPES:
                continue
            for each in filter(self._has_size, declarations):
                pointee = f"__typeof__(*({name})0)"
                asked = pointee if each.is_pointer and not each.axes else name
                root = each._replace(is_pointer=False) if asked == pointee else each
                part = self._part(asked, asked, "0", _needs((), each), [root])
                if self._steps > _MOST_STEPS:
                    del self._questions[part.place + 3 :], part.parts[:]
                self._roots.append(part)

    def _has_size(self, declaration: Declaration, depth: int = 0) -> bool:
        base = declaration.base
        if base not in self._scan.types:
            return not re.search(rf"{_WITHOUT_SIZE}|^(?:struct|union|enum) ", base)
        if (base, depth) not in self._sized:
            others = (self._has_size(each, depth + 1) for each in self._scan.types[base])
            self._sized[base, depth] = depth < _DEEPEST and all(others)
        return self._sized[base, depth]

    def _part(
        self, name: str, ctype: str, offset: str, needs: tuple[int, ...], of: Iterable[Declaration]
    ) -> _Part:
        self._steps += 1
        part = _Part(name, len(self._questions), [])
        for text in (f"sizeof({ctype})", f"PYOCL_CODE({ctype})", offset):
            self._questions.append(Question(text, needs))
        for declaration in of if ctype.count("__typeof__") < _DEEPEST else ():
            part.parts.extend(self._inside(ctype, declaration, needs))
        return part

    def _inside(
        self, ctype: str, of: Declaration, needs: tuple[int, ...], seen: tuple[str, ...] = ()
    ) -> Iterator[_Part]:
        self._steps += 1
        if self._steps > _MOST_STEPS or len(seen) > 4 * _DEEPEST:
            return
        needs, value = _needs(needs, of), f"(*(__typeof__({ctype}) *)0)"
        if of.axes:
            element = of._replace(axes=of.axes - 1)
            yield self._part("", f"__typeof__({value}[0])", "0", needs, [element])
        elif not of.is_pointer:
            for each in of.members:
                member = f"__typeof__({value}.{each.name})"
                offset = f"__builtin_offsetof({ctype}, {each.name})"
                yield self._part(each.name, member, offset, _needs(needs, each), [each])
            for each in self._scan.types.get(of.base, ()) if of.base not in seen else ():
                yield from self._inside(ctype, each, needs, (*seen, of.base))


def _needs(needs: tuple[int, ...], declaration: Declaration) -> tuple[int, ...]:
    end = declaration.conditional_end
    return needs if end is None or end in needs else (*needs, end)


def probe_of(unit: Source, questions: Sequence[Question]) -> Probe:
    """The unit's text with a kernel that stores the answers, and a 1 after them."""
    # A pragma marks each conditional declaration, since a #define would move the user's lines.
    # It saves a macro as undefined, so restoring that shows whether the compiler came by.
    ends = sorted({end for question in questions for end in question.needs})
    pieces, lines = [], []
    for start, end in zip([0, *ends], ends, strict=False):
        macro = f"PYOCL_SKIPPED_{end}"
        pieces += [unit.text[start:end], rf' _Pragma("push_macro(\"{macro}\")")']
        lines += [f"#define {macro}", f'#pragma pop_macro("{macro}")']
    pieces.append(unit.text[max(ends, default=0) :])
    stores = []
    for index, (expression, needs) in enumerate([*questions, Question("1")]):
        store = f"pyocl_answers[{index}] = {expression};"
        condition = " && ".join(f"!defined(PYOCL_SKIPPED_{end})" for end in needs)
        stores += [f"#if {condition}", store, "#endif"] if needs else [store]
    lines += [_COMPARISONS, _code_macro(set(re.findall(r"\batomic_\w+", unit.text)))]
    # Linked objects have a probe each, and the name also stands for the meaning of the answers.
    facts = ascii([unit.text, unit.options, lines, stores]).encode()
    name = profiling.PROBE_PREFIX + hashlib.sha256(facts).hexdigest()[:16]
    body = "\n".join([*lines, f"__kernel void {name}(__global ulong *pyocl_answers) {{", *stores])
    # Argument info names types as they are after macros, which must not apply a second time.
    used = macros_of(unit.text, unit.options).keys() & set(re.findall(r"\w+", body))
    opening = ['#line 1 "<type probe>"', '#pragma clang diagnostic ignored "-Weverything"']
    opening += [f"#undef {macro}" for macro in sorted(used) if not macro.startswith("cl_khr")]
    return Probe(name, "\n".join(["".join(pieces), "", *opening, body, "}\n"]), questions)


def _code_macro(atomics: set[str]) -> str:
    """Defines ``PYOCL_CODE(T)``: the key in `_TYPES_BY_CODE` of the type that T is, or 0."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for code, (name, ctype) in enumerate(_TYPES.items(), 1):
        needs = ["__opencl_c_device_enqueue"] if name == "queue_t" else []
        if ctype.scalar == "double" or (ctype.scalar == "half" and ctype.width > 1):
            needs.append("cl_khr_fp64" if ctype.scalar == "double" else "cl_khr_fp16")
        if name.startswith("atomic_"):
            if name not in atomics:
                continue
            needs += [_HAS_ATOMICS, *(_WIDE_ATOMICS if ctype.size == 8 else ())]
        if ctype.scalar is None:  # C++ has no pointers to these
            needs.append("!defined(__cplusplus)")
        groups.setdefault(tuple(needs), []).append(f"+{code}*PYOCL_IS(PYOCL_T,{name})")
    lines, parts = [], []
    for index, (conditions, terms) in enumerate(groups.items()):
        parts.append(f"PYOCL_GROUP_{index}(PYOCL_T)")
        tests = [f"defined({each})" if each.isidentifier() else each for each in conditions]
        extensions = [each for each in conditions if each.startswith("cl_")]
        lines.append(f"#if {' && '.join(tests) or 1}")
        lines += [f"#pragma OPENCL EXTENSION {each} : enable" for each in extensions]
        lines += [
            f"#define {parts[-1]} {''.join(terms)}",
            "#else",
            f"#define {parts[-1]}",
            "#endif",
        ]
    whole = f"({_ENUM}*PYOCL_IS_ENUM(PYOCL_T) {' '.join(parts)})"
    return "\n".join([*lines, f"#define PYOCL_CODE(PYOCL_T) {whole}"])

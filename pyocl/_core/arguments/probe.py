"""Asking the compiler what a typedef or a struct is, since argument info gives only its name.

The questions are constant expressions in a kernel that is appended to the program's source.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pyocl._core.base import state_of
from pyocl._core.compiler import (
    BUILT_IN_TYPES,
    CType,
    Source,
    cache_entries,
    compiled_text,
    creation,
    lexer,
    target_devices,
)
from pyocl._core.devices import context_of
from pyocl._core.memory import Buffer
from pyocl._core.queues import Queue
from pyocl.errors import BuildError

if TYPE_CHECKING:
    from pyocl._core.kernels import Program

_CANDIDATES = {**BUILT_IN_TYPES, "signed char": BUILT_IN_TYPES["char"]}
_CANDIDATES |= {name: CType(name, 8) for name in ("sampler_t", "queue_t")}
_DEVICE_QUEUES = "__opencl_c_device_enqueue"
_TYPES_BY_CODE = dict(enumerate(_CANDIDATES.values(), 1))


class Member(NamedTuple):
    """Where the compiler puts a struct's member."""

    offset: int
    size: int
    scalar: str | None


class TypeProbe:
    """Asks about the types in one program's source. A compiled object is linked with ``peers``."""

    def __init__(self, program: Program, peers: Sequence[Program] = ()) -> None:
        self.program, self._peers = program, peers

    def types_of(self, names: list[str]) -> Mapping[str, CType]:
        """The program's types, ``names`` among them. Each costs a question to the compiler once."""
        known = state_of(self.program).types
        known.update(self._resolve([name for name in names if name not in known]))
        return known

    def _resolve(self, names: Sequence[str]) -> dict[str, CType]:
        """Each type's layout. One that the compiler cannot be asked about has size 0."""
        unknown = [name for name in dict.fromkeys(names) if name not in BUILT_IN_TYPES]
        questions = [
            text for name in unknown for text in (f"sizeof({name})", f"PYOCL_CODE({name})")
        ]
        answers = self.ask(questions) if unknown else []
        types = {name: BUILT_IN_TYPES[name] for name in names if name in BUILT_IN_TYPES}
        for index, name in enumerate(unknown):
            if answers is not None:
                size, code = answers[2 * index : 2 * index + 2]
                types[name] = _TYPES_BY_CODE.get(code, CType(name, size))
            elif len(unknown) > 1:  # an incomplete type must not hide the others
                types |= self._resolve([name])
            else:
                types[name] = CType(name, 0)
        return types

    def members(self, name: str, paths: Mapping[str, int]) -> dict[str, Member]:
        """Look up those members that exist. ``paths`` gives each one's number of array axes."""
        words = lexer.words(compiled_text(self.program))
        paths = {path: axes for path, axes in paths.items() if words.issuperset(path.split("."))}
        questions = []
        for path, axes in paths.items():
            value = f"((global {name} *)0)->{path}"
            code = f"PYOCL_CODE(__typeof__({value}{'[0]' * axes}))"
            questions += [f"__builtin_offsetof({name}, {path})", f"sizeof({value})", code]
        answers = self.ask(questions) if paths else []
        found = {}
        for index, (path, axes) in enumerate(paths.items()):
            if answers is not None:
                offset, size, kind = answers[3 * index : 3 * index + 3]
                found[path] = Member(offset, size, _TYPES_BY_CODE[kind].scalar if kind else None)
            elif len(paths) > 1:
                found |= self.members(name, {path: axes})
        return found

    def is_pair_of(self, name: str, real: str) -> bool:
        """Whether a struct is two floating-point numbers, as a complex number is."""
        union = f"union {{ {name} pyocl_whole; {real} pyocl_parts[2]; }}"
        pair = f"(({union}){{{{0.5f, 0.25f}}}}).pyocl_parts"
        return self.ask([f"{pair}[0] == 0.5f && {pair}[1] == 0.25f"]) == [1]

    def ask(self, questions: Sequence[str]) -> list[int] | None:
        """The values of constant expressions, or None if the compiler cannot be asked them."""
        state, asked = state_of(self.program), tuple(questions)
        if asked not in state.answers:
            # The meaning of a type's code is part of the question.
            state.answers[asked] = cache_entries.answers(
                state.cache_key, [*_CANDIDATES, *asked], lambda: self._ask_compiler(asked)
            )
        return state.answers[asked]

    def _ask_compiler(self, questions: Sequence[str]) -> list[int] | None:
        lines = [f"pyocl_answers[{index}] = {text};" for index, text in enumerate(questions)]
        body = "\n".join(["kernel void pyocl_probe(global ulong *pyocl_answers) {", *lines, "}"])
        try:
            extended = self._extended(f'#line 1 "<type probe>"\n{_code_macro()}\n{body}\n')
        except BuildError:
            return None
        if extended is None:
            return None
        answers = np.empty(len(questions), np.uint64)
        # A queue of its own, because the user's may be held up behind an event.
        queue = Queue(context_of(extended), target_devices(extended)[0])
        buffer = Buffer(answers.nbytes, context=context_of(extended))
        extended.kernels["pyocl_probe"](buffer, global_size=1, queue=queue)
        queue.read(buffer, answers)
        return [int(answer) for answer in answers]

    def _extended(self, text: str) -> Program | None:
        """The program with more source at its end, or None if its source is unknown."""
        program = self.program
        unit = state_of(program).unit
        if unit is None and program.source:
            unit = Source(program.source, program.build_info().options)
        if unit is None:
            return None
        # Without its expansion, the unit is neither cached nor warned about.
        unit = unit._replace(text=f"{unit.text}\n{text}", expansion=None)
        extended = creation.from_source(type(program), context_of(program), unit, "")
        return program.link([extended, *self._peers]) if unit.is_object else extended


def _code_macro() -> str:
    """Defines ``PYOCL_CODE(T)``: the key in `_TYPES_BY_CODE` of the type that T is, or 0."""
    groups: dict[str, list[str]] = {"core": [], "cl_khr_fp16": [], "cl_khr_fp64": []}
    groups[_DEVICE_QUEUES] = []
    for code, (name, ctype) in enumerate(_CANDIDATES.items(), 1):
        group = _DEVICE_QUEUES if name == "queue_t" else "core"
        if ctype.scalar == "double" or (ctype.scalar == "half" and ctype.width > 1):
            group = "cl_khr_fp64" if ctype.scalar == "double" else "cl_khr_fp16"
        groups[group].append(f"+{code}*__builtin_types_compatible_p(PYOCL_T,{name})")
    lines = [f"#define PYOCL_core(PYOCL_T) {''.join(groups.pop('core'))}"]
    for extension, terms in groups.items():
        macro = f"#define PYOCL_{extension}(PYOCL_T)"
        lines += [f"#ifdef {extension}"]
        if extension != _DEVICE_QUEUES:
            lines += [f"#pragma OPENCL EXTENSION {extension} : enable"]
        lines += [f"{macro} {''.join(terms)}", "#else", macro, "#endif"]
    parts = " ".join(f"PYOCL_{group}(PYOCL_T)" for group in ("core", *groups))
    return "\n".join([*lines, f"#define PYOCL_CODE(PYOCL_T) (0 {parts})"])

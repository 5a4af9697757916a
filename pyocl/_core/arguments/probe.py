"""Asking the compiler what a typedef or a struct is, since argument info gives only its name.

The probe in the program's own build has most answers. Any other question takes another build.
"""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from pyocl._core.base import address_of, call, create, state_of
from pyocl._core.compiler import (
    BUILT_IN_TYPES,
    ArgumentInfo,
    CType,
    Member,
    Source,
    cache_entries,
    compiled_text,
    creation,
    element_type,
    is_opaque,
    lexer,
    probe_source,
    read_arguments,
    target_devices,
)
from pyocl._core.devices import context_of
from pyocl._core.memory import Buffer
from pyocl._core.queues import Queue
from pyocl._native import ffi, lib
from pyocl.constants import AddressQualifier
from pyocl.errors import BuildError, Error, InvalidKernelName

if TYPE_CHECKING:
    from pyocl._core.kernels import Program


class TypeProbe:
    """Asks about the types in one program's source. An object is a part of ``linked``."""

    def __init__(self, program: Program, linked: Program | None = None) -> None:
        self.program, self._executable = program, linked or program

    def needs_type_of(self, argument: ArgumentInfo) -> bool:
        """What the library's own kernels point to is never checked."""
        unit = state_of(self.program).unit
        is_global = argument.address_qualifier is AddressQualifier.GLOBAL
        return not (is_opaque(argument) or (unit and unit.is_library and is_global))

    def types_of(self, names: list[str]) -> Mapping[str, CType]:
        """Each type's layout. One that the compiler cannot be asked about has size 0."""
        found = {}
        for name in names:
            element, count = _without_axes(name)
            ctype = BUILT_IN_TYPES.get(element) or self._resolve(element)
            found[name] = ctype._replace(length=ctype.length * count)
        return found

    def _resolve(self, name: str) -> CType:
        state = state_of(self.program)
        if state.unit and state.unit.is_library:
            # Its text declares no type through a macro, so a lone typedef is the one in force.
            meanings = re.findall(rf"typedef ([^;]*) {re.escape(name)};", state.unit.text)
            if len(meanings) == 1 and meanings[0] in BUILT_IN_TYPES:
                return BUILT_IN_TYPES[meanings[0]]
            state.types = state.types or {}
        if state.types is None:
            state.types = cache_entries.types(state.cache_key, self._surveyed)
        known = state.types
        if name not in known:  # one build serves all kernels
            self._ask_about(sorted({name, *self._parameter_types()} - {*known, *BUILT_IN_TYPES}))
        if name not in known:  # an incomplete type must not hide the others
            self._ask_about([name])
        return known.get(name, CType(name, 0))

    def _surveyed(self) -> dict[str, CType]:
        state = state_of(self.program)
        if state.unit is None:
            return {}
        survey = state.survey or probe_source.Survey(state.unit)
        answers = survey.probe and _run(self._executable, survey.probe)
        return (survey.types(answers) if answers else {}) | survey.ambiguous

    def _parameter_types(self) -> set[str]:
        names: set[str] = set()
        if self._executable is self.program:
            for kernel in self.program.kernels.values():
                with contextlib.suppress(Error):
                    plain = filter(self.needs_type_of, read_arguments(kernel))
                    names.update(_without_axes(element_type(each))[0] for each in plain)
        return names

    def _ask_about(self, names: Sequence[str]) -> None:
        known = state_of(self.program).types
        assert known is not None
        questions = [text for name in names for text in (f"sizeof({name})", f"PYOCL_CODE({name})")]
        if answers := self.ask(questions):
            for name, size, code in zip(names, answers[::2], answers[1::2], strict=True):
                known[name] = probe_source.type_from(name, size, code)

    def members(self, ctype: CType, paths: Mapping[str, int]) -> dict[str, Member]:
        """Look up those members that exist. ``paths`` gives each one's number of array axes."""
        found, unknown = {}, {}
        for path, axes in paths.items():
            member: Member | None = Member(path, 0, ctype._replace(length=1))
            for name in path.split("."):
                if member is None:
                    break
                if not (member.ctype.members or member.ctype.scalar):
                    unknown[path] = axes
                inner = next((each for each in member.ctype.members if each.name == name), None)
                member = inner and Member(path, member.offset + inner.offset, inner.ctype)
            if member:
                found[path] = member
        if unknown:
            words = lexer.words(compiled_text(self.program))
            named = {path: n for path, n in unknown.items() if words.issuperset(path.split("."))}
            found |= self._ask_for_members(ctype.name, named)
        return found

    def _ask_for_members(self, name: str, paths: Mapping[str, int]) -> dict[str, Member]:
        questions = []
        for path, axes in paths.items():
            value = f"((__global {name} *)0)->{path}"
            element = f"__typeof__({value}{'[0]' * axes})"
            questions += [f"__builtin_offsetof({name}, {path})", f"sizeof({value})"]
            questions += [f"sizeof({element})", f"PYOCL_CODE({element})"]
        answers = self.ask(questions) if paths else []
        found = {}
        for index, (path, axes) in enumerate(paths.items()):
            if answers is not None:
                offset, size, step, code = answers[4 * index : 4 * index + 4]
                ctype = probe_source.type_from(path, step, code)
                found[path] = Member(path, offset, ctype._replace(length=size // (step or 1)))
            elif len(paths) > 1:
                found |= self._ask_for_members(name, {path: axes})
        return found

    def is_pair_of(self, name: str, real: str) -> bool:
        """Whether a struct is two floating-point numbers, as a complex number is."""
        union = f"union {{ {name} pyocl_whole; {real} pyocl_parts[2]; }}"
        pair = f"(({union}){{{{0.5f, 0.25f}}}}).pyocl_parts"
        return self.ask([f"{pair}[0] == 0.5f && {pair}[1] == 0.25f"]) == [1]

    def ask(self, questions: Sequence[str]) -> list[int] | None:
        """The values of constant expressions, or None if the compiler cannot be asked them."""
        program, asked = self.program, tuple(questions)
        state = state_of(program)
        if asked not in state.answers:
            unit = state.unit
            if unit is None and program.source:
                unit = Source(program.source, program.build_info().options)
            if unit is None:
                return None
            probe = probe_source.probe_of(unit, [*map(probe_source.Question, asked)])
            # Without its expansion, the unit is neither cached nor warned about.
            extended = unit._replace(text=probe.text, expansion=None)
            state.answers[asked] = cache_entries.answers(
                state.cache_key, [probe.name], lambda: self._build_and_run(extended, probe)
            )
        return state.answers[asked]

    def _build_and_run(self, unit: Source, probe: probe_source.Probe) -> list[int] | None:
        program = self.program
        try:
            built = creation.from_source(type(program), context_of(program), unit, "")
            if unit.is_object:
                peers = [each for each in state_of(self._executable).inputs if each != program]
                built = program.link([built, *peers])
        except BuildError:
            return None
        return _run(built, probe)


def _without_axes(name: str) -> tuple[str, int]:
    """The element and the length of an array type such as ``__global float[2][3]``."""
    found = re.fullmatch(r"([^\[]*?)\s*((?:\[\d+\])+)", name)
    if not found:
        return name, 1
    element = re.sub(r"\b(?:const|volatile|__global|__constant|__local) ", "", found[1])
    element = re.sub(r"^unsigned ", "u", element)
    return element, math.prod(map(int, re.findall(r"\d+", found[2])))


def _run(program: Program, probe: probe_source.Probe) -> list[int] | None:
    """The probe's answers, or None if the program had to be built without it."""
    try:
        kernel = create(lib.clCreateKernel, program, probe.name.encode())
    except InvalidKernelName:
        return None
    try:
        answers = np.zeros(len(probe.questions) + 1, np.uint64)
        # A queue of its own, because the user's may be held up behind an event.
        queue = Queue(context_of(program), target_devices(program)[0])
        buffer = Buffer.from_host(answers, context=context_of(program))
        memory = ffi.new("cl_mem *", ffi.cast("cl_mem", address_of(buffer)))
        call(lib.clSetKernelArg, kernel, 0, ffi.sizeof("cl_mem"), memory)
        call(lib.clEnqueueNDRangeKernel, queue, kernel, 1, None, [1], [1], 0, None, None)
        queue.read(buffer, answers)
    finally:
        call(lib.clReleaseKernel, kernel)
    return [int(answer) for answer in answers[:-1]] if answers[-1] else None

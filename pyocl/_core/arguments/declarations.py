"""Signatures that the user states, for kernels whose driver does not know them.

The declarations are built as a program of empty kernels, whose argument info and types are used.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pyocl._core.arguments.probe import TypeProbe
from pyocl._core.base import state_of
from pyocl._core.compiler import (
    BUILT_IN_TYPES,
    ArgumentInfo,
    compiled_text,
    creation,
    element_type,
    in_memory,
    is_opaque,
    is_pointer,
    lexer,
    linked_text,
    prepare,
    read_arguments,
)
from pyocl._core.devices import context_of
from pyocl.errors import ArgumentError, KernelArgInfoNotAvailable

if TYPE_CHECKING:
    from pyocl._core.kernels import Kernel, Program

ADVICE = (
    "state its OpenCL C prototype, with the types that it uses, in declarations= of the call "
    "that made the program or wrapped the kernel"
)


def build_declarations(program: Program, declarations: str) -> Program:
    """A program of empty kernels, in the context of ``program``."""
    context = context_of(program)
    # The newest language, so that pipes and queues can be declared.
    options = [creation.newest_language_option(context), "-w"]
    unit = prepare(in_memory(with_empty_bodies(declarations), "<declarations>"), options)
    return creation.from_source(type(program), context, unit, "")


def with_empty_bodies(declarations: str) -> str:
    """Turn each kernel's prototype into a definition. Everything else stays, on its line."""
    if not isinstance(declarations, str):
        raise ArgumentError(
            f"declarations must be a string of OpenCL C, not {type(declarations).__name__}"
        )
    is_prototype = False

    def replace(token: re.Match[str]) -> str:
        nonlocal is_prototype
        ends_prototype = is_prototype and token[0] == ";"
        if token[0] in ("kernel", "__kernel", ";", "{"):
            is_prototype = token[0].endswith("kernel")
        return " {}" if ends_prototype else token[0]

    return lexer.substitute(rf"{lexer.DIRECTIVE}|\b(?:__)?kernel\b|[;{{]", replace, declarations)


def probe_for(kernel: Kernel) -> TypeProbe:
    """A probe of the source in which the types of a kernel's arguments mean what they should."""
    if stub := _declaring_stub(kernel):
        return TypeProbe(stub)
    program = state_of(kernel).program
    inputs = state_of(program).inputs
    defining = [part for part in inputs if _defines_kernel(compiled_text(part), kernel.name)]
    if len(inputs) == 1:
        defining = list(inputs)
    if len(defining) != 1:
        return TypeProbe(program)
    return TypeProbe(defining[0], program)


def _defines_kernel(text: str, name: str) -> bool:
    """Whether source gives a kernel its body, under its own name or a macro that stands for it."""
    code = lexer.without_comments(text)
    macros = [macro for macro, value in lexer.macros(code) if value == name]
    spellings = "|".join([re.escape(name), *macros])
    return bool(re.search(rf"\bvoid\s+(?:{spellings})\s*\([^;{{}}]*\{{", code))


def arguments_of(kernel: Kernel) -> tuple[ArgumentInfo, ...]:
    """The declared arguments if there are any, else those that the driver reports."""
    stub = _declaring_stub(kernel)
    if stub and (declared := declared_in(stub, kernel)) is not None:
        return declared
    reported = _reported(kernel)
    # SPIR-V's integers have no sign and its arguments need no names, so drivers guess.
    if reported is None or (reported and _is_from_il(kernel)):
        raise KernelArgInfoNotAvailable(
            f"{kernel.name}() comes without argument info, so a launch cannot be checked; "
            f'{ADVICE}: declarations="kernel void {_identifier(kernel)}(...);"'
        )
    return reported


def _declaring_stub(kernel: Kernel) -> Program | None:
    """The declarations that have this kernel: its own, its program's or a linked object's."""
    program = state_of(state_of(kernel).program)
    stubs = [state_of(kernel).declarations, program.declarations]
    stubs += [state_of(part).declarations for part in program.inputs]
    return next((stub for stub in stubs if stub and _identifier(kernel) in stub.kernels), None)


def _is_from_il(kernel: Kernel) -> bool:
    return state_of(state_of(kernel).program).is_from_il


def declared_in(stub: Program, kernel: Kernel) -> tuple[ArgumentInfo, ...] | None:
    """The arguments that ``stub`` declares, compared with all that the driver does know."""
    if _identifier(kernel) not in stub.kernels:
        return None
    declared = stub.kernels[_identifier(kernel)].args
    if len(declared) != kernel.num_args:
        raise ArgumentError(
            f"{kernel.name}() takes {kernel.num_args} arguments, but is declared with "
            f"{len(declared)}: ({', '.join(map(str, declared))}); correct the declarations"
        )
    for index, (stated, real) in enumerate(zip(declared, _reported(kernel) or (), strict=False)):
        if _contradicts(stated, real, trust_types=not _is_from_il(kernel)):
            raise ArgumentError(
                f"{kernel.name}(): argument {index} is declared as `{stated}`, but the driver "
                f"reports `{real}`; correct the declarations"
            )
    return declared


def _reported(kernel: Kernel) -> tuple[ArgumentInfo, ...] | None:
    try:
        arguments = read_arguments(kernel)
    except KernelArgInfoNotAvailable:
        return None
    # Intel's GPU driver makes up types such as `__opaque_ptr` for a binary that has none.
    if any(not each.type_name or each.type_name.startswith("__opaque") for each in arguments):
        return None
    # For an unnamed parameter Oclgrind reports the punctuation that follows.
    names = [each.name if re.search(r"\w", each.name) else "" for each in arguments]
    if set(names) == {""} and not linked_text(state_of(kernel).program):
        return None  # the binary was stripped, or made from SPIR-V
    return tuple(
        each._replace(name=names[index] or _unused(f"arg{index}", names))
        for index, each in enumerate(arguments)
    )


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _contradicts(stated: ArgumentInfo, real: ArgumentInfo, *, trust_types: bool) -> bool:
    if is_opaque(stated) or is_opaque(real):
        return trust_types and is_opaque(stated) != is_opaque(real)
    if is_pointer(stated) != is_pointer(real) or stated.address_qualifier != real.address_qualifier:
        return True
    types = {element_type(stated), element_type(real)} - {"void"}
    return trust_types and len(types) == 2 and types <= BUILT_IN_TYPES.keys()


def _identifier(kernel: Kernel) -> str:
    """A built-in kernel's name may have dots, for which its declaration has underscores."""
    return re.sub(r"\W", "_", kernel.name)

"""What pyocl knows about a program, beyond what the driver tells."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pyocl._core.base import UNASKED, HandleState, offered, state_of
from pyocl._core.compiler import lexer
from pyocl._core.devices import Context, Device, context_of, devices_of, lineage
from pyocl.constants import BinaryType

if TYPE_CHECKING:
    from pyocl._core.compiler.cache_entries import CachedBuild
    from pyocl._core.compiler.probe_source import Survey
    from pyocl._core.compiler.signature import CType
    from pyocl._core.compiler.source import Source
    from pyocl._core.kernels import Program

# A type, a constant, a function, or a struct or enum alone.
_NO_VARIABLE = r"\btypedef\b|(?i:\b_*const(?:ant)?\b)[^*]*$|^[^\[]*\(|@$|^(?:struct|union) \w+$"


@dataclass(eq=False, repr=False, kw_only=True)
class ProgramState(HandleState):
    context: Context = UNASKED
    devices: list[Device] = UNASKED
    source: str = UNASKED
    unit: Source | None = None
    """What the compiler was given, if pyocl built it from source."""
    prepare: Callable[[Mapping[str, Any]], Source] | None = None
    """Makes `unit` again, with other values for some macros."""
    cache_key: str | None = None
    cached: CachedBuild | None = None
    """For a program from the cache, what the driver told of its build from source."""
    is_from_il: bool = False
    inputs: tuple[Program, ...] = ()
    """The compiled objects that it was linked from, also those inside libraries."""
    declarations: Program | None = None
    """The user's declarations, built as empty kernels."""
    survey: Survey | None = None
    """The questions of the probe in its build, unless it came from the cache."""
    types: dict[str, CType] | None = None
    """The types that the probe has resolved."""
    answers: dict[tuple[str, ...], list[int] | None] = field(default_factory=dict)
    """The compiler's answers to the probe's questions."""


def compiled_text(program: Program) -> str:
    """All the source that the compiler saw for this one program, as far as it is known."""
    unit = state_of(program).unit
    return unit.text if unit else program.source


def linked_text(program: Program) -> str:
    """The same, with that of the objects that it was linked from."""
    return "\n".join(filter(None, map(compiled_text, (program, *state_of(program).inputs))))


def is_linkable(program: Program) -> bool:
    """Whether it is an object or a library, which a program from the cache never is."""
    linkable = (BinaryType.COMPILED_OBJECT, BinaryType.LIBRARY)
    return not state_of(program).cached and program.build_info().binary_type in linkable


def devices_for(context: Context, unit: Source) -> list[Device]:
    """The devices that ``unit`` is to be built for."""
    return devices_of(context) if unit.only_for is None else [devices_of(context)[unit.only_for]]


def target_devices(program: Program) -> list[Device]:
    """The context's devices that can run it. Some drivers list a sub-device's parent."""
    listed, known = devices_of(program), devices_of(context_of(program))
    return [device for device in known if any(each in listed for each in lineage(device))]


def device_index(program: Program, device: Device) -> int:
    """The place in ``program.devices`` of a device, or of its nearest parent there."""
    listed = devices_of(program)
    return next(listed.index(each) for each in lineage(device) if each in listed)


def global_variable(program: Program, device: Device) -> str | None:
    """Words for a variable that outlasts a launch, if the program has any."""
    build = program.build_info(device)
    # Some drivers count constants and strings here, and others count nothing.
    nbytes = offered(build, "global_variable_total_size")
    if not (source := linked_text(program)):
        return f"{nbytes} bytes of variables" if nbytes else None
    if not (nbytes or re.search(r"-cl-std=CL[23C]", build.options)):
        return None
    code = lexer.only_code(source)
    statements = re.findall(r"\bstatic\b[^;{(=]*[;=]", code)
    count = 1
    while count:
        code, count = re.subn(r"\{[^{}]*\}", "@", code)
    statements += re.split(r";|\)\s*@", code)
    for statement in statements:
        declarator = re.sub(lexer.ATTRIBUTE, "", statement).partition("=")[0]
        declared = " ".join(declarator.split()).strip(";")
        if declared and not re.search(_NO_VARIABLE, declared):
            return f"the variable `{declared}`"
    return None

"""Finding a program's variables that outlast a launch."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pyocl._core.base import offered
from pyocl._core.compiler import lexer
from pyocl._core.compiler.program_state import linked_text

if TYPE_CHECKING:
    from pyocl._core.devices import Device
    from pyocl._core.kernels import Program

_ATTRIBUTE = r"__attribute__\s*\(\(.*?\)\)+"
# A type, a constant, a function, or a struct or enum alone.
_NO_VARIABLE = r"\btypedef\b|(?i:\b_*const(?:ant)?\b)[^*]*$|^[^\[]*\(|@$|^(?:struct|union) \w+$"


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
        declared = " ".join(re.sub(_ATTRIBUTE, "", statement).partition("=")[0].split()).strip(";")
        if declared and not re.search(_NO_VARIABLE, declared):
            return f"the variable `{declared}`"
    return None

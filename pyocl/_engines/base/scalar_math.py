"""Picks from the ``*_math.cl`` files and ``special/`` just the functions that an expression calls.

There, each paragraph defines one function, named ``F(name)``, for whichever type ``T`` is.
A literal with a decimal point has that type too.
For complex numbers, ``F(name)`` is ``pyocl_cname`` of ``<pyocl/complex.h>``.
"""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from pyocl._dtypes import DType, c_name
from pyocl._engines.base.arithmetic import real_part, working_dtype
from pyocl._engines.base.kernel_spec import SHARED_FILES

_FUNCTION = re.compile(r"\bF\((\w+)\)")
_LITERAL = re.compile(r"\b\d+\.\d+(e[-+]?\d+)?\b")
_FILES = {"i": "integer_math.cl", "u": "integer_math.cl", "f": "real_math.cl"}


def linked(expression: str, dtype: DType) -> tuple[str, tuple[str, ...]]:
    """Return ``expression`` with each ``F(name)`` spelt out for ``dtype``, and the definitions.

    These come in the order to compile them in, and may be repeated in one program.
    """
    if dtype.kind == "c":
        return _FUNCTION.sub(r"pyocl_c\1", expression), ()
    definitions: list[str] = []
    for name in _FUNCTION.findall(expression):
        definitions += _definitions(name, working_dtype(dtype))
    named = _FUNCTION.sub(rf"\1_{c_name(working_dtype(dtype))}_", expression)
    return named, tuple(dict.fromkeys(definitions))


def constants(dtype: DType) -> dict[str, str]:
    """Return what the functions' macros stand for."""
    part = real_part(working_dtype(dtype))
    if part.kind != "f":
        word = "ulong" if part.itemsize == 8 else "uint"
        signed = str(int(part.kind == "i"))
        return {"T": c_name(part), "WORD": word, "BITS": str(8 * part.itemsize), "SIGNED": signed}
    limits, suffix = ("DBL", "") if part.itemsize == 8 else ("FLT", "_F")
    return {
        "T": c_name(part),
        "IS_DOUBLE": str(int(part.itemsize == 8)),
        "COMPLEX": f"{c_name(part)}2",
        **{name: f"{limits}_{name}" for name in ("EPSILON", "MIN", "MAX")},
        **{name: f"M_{name}{suffix}" for name in ("PI", "LN2", "LOG2E", "LOG10E")},
    }


@cache
def _definitions(name: str, dtype: DType) -> tuple[str, ...]:
    text = _paragraphs(SHARED_FILES / _FILES[dtype.kind]).get(name) or _special_functions()[name]
    text = _LITERAL.sub(r"\g<0>f", text) if dtype.char == "f" else text
    called = [other for other in dict.fromkeys(_FUNCTION.findall(text)) if other != name]
    macros = {key: value for key, value in constants(dtype).items() if key in text}
    guard = f"HAS_{name}_{c_name(dtype)}_"
    lines = [
        f"#ifndef {guard}\n#define {guard}",
        *(f"#define {key} {value}" for key, value in macros.items()),
        _FUNCTION.sub(rf"\1_{c_name(dtype)}_", text),
        *(f"#undef {key}" for key in macros),
        "#endif\n",
    ]
    return (*(each for other in called for each in _definitions(other, dtype)), "\n".join(lines))


@cache
def _special_functions() -> dict[str, str]:
    files = (SHARED_FILES.parent / "special").glob("*.cl")
    return {name: text for file in files for name, text in _paragraphs(file).items()}


@cache
def _paragraphs(file: Path) -> dict[str, str]:
    _heading, *paragraphs = file.read_text("utf-8").split("\n\n")
    return {_FUNCTION.findall(text)[0]: text for text in paragraphs}

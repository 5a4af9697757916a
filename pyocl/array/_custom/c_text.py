"""Users' OpenCL C: its declared inputs, and its text made fit to stand beside the engines' code."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyocl import _engines
from pyocl._core.compiler import lexer
from pyocl._dtypes import SCALARS, DType, canonical
from pyocl.errors import ArgumentError, BuildError, InvalidValue

_BUILT_IN_MACRO = (
    r"(?:M|FLT|DBL|HALF|FP|CLK?)_\w+|[SU]?(?:CHAR|SHRT|INT|LONG)_(?:MIN|MAX|BIT)"
    r"|INFINITY|NAN|MAXFLOAT|HUGE_VALF?|NULL|OPENCL|EXTENSION|FP_CONTRACT|ON|OFF"
)
_RESERVED = (
    r"(?:u?(?:char|short|int|long)|float|double|half)(?:2|3|4|8|16)?|__\w+|bool|void|size_t"
    r"|(?:un)?signed|struct|union|enum|typedef|static|inline|const|constant|global|local|private"
    r"|kernel|volatile|restrict|extern|if|else|for|while|do|switch|case|default|break|continue"
    r"|return|goto|sizeof|true|false"
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_NUMPY_NAMES = ("bool", "complex64", "complex128", *(dtype.name for dtype in SCALARS.values()))
_TYPES: dict[str, DType] = {
    **{name: canonical(name) for name in _NUMPY_NAMES},
    **SCALARS,
    "float2": canonical("complex64"),
    "double2": canonical("complex128"),
}
_CALL_KEYWORDS = ("out", "axis", "keepdims", "inclusive")


def is_free_name(name: str) -> bool:
    """Whether a variable may have this name."""
    is_taken = re.fullmatch(_RESERVED, name) or re.fullmatch(_BUILT_IN_MACRO, name)
    return name.isascii() and name.isidentifier() and not is_taken


def checked(function: str, role: str, text: object) -> str:
    """Return ``text`` without comments, if it ends everything that it begins."""
    if not isinstance(text, str):
        raise ArgumentError(f"{function}: '{role}' must be a str of OpenCL C, not {text!r}")
    joined = re.sub(r"\\[ \t]*\n", "", "\n".join(text.splitlines()) + "\n")
    if lexer.ends_in_comment(joined):
        raise BuildError(f"{function}: '{role}' has a comment that never ends; add */ to {text!r}")
    bare = lexer.without_comments(joined)
    # Conditional code may open a bracket once in each branch, so the compiler must judge that.
    if role != "preamble" or "#" not in bare:
        _check_brackets(function, role, text, lexer.only_code(bare))
    return bare


def _check_brackets(function: str, role: str, text: str, code: str) -> None:
    expected: list[str] = []
    for token in lexer.tokens(code):
        if token in _CLOSERS:
            expected.append(_CLOSERS[token])
        elif token in _CLOSERS.values() and (not expected or expected.pop() != token):
            raise BuildError(f"{function}: '{role}' has a stray {token!r}: {text!r}")
    if expected:
        raise BuildError(f"{function}: '{role}' lacks a closing {expected[-1]!r}: {text!r}")


def isolated(code: str) -> str:
    """Return comment-free ``code`` with other names where the engines have the same ones.

    Its macros end with it.
    """
    macros = {name for name, _ in lexer.macros(code)}
    words = lexer.words(code)
    capitals = {
        each for each in words if each[0].isupper() and not re.fullmatch(_BUILT_IN_MACRO, each)
    }
    clashes = ((_file_scope_names(code) - macros) | capitals) & _engine_words()
    code += "".join(f"\n#undef {name}" for name in sorted(macros)) + "\n"
    return "".join(f"{word}_user_" if word in clashes else word for word in lexer.tokens(code))


def _file_scope_names(code: str) -> set[str]:
    """Return the functions, types and constants that ``code`` declares."""
    names, depth, is_value = set(), 0, False
    for token in lexer.tokens(lexer.only_code(code)):
        depth += (token in _CLOSERS) - (token in _CLOSERS.values())
        if not depth and token in "=,;":
            is_value = token == "="
        elif not (depth or is_value or token.endswith("_")) and is_free_name(token):
            names.add(token)
    return names


@cache
def _engine_words() -> frozenset[str]:
    """Return the words of an engine's program, except those that the headers offer to users."""
    engines = Path(_engines.__file__).parent
    files = [*engines.rglob("*.cl"), *engines.with_name("include").rglob("*.h")]
    words = frozenset().union(*(lexer.words(file.read_text("utf-8")) for file in files))
    return frozenset(word for word in words if not word.lower().startswith("pyocl_"))


def type_named(builder: str, role: str, name: object) -> DType | None:
    """Return the dtype with a C or NumPy name, or None for ``T``."""
    if isinstance(name, np.dtype) or (isinstance(name, type) and issubclass(name, np.generic)):
        name = np.dtype(name).name if np.dtype(name).isnative else np.dtype(name).str
    if not isinstance(name, str):
        raise ArgumentError(f"{builder}: '{role}' must name a type, such as \"T\", not {name!r}")
    words = [word for word in name.split() if word != "const"]
    spelt = " ".join(words).replace("unsigned ", "u")
    if spelt != "T" and spelt not in _TYPES:
        raise InvalidValue(
            f"{builder}: {name!r} in '{role}' is not a type; use T, or one of {', '.join(_TYPES)}"
        )
    return _TYPES.get(spelt)


class Declared(NamedTuple):
    dtype: DType | None
    """None for ``T``."""
    is_raw: bool = False
    """Whether the code gets a pointer to the whole array, in place of an element."""


def declarations(
    builder: str, role: str, text: object, taken: Collection[str] = ()
) -> dict[str, Declared]:
    """Return what a list such as ``T x, raw int y`` declares, by name."""
    if not isinstance(text, str):
        raise ArgumentError(f"{builder}: '{role}' must be a str like \"T x, T y\", not {text!r}")
    declared: dict[str, Declared] = {}
    for declaration in checked(builder, role, text).strip().rstrip(",").split(","):
        *words, name = declaration.split() or [""]
        if not words or not name.isidentifier():
            raise InvalidValue(
                f"{builder}: {declaration.strip()!r} in '{role}' is not a type and a name, like "
                '"T x", which is one element and never a pointer; '
                'to index an input, write "raw T x"'
            )
        is_taken = name in (*declared, *taken, *_CALL_KEYWORDS, "T") or name.endswith("_")
        if is_taken or not is_free_name(name):
            raise InvalidValue(f"{builder}: the name {name!r} in '{role}' is taken; choose another")
        dtype = type_named(builder, role, " ".join(word for word in words if word != "raw"))
        declared[name] = Declared(dtype, "raw" in words)
    return declared


def declares_names(result: object) -> bool:
    """Whether ``result`` is a list of types and names, and not just a type."""
    if not isinstance(result, str):
        return False
    return "," in result or len(set(result.split()) - {"const", "unsigned"}) > 1

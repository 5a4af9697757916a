"""From what the user wrote to what the compiler is given."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ..errors import ArgumentError, InvalidValue

Options = str | Iterable[str]
Defines = Mapping[str, object]
Folders = Iterable[str | os.PathLike[str]] | str | os.PathLike[str]

ARGUMENT_INFO = "-cl-kernel-arg-info"


class Source(NamedTuple):
    """One unit of OpenCL C, ready for the compiler."""

    text: str
    options: str
    headers: tuple[tuple[str, str], ...] | None = None
    """Include names and their text, for a unit that is compiled now and linked later."""


def prepare(
    text: str, name: str, options: Options, defines: Defines | None, include_dirs: Folders
) -> Source:
    if not isinstance(text, str):
        raise ArgumentError(
            f"source must be a str, not {type(text).__name__}; Program.from_file reads a file"
        )
    if "\0" in text:
        raise InvalidValue(f"{name} holds NUL bytes; if it is UTF-16, save it as UTF-8")
    if isinstance(include_dirs, str | os.PathLike):
        include_dirs = [include_dirs]
    words = [*option_words(options), ARGUMENT_INFO]
    words += [f"-I {os.fspath(folder)}" for folder in include_dirs]
    lines = [_define(macro, value) for macro, value in (defines or {}).items()]
    lines += [f"#line 1 {c_string(name)}", text.removeprefix("\ufeff"), ""]
    return Source("\n".join(lines), " ".join(words))


def header_units(headers: Mapping[str, str] | None) -> tuple[tuple[str, str], ...]:
    """Each header's name and text. Drivers write them to files, so a name must stay in a folder."""
    if not isinstance(headers, Mapping | None):
        raise ArgumentError(f"headers must map include names to source, not {headers!r}")
    units = []
    for name, text in (headers or {}).items():
        parts = name.split("/") if isinstance(name, str) else [""]
        if any(part in ("", ".", "..") or re.search(r'["\\:\x00-\x1f]', part) for part in parts):
            raise InvalidValue(f"{name!r} in headers is not a relative name such as 'lib/real.h'")
        units.append((name, prepare(text, name, (), None, ()).text))
    return tuple(units)


def option_words(options: Options) -> list[str]:
    words = [options] if isinstance(options, str) else options
    if not isinstance(words, Iterable) or not all(isinstance(word, str) for word in words):
        raise ArgumentError(f"options must be a string or a list of strings, not {options!r}")
    return list(words)


def c_string(text: str) -> str:
    escaped = re.sub(r'["\\?\x00-\x1f]', lambda found: f"\\{ord(found[0]):03o}", text)
    return f'"{escaped}"'


def _define(name: str, value: object) -> str:
    """A ``#define`` line. Unlike ``-D``, it cannot turn into another option."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_]\w*(\([\w, .]*\))?", name):
        raise InvalidValue(f"{name!r} in defines is not a macro name")
    text = _literal(value)
    if re.search(r"[\r\n\0]|(\\|\?\?/)\s*$", text) or text.rfind("/*") > text.rfind("*/"):
        raise InvalidValue(f"the value of {name} in defines runs past its line: {text!r}")
    return f"#define {name} {text}"


def _literal(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    if isinstance(value, int | np.integer | np.bool_):
        return str(int(value))
    if isinstance(value, float | np.floating):
        if not math.isfinite(value):
            return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
        return repr(float(value)) + ("f" if isinstance(value, np.float32) else "")
    raise ArgumentError(f"a value in defines must be a number or a string, not {value!r}")

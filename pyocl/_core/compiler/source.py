"""From what the user wrote to what the compiler is given."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np

from pyocl._core.compiler import debugging, lexer, source_files
from pyocl._core.compiler.includes import Expansion, Origin
from pyocl._core.compiler.source_files import File, with_plain_spaces
from pyocl._dtypes import DType, c_name, vector_of
from pyocl._structs import Struct
from pyocl.errors import ArgumentError, InvalidValue

Options = str | Iterable[str]
Defines = Mapping[str, object]
Folders = Iterable[str | os.PathLike[str]] | str | os.PathLike[str]

ARGUMENT_INFO = "-cl-kernel-arg-info"
FILLER_ARGUMENT = "pyocl_filler"
_ONE_OFF = "pyocl: one-off build"
_QUOTED = r""""[^"]*"|'[^']*'"""
_FOLDER_OPTION = rf"{_QUOTED}|(?<!\S)-I\s*({_QUOTED}|\S+)"
_OPTION_WITH_A_FILE = r"(?<!\S)(?:--?i[a-z]|@|-s\s|-g\b)|__has_include"
_ATTRIBUTES = r"(?:__attribute__\s*\(\([^;{]{0,200}?\)\)\s*){0,4}"
_EMPTY_SIGNATURE = (
    rf"(?P<start>\b(?:__)?kernel\s+{_ATTRIBUTES}void\s+{_ATTRIBUTES}\w+\s*\(\s*)"
    r"(?:void\b(?=\s*\))|(?=\)))"
)


class Source(NamedTuple):
    """One unit of OpenCL C, ready for the compiler."""

    text: str
    options: str
    expansion: Expansion | None = None
    """Where the text came from, if it is the user's own and its messages are for the user."""
    is_object: bool = False
    """Whether it is compiled now and linked later."""
    stack: Sequence[debugging.Call] = ()
    """Under ``pyocl debug``, the calls that led to this build."""
    only_for: int | None = None
    """The place among the context's devices of the one to build for, if not for all."""
    is_library: bool = False
    """Whether it is pyocl's own, whose launches need no checks."""

    @property
    def origins(self) -> Sequence[Origin]:
        return self.expansion.origins if self.expansion else ()

    @property
    def is_repeatable(self) -> bool:
        """Whether the text and the options alone decide what is built."""
        return (
            self.expansion is not None
            and self.expansion.is_complete
            and not self.is_object
            and (self.options == ARGUMENT_INFO or not re.search(_OPTION_WITH_A_FILE, self.options))
            and not any(word in self.text for word in ("__DATE__", "__TIME", _ONE_OFF))
        )

    def answered(self, log: str) -> Source | None:
        """The unit to build next, if the build failed only to say which file to include."""
        expansion = self.expansion and self.expansion.answered(log)
        return self._replace(text=expansion.text, expansion=expansion) if expansion else None


def in_memory(text: str, name: str = "<source>") -> File:
    if not isinstance(text, str):
        raise ArgumentError(
            f"source must be a str, not {type(text).__name__}; Program.from_file reads a file"
        )
    return source_files.checked(name, text)


def with_filler_arguments(text: str) -> str:
    """Give each kernel without arguments one, which `Kernel` hides and sets."""
    # Both tests are much quicker than the exact pattern, and the first needs no compiling.
    squeezed = "".join(text.split())
    has_empty_list = "()" in squeezed or "(void)" in squeezed
    if not (has_empty_list and re.search(r"kernel[^{;]{0,2000}?\((?:void)?\)", squeezed)):
        return text
    return lexer.substitute(
        _EMPTY_SIGNATURE, lambda found: f"{found['start']}int {FILLER_ARGUMENT}", text
    )


def one_off_preamble() -> str:
    """A line that takes a build past our cache and the driver's, which may keep no log."""
    return f"// {_ONE_OFF} {os.urandom(8).hex()}"


def prepare(
    file: File,
    options: Options,
    defines: Defines | None = None,
    include_dirs: Folders = (),
    headers: Mapping[str, str] | None = None,
    preamble: str = "",
) -> Source:
    if not isinstance(defines, Mapping | None):
        raise ArgumentError(f"defines must map macro names to values, not {defines!r}")
    words, folders = _without_folders(option_words(options))
    macros = "\n".join(define_line(macro, value) for macro, value in (defines or {}).items())
    if not isinstance(preamble, str):
        raise ArgumentError(f"preamble must be a str of OpenCL C, not {type(preamble).__name__}")
    roots = [File("<defines>", with_plain_spaces(macros))] if macros else []
    roots += [source_files.checked("<preamble>", preamble), file] if preamble else [file]
    expansion = Expansion(roots, [*_folders(include_dirs), *folders], _header_files(headers))
    flags = with_plain_spaces(" ".join([*words, ARGUMENT_INFO]))
    return Source(expansion.text, flags, expansion, stack=debugging.current_stack())


def _folders(include_dirs: Folders) -> list[str]:
    given = [include_dirs] if isinstance(include_dirs, str | os.PathLike) else include_dirs
    try:
        return [os.fsdecode(folder) for folder in given]
    except TypeError:
        raise ArgumentError(f"include_dirs must be paths, not {include_dirs!r}") from None


def _without_folders(options: list[str]) -> tuple[list[str], list[str]]:
    """The options other than ``-I``, and the folders that it names."""
    words, folders = [], []

    def take(found: re.Match[str]) -> str:
        if found[1]:
            folders.append(found[1][1:-1] if found[1][0] in "\"'" else found[1])
        return "" if found[1] else found[0]

    remaining = iter(options)
    for option in remaining:
        word = f"-I{next(remaining, '')}" if option.strip() == "-I" else option
        # An item of a list may be one folder with spaces, unquoted.
        if word.startswith("-I") and os.path.isdir(word[2:].strip()):  # noqa: PTH112
            folders.append(word[2:].strip())
        elif rest := re.sub(_FOLDER_OPTION, take, word).strip():
            words.append(rest)
    if words and words[-1].split()[-1] in ("-I", "-D"):
        raise InvalidValue(f"the options end in {words[-1].split()[-1]}; add its value")
    return words, folders


def _header_files(headers: Mapping[str, str] | None) -> dict[str, File]:
    if not isinstance(headers, Mapping | None):
        raise ArgumentError(f"headers must map include names to source, not {headers!r}")
    for name in headers or ():
        parts = name.split("/") if isinstance(name, str) else [""]
        if any(part in ("", ".", "..") or re.search(r'["\\:\x00-\x1f]', part) for part in parts):
            raise InvalidValue(f"{name!r} in headers is not a relative name such as 'lib/real.h'")
    return {name: in_memory(text, name) for name, text in (headers or {}).items()}


def option_words(options: Options) -> list[str]:
    is_many = isinstance(options, Iterable) and not isinstance(options, str)
    given: list[object] = [*options] if is_many else [options]
    words = [word for word in given if isinstance(word, str) and "\0" not in word]
    if len(words) != len(given):
        raise ArgumentError(f"options must be a string or a list of strings, not {options!r}")
    return words


def define_line(name: str, value: object) -> str:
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
    if isinstance(value, Struct):
        return value.name
    if isinstance(value, np.dtype) or any(value is each for each in np.sctypeDict.values()):
        return _type_name(np.dtype(cast("DType", value)))
    raise ArgumentError(
        f"a value in defines must be a number, a string, a NumPy dtype or a Struct, not {value!r}"
    )


def _type_name(dtype: DType) -> str:
    if vector := vector_of(dtype):
        return f"{vector[0]}{vector[1]}"
    if dtype.names:
        raise ArgumentError(
            f"the dtype {dtype} in defines has no name in C; pass pyocl.Struct(name, dtype), and "
            "put its declaration before the source"
        )
    return c_name(dtype)

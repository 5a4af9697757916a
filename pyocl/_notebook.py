"""The IPython extension: ``%load_ext pyocl`` adds the cell magic ``%%cl_program``."""

from __future__ import annotations

import keyword
import shlex
import sys
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from IPython.core.error import UsageError

from pyocl._core.compiler import from_source, source as sources
from pyocl._core.kernels import Program
from pyocl._core.queues import resolve_context
from pyocl.errors import BuildWarning, Error, InvalidBuildOptions, InvalidValue

MAGIC = "%%cl_program"
USAGE = f"{MAGIC} [NAME] [-D MACRO[=VALUE]] [-I FOLDER] [compiler options]"
OPTIONS_WITH_A_VALUE = ("-D", "-I", "-U", "-include", "-s", "-x")


@dataclass
class MagicLine:
    """What follows the magic's name."""

    name: str | None = None
    defines: dict[str, str] = field(default_factory=dict)
    folders: list[Path] = field(default_factory=list)
    options: list[str] = field(default_factory=list)


class Extension:
    """The magic, for one shell."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.raw_cell = ""

    def note_cell(self, info: Any) -> None:
        self.raw_cell = info.raw_cell or ""

    def cl_program(self, line: str, cell: str) -> None:
        """Build the cell as OpenCL C, and make a variable of each of its kernels.

        Usage::

            %%cl_program [NAME] [-D MACRO[=VALUE]] [-I FOLDER] [compiler options]

        NAME becomes the program. It is built for the context of pyocl.current_queue().
        In this first line, {expression} stands for the value of a Python expression.
        """
        magic = parse(line)
        try:
            program = _build_showing_warnings(magic, "\n" * self._lines_before(cell) + cell)
        except InvalidBuildOptions as error:
            refused = " ".join(magic.options)
            raise _misuse(f"the compiler refused the options {refused}\n{error.log}") from None
        except (Error, BuildWarning) as error:
            # IPython shows this in place of the traceback, and the cell still counts as failed.
            text = f"{type(error).__name__}: {error}"
            text = text.replace("add its folder to include_dirs", "give its folder with -I FOLDER")
            vars(error)["_render_traceback_"] = lambda: [text]
            raise
        self.shell.push(_variables(program, magic.name))

    def _lines_before(self, body: str) -> int:
        """IPython drops blank lines above the magic, but the editor counts them."""
        lines = self.raw_cell.split("\n")
        for number, text in enumerate(lines, 1):
            is_magic = text.lstrip().startswith(MAGIC)
            if is_magic and " ".join(lines[number:]).split() == body.split():
                return number
        return 1


def load(shell: Any) -> None:
    unload(shell)
    extension = Extension(shell)
    shell.register_magic_function(extension.cl_program, "cell", "cl_program")
    shell.events.register("pre_run_cell", extension.note_cell)


def unload(shell: Any) -> None:
    magic = shell.magics_manager.magics["cell"].pop("cl_program", None)
    if isinstance(extension := getattr(magic, "__self__", None), Extension):
        shell.events.unregister("pre_run_cell", extension.note_cell)


def parse(line: str) -> MagicLine:
    magic, words = MagicLine(), _split(line)
    if words and not words[0].startswith("-"):
        magic.name = words.pop(0)
        if not magic.name.isidentifier() or keyword.iskeyword(magic.name):
            raise _misuse(f"{magic.name!r} cannot be the name of a Python variable")
    while words:
        option, value = words.pop(0), None
        if option in OPTIONS_WITH_A_VALUE:
            if not words or words[0].startswith("-"):
                raise _misuse(f"{option} needs a value")
            value = words.pop(0)
        elif option.startswith(("-D", "-I")):
            option, value = option[:2], option[2:]
        elif not option.startswith("-"):
            raise _misuse(f"{option!r} is not an option; NAME comes first, and spaces need quotes")
        elif option in ("-h", "--help"):
            raise _misuse(f"run {MAGIC}? for help")
        if option == "-D":
            magic.defines.update([_macro(value or "")])
        elif option == "-I":
            magic.folders.append(_folder(value or ""))
        else:
            magic.options += [option] if value is None else [option, value]
    return magic


def _split(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True)
    # Backslashes belong to Windows paths and C strings, and # to macros.
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    words = []
    try:
        for word in lexer:
            if word.startswith("#"):
                break
            words.append(word)
    except ValueError:
        raise _misuse("a quotation mark is not closed") from None
    return words


def _macro(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    try:
        sources.define_line(name, value)
    except InvalidValue as error:
        raise _misuse(f"-D {text}: {str(error).replace(' in defines', '')}") from None
    return name, value if equals else "1"


def _folder(text: str) -> Path:
    try:
        if (folder := Path(text).expanduser()).is_dir():
            return folder
    except (OSError, RuntimeError):  # a name that is too long, or an unknown ~user
        pass
    raise _misuse(f"-I {text}: there is no such folder; relative names start at {Path.cwd()}")


def _misuse(problem: str) -> UsageError:
    return UsageError(f"{problem.rstrip()}\nusage: {USAGE}")


def _build_showing_warnings(magic: MagicLine, text: str) -> Program:
    # One name for every cell, so that running a cell again finds it in the compile cache.
    file = sources.in_memory(text, "<cell>")
    unit = sources.prepare(file, magic.options, magic.defines, magic.folders)
    with warnings.catch_warnings(record=True) as caught:
        program = from_source(Program, resolve_context(None), unit, text)
    for each in caught:
        if issubclass(each.category, BuildWarning):
            print(each.message, file=sys.stderr)
        else:
            warnings.showwarning(each.message, each.category, each.filename, each.lineno)
    return program


def _variables(program: Program, name: str | None) -> dict[str, object]:
    variables: dict[str, object] = dict(program.kernels)
    if name in variables:
        raise _misuse(f"{name!r} is one of the kernels; leave NAME out, or choose another")
    if name:
        return {**variables, name: program}
    if not variables:
        print("warning: the cell has no kernel, so it defines nothing", file=sys.stderr)
    for word in filter(keyword.iskeyword, variables):
        print(
            f"warning: the kernel {word!r} is named like a Python keyword; "
            f"write {MAGIC} NAME and use NAME.kernels[{word!r}]",
            file=sys.stderr,
        )
    return variables

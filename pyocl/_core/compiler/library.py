"""Building pyocl's own programs, with less work than a user's takes.

They are looked up before their includes are expanded, hold only the kernels that are asked for, and
have no type probe.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pyocl._core.compiler import built_in_header, cache_entries, creation, source_files
from pyocl._core.compiler.building import require_sound_compiler, timed_build
from pyocl._core.compiler.program_state import devices_for
from pyocl._core.compiler.source import ARGUMENT_INFO, Source, in_memory, prepare
from pyocl._core.devices import Context, quirks_of

if TYPE_CHECKING:
    from pyocl._core.kernels import Program

# From the start of a line to a closing brace at the start of another.
_KERNEL = r"\n(?:KERNEL|kernel)\b[^{;#]*?\bvoid (\w+)\([^{;#]*\n\{\n.*?\n\}(?=\n)"


class Request(NamedTuple):
    """All that decides a program, apart from the device and the content of included files."""

    source: str
    options: Sequence[str]
    folders: Sequence[str]
    without: Sequence[str] = ()
    """Kernels to leave out."""
    only: str = ""
    """The one kernel to keep, if not all."""


def built(cls: type[Program], context: Context, request: Request, only_for: int | None) -> Program:
    options = " ".join([*request.options, ARGUMENT_INFO])
    bare = Source(request.source, options, only_for=only_for, is_library=True)
    require_sound_compiler(context)
    with timed_build() as programs:
        key = cache_entries.key_of_text(context, bare, *request[2:])
        program = _from_cache(cls, context, bare, key) if key else None
        if program is None:
            # As a text from memory, it would have the working folder's files come before ours.
            root = in_memory(request.source)._replace(path=f"{request.folders[0]}/<source>")
            unit = prepare(root, request.options, None, [*request.folders, os.curdir])
            program = creation.with_includes_settled(
                context,
                unit._replace(only_for=only_for, is_library=True),
                lambda settled: _compiled(cls, context, settled, request, key),
            )
        programs.append(program)
    return program


def _from_cache(cls: type[Program], context: Context, bare: Source, key: str) -> Program | None:
    if quirks_of(context).compiles_for_binaries:
        if (kept := cache_entries.load_text(key)) and _are_unchanged(kept.files):
            unit = bare._replace(text=kept.text)
            return _from_text(cls, context, unit, kept.declarations, source=bare.text)
    elif (entry := cache_entries.load(key)) and _are_unchanged(entry[0].files):
        unit = bare._replace(text=entry[0].text)
        return creation.loaded(cls, context, unit, bare.text, key, *entry)
    return None


def _are_unchanged(files: dict[str, bytes | None]) -> bool:
    return all(source_files.fingerprint(path) == was for path, was in files.items())


def _compiled(
    cls: type[Program], context: Context, unit: Source, request: Request, key: str | None
) -> Program:
    if request.without or request.only:
        unit = unit._replace(text=_with_chosen_kernels(unit.text, request))
    declarations, quirks, key = None, quirks_of(context), key if unit.is_repeatable else None
    if quirks.parses_all_built_ins and unit.expansion and unit.expansion.is_complete:
        declarations = built_in_header.declarations_for(devices_for(context, unit)[0], unit.text)
    program = _from_text(cls, context, unit, declarations, source=request.source, cache_key=key)
    if key and unit.expansion and quirks.compiles_for_binaries:
        # A binary would double the build's time. The driver's own cache finds this text again.
        kept = cache_entries.CachedText(unit.text, unit.expansion.files, declarations)
        cache_entries.store_text(key, kept)
    elif key:
        cache_entries.store(key, program)
    return program


def _from_text(
    cls: type[Program], context: Context, unit: Source, declarations: str | None, **known: Any
) -> Program:
    if declarations:
        text, option = declarations + unit.text, built_in_header.SKIP_OPTION
        if program := creation.attempted(cls, context, unit, text, option, **known):
            return program
    return creation.compiled(cls, context, unit, unit.text, **known)


def _with_chosen_kernels(text: str, request: Request) -> str:
    def chosen(kernel: re.Match[str]) -> str:
        is_kept = kernel[1] == request.only if request.only else kernel[1] not in request.without
        return kernel[0] if is_kept else "\n" * kernel[0].count("\n")

    return re.sub(_KERNEL, chosen, text, flags=re.S)

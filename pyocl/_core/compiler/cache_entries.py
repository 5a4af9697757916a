"""What the compile cache keeps of a build, and under which key."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import marshal
import os
from collections.abc import Callable, Sequence
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pyocl._core.base import shared, state_of
from pyocl._core.compiler import cache_folder
from pyocl._core.compiler.program_state import devices_for
from pyocl._core.compiler.signature import ArgumentInfo, CType, Member, read_arguments
from pyocl._core.compiler.source import Source
from pyocl._core.devices import Context, Device, devices_of, lineage, platform_of, quirks, quirks_of
from pyocl.constants import AccessQualifier, AddressQualifier, TypeQualifier
from pyocl.errors import Error

if TYPE_CHECKING:
    from pyocl._core.kernels import Program

FORMAT = 8
"""Raise this when the content of an entry changes, which includes the type probe."""


class CachedKernel(NamedTuple):
    arguments: tuple[ArgumentInfo, ...]
    attributes: str
    size_multiples: tuple[int, ...]
    """The preferred multiple of the work-group size on each device."""


class CachedBuild(NamedTuple):
    """What a driver tells of a program from source, and forgets in its binary."""

    builds: list[dict[str, str]]
    """Each device's answers to `BuildInfo`."""
    kernels: dict[str, CachedKernel]
    text: str
    files: dict[str, bytes | None]
    """For the library's programs, whose key has neither: the text, and the files that made it."""


class CachedText(NamedTuple):
    """What is kept of a library program in place of a binary, where that is slow to get."""

    text: str
    files: dict[str, bytes | None]
    declarations: str | None
    """Those of the built-in functions, if they replace the driver's header."""


def key_for(context: Context, unit: Source) -> str | None:
    """The name of the entry for this build, or None if it is not to be cached."""
    return key_of_text(context, unit) if unit.is_repeatable else None


def key_of_text(context: Context, unit: Source, *others: object) -> str | None:
    """The same for a unit that may yet be expanded, with whatever else decides its build."""
    if quirks_of(context).needs_the_source or not cache_folder.is_usable():
        return None
    devices = [_identity(device) for device in devices_for(context, unit)]
    # A driver reads some variables when it is loaded, and others at each build.
    settings = _first_settings(), _settings()
    return _digest(FORMAT, unit.text, unit.options, devices, settings, others)


def load(key: str) -> tuple[CachedBuild, list[bytes]] | None:
    payload = cache_folder.read(key)
    return None if payload is None else decoded(payload)


def store(key: str, program: Program) -> None:
    try:
        payload = _encoded(program)
    except Error:  # the program works, even if the driver will not hand it over
        return
    cache_folder.write(key, payload)


def load_text(key: str) -> CachedText | None:
    payload = cache_folder.read(_digest(key, "text"))
    return None if payload is None else CachedText(*marshal.loads(payload))


def store_text(key: str, entry: CachedText) -> None:
    cache_folder.write(_digest(key, "text"), marshal.dumps(tuple(entry), 4))


def with_known_includes(context: Context, unit: Source) -> Source:
    """The unit after the questions about includes that earlier builds have answered."""
    while (key := _key_of_question(context, unit)) and (log := cache_folder.read(key)):
        if (answered := unit.answered(log.decode(errors="replace"))) is None:
            break
        unit = answered
    return unit


def store_question(context: Context, unit: Source, log: str) -> None:
    """Keep the log of a build that failed only to say which file to include."""
    if key := _key_of_question(context, unit):
        cache_folder.write(key, log.encode(errors="replace"))


def _key_of_question(context: Context, unit: Source) -> str | None:
    key = unit.expansion and unit.expansion.has_questions and key_for(context, unit)
    return _digest(key, "question") if key else None


def answers(
    key: str | None, questions: Sequence[str], ask: Callable[[], list[int] | None]
) -> list[int] | None:
    """The compiler's answers about the program with this key. A failure is not remembered."""
    if not (key and cache_folder.is_usable()):
        return ask()
    key = _digest(key, questions)
    payload = cache_folder.read(key)
    if payload is not None:
        return [int(word) for word in payload.split()]
    found = ask()
    if found is not None:
        cache_folder.write(key, " ".join(map(str, found)).encode())
    return found


def types(key: str | None, ask: Callable[[], dict[str, CType]]) -> dict[str, CType]:
    """The types that the probe in the program with this key has resolved."""
    if not (key and cache_folder.is_usable()):
        return ask()
    key = _digest(key, "types")
    if (payload := cache_folder.read(key)) is not None:
        return {name: _ctype(*plain) for name, plain in marshal.loads(payload).items()}
    if found := ask():
        cache_folder.write(key, marshal.dumps({name: _plain(found[name]) for name in found}, 4))
    return found


def _plain(ctype: CType) -> tuple[object, ...]:
    members = [(each.name, each.offset, _plain(each.ctype)) for each in ctype.members]
    return members, ctype[:-1]


def _ctype(members: list[Any], fields: tuple[Any, ...]) -> CType:
    parts = tuple(Member(name, offset, _ctype(*plain)) for name, offset, plain in members)
    return CType(*fields)._replace(members=parts)


def _encoded(program: Program) -> bytes:
    devices, kernels = devices_of(program), {}
    builds = [{"options": i.options, "log": i.log} for i in map(program.build_info, devices)]
    for kernel in shared(program).kernels.values():
        arguments = [(*a[:2], *(each.value for each in a[2:])) for a in read_arguments(kernel)]
        multiples = tuple(kernel.work_group_info(d).preferred_size_multiple for d in devices)
        kernels[kernel.name] = arguments, kernel.attributes, multiples
    unit, origin = state_of(program).unit, ("", dict[str, bytes | None]())
    if unit and unit.is_library and unit.expansion:
        origin = unit.text, unit.expansion.files
    # Not json: importing that takes longer than loading a program. Every Python reads version 4.
    return marshal.dumps((builds, kernels, *origin, program.binaries), 4)


def decoded(payload: bytes) -> tuple[CachedBuild, list[bytes]] | None:
    """The inverse of `_encoded`, or None for anything else."""
    try:
        builds, plain, text, files, binaries = marshal.loads(payload)
        kernels = {
            name: CachedKernel(tuple(starmap(_argument, arguments)), *rest)
            for name, (arguments, *rest) in dict(plain).items()
        }
    except (EOFError, TypeError, ValueError):
        return None
    return CachedBuild(builds, kernels, text, files), binaries


def _argument(name: str, type_name: str, address: int, access: int, flags: int) -> ArgumentInfo:
    qualifiers = AddressQualifier(address), AccessQualifier(access), TypeQualifier(flags)
    return ArgumentInfo(name, type_name, *qualifiers)


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def _identity(device: Device) -> list[object]:
    platform = platform_of(device)
    driver = [platform.name, platform.version, device.version, device.driver_version]
    model = [device.vendor, device.name, sorted(device.extensions), len(lineage(device))]
    return [*driver, *model, _processor() if device.is_cpu else ""]


@functools.cache
def _processor() -> str:
    """Machines that share a home folder may give one name to CPUs with different instructions."""
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open(errors="replace") as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return ""


def _settings() -> list[tuple[str, str]]:
    return sorted((name, os.environ.get(name, "")) for name in quirks.build_settings(os.environ))


_first_settings = functools.cache(_settings)

"""What the compile cache keeps of a build, and under which key."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pyocl._core.base import shared
from pyocl._core.compiler import cache_folder
from pyocl._core.compiler.signature import ArgumentInfo, read_arguments
from pyocl._core.compiler.source import Source
from pyocl._core.devices import Context, Device, devices_of, lineage, platform_of, quirks, quirks_of
from pyocl.constants import AccessQualifier, AddressQualifier, TypeQualifier
from pyocl.errors import Error

if TYPE_CHECKING:
    from pyocl._core.kernels import Program

FORMAT = 3
"""Raise this when the content of an entry changes."""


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


def key_for(context: Context, unit: Source) -> str | None:
    """The name of the entry for this build, or None if it is not to be cached."""
    is_cacheable = unit.is_repeatable and not quirks_of(context).needs_the_source
    if not (is_cacheable and cache_folder.is_usable()):
        return None
    devices = [_identity(device) for device in devices_of(context)]
    # A driver reads some variables when it is loaded, and others at each build.
    return _digest(FORMAT, unit.text, unit.options, devices, _first_settings(), _settings())


def load(key: str) -> tuple[CachedBuild, list[bytes]] | None:
    payload = cache_folder.read(key)
    return None if payload is None else decoded(payload)


def store(key: str, program: Program) -> None:
    try:
        payload = _encoded(program)
    except Error:  # the program works, even if the driver will not hand it over
        return
    cache_folder.write(key, payload)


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


def _encoded(program: Program) -> bytes:
    infos = [program.build_info(device) for device in devices_of(program)]
    kernels, binaries = shared(program).kernels.values(), program.binaries
    texts = [text for info in infos for text in (info.options, info.log)]
    for kernel in kernels:
        arguments = read_arguments(kernel)
        multiples = (kernel.work_group_info(d).preferred_size_multiple for d in devices_of(program))
        texts += [kernel.name, kernel.attributes, *map(str, multiples), str(len(arguments))]
        for name, type_name, *qualifiers in arguments:
            texts += [name, type_name, *(str(each.value) for each in qualifiers)]
    # A line of sizes and then the parts. Importing json takes longer than loading a program.
    parts = [*binaries, *(text.encode(errors="surrogatepass") for text in texts)]
    sizes = " ".join(map(str, [len(binaries), *map(len, parts)]))
    return b"".join([sizes.encode(), b"\n", *parts])


def decoded(payload: bytes) -> tuple[CachedBuild, list[bytes]] | None:
    """The inverse of `_encoded`, or None for anything else."""
    line, _, rest = payload.partition(b"\n")
    try:
        count, *sizes = map(int, line.split())
        if not 0 < count <= len(sizes) or min(sizes) < 0 or sum(sizes) != len(rest):
            return None
        parts = [rest[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
        texts = (part.decode(errors="surrogatepass") for part in parts[count:])
        builds = [{"options": next(texts), "log": next(texts)} for _ in range(count)]
        kernels = {}
        for name in texts:
            attributes, multiples = next(texts), tuple(map(int, islice(texts, count)))
            arguments = [_argument(texts) for _ in range(int(next(texts)))]
            kernels[name] = CachedKernel(tuple(arguments), attributes, multiples)
    except (ValueError, StopIteration):
        return None
    return CachedBuild(builds, kernels), parts[:count]


def _argument(texts: Iterator[str]) -> ArgumentInfo:
    name, type_name, address, access, flags = islice(texts, 5)
    spaces = AddressQualifier(int(address)), AccessQualifier(int(access))
    return ArgumentInfo(name, type_name, *spaces, TypeQualifier(int(flags)))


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

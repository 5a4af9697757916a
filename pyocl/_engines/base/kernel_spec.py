"""The one way to declare, build and launch a kernel of the library."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pyocl._core.compiler import library
from pyocl._core.kernels import Kernel, Launch, library_launcher, library_program
from pyocl._core.queues import profiled_as
from pyocl._dtypes import c_name
from pyocl._runtime import Block, Stream, Traits
from pyocl.errors import OutOfResources

SHARED_FILES = Path(__file__).parent
_HEADERS = SHARED_FILES.parents[1] / "include"
T = TypeVar("T")


class GroupTooLarge(OutOfResources):
    """A kernel allows smaller work-groups than its device does, such as for its many registers."""

    limit: int

    @classmethod
    def of(cls, name: str, size: int, limit: int) -> GroupTooLarge:
        error = cls(f"{name} needs work-groups of {size}, but the device allows it at most {limit}")
        error.limit = limit
        return error


def within_limits(stream: Stream, plan: Callable[[Traits], T]) -> T:
    """Return ``plan(traits)``, planning again with smaller groups if it raises `GroupTooLarge`."""
    traits = stream.traits
    while True:
        try:
            return plan(traits)
        except GroupTooLarge as error:
            most = 1 << (error.limit.bit_length() - 1)
            smaller = replace(
                traits,
                group_size=min(traits.group_size, most),
                wide_group_size=min(traits.wide_group_size, most),
                cpu_run=traits.cpu_run if traits.vectorises_loops else min(traits.cpu_run, most),
            )
            if smaller == traits:
                raise
            traits = smaller


class Kernels(dict[str, Launch]):
    """A built `KernelSpec`: its kernels by name.

    Their signatures in OpenCL C type the arguments. ``VIEW(x)`` takes a `View`, and a bare pointer
    takes scratch memory, a view that starts its block, or None.
    """

    group_size: int
    """``GROUP_SIZE``, which is also the launches' default."""
    limits: dict[str, int]
    """The largest work-group of each kernel so far built, for a launch that chooses its own."""
    scratch: Callable[[int], Block]
    """Allocates bytes for kernels to pass data in. Hold it until the last of them is enqueued."""
    build_later: Callable[[str], Launch]

    def __missing__(self, name: str) -> Launch:
        return self.setdefault(name, self.build_later(name))


class KernelSpec:
    """Kernel files beside a module, and their compile-time parameters::

        TRANSPOSE = KernelSpec(__file__, "transpose.cl", constants=("T", "TILE"))

        kernels = TRANSPOSE.on(source.stream, T=source.dtype, TILE=32)
        kernels["transpose"](source, target, rows, groups=tiles)

    A constant in capitals becomes a macro: a dtype its C type, a bool 0 or 1, and anything else
    its ``str``. ``generate(traits, **constants)`` sees the others too, and returns C that goes
    before the files. Those start after ``prelude.cl``, and may include the files beside them, those
    of this folder and ``<pyocl/...>``.

    A profile shows a kernel as ``operation: its name``, but the kernel ``main`` as the operation
    alone, or with its ``role``. ``wide`` kernels take an element per work-item, and so run in
    groups on a CPU too.

    Each kernel adds to the time of a build. ``only`` names one to take from the files. Those
    ``on_demand`` are seldom launched, and a CPU builds each when it is first asked for. A kernel
    can be left out if its outer braces stand on lines of their own.
    """

    def __init__(
        self,
        module_file: str,
        *files: str,
        constants: Sequence[str] = (),
        generate: Callable[..., str] | None = None,
        main: str = "",
        role: str = "",
        wide: bool = False,
        only: str = "",
        on_demand: Sequence[str] = (),
    ) -> None:
        self._folders = (str(Path(module_file).parent), str(SHARED_FILES), str(_HEADERS))
        self._files, self._only, self._on_demand = files, only, tuple(on_demand)
        self._constants, self._generate = frozenset(constants), generate
        self._main, self._role, self._wide = main, role, wide
        self._name = main or Path(files[-1]).stem

    def on(
        self, stream: Stream, group_size: int = 0, name: str = "", role: str = "", **constants: Any
    ) -> Kernels:
        """Return the kernels for a stream's device, building them the first time.

        Unless ``group_size`` fixes it, that is the largest of the device's usual size and its
        halves that every kernel allows. ``name`` is the operation's, if no caller has given one.
        An engine that fixes it calls this inside `within_limits`.
        """
        key = (self, group_size, name, role, *constants.items())
        kernels: Kernels | None = stream.programs.get(key)
        if kernels is None:
            name = name or self._name
            if limit := stream.plans.get(key):  # an earlier build has told
                raise GroupTooLarge.of(name, group_size, limit)
            try:
                kernels = profiled_as(name)(self._build)(stream, group_size, name, role, constants)
            except GroupTooLarge as error:
                stream.plans.add(key, error.limit)
                raise
            kernels = stream.programs.add(key, kernels)
        return kernels

    def source(self, stream: Stream, group_size: int, constants: Mapping[str, Any]) -> str:
        """Return the program's text, with its files still to be included."""
        if constants.keys() != self._constants:
            raise TypeError(f"{self._name} takes {sorted(self._constants)}, not {[*constants]}")
        macros = {"ON_CPU": stream.traits.is_cpu, "GROUP_SIZE": group_size}
        macros["HAS_WARPS"] = stream.traits.has_warps
        macros |= {name: value for name, value in constants.items() if name.isupper()}
        generated = self._generate(stream.traits, **constants) if self._generate else ""
        files = (f'#include "{file}"' for file in self._files)
        return "\n".join([defines(macros), '#include "prelude.cl"', generated, *files])

    def _build(
        self, stream: Stream, fixed_size: int, name: str, role: str, constants: Mapping[str, Any]
    ) -> Kernels:
        queue, traits = stream.queue, stream.traits
        size = fixed_size or (traits.wide_group_size if self._wide else traits.group_size)
        # Users can do nothing about warnings here, such as those on wide vectors' calling ABI.
        options = ["-w", *["-cl-fp32-correctly-rounded-divide-sqrt"] * traits.rounds_division]
        while True:
            # A kernel that is built later has no say in the group's size, and any allows 1.
            later = self._on_demand if size == 1 else ()
            text = self.source(stream, size, constants)
            request = library.Request(text, options, self._folders, later, self._only)
            built = library_program(request, queue).kernels
            infos = {key: each.work_group_info(queue.device) for key, each in built.items()}
            limits = {key: info.size for key, info in infos.items()}
            # For a kernel that requires a size of its own, a driver may give that as its limit.
            low = (key for key in limits if limits[key] < size)
            limit = min(
                (limits[key] for key in low if infos[key].compile_size[0] in (0, size)),
                default=size,
            )
            if size <= limit:
                break
            if fixed_size:
                raise GroupTooLarge.of(name, size, limit)
            size = 1 << (limit.bit_length() - 1)

        def launcher(key: str, kernel: Kernel) -> Launch:
            shown = role or self._role if key == self._main else key.replace("_", " ").strip()
            return library_launcher(kernel, queue, size, name, shown)

        def build_later(key: str) -> Launch:
            if key not in later:
                raise KeyError(key)
            kernel = library_program(request._replace(only=key), queue).kernels[key]
            limits[key] = kernel.work_group_info(queue.device).size
            return launcher(key, kernel)

        kernels = Kernels({key: launcher(key, kernel) for key, kernel in built.items()})
        kernels.group_size, kernels.limits, kernels.scratch = size, limits, stream.allocate
        kernels.build_later = profiled_as(name)(build_later)
        return kernels


def defines(macros: Mapping[str, object]) -> str:
    """Return a ``#define`` line for each macro, whose name may have parameters."""
    return "".join(f"#define {name} {_spelt(value)}\n" for name, value in macros.items())


def with_macros(macros: Mapping[str, object], *texts: str) -> str:
    """Return C that has these macros to itself, so that the code after it can reuse their names."""
    undefines = (f"#undef {name.partition('(')[0]}" for name in macros)
    return "\n".join([defines(macros), *texts, *undefines])


def _spelt(value: object) -> str:
    if isinstance(value, np.dtype):
        return c_name(value)
    return str(int(value) if isinstance(value, bool) else value).replace("\n", " \\\n")

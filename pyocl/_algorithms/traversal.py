"""What the elementwise and reduction engines share: parameters, layouts and the walk over them."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyocl._algorithms.view import View, merge_axes
from pyocl._dtypes import c_name
from pyocl._runtime.source import read_beside, specialise
from pyocl._runtime.stream import Launch, Stream
from pyocl._runtime.traits import Traits

# The widest load of a GPU thread, and a cache line of a CPU.
GPU_PACK_BYTES = 16
CPU_PACK_BYTES = 64
MAX_LANES = 16
# Less work than this does not pay for waking another core.
CPU_MIN_CHUNK = 1 << 14
# Several chunks per core even out cores that are busy with something else.
CPU_CHUNKS_PER_UNIT = 16


class Role(enum.Enum):
    """How the C code sees a parameter."""

    READ = enum.auto()
    """The current element of an array."""
    WRITE = enum.auto()
    """The current element of an array, which the code must assign."""
    UPDATE = enum.auto()
    """The current element of an array, which the code reads and may assign."""
    SCALAR = enum.auto()
    """A real number from the host."""
    POINTER = enum.auto()
    """A pointer to the start of a view, the same for every element."""


class Parameter(NamedTuple):
    """A name in the C code. Names that end in an underscore belong to the engines."""

    role: Role
    name: str
    dtype: np.dtype[Any]
    struct: str = ""
    """For a pointer, the C type from the preamble that ``dtype`` mirrors."""


class Plan(NamedTuple):
    """A traversal fitted to its operands."""

    stream: Stream
    kernels: Mapping[str, Launch]
    count: int
    useful_groups: int
    """The most work-groups worth launching."""
    values: list[Any]
    """The kernel's ``PARAMETERS``, which end with ``pointer_values``."""
    pointer_values: list[int]


def _pack_type(dtype: np.dtype[Any], lanes: int) -> str:
    if dtype.kind == "c":
        return f"{c_name(np.finfo(dtype).dtype)}{2 * lanes}"
    return f"{c_name(dtype)}{lanes if lanes > 1 else ''}"


class Traversal:
    """C statements run once for each element of some same-shaped views on one stream.

    ``body`` sees each parameter by name, and ``index``, the element's position in C order.
    If the expression ``skip_if`` is true on the device, no element is visited. It and ``body``
    may use whatever ``preamble`` declares. Instances key the kernel cache, so keep them.
    """

    kernel_file: str

    def __init__(
        self, parameters: Sequence[Parameter], body: str, *, skip_if: str = "0", preamble: str = ""
    ) -> None:
        self.parameters = tuple(parameters)
        self._body = body
        self._skip_if = skip_if
        self._preamble = preamble
        self._arrays = self._positions(Role.READ, Role.WRITE, Role.UPDATE)
        self._stored = self._positions(Role.WRITE, Role.UPDATE)
        self._loaded = self._positions(Role.READ, Role.UPDATE)
        self._scalars = self._positions(Role.SCALAR)
        self._pointers = self._positions(Role.POINTER)
        self._widest = max(self.parameters[at].dtype.itemsize for at in self._arrays)

    def _positions(self, *roles: Role) -> list[int]:
        return [at for at, parameter in enumerate(self.parameters) if parameter.role in roles]

    def _tiling(self, traits: Traits) -> tuple[int, int]:
        """Return the elements in a pack, and the packs that a work-item loads at a time."""
        if traits.is_cpu:
            return min(MAX_LANES, CPU_PACK_BYTES // self._widest), 1
        # A GPU reaches its bandwidth only with about 64 bytes in flight per work-item.
        return GPU_PACK_BYTES // self._widest, 4 if len(self._loaded) < 2 else 2

    def _plan(self, operands: Sequence[Any]) -> Plan:
        arrays: list[View] = [operands[at] for at in self._arrays]
        stream, count = arrays[0].stream, arrays[0].size
        traits = stream.traits
        lanes, packs = self._tiling(traits)
        values: list[Any] = [count]
        if all(v.contiguous and v.offset % (lanes * v.dtype.itemsize) == 0 for v in arrays):
            rank = 0
            for view in arrays:
                values += (view.block.address, view.offset)
        else:
            extents, strides = merge_axes(arrays)
            rank, lanes = len(extents), 1
            values += extents
            for view, steps in zip(arrays, strides, strict=True):
                values += (view.block.address, view.offset, *steps)
        values += [operands[at] for at in self._scalars]
        pointer_values: list[int] = []
        for at in self._pointers:
            pointer_values += (operands[at].block.address, operands[at].offset)

        if traits.is_cpu:
            groups = min(count // CPU_MIN_CHUNK, traits.compute_units * CPU_CHUNKS_PER_UNIT)
        else:
            groups = -(-count // (traits.group_size * lanes * packs))
        kernels = stream.kernels((self, rank), lambda: self._source(traits, rank))
        return Plan(stream, kernels, count, groups or 1, values + pointer_values, pointer_values)

    def _defines(self) -> dict[str, object]:
        """Return the macros that ``kernel_file`` needs beyond those of ``traversal.cl``."""
        return {}

    def _source(self, traits: Traits, rank: int) -> str:
        lanes, packs = self._tiling(traits)

        def each(positions: list[int], *, packed: bool = False) -> str:
            calls = []
            for _, name, dtype, struct in (self.parameters[at] for at in positions):
                pack = f"{_pack_type(dtype, lanes)}, " if packed else ""
                calls.append(f"X({struct or c_name(dtype)}, {pack}{name})")
            return " ".join(calls)

        defines = {
            "ON_CPU": int(traits.is_cpu),
            "GROUP_SIZE": traits.group_size,
            "LANES": 1 if rank else lanes,
            "PACKS": packs,
            "RANK": rank,
            "AXES(X, name)": " ".join(f"X({axis}, name)" for axis in range(rank)),
            "ARRAYS(X)": each(self._arrays, packed=True),
            "LOADED(X)": each(self._loaded, packed=True),
            "STORED(X)": each(self._stored, packed=True),
            "SCALARS(X)": each(self._scalars),
            "POINTERS(X)": each(self._pointers),
            "BODY": self._body,
            "SKIP_IF": self._skip_if,
            **self._defines(),
        }
        files = (read_beside(__file__, name) for name in ("traversal.cl", self.kernel_file))
        return specialise(defines, self._preamble, *files)

"""What the elementwise and reduction engines share: parameters, layouts and the walk over them."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pyocl._dtypes import c_name
from pyocl._engines.base.arithmetic import working_dtype, zero_or_one
from pyocl._engines.base.codegen import scalar_packer
from pyocl._engines.base.sizes import (
    CPU_CHUNKS_PER_UNIT,
    CPU_MIN_CHUNK,
    CPU_PACK_BYTES,
    GPU_PACK_BYTES,
    MAX_LANES,
    runs_long_loops,  # noqa: F401
)
from pyocl._engines.base.source import read_beside, specialise
from pyocl._engines.base.view import View, merge_axes
from pyocl._runtime.stream import Launch, Stream
from pyocl._runtime.traits import Traits

# Elements per GPU work-item when they cannot be loaded in packs.
GPU_STRIDED_ELEMENTS = 4


class Role(enum.Enum):
    """How the C code sees a parameter."""

    READ = enum.auto()
    """The current element of an array."""
    WRITE = enum.auto()
    """The current element of an array, which the code must assign."""
    UPDATE = enum.auto()
    """The current element of an array, which the code reads and may assign."""
    SCALAR = enum.auto()
    """A number from the host, which the dtype can hold."""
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
    useful_groups: int
    """The most work-groups worth launching."""
    values: list[Any]
    """The kernel's ``PARAMETERS``, which end with ``pointer_values``."""
    pointer_values: list[int]


def pack_type(dtype: np.dtype[Any], lanes: int) -> str:
    """Return the vector type that holds ``lanes`` elements."""
    if dtype.kind == "c":
        return f"{c_name(np.finfo(dtype).dtype)}{2 * lanes}"
    return f"{c_name(dtype)}{lanes if lanes > 1 else ''}"


def _split(dtype: np.dtype[Any], lanes: int) -> str:
    """Return the list of the elements in a pack called ``pack``."""
    if lanes == 1:
        return "pack"
    if dtype.kind == "c":
        return ", ".join(f"pack.s{2 * lane:x}{2 * lane + 1:x}" for lane in range(lanes))
    return ", ".join(f"pack.s{lane:x}" for lane in range(lanes))


def _without_halves(parameters: Sequence[Parameter], body: str) -> tuple[list[Parameter], str]:
    """Return the same for any device: halves move as their bits, and compute as floats."""
    plain, before, after = [], "", ""
    for each in parameters:
        role, name, dtype, _ = each
        if dtype.char != "e" or role is Role.POINTER:
            plain.append(each)
        elif role is Role.SCALAR:
            plain.append(each._replace(dtype=working_dtype(dtype)))
        else:
            plain.append(Parameter(role, f"{name}_bits_", np.dtype(np.uint16)))
            place = f"0, (half *)&{name}_bits_"
            before += f"float {name}{'' if role is Role.WRITE else f' = vload_half({place})'}; "
            after += "" if role is Role.READ else f" vstore_half_rte({name}, {place});"
    return plain, f"{before}{{ {body}; }}{after}" if before else body


def _settling_bools(parameters: Sequence[Parameter]) -> str:
    """Return the statements that make each loaded bool 0 or 1."""
    return "".join(
        f"{name} = {zero_or_one(name, f'__typeof__({name})')}; "
        for role, name, dtype, _ in parameters
        if dtype.kind == "b" and role in (Role.READ, Role.UPDATE)
    )


class Traversal:
    """C statements run once for each element of some same-shaped views on one stream.

    ``body`` sees each parameter by name, and ``index``, the element's position in C order.
    A float16 is a ``float`` there, and a bool is 0 or 1.
    If the expression ``skip_if`` is true on the device, no element is visited. It and ``body``
    may use whatever ``preamble`` declares. Instances key the kernel cache, so keep them.

    ``vector_body`` promises that ``body`` means the same for OpenCL vectors of elements and totals,
    all of one real type, and does not use ``index``. Scalars of that type become vectors too.
    Few CPU compilers find that out by themselves.
    """

    kernel_file: str

    def __init__(
        self,
        parameters: Sequence[Parameter],
        body: str,
        *,
        vector_body: bool = False,
        skip_if: str = "0",
        preamble: str = "",
    ) -> None:
        self.parameters = tuple(parameters)
        body = _settling_bools(parameters) + body
        self._declared, self._body = _without_halves(parameters, body)
        self._vector_body = vector_body and self._body == body
        self._skip_if = skip_if
        self._preamble = preamble
        self._arrays = self._positions(Role.READ, Role.WRITE, Role.UPDATE)
        self._stored = self._positions(Role.WRITE, Role.UPDATE)
        self._loaded = self._positions(Role.READ, Role.UPDATE)
        self._scalars = self._positions(Role.SCALAR)
        self._pointers = self._positions(Role.POINTER)
        self._packers = [(at, scalar_packer(self.parameters[at].dtype)) for at in self._scalars]
        self._widest = max(self.parameters[at].dtype.itemsize for at in self._arrays)

    @cached_property
    def _role(self) -> str:
        """Tells a solver's passes apart in a profile. They alone can be skipped."""
        return "" if self._skip_if == "0" else self._summary()

    def _summary(self) -> str:
        return "update " + ", ".join(self.parameters[at].name for at in self._stored)

    def _positions(self, *roles: Role) -> list[int]:
        return [at for at, parameter in enumerate(self.parameters) if parameter.role in roles]

    def _tiling(self, traits: Traits) -> tuple[int, int]:
        """Return the elements in a pack, and the packs that a work-item loads at a time."""
        if traits.is_cpu:
            # A core's prefetcher does best with about four streams.
            return min(MAX_LANES, CPU_PACK_BYTES // self._widest), 2 if len(
                self._arrays
            ) <= 2 else 1
        # A GPU reaches its bandwidth only with about 64 bytes in flight per work-item.
        return GPU_PACK_BYTES // self._widest, 4 if len(self._loaded) < 2 else 2

    def _plan(self, operands: Sequence[Any]) -> Plan:
        arrays: list[View] = [operands[at] for at in self._arrays]
        stream, count = arrays[0].stream, arrays[0].size
        traits = stream.traits
        lanes, packs = self._tiling(traits)
        values: list[Any] = [count]
        aligned = 1 if traits.is_cpu else lanes
        if all(v.contiguous and v.offset % (aligned * v.dtype.itemsize) == 0 for v in arrays):
            rank = 0
            for view in arrays:
                values += (view.block.address, view.offset)
        else:
            extents, strides = merge_axes(arrays)
            rank, lanes, packs = len(extents), 1, GPU_STRIDED_ELEMENTS
            values += extents
            for view, steps in zip(arrays, strides, strict=True):
                values += (view.block.address, view.offset, *steps)
        others = self._other_values(operands)
        kernels = stream.kernels((self, rank), lambda: self._source(traits, rank), self._role)
        groups = self._useful_groups(traits, count, lanes, packs)
        return Plan(stream, kernels, groups, values + others, others[len(self._scalars) :])

    def _other_values(self, operands: Sequence[Any]) -> list[Any]:
        """Return the launch's values for the scalars and then the pointers."""
        values = []
        for at, pack in self._packers:
            values.append(pack(operands[at]))
        for at in self._pointers:
            values += (operands[at].block.address, operands[at].offset)
        return values

    @staticmethod
    def _useful_groups(traits: Traits, count: int, lanes: int, packs: int) -> int:
        if not traits.is_cpu:
            return -(-count // (traits.group_size * lanes * packs)) or 1
        groups = min(count // CPU_MIN_CHUNK, traits.compute_units * CPU_CHUNKS_PER_UNIT)
        return max(groups, -(-count // traits.max_loop_steps), 1)

    def _defines(self, lanes: int) -> dict[str, object]:
        """Return the macros that ``kernel_file`` needs beyond those of ``traversal.cl``."""
        return {}

    def _source(self, traits: Traits, rank: int, *, tiled: bool = True) -> str:
        lanes, packs = self._tiling(traits) if tiled and not rank else (1, 1)
        dtypes = [self._declared[at].dtype for at in self._arrays]

        def each(positions: list[int], *, packed: bool = False) -> str:
            calls = []
            for _, name, dtype, struct in (self._declared[at] for at in positions):
                pack = f"{pack_type(dtype, lanes)}, " if packed else ""
                calls.append(f"X({struct or c_name(dtype)}, {pack}{name})")
            return " ".join(calls)

        defines = {
            "ON_CPU": int(traits.is_cpu),
            "GROUP_SIZE": traits.group_size,
            "LANES": lanes,
            "EVERY_LANE(array)": ", ".join(f"array[{lane}]" for lane in range(lanes)),
            **{f"SPLIT_{c_name(dtype)}(pack)": _split(dtype, lanes) for dtype in dtypes},
            "PACKS": packs,
            "RANK": rank,
            "AXES(X, name)": " ".join(f"X({axis}, name)" for axis in range(rank)),
            "ARRAYS(X)": each(self._arrays, packed=True),
            "LOADED(X)": each(self._loaded, packed=True),
            "STORED(X)": each(self._stored, packed=True),
            "SCALARS(X)": each(self._scalars),
            "WIDENED(X)": each(
                [at for at in self._scalars if self._declared[at].dtype in dtypes], packed=True
            ),
            "POINTERS(X)": each(self._pointers),
            "BODY": self._body,
            "VECTOR_BODY": int(self._vector_body),
            "SKIP_IF": self._skip_if,
            **self._defines(lanes),
        }
        files = (read_beside(__file__, name) for name in ("traversal.cl", self.kernel_file))
        return specialise(defines, self._preamble, *files)

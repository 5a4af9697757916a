"""A kernel's signature, turned once into what packs and checks its launches."""

from __future__ import annotations

import contextlib
import math
import struct
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pyocl._core.arguments import Usage, parameters_of
from pyocl._core.base import as_address, error_for, invoke
from pyocl._core.compiler import private_memory, target_devices
from pyocl._core.devices import Device, context_of, quirks_of, require_same_context
from pyocl._core.kernels.geometry import GEOMETRY, Limits, Range, pack_geometry, show, sizes_in
from pyocl._core.queues import Queue, device_of, place_key
from pyocl._native import ffi, lib
from pyocl.errors import ArgumentError, Error, OutOfResources, UnsupportedError

if TYPE_CHECKING:
    from pyocl._core.kernels.kernel import Kernel

HEADER = f"=QQ{GEOMETRY.size}s"
MAX_KNOWN_GEOMETRIES = 1024
LAUNCH_KEYWORDS = ("global_size", "local_size", "offset", "queue", "wait_for")


class Plan:
    """All wrappers of a kernel share one, and so one lock. It does not keep the kernel alive."""

    def __init__(self, kernel: Kernel) -> None:
        self.name, self.program = kernel.name, kernel._program
        self.parameters = parameters_of(kernel)
        # Read before any argument is set, while the local memory in use is the kernel's own.
        self.limits = {device: _limits(kernel, device) for device in target_devices(self.program)}
        self._measured: set[Device] = set()
        self.geometries: dict[tuple[Any, ...], tuple[bytes, int]] = {}
        """Checked ranges, and the local memory left for arguments, by sizes and `place_key`."""
        self.remembers_geometries = True
        """If not, every launch takes the slow path."""
        formats, table = HEADER, []
        for parameter in self.parameters:
            size = struct.calcsize("=" + parameter.format)
            offset = struct.calcsize(formats)
            table.append((parameter.check, offset, size, parameter.limit, parameter.step))
            formats += f"{size}s" + "x" * (-size % 8)
        packer = struct.Struct(formats)
        self.pack = packer.pack
        self._memory = ffi.new("char[]", lib.pyocl_plan_size(len(table), packer.size))
        self.pointer = ffi.cast("pyocl_plan *", self._memory)
        self.address = as_address(self.pointer)
        invoke(lib.pyocl_init_plan, self.pointer, kernel, len(table), table, packer.size)

    def take_keyword(
        self, keyword: str, given: Sequence[object], named: Mapping[str, object]
    ) -> tuple[Any, Mapping[str, object]]:
        """The value of a keyword or None, and the other names. A parameter has the first claim."""
        if keyword not in named or any(
            each.info.name == keyword for each in self.parameters[len(given) :]
        ):
            return None, named
        return named[keyword], {name: value for name, value in named.items() if name != keyword}

    def in_order(self, given: Sequence[object], named: Mapping[str, object]) -> list[object]:
        """The arguments by position, whichever way they were passed."""
        names = [parameter.info.name for parameter in self.parameters]
        rest = names[len(given) :]
        missing = [name for name in rest if name not in named]
        if len(given) > len(names):
            problem = f"takes {len(names)} arguments, not {len(given)}"
            if isinstance(given[0], Queue):  # PyOpenCL's order
                problem += " (pass queue=, global_size= and local_size= by keyword)"
        elif stray := [name for name in named if name not in rest]:
            how = "more than one value for" if stray[0] in names else "no argument"
            problem = f"has {how} {stray[0]!r}"
        elif missing:
            problem = f"is missing {', '.join(map(repr, missing))}"
            if clash := [name for name in missing if name in LAUNCH_KEYWORDS]:
                problem += f" ({clash[0]}= belongs to the launch, so pass this one by position)"
        else:
            return [*given, *(named[name] for name in rest)]
        declared = ", ".join(str(parameter.info) for parameter in self.parameters)
        raise ArgumentError(f"{self.name}() {problem}; its signature is {self.name}({declared})")

    def geometry(self, queue: Queue, sizes: Range) -> tuple[bytes, int]:
        key = (*sizes, place_key(queue))
        try:
            return self.geometries[key]
        except KeyError:
            is_kept = self.remembers_geometries
        except TypeError:
            is_kept = False
        require_same_context(
            context_of(self.program), context_of(queue), "the kernel", f"{self.name}(): the queue"
        )
        device = device_of(queue)
        limits = self.limits.get(device)
        if limits is None:
            raise ArgumentError(f"{self.name}() was not built for {device!r}; use another queue")
        room = device.local_mem_size - limits.static_local_bytes
        if room < 0:
            raise OutOfResources(
                f"{self.name}() declares {limits.static_local_bytes} bytes of local memory, and "
                f"{device.name} has {device.local_mem_size}; make its local arrays smaller"
            )
        if quirks_of(self.program).overflows_its_stack and device not in self._measured:
            # Not in `_limits`: it is slow, and the library's own kernels never come here.
            each = private_memory.bytes_per_item(self.program, self.name, device)
            self.limits[device] = limits._replace(stack_bytes_per_item=each)
            self._measured.add(device)
        limits = self.limits[device]
        known = pack_geometry(self.name, device, limits, sizes), room
        if is_kept:
            if len(self.geometries) >= MAX_KNOWN_GEOMETRIES:
                self.geometries.clear()
            self.geometries[key] = known
        return known

    def check_and_pack(
        self, arguments: Sequence[object], geometry: tuple[bytes, int], usage: Usage
    ) -> bytes:
        values = [
            parameter.pack(argument, usage)
            for parameter, argument in zip(self.parameters, arguments, strict=True)
        ]
        sizes, room = geometry
        if usage.local_bytes > room:
            device = device_of(usage.queue)
            raise ArgumentError(
                f"{self.name}() needs {usage.local_bytes + device.local_mem_size - room} bytes of "
                f"local memory, and {device.name} has {device.local_mem_size}; pass smaller "
                "counts to pyocl.local()"
            )
        return self.pack(self.address, usage.add(usage.queue), sizes, *values)

    def failure(self, result: int, packed: bytes, queue: Queue) -> Error:
        """The exception for a negative result of a C launch."""
        position, code = divmod(-result, lib.PYOCL_ARGUMENT_STEP)
        error = error_for(-code, "clSetKernelArg" if position else "clEnqueueNDRangeKernel")
        culprit = f" {self.parameters[position - 1].info.name!r}:" if position else ""
        message = f"{self.name}():{culprit} {error}"
        if -code in (lib.CL_INVALID_WORK_GROUP_SIZE, lib.CL_OUT_OF_RESOURCES):
            group = sizes_in(struct.unpack_from(HEADER, packed)[2])[1] or (1,)
            most = self.limits[device_of(queue)].group_size
            if math.prod(group) > most:
                message = (
                    f"{self.name}(): local size {show(group)} is too large for this kernel on "
                    f"{device_of(queue).name}; use at most {most} work-items"
                )
        error.args = (message,)
        return error


def _limits(kernel: Kernel, device: Device) -> Limits:
    info = kernel.work_group_info(device)
    options = kernel._program.build_info(device).options
    is_modern = "-cl-std=CL2" in options or "-cl-std=CL3" in options
    non_uniform = is_modern and "uniform-work-group" not in options
    with contextlib.suppress(UnsupportedError):  # before OpenCL 3.0 the language version decided
        non_uniform = non_uniform and device.non_uniform_work_group_support
    return Limits(info.compile_size, info.size, info.local_mem_size, non_uniform)

"""Kernel arguments that are images, samplers, pipes or on-device queues."""

from __future__ import annotations

from typing import Any

from pyocl._core.base.handle import state_of
from pyocl._core.compiler.signature import element_type
from pyocl._core.kernels import image_argument, opaque, probe
from pyocl._core.kernels import type_layout as layout
from pyocl._core.kernels.device_queue import DeviceQueue
from pyocl._core.kernels.parameters import Parameter, Usage, describe
from pyocl._core.memory.image import Image
from pyocl._core.memory.pipe import Pipe
from pyocl._core.memory.sampler import Sampler
from pyocl._core.memory.svm import SVM

OPAQUE_CLASSES = (Image, Sampler, Pipe, DeviceQueue)


class OpaqueParameter(Parameter):
    """An image, a sampler, a pipe or an on-device queue."""

    def convert(self, value: Any, usage: Usage) -> int:
        if isinstance(value, SVM):
            raise self.refuse("got SVM, which only a pointer takes")
        if not isinstance(value, OPAQUE_CLASSES):
            raise self.refuse(f"got {describe(value)}; pass {opaque.wanted(self)}")
        return convert_opaque(self, value, usage)


def convert_opaque(
    parameter: Parameter, value: Image | Sampler | Pipe | DeviceQueue, usage: Usage
) -> int:
    if isinstance(value, DeviceQueue):
        return value._as_argument(parameter, usage)
    if isinstance(value, Image):
        image_argument.check(value, parameter, usage)
    elif isinstance(value, Pipe):
        _check_pipe(value, parameter, usage)
    else:
        opaque.require_kind(parameter, value, "Sampler")
    return usage.add(value)


def _check_pipe(pipe: Pipe, parameter: Parameter, usage: Usage) -> None:
    opaque.require_kind(parameter, pipe, "Pipe")
    if pipe in usage.handles:
        raise parameter.refuse("the launch already uses this pipe; a kernel holds one end")
    name, program, dtype = element_type(parameter.info), parameter.program, pipe.dtype
    packet = probe.types_of(program, [name])[name]
    key = f"pipe of {name} for {dtype!r}"
    known = state_of(program).type_checks
    if dtype is not None and key not in known:
        known[key] = layout.mismatch(program, packet, dtype)
    if known.get(key) and packet.scalar is None:
        raise parameter.refuse(known[key])
    if known.get(key) or packet.size != pipe.packet_size:
        given = f"{pipe.packet_size} bytes" if dtype is None else dtype
        raise parameter.refuse(
            f"the pipe's packets are {given}; create it with the dtype of `{packet.name}`"
        )

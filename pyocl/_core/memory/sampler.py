"""Samplers: how a kernel reads between and beyond an image's pixels."""

from __future__ import annotations

from dataclasses import dataclass

from pyocl._core.base import (
    BOOL,
    UINT,
    UNASKED,
    Handle,
    HandleState,
    Info,
    Kept,
    Kind,
    create,
    enum_member,
    handle_to,
    integers,
    member,
)
from pyocl._core.devices import Context, has_version, platform_of, quirks_of
from pyocl._core.memory.image_format import imaging_devices
from pyocl._core.queues import resolve_context
from pyocl._native import lib
from pyocl.constants import AddressingMode, FilterMode
from pyocl.errors import InvalidValue

_REPEATING = (AddressingMode.REPEAT, AddressingMode.MIRRORED_REPEAT)


@dataclass(eq=False, repr=False, kw_only=True)
class SamplerState(HandleState):
    context: Context = UNASKED


class Sampler(Handle):
    """The argument for a ``sampler_t``.

    Coordinates count pixels or, with ``normalized_coords``, run from 0 to 1 across the image.
    """

    _kind = Kind("cl_sampler", lib.clGetSamplerInfo, lib.clRetainSampler, lib.clReleaseSampler)
    _state_type = SamplerState
    _parents = ("_context",)

    context = Info(lib.CL_SAMPLER_CONTEXT, handle_to(lambda: Context))
    """The context that the sampler belongs to."""
    normalized_coords = Info(lib.CL_SAMPLER_NORMALIZED_COORDS, BOOL)
    """Whether coordinates run from 0 to 1."""
    addressing_mode = Info(lib.CL_SAMPLER_ADDRESSING_MODE, member(AddressingMode))
    """What it reads outside the image."""
    filter_mode = Info(lib.CL_SAMPLER_FILTER_MODE, member(FilterMode))
    """What it reads between pixels."""
    properties = Info(
        lib.CL_SAMPLER_PROPERTIES, integers("cl_sampler_properties"), needs="OpenCL 3.0"
    )
    """The property list that it was created with."""
    reference_count = Info(lib.CL_SAMPLER_REFERENCE_COUNT, UINT, changes=True)
    """The driver's count of references, for hunting leaks."""
    _context = Kept(context)

    def __init__(
        self,
        *,
        normalized_coords: bool = False,
        addressing_mode: AddressingMode | str = AddressingMode.CLAMP_TO_EDGE,
        filter_mode: FilterMode | str = FilterMode.NEAREST,
        context: Context | None = None,
    ) -> None:
        context = resolve_context(context)
        platform = platform_of(imaging_devices(context)[0])
        normalized = bool(normalized_coords)
        addressing = enum_member(AddressingMode, addressing_mode, "addressing_mode")
        filtering = enum_member(FilterMode, filter_mode, "filter_mode")
        if addressing in _REPEATING and not normalized:
            raise InvalidValue(
                f"{addressing.name} is undefined for coordinates that count pixels; "
                "pass normalized_coords=True"
            )
        if has_version(platform, 2, 0):
            listed = [lib.CL_SAMPLER_NORMALIZED_COORDS, normalized]
            listed += [lib.CL_SAMPLER_ADDRESSING_MODE, addressing]
            listed += [lib.CL_SAMPLER_FILTER_MODE, filtering, 0]
            pointer = create(lib.clCreateSamplerWithProperties, context, listed)
        else:
            pointer = create(lib.clCreateSampler, context, normalized, addressing, filtering)
        self._own(pointer, SamplerState(context=context._share()))

    @property
    def _launches_must_hold(self) -> bool:
        return quirks_of(self).forgets_samplers

    def _summary(self) -> str:
        coordinates = "normalized" if self.normalized_coords else "pixel"
        modes = f"{self.filter_mode.name}, {self.addressing_mode.name}".lower()
        return f"{modes}, {coordinates} coordinates"

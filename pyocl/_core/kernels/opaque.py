"""What images, samplers, pipes and on-device queues share as kernel arguments."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pyocl._core.devices.context import quirks_of
from pyocl.constants import AccessQualifier, TypeQualifier

if TYPE_CHECKING:
    from pyocl._core.kernels.parameters import Parameter


def class_name(parameter: Parameter) -> str | None:
    """The class whose objects an opaque parameter takes; None for any other parameter."""
    if TypeQualifier.PIPE in parameter.info.type_qualifier:
        return "Pipe"
    if parameter.info.access_qualifier is not AccessQualifier.NONE:
        return "Image"
    return {"sampler_t": "Sampler", "queue_t": "DeviceQueue"}.get(parameter.ctype.name)


def wanted(parameter: Parameter) -> str:
    """What to pass for an opaque or a pointer parameter, in words."""
    return f"a pyocl.{class_name(parameter) or 'Array or a pyocl.Buffer'}"


def require_kind(parameter: Parameter, value: object, name: str) -> None:
    """Refuse ``value``, of the class ``name``, if the parameter wants another class or context."""
    if class_name(parameter) != name:
        raise parameter.refuse(f"got a pyocl.{name}; pass {wanted(parameter)}")
    parameter.require_context(value)
    is_typedef = not re.fullmatch(r"image[123]d\w*_t|sampler_t|queue_t", parameter.info.type_name)
    if is_typedef and name != "Pipe" and quirks_of(parameter.program).misses_opaque_typedefs:
        raise parameter.refuse(
            f"this driver does not recognise a typedef for a pyocl.{name}; write out the type"
        )

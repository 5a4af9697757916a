"""From a kernel's signature to the `Parameter` that checks each argument."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyocl._core.arguments.declarations import ADVICE, arguments_of, probe_for
from pyocl._core.arguments.opaque_parameter import OpaqueParameter
from pyocl._core.arguments.parameters import LocalParameter, Parameter
from pyocl._core.arguments.pointer_parameter import PointerParameter
from pyocl._core.arguments.value_parameters import NumberParameter, StructParameter
from pyocl._core.compiler import ArgumentInfo, CType, element_type, is_opaque, is_pointer
from pyocl._dtypes import SCALARS
from pyocl.constants import AddressQualifier
from pyocl.errors import ArgumentError

if TYPE_CHECKING:
    from pyocl._core.kernels import Kernel


def parameters_of(kernel: Kernel) -> list[Parameter]:
    probe, arguments = probe_for(kernel), arguments_of(kernel)
    names = [element_type(info) if probe.needs_type_of(info) else None for info in arguments]
    types = probe.types_of([name for name in names if name])
    parameters = []
    for info, name in zip(arguments, names, strict=True):
        ctype = types[name] if name else CType(info.type_name, 8)
        is_global = is_pointer(info) and info.address_qualifier is not AddressQualifier.LOCAL
        if not ctype.size and not is_global:
            raise ArgumentError(f"{kernel.name}(): the size of `{ctype.name}` is unknown; {ADVICE}")
        if name and ctype.name == "char":  # under another name it is a number, and not a byte
            ctype = ctype._replace(name=name)
        if info.address_qualifier is AddressQualifier.LOCAL:  # `local` counts whole arrays
            ctype = ctype._replace(size=ctype.nbytes, length=1)
        parameters.append(_parameter_class(info, ctype)(kernel.name, info, ctype, probe))
    return parameters


def _parameter_class(info: ArgumentInfo, ctype: CType) -> type[Parameter]:
    if is_opaque(info) or ctype.name in ("sampler_t", "queue_t"):
        return OpaqueParameter
    if is_pointer(info):
        is_local = info.address_qualifier is AddressQualifier.LOCAL
        return LocalParameter if is_local else PointerParameter
    return NumberParameter if ctype.scalar in SCALARS else StructParameter

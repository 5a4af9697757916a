"""A kernel's arguments, as its source declares them."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from pyocl._core.base import TEXT, flags, member, state_of
from pyocl._dtypes import SCALARS, VECTOR_WIDTHS
from pyocl._native import lib
from pyocl.constants import AccessQualifier, AddressQualifier, TypeQualifier

if TYPE_CHECKING:
    from pyocl._core.compiler.cache_entries import CachedKernel
    from pyocl._core.kernels import Kernel


class ArgumentInfo(NamedTuple):
    """One argument of a kernel. ``str()`` gives its declaration."""

    name: str
    type_name: str
    """As written, without qualifiers: ``float*`` or ``real``."""
    address_qualifier: AddressQualifier
    access_qualifier: AccessQualifier
    type_qualifier: TypeQualifier

    def __str__(self) -> str:
        declared = declared_type(self)
        return declared + self.name if declared.endswith("*") else f"{declared} {self.name}"


class CType(NamedTuple):
    """A type with its typedefs resolved."""

    name: str
    size: int
    """In bytes; 0 if the compiler could not be asked."""
    scalar: str | None = None
    """The number type, of each lane in a vector; ``void``; or None for a struct."""
    width: int = 1
    length: int = 1
    """For an array, how many elements it has. The other fields are those of one element."""
    is_enum: bool = False
    members: tuple[Member, ...] = ()
    """Those of a struct or a union, if they are known."""

    @property
    def nbytes(self) -> int:
        return self.size * self.length


class Member(NamedTuple):
    """Where the compiler puts a struct's member."""

    name: str
    offset: int
    ctype: CType


def _built_in_types() -> dict[str, CType]:
    types = {"void": CType("void", 1, "void"), "bool": CType("bool", 1, "uchar")}
    for scalar, dtype in SCALARS.items():
        types[scalar] = CType(scalar, dtype.itemsize, scalar)
        for width in VECTOR_WIDTHS:
            size = dtype.itemsize * (4 if width == 3 else width)
            types[f"{scalar}{width}"] = CType(f"{scalar}{width}", size, scalar, width)
    return types


BUILT_IN_TYPES = _built_in_types()


def cached_kernel(kernel: Kernel) -> CachedKernel | None:
    """What the cache has kept of a kernel, if its program came from there."""
    build = state_of(state_of(kernel).program).cached
    return build.kernels[kernel.name] if build else None


def read_arguments(kernel: Kernel) -> tuple[ArgumentInfo, ...]:
    count = kernel.num_args  # asking also sets a filler argument
    if cached := cached_kernel(kernel):
        return cached.arguments
    queries = (
        (TEXT, lib.CL_KERNEL_ARG_NAME),
        (TEXT, lib.CL_KERNEL_ARG_TYPE_NAME),
        (member(AddressQualifier), lib.CL_KERNEL_ARG_ADDRESS_QUALIFIER),
        (member(AccessQualifier), lib.CL_KERNEL_ARG_ACCESS_QUALIFIER),
        (flags(TypeQualifier), lib.CL_KERNEL_ARG_TYPE_QUALIFIER),
    )
    return tuple(
        ArgumentInfo._make(
            decoder.fetch(lib.clGetKernelArgInfo, kernel, index, code) for decoder, code in queries
        )
        for index in range(count)
    )


def is_opaque(argument: ArgumentInfo) -> bool:
    """Whether the argument is an image, a pipe, a sampler or a queue."""
    return (
        argument.access_qualifier is not AccessQualifier.NONE
        or TypeQualifier.PIPE in argument.type_qualifier
        or argument.type_name in ("sampler_t", "queue_t")
    )


def is_pointer(argument: ArgumentInfo) -> bool:
    return argument.address_qualifier is not AddressQualifier.PRIVATE and not is_opaque(argument)


def element_type(argument: ArgumentInfo) -> str:
    """C text for the type of a value, or of what a pointer points to."""
    name = argument.type_name
    if name.endswith("*"):
        name = name[:-1].strip()
    elif is_pointer(argument):
        return f"__typeof__(*({name})0)"
    if name in BUILT_IN_TYPES:
        return name
    atomic = re.fullmatch(r"atomic_(\w+)|_Atomic\((.+)\)", name)
    inner = re.sub(r"^unsigned ", "u", (atomic[1] or atomic[2]) if atomic else name)
    return inner if inner in BUILT_IN_TYPES else name


def declared_type(argument: ArgumentInfo) -> str:
    words = []
    if argument.access_qualifier is not AccessQualifier.NONE:
        words.append(argument.access_qualifier.name.lower())
    if TypeQualifier.PIPE in argument.type_qualifier:
        words.append("pipe")
    if is_pointer(argument):
        words.append(argument.address_qualifier.name.lower())
        is_constant = argument.address_qualifier is AddressQualifier.CONSTANT
        if TypeQualifier.CONST in argument.type_qualifier and not is_constant:
            words.append("const")
    return " ".join([*words, re.sub(r"\s*\*$", " *", argument.type_name)])

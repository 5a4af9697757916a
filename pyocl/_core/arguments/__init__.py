"""Checking the arguments of users' kernels against their parameters' types."""

from pyocl._core.arguments.declarations import (
    arguments_of as arguments_of,
    build_declarations as build_declarations,
    declared_in as declared_in,
)
from pyocl._core.arguments.opaque_parameter import (
    refuse_lone_buffer_image as refuse_lone_buffer_image,
)
from pyocl._core.arguments.parameter_list import parameters_of as parameters_of
from pyocl._core.arguments.parameters import (
    NULL as NULL,
    LocalMemory as LocalMemory,
    LocalParameter as LocalParameter,
    Usage as Usage,
    local as local,
)
from pyocl._core.arguments.pointer_parameter import PointerParameter as PointerParameter
from pyocl._core.arguments.temporaries import (
    Temporary as Temporary,
    with_temporaries as with_temporaries,
)
from pyocl._core.arguments.wrapped import (
    WrappedArgument as WrappedArgument,
    rewrapped as rewrapped,
    unchecked as unchecked,
    unchecked_bytes as unchecked_bytes,
    unwrapped as unwrapped,
    write_back as write_back,
)

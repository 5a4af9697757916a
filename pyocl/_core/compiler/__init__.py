"""From source, SPIR-V or binaries to built programs: includes, diagnostics and the cache."""

from pyocl._core.compiler import (
    building as building,
    cache_entries as cache_entries,
    cache_folder as cache_folder,
    creation as creation,
    diagnostics as diagnostics,
    lexer as lexer,
    library as library,
    private_memory as private_memory,
    probe_source as probe_source,
    source as source,
    source_files as source_files,
)
from pyocl._core.compiler.building import BuildInfo as BuildInfo, origins_of as origins_of
from pyocl._core.compiler.creation import from_source as from_source
from pyocl._core.compiler.debugging import LABEL_MARK as LABEL_MARK
from pyocl._core.compiler.private_memory import stack_bytes as stack_bytes
from pyocl._core.compiler.program_state import (
    ProgramState as ProgramState,
    compiled_text as compiled_text,
    device_index as device_index,
    global_variable as global_variable,
    is_linkable as is_linkable,
    linked_text as linked_text,
    target_devices as target_devices,
)
from pyocl._core.compiler.signature import (
    BUILT_IN_TYPES as BUILT_IN_TYPES,
    ArgumentInfo as ArgumentInfo,
    CType as CType,
    Member as Member,
    cached_kernel as cached_kernel,
    declared_type as declared_type,
    element_type as element_type,
    is_opaque as is_opaque,
    is_pointer as is_pointer,
    read_arguments as read_arguments,
)
from pyocl._core.compiler.source import (
    FILLER_ARGUMENT as FILLER_ARGUMENT,
    Defines as Defines,
    Folders as Folders,
    Options as Options,
    Source as Source,
    in_memory as in_memory,
    prepare as prepare,
)

"""What all engines share: kernel declarations, views, the expression graph and its C."""

from pyocl._engines.base import sizes as sizes
from pyocl._engines.base.arithmetic import (
    BOOL as BOOL,
    INT64 as INT64,
    UINT64 as UINT64,
    added as added,
    cast as cast,
    multiplied as multiplied,
    pack_type as pack_type,
    real_literal as real_literal,
    real_part as real_part,
    rounded_to_half as rounded_to_half,
    value_type as value_type,
    working_dtype as working_dtype,
)
from pyocl._engines.base.codegen import (
    Graph as Graph,
    graph_of as graph_of,
    scalar_packer as scalar_packer,
    stored_dtype as stored_dtype,
    stored_type as stored_type,
)
from pyocl._engines.base.expression import (
    INDEX as INDEX,
    Expression as Expression,
    Function as Function,
    Leaf as Leaf,
    Node as Node,
    converted as converted,
    element as element,
    formula as formula,
    node as node,
    pointer as pointer,
    scalar as scalar,
)
from pyocl._engines.base.host import on_host as on_host, on_host_now as on_host_now
from pyocl._engines.base.kernel_spec import (
    SHARED_FILES as SHARED_FILES,
    GroupTooLarge as GroupTooLarge,
    Kernels as Kernels,
    KernelSpec as KernelSpec,
    defines as defines,
    with_macros as with_macros,
    within_limits as within_limits,
)
from pyocl._engines.base.layout import Layout as Layout
from pyocl._engines.base.scalar_math import constants as constants, linked as linked
from pyocl._engines.base.scaling import scaling_source as scaling_source
from pyocl._engines.base.scripts import (
    Scalar as Scalar,
    drop_scripts_with as drop_scripts_with,
    forbid_replay as forbid_replay,
    is_fusing as is_fusing,
    is_recording as is_recording,
    locked as locked,
    planned as planned,
    planned_write as planned_write,
    restartable as restartable,
    run_fusing as run_fusing,
)
from pyocl._engines.base.sizes import (
    CPU_CHUNKS_PER_UNIT as CPU_CHUNKS_PER_UNIT,
    CPU_MIN_CHUNK as CPU_MIN_CHUNK,
    CPU_PACK_BYTES as CPU_PACK_BYTES,
    GPU_PACK_BYTES as GPU_PACK_BYTES,
    cuts_loops_in as cuts_loops_in,
    runs_long_loops as runs_long_loops,
)
from pyocl._engines.base.view import (
    Shape as Shape,
    View as View,
    dense_strides as dense_strides,
    merge_axes as merge_axes,
)

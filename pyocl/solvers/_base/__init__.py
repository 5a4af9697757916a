"""What all solvers build on: protocols, operators and spaces of vectors."""

from pyocl.solvers._base.binding import (
    Builtin as Builtin,
    apply_of as apply_of,
    bound_apply as bound_apply,
    local_part as local_part,
)
from pyocl.solvers._base.functions import operator as operator
from pyocl.solvers._base.lanczos import (
    NOISE_IN_EPSILONS as NOISE_IN_EPSILONS,
    tridiagonal as tridiagonal,
)
from pyocl.solvers._base.operators import (
    Apply as Apply,
    Composite as Composite,
    Dense as Dense,
    for_space as for_space,
    in_turn as in_turn,
    product as product,
    require_local as require_local,
    solver_dtype as solver_dtype,
)
from pyocl.solvers._base.passes import STOPPED as STOPPED, PassWriter as PassWriter
from pyocl.solvers._base.protocols import (
    DistributedOperator as DistributedOperator,
    DistributedVector as DistributedVector,
    HasAdjoint as HasAdjoint,
    HasDiagonalBlocks as HasDiagonalBlocks,
    Operator as Operator,
    S as S,
    V as V,
    has_diagonal as has_diagonal,
    has_elementwise_weights as has_elementwise_weights,
    is_bindable as is_bindable,
    uses_lower_precision as uses_lower_precision,
)
from pyocl.solvers._base.scalars import (
    MAX_BATCH as MAX_BATCH,
    Status as Status,
    preamble as preamble,
    state_dtype as state_dtype,
    unit_near as unit_near,
)
from pyocl.solvers._base.space import (
    SINGLE_PROCESS as SINGLE_PROCESS,
    Pass as Pass,
    ProcessGroup as ProcessGroup,
    Space as Space,
    Step as Step,
    own_process_group as own_process_group,
    process_group_of as process_group_of,
)
from pyocl.solvers._base.system import (
    checked_operator as checked_operator,
    operator_and_space as operator_and_space,
    queue_of as queue_of,
    require_equal as require_equal,
    require_same as require_same,
)

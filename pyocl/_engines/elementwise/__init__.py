"""Kernels that compute each element on its own: operations, copies and fills."""

from pyocl._engines.elementwise.chains import (
    DIVISION_COST as DIVISION_COST,
    LONG_FUNCTION_COST as LONG_FUNCTION_COST,
    Step as Step,
    cost_behind as cost_behind,
)
from pyocl._engines.elementwise.copying import (
    assign as assign,
    copied as copied,
    dense as dense,
    reshaped as reshaped,
)
from pyocl._engines.elementwise.filling import (
    Ramp as Ramp,
    assign_where as assign_where,
    fill as fill,
    fill_ramp as fill_ramp,
    fill_where as fill_where,
    is_one_word as is_one_word,
)
from pyocl._engines.elementwise.join import join_columns as join_columns
from pyocl._engines.elementwise.kernel import (
    ElementwiseKernel as ElementwiseKernel,
    Plan as Plan,
    evaluated as evaluated,
    kernel_storing_all as kernel_storing_all,
)
from pyocl._engines.elementwise.pending import (
    compute as compute,
    defer as defer,
    defer_shaped as defer_shaped,
    deferred_copy as deferred_copy,
    deferred_roll as deferred_roll,
    inlined as inlined,
    inlined_together as inlined_together,
    planned_store as planned_store,
    read_after_all as read_after_all,
    store as store,
)

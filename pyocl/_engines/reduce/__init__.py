"""The reduction engine: sums, products and extremes over any axes, and the passes of solvers."""

from pyocl._engines.reduce import operations as operations
from pyocl._engines.reduce.norm import (
    euclidean_norm as euclidean_norm,
    norm_reduction as norm_reduction,
)
from pyocl._engines.reduce.operations import extreme as extreme, times as times, total as total
from pyocl._engines.reduce.reduce import Reduction as Reduction, reduced as reduced
from pyocl._engines.reduce.segments import (
    SHORT_SEGMENT as SHORT_SEGMENT,
    Segments as Segments,
    fold as fold,
)

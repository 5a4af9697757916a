"""Reductions, moments and histograms."""

from pyocl.array._statistics import reductions as reductions
from pyocl.array._statistics.quantiles import median as median
from pyocl.array._statistics.reducing import (
    Axes as Axes,
    axes_of as axes_of,
    elements_of as elements_of,
    fusing as fusing,
)

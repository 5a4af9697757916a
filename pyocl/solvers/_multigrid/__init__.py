"""Smoothed-aggregation multigrid: coarsening, the hierarchy and its cycle."""

from pyocl.solvers._multigrid.hierarchy import (
    Hierarchy as Hierarchy,
    checked_scales as checked_scales,
    constants as constants,
)
from pyocl.solvers._multigrid.prolongator import Coarsening as Coarsening
from pyocl.solvers._multigrid.smoother import CONVECTIVE as CONVECTIVE, smoother_for as smoother_for

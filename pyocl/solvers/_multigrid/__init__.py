"""Smoothed-aggregation multigrid: coarsening, the hierarchy and its cycle."""

from pyocl.solvers._multigrid.hierarchy import Hierarchy as Hierarchy

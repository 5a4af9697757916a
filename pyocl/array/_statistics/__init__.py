"""Reductions, moments and histograms."""

from pyocl.array._statistics.reducing import Axes as Axes, axes_of as axes_of

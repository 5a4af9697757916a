"""Reductions, moments and histograms."""

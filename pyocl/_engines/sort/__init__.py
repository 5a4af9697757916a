"""Sorting, and what is built on it: searches and histograms."""

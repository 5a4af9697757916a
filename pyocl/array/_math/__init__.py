"""Ufuncs, dtypes, cumulative operations and products."""

"""Subscripts, and the functions that pick or overwrite elements."""

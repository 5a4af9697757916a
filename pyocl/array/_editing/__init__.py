"""Padding, inserting, deleting and choosing, which are written with the other array functions."""

"""Kernels that compute each element on its own: operations, copies and fills."""

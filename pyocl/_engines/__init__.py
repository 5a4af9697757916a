"""Kernels generated from C expressions, working on strided views of device memory."""

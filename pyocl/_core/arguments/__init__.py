"""Checking the arguments of users' kernels against their parameters' types."""

"""Operators that approximate the inverse of another."""

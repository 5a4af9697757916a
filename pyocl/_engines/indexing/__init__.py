"""Gathering, scattering and compacting elements."""

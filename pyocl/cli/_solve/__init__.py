"""The command that solves a linear system."""

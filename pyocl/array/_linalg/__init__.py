"""Dense linear algebra. `pyocl.array.linalg` gathers its public functions."""

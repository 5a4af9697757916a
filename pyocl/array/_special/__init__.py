"""The parts of `pyocl.array.special` and `pyocl.array.emath`."""

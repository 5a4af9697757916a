"""OpenCL objects. With `pyocl.raw`, this is the highest layer that calls C."""

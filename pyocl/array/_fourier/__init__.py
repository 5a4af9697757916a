"""The functions of `pyocl.array.fft`."""

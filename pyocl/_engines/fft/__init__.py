"""Discrete Fourier transforms of any length along one axis of strided views."""

from pyocl._engines.fft.transforms import (
    real_forward as real_forward,
    real_inverse as real_inverse,
    transform as transform,
)

"""A 2-d FFT of a pyocl array through pyvkfft, a library that is built on PyOpenCL."""

import sys

import numpy as np

import pyocl as cl
import pyocl.array as xp
from pyocl.interop import from_pyopencl, to_pyopencl

try:
    import pyopencl  # noqa: F401  (some drivers need it imported before the first array)
    from pyvkfft.fft import fftn, ifftn
except ImportError as error:
    sys.exit(f"{error}; install both with: VKFFT_BACKEND=opencl pip install pyopencl pyvkfft")


def fft2(x: cl.Array) -> cl.Array:
    """The spectrum of a contiguous complex array. No data leaves the device or is copied."""
    spectrum: cl.Array = from_pyopencl(fftn(to_pyopencl(x)))
    return spectrum


def ifft2_in_place(spectrum: cl.Array) -> None:
    shared = to_pyopencl(spectrum)
    ifftn(shared, shared)


rng = np.random.default_rng(0)
host = (rng.standard_normal((32, 64)) + 1j * rng.standard_normal((32, 64))).astype("complex64")
signal = cl.asarray(host)

spectrum = fft2(signal)
np.testing.assert_allclose(spectrum.get(), np.fft.fft2(host), atol=1e-3)

# Both libraries use one queue, so nothing has to wait between their steps.
spectrum[0, 0] = 0
ifft2_in_place(spectrum)
np.testing.assert_allclose(spectrum.get(), host - host.mean(), atol=1e-4)
print(f"mean before: {complex(xp.mean(signal)):.5f}, after: {complex(xp.mean(spectrum)):.5f}")

"""Solve Burgers' equation on a circle by a spectral method, and check the result.

In u_t + (u² / 2)_x = VISCOSITY u_xx, derivatives are products in Fourier space, and the square is
taken on the grid.
"""

import argparse
import math

import pyocl as cl
import pyocl.array as xp

VISCOSITY = 0.2
TIME_STEP = 0.005


def exact(x: cl.Array, time: float) -> cl.Array:
    """A steep wave that decays, from the Cole-Hopf transformation."""
    amplitude = 0.8 * math.exp(-VISCOSITY * time)
    return 2 * VISCOSITY * amplitude * xp.sin(x) / (1 + amplitude * xp.cos(x))


def solve(start: cl.Array, steps: int) -> cl.Array:
    n = start.size
    k = xp.fft.rfftfreq(n, 1 / n, dtype=start.dtype)
    # Without the upper third of the waves, the square has no aliases.
    advect = -0.5j * k * (k < n / 3)
    # Diffusion over half a step is exact, so it does not limit the step.
    diffuse = xp.exp(-VISCOSITY * k**2 * TIME_STEP / 2)

    def slope(spectrum: cl.Array) -> cl.Array:
        return advect * xp.fft.rfft(xp.fft.irfft(spectrum, n) ** 2)

    spectrum = xp.fft.rfft(start)
    for _ in range(steps):
        midpoint = diffuse * (spectrum + TIME_STEP / 2 * slope(spectrum))
        spectrum = diffuse * (diffuse * spectrum + TIME_STEP * slope(midpoint))
    return xp.fft.irfft(spectrum, n)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=200)
steps = parser.parse_args().steps

x = xp.linspace(0, 2 * math.pi, 64, endpoint=False, dtype="float32")
u = solve(exact(x, 0), steps)
error = float(xp.max(xp.abs(u - exact(x, steps * TIME_STEP))))
print(f"largest error after {steps} steps on {x.size} points: {error:.1e}")
assert error < 2e-5

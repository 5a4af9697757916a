"""Let two hot spots spread through an aluminium plate, check the result and plot it.

The kernel, in heat.cl, works on tiles in local memory and takes its parameters as one struct.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import pyocl as cl

CELL = 1.0  # mm
DIFFUSIVITY = 97.0  # mm²/s
RATE = 0.2  # DIFFUSIVITY * TIME_STEP / CELL², which is stable up to 0.25
TIME_STEP = RATE * CELL**2 / DIFFUSIVITY  # s
COLD, HOT = 20.0, 300.0  # °C; the edges stay cold

Field = NDArray[np.float32]

# One definition gives the kernel its typedef, and Python values with the same layout.
plate = cl.Struct(
    "plate",
    [("width", "int32"), ("height", "int32"), ("rate", "float32"), ("edge_temperature", "float32")],
)


def simulate(start: Field, steps: int, tile: int) -> Field:
    program = cl.Program.from_file(Path(__file__).with_suffix(".cl"), preamble=plate.declaration)
    height, width = start.shape
    parameters = plate(width=width, height=height, rate=RATE, edge_temperature=COLD)
    # Whole work-groups must cover the plate. Dimension 0 runs along a row, so the width is first.
    covered = (math.ceil(width / tile) * tile, math.ceil(height / tile) * tile)
    scratch = cl.local((tile + 2) ** 2)

    now, following = cl.asarray(start), cl.array.empty(start.shape, start.dtype)
    for _ in range(steps):
        program.heat(
            parameters, now, following, scratch, global_size=covered, local_size=(tile, tile)
        )
        now, following = following, now
    return now.get()  # the only wait for the steps


def simulate_with_numpy(start: Field, steps: int) -> NDArray[np.float64]:
    u = np.pad(start.astype(np.float64), 1, constant_values=COLD)
    for _ in range(steps):
        around = u[1:-1, :-2] + u[1:-1, 2:] + u[:-2, 1:-1] + u[2:, 1:-1]
        u[1:-1, 1:-1] += RATE * (around - 4 * u[1:-1, 1:-1])
    return u[1:-1, 1:-1]


def hot_spots(width: int, height: int) -> Field:
    """A hot disc in the plate, and a hot bar that reaches its top right corner."""
    y, x = np.indices((height, width)) + 0.5
    disc = np.hypot(x - 0.3 * width, y - 0.4 * height) < 0.22 * min(width, height)
    bar = (x > 0.6 * width) & (y > 0.65 * height)
    return np.where(disc | bar, HOT, COLD).astype(np.float32)


def plot(start: Field, end: Field, seconds: float, path: Path) -> None:
    height, width = start.shape
    figure = Figure(figsize=(9, 3), layout="compressed")
    panels = figure.subplots(1, 2, sharey=True)
    extent = (0, width * CELL, 0, height * CELL)
    for axes, field, time in zip(panels, (start, end), (0, seconds), strict=True):
        shown = axes.imshow(field, "inferno", vmin=COLD, vmax=HOT, origin="lower", extent=extent)
        axes.set(title=f"t = {time:.3g} s", xlabel="x (mm)")
    panels[0].set(ylabel="y (mm)")
    figure.colorbar(shown, ax=panels, label="Temperature (°C)")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--width", type=int, default=150, help="cells along x")
    parser.add_argument("--height", type=int, default=90, help="cells along y")
    parser.add_argument("--steps", type=int, default=200, help="time steps")
    parser.add_argument("--tile", type=int, default=16, help="the side of a work-group")
    parser.add_argument("--plot", type=Path, default="heat.png", help="the file for the plot")
    options = parser.parse_args()
    if min(options.width, options.height, options.steps, options.tile) < 1:
        parser.error("--width, --height, --steps and --tile must be at least 1")
    if not options.plot.parent.is_dir():
        parser.error(f"there is no folder {options.plot.parent} for {options.plot.name}")

    start = hot_spots(options.width, options.height)
    end = simulate(start, options.steps, options.tile)

    error = np.abs(end - simulate_with_numpy(start, options.steps)).max()
    print(f"{options.steps} steps on {cl.current_queue().device.name}")
    print(f"The hottest cell is at {end.max():.1f} °C, and NumPy differs by {error:.1e} °C")
    if not error < 0.01:
        raise SystemExit("That is more than rounding explains")

    plot(start, end, options.steps * TIME_STEP, options.plot)
    print(f"Wrote {options.plot}")


if __name__ == "__main__":
    main()

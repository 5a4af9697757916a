"""Blur a picture with OpenCL images and a sampler, check the result and plot it.

The sampler decides what lies beyond the picture's edges, so the kernel has no code for them.
"""

import argparse
from pathlib import Path

import numpy as np
import PIL.Image  # Pillow, which comes with Matplotlib
import PIL.ImageOps
import scipy.ndimage
from matplotlib.figure import Figure
from numpy.typing import NDArray

import pyocl as cl

SOURCE = """
// Weights the pixels on a line through each pixel. `along` is (1, 0) or (0, 1).
kernel void blur(read_only image2d_t source, write_only image2d_t target, sampler_t sampler,
                 global const float *weights, int radius, int2 along)
{
    const int2 pixel = (int2)(get_global_id(0), get_global_id(1));
    const float2 size = convert_float2(get_image_dim(source));
    float4 sum = 0;
    for (int i = -radius; i <= radius; i++) {
        // The repeating modes need coordinates from 0 to 1. A pixel's centre is half a pixel in.
        const float2 centre = (convert_float2(pixel + i * along) + 0.5f) / size;
        sum += weights[radius + i] * read_imagef(source, sampler, centre);
    }
    write_imagef(target, pixel, sum);
}
"""
# A sampler's addressing modes, and SciPy's names for them.
EDGES = {"clamp_to_edge": "nearest", "mirrored_repeat": "reflect", "repeat": "wrap"}

Picture = NDArray[np.uint8]  # height, width, RGBA


def blur(picture: Picture, sigma: float, edges: str) -> Picture:
    """A Gaussian blur, as one pass along the rows and one along the columns."""
    radius = int(4 * sigma + 0.5)
    bell = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    weights = cl.asarray(bell / bell.sum(), "float32")

    # The kernel sees normalized bytes as floats from 0 to 1, so it serves both formats.
    source = cl.Image.from_host(picture, normalized=True)
    halfway = cl.Image(picture.shape, "float32")
    target = cl.Image(picture.shape, "uint8", normalized=True)
    sampler = cl.Sampler(normalized_coords=True, addressing_mode=edges)

    kernel = cl.Program(SOURCE).blur
    kernel(source, halfway, sampler, weights, radius, (1, 0), global_size=source.global_size)
    kernel(halfway, target, sampler, weights, radius, (0, 1), global_size=source.global_size)
    return target.get()


def draw(width: int, height: int) -> Picture:
    """Rings that get finer away from the centre, on four colours."""
    y, x = np.indices((height, width)) - np.reshape([height / 2, width / 2], (2, 1, 1))
    colours = np.array([[0, 114, 178], [230, 159, 0], [0, 158, 115], [213, 94, 0]], np.uint8)
    picture = np.full((height, width, 4), 255, np.uint8)
    rings = np.sin((x * x + y * y) * 0.6 / width) > 0
    picture[rings, :3] = colours[(x > 0) + 2 * (y > 0)][rings]
    return picture


def load(path: Path) -> Picture:
    """A picture file, upright and on a white background."""
    with PIL.Image.open(path) as file:
        if file.mode.startswith(("I", "F")):  # convert() would clip these, not scale them
            raise ValueError("it has more than 8 bits per channel; save it with 8")
        upright = PIL.ImageOps.exif_transpose(file).convert("RGBA")
    white = PIL.Image.new("RGBA", upright.size, "white")
    return np.asarray(PIL.Image.alpha_composite(white, upright))


def plot(before: Picture, after: Picture, sigma: float, path: Path) -> None:
    figure = Figure(figsize=(8, 3.2), layout="compressed")
    left, right = figure.subplots(1, 2, sharey=True)
    left.imshow(before)
    left.set(title="Before", xlabel="x (pixels)", ylabel="y (pixels)")
    right.imshow(after)
    right.set(title=f"After, with $\\sigma$ = {sigma:g} pixels", xlabel="x (pixels)")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("picture", type=Path, nargs="?", help="a file to blur, or else rings")
    parser.add_argument("--width", type=int, default=320, help="of the rings, in pixels")
    parser.add_argument("--sigma", type=float, default=3, help="the blur's width, in pixels")
    parser.add_argument("--edges", choices=EDGES, default="clamp_to_edge", help="what lies beyond")
    parser.add_argument("--output", type=Path, default="blurred.png", help="the blurred picture")
    parser.add_argument("--plot", type=Path, default="image_filter.png", help="before and after")
    options = parser.parse_args()
    if options.width < 2 or not 0 < options.sigma <= 100:
        parser.error("--width must be at least 2, and --sigma above 0 and at most 100")
    for path in (options.output, options.plot):
        if not path.parent.is_dir():
            parser.error(f"there is no folder {path.parent} for {path.name}")

    if options.picture is None:
        before = draw(options.width, options.width * 3 // 4)
    else:
        try:
            before = load(options.picture)
        except (OSError, ValueError) as problem:
            parser.error(f"cannot read {options.picture}: {problem}")
        if options.picture.resolve() in (options.output.resolve(), options.plot.resolve()):
            parser.error(f"{options.picture} would be overwritten; change --output or --plot")
    after = blur(before, options.sigma, options.edges)

    expected = scipy.ndimage.gaussian_filter(
        before, options.sigma, mode=EDGES[options.edges], axes=(0, 1), output=np.float32
    )
    error = np.abs(after - expected).max()
    print(f"{before.shape[1]} x {before.shape[0]} pixels on {cl.current_queue().device.name}")
    print(f"SciPy differs by at most {error:.2f} of 255 levels")
    if not error < 1:
        raise SystemExit("That is more than rounding to bytes explains")

    PIL.Image.fromarray(after[..., :3]).save(options.output)
    plot(before, after, options.sigma, options.plot)
    print(f"Wrote {options.output} and {options.plot}")


if __name__ == "__main__":
    main()

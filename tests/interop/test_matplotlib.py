"""Matplotlib draws the same picture from device arrays as from NumPy's."""

import numpy as np
import pytest

import pyocl.array as xp

pytest.importorskip("matplotlib")
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

PLOTS = {
    "plot": lambda axes, x, z: axes().plot(x, z[1]),
    "bar": lambda axes, x, z: axes().bar(x, z[1], 0.5),
    "barh": lambda axes, x, z: axes().barh(x, z[1], left=z[2], hatch=list("/x-o")),
    "bar with errors": lambda axes, x, z: axes().bar(range(4), [1, 2, 3, 4], yerr=x),
    "imshow": lambda axes, x, z: axes().imshow(z, vmin=z[0, 1]),
    "surface": lambda axes, x, z: axes(projection="3d").plot_surface(x[:, None], x, z),
}


def picture(plot, module):
    values = np.arange(16, dtype="float32")
    canvas = FigureCanvasAgg(Figure((2, 2)))
    x, z = module.asarray(values[:4]), module.asarray(values.reshape(4, 4) % 5)
    plot(canvas.figure.add_subplot, x, z)
    canvas.draw()
    return np.array(canvas.buffer_rgba())


@pytest.mark.thorough
@pytest.mark.parametrize("plot", PLOTS.values(), ids=PLOTS)
def test_the_picture_is_the_same(plot):
    np.testing.assert_array_equal(picture(plot, xp), picture(plot, np))

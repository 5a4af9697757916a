"""Every function, dtype and constant of `pyocl.array`. Each module's ``__all__`` says which."""

# ruff: noqa: F403

import inspect as _inspect
import typing as _typing

from pyocl._core.queues import profiled_as as _profiled_as
from pyocl.array._base.inspection import *
from pyocl.array._creation.basic import *
from pyocl.array._creation.conversion import *
from pyocl.array._creation.grids import *
from pyocl.array._creation.index_arrays import *
from pyocl.array._creation.matrices import *
from pyocl.array._creation.ranges import *
from pyocl.array._creation.windows import *
from pyocl.array._custom.builders import *
from pyocl.array._custom.fuse import *
from pyocl.array._editing.bits import *
from pyocl.array._editing.choosing import *
from pyocl.array._editing.elements import *
from pyocl.array._editing.padding import *
from pyocl.array._from_numpy import *
from pyocl.array._indexing.routines import *
from pyocl.array._manipulation.joining import *
from pyocl.array._manipulation.shapes import *
from pyocl.array._math.composite import *
from pyocl.array._math.convolution import *
from pyocl.array._math.cumulative import *
from pyocl.array._math.data_types import *
from pyocl.array._math.differences import *
from pyocl.array._math.einsum import *
from pyocl.array._math.functions import *
from pyocl.array._math.interpolation import *
from pyocl.array._math.products import *
from pyocl.array._polynomials import *
from pyocl.array._sorting.sets import *
from pyocl.array._sorting.sorting import *
from pyocl.array._statistics.covariance import *
from pyocl.array._statistics.extremes import *
from pyocl.array._statistics.histograms import *
from pyocl.array._statistics.moments import *
from pyocl.array._statistics.quantiles import *
from pyocl.array._statistics.reductions import *
from pyocl.array._utilities.files import *
from pyocl.array._utilities.loops import *
from pyocl.array._utilities.queries import *
from pyocl.array._utilities.text import *


def _name_for_profiles(names: dict[str, _typing.Any]) -> None:
    """Wrap pyocl's plain functions. A ufunc names its kernels itself."""
    wrappers: dict[object, object] = {}
    for name, each in names.items():
        if _inspect.isfunction(each) and name[0] != "_" and each.__module__.startswith("pyocl."):
            # An alias, such as `concatenate`, stays the same object.
            names[name] = wrappers.setdefault(each, _profiled_as(each.__name__)(each))


_name_for_profiles(globals())

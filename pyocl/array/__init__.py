"""Arrays in device memory: the array API standard's namespace, with NumPy's habits.

An operation agrees with NumPy or raises.
"""

import typing as _typing

import numpy as _np

from pyocl import _exports, _public_names  # noqa: F401  (the first sets public paths)
from pyocl._old_names import load_array as _load_pickle  # noqa: F401
from pyocl.array import _inspection, random
from pyocl.array._base.array import Array
from pyocl.array._base.array import ArrayFlags as _ArrayFlags
from pyocl.array._base.checks import ON_THE_HOST as _ON_THE_HOST
from pyocl.array._creation import basic as _creation
from pyocl.array._creation import conversion as _conversion
from pyocl.array._creation import grids as _coordinates
from pyocl.array._creation import matrices as _diagonals
from pyocl.array._creation import pinned as _pinned
from pyocl.array._creation import ranges as _ranges
from pyocl.array._creation.basic import *  # noqa: F403
from pyocl.array._creation.conversion import *  # noqa: F403
from pyocl.array._creation.grids import *  # noqa: F403
from pyocl.array._creation.matrices import *  # noqa: F403
from pyocl.array._creation.pinned import *  # noqa: F403
from pyocl.array._creation.ranges import *  # noqa: F403
from pyocl.array._custom import elementwise as _user_elementwise
from pyocl.array._custom import fuse as _fuse
from pyocl.array._custom import reduction as _user_reduction
from pyocl.array._custom import scan as _user_scan
from pyocl.array._custom.elementwise import *  # noqa: F403
from pyocl.array._custom.fuse import *  # noqa: F403
from pyocl.array._custom.reduction import *  # noqa: F403
from pyocl.array._custom.scan import *  # noqa: F403
from pyocl.array._indexing import compaction as _compaction
from pyocl.array._indexing import inserting as _copying
from pyocl.array._indexing import take as _take
from pyocl.array._indexing.compaction import *  # noqa: F403
from pyocl.array._indexing.inserting import *  # noqa: F403
from pyocl.array._indexing.take import *  # noqa: F403
from pyocl.array._inspection import *  # noqa: F403
from pyocl.array._manipulation import joining as _joining
from pyocl.array._manipulation import padding as _padding
from pyocl.array._manipulation import shapes as _manipulation
from pyocl.array._manipulation.joining import *  # noqa: F403
from pyocl.array._manipulation.padding import *  # noqa: F403
from pyocl.array._manipulation.shapes import *  # noqa: F403
from pyocl.array._math import composite as _composite
from pyocl.array._math import cumulative as _cumulative
from pyocl.array._math import data_types as _data_types
from pyocl.array._math import differences as _differences
from pyocl.array._math import functions as _elementwise
from pyocl.array._math import products as _products
from pyocl.array._math.composite import *  # noqa: F403
from pyocl.array._math.cumulative import *  # noqa: F403
from pyocl.array._math.data_types import *  # noqa: F403
from pyocl.array._math.differences import *  # noqa: F403
from pyocl.array._math.functions import *  # noqa: F403
from pyocl.array._math.products import *  # noqa: F403
from pyocl.array._sorting import sets as _sets
from pyocl.array._sorting import sorting as _sorting
from pyocl.array._sorting.sets import *  # noqa: F403
from pyocl.array._sorting.sorting import *  # noqa: F403
from pyocl.array._statistics import histograms as _distribution
from pyocl.array._statistics import moments as _statistics
from pyocl.array._statistics import reductions as _reductions
from pyocl.array._statistics.histograms import *  # noqa: F403
from pyocl.array._statistics.moments import *  # noqa: F403
from pyocl.array._statistics.reductions import *  # noqa: F403

__array_api_version__ = "2025.12"
ndarray = Array
__all__ = ["Array", "ndarray", "random"]
__all__ += _creation.__all__
__all__ += _elementwise.__all__
__all__ += _data_types.__all__
__all__ += _composite.__all__
__all__ += _conversion.__all__
__all__ += _inspection.__all__
__all__ += _joining.__all__
__all__ += _manipulation.__all__
__all__ += _ranges.__all__
__all__ += _pinned.__all__
__all__ += _products.__all__
__all__ += _cumulative.__all__
__all__ += _differences.__all__
__all__ += _compaction.__all__
__all__ += _reductions.__all__
__all__ += _statistics.__all__
__all__ += _fuse.__all__
__all__ += _padding.__all__
__all__ += _diagonals.__all__
__all__ += _user_elementwise.__all__
__all__ += _user_reduction.__all__
__all__ += _user_scan.__all__
__all__ += _sets.__all__
__all__ += _sorting.__all__
__all__ += _take.__all__
__all__ += _distribution.__all__
__all__ += _coordinates.__all__
__all__ += _copying.__all__

_public_names.set_module(
    "pyocl.types", _ArrayFlags, _data_types.FloatInfo, _inspection.NamespaceInfo
)
_public_names.set_module("pyocl.types", _sets.UniqueAllResult, _sets.UniqueCountsResult)
_public_names.set_module("pyocl.types", _sets.UniqueInverseResult)
_public_names.publish(__name__)

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        hint = ""
        if name == "to_device":
            hint = ": that is PyOpenCL's name; use asarray(host), with queue= for another queue"
        elif not name.startswith("_") and name in dir(_np):
            hint = f": it is left out; use np.{name}, and for that {_ON_THE_HOST}"
        raise AttributeError(f"module 'pyocl.array' has no attribute {name!r}{hint}")

"""Arrays in device memory: the array API standard's namespace, with NumPy's habits.

An operation agrees with NumPy or raises.
"""

import typing as _typing

import numpy as _np

from pyocl.array import (
    _compaction,
    _composite,
    _conversion,
    _coordinates,
    _copying,
    _creation,
    _cumulative,
    _data_types,
    _diagonals,
    _differences,
    _distribution,
    _elementwise,
    _fuse,
    _inspection,
    _joining,
    _manipulation,
    _padding,
    _pinned,
    _products,
    _ranges,
    _reductions,
    _sets,
    _sorting,
    _statistics,
    _take,
    _user_elementwise,
    _user_reduction,
    _user_scan,
    random,
)
from pyocl.array._array import Array
from pyocl.array._checks import ON_THE_HOST as _ON_THE_HOST
from pyocl.array._compaction import *  # noqa: F403
from pyocl.array._composite import *  # noqa: F403
from pyocl.array._conversion import *  # noqa: F403
from pyocl.array._coordinates import *  # noqa: F403
from pyocl.array._copying import *  # noqa: F403
from pyocl.array._creation import *  # noqa: F403
from pyocl.array._cumulative import *  # noqa: F403
from pyocl.array._data_types import *  # noqa: F403
from pyocl.array._diagonals import *  # noqa: F403
from pyocl.array._differences import *  # noqa: F403
from pyocl.array._distribution import *  # noqa: F403
from pyocl.array._elementwise import *  # noqa: F403
from pyocl.array._exchange import load_pickle as _load_pickle  # noqa: F401
from pyocl.array._fuse import *  # noqa: F403
from pyocl.array._inspection import *  # noqa: F403
from pyocl.array._joining import *  # noqa: F403
from pyocl.array._manipulation import *  # noqa: F403
from pyocl.array._padding import *  # noqa: F403
from pyocl.array._pinned import *  # noqa: F403
from pyocl.array._products import *  # noqa: F403
from pyocl.array._ranges import *  # noqa: F403
from pyocl.array._reductions import *  # noqa: F403
from pyocl.array._sets import *  # noqa: F403
from pyocl.array._sorting import *  # noqa: F403
from pyocl.array._statistics import *  # noqa: F403
from pyocl.array._take import *  # noqa: F403
from pyocl.array._user_elementwise import *  # noqa: F403
from pyocl.array._user_reduction import *  # noqa: F403
from pyocl.array._user_scan import *  # noqa: F403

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

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        hint = ""
        if name == "to_device":
            hint = ": that is PyOpenCL's name; use asarray(host), with queue= for another queue"
        elif not name.startswith("_") and name in dir(_np):
            hint = f": it is left out; use np.{name}, and for that {_ON_THE_HOST}"
        raise AttributeError(f"module 'pyocl.array' has no attribute {name!r}{hint}")

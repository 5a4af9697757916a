"""Arrays in device memory: the array API standard's namespace, with NumPy's habits.

An operation agrees with NumPy or raises.
"""

import importlib as _importlib
import typing as _typing

import numpy as _np

from pyocl import _exports, _public_names  # noqa: F401  (the first sets public paths)
from pyocl._old_names import load_array as _load_pickle  # noqa: F401
from pyocl.array import _methods, _namespace, _operators  # noqa: F401
from pyocl.array._base import inspection as _inspection
from pyocl.array._base.array import Array
from pyocl.array._base.checks import ON_THE_HOST as _ON_THE_HOST
from pyocl.array._base.flags import ArrayFlags as _ArrayFlags
from pyocl.array._base.inspection import __array_namespace_info__
from pyocl.array._math import data_types as _data_types
from pyocl.array._namespace import *  # noqa: F403
from pyocl.array._sorting import sets as _sets

__array_api_version__ = _operators.API_VERSIONS[-1]
ndarray = Array
__all__ = ["Array", "__array_namespace_info__", "ndarray"]
__all__ += [name for name in vars(_namespace) if name[0] != "_"]

_public_names.set_module(
    "pyocl.types",
    *(_ArrayFlags, _data_types.FloatInfo, _inspection.NamespaceInfo),
    *(_sets.UniqueAllResult, _sets.UniqueCountsResult, _sets.UniqueInverseResult),
)
_public_names.publish(__name__)
__all__ += ["emath", "fft", "linalg", "random", "special"]  # after `publish`, which would load them

if _typing.TYPE_CHECKING:
    from pyocl.array import (
        emath as emath,
        fft as fft,
        linalg as linalg,
        random as random,
        special as special,
    )
else:

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

    def __getattr__(name: str) -> object:
        if name in _operators.EXTENSIONS:
            return _importlib.import_module(f"{__name__}.{name}")
        hint = ""
        if name == "to_device":
            hint = ": that is PyOpenCL's name; use asarray(host), with queue= for another queue"
        elif not name.startswith("_") and name in dir(_np):
            hint = f": it is left out; use np.{name}, and for that {_ON_THE_HOST}"
        raise AttributeError(f"module 'pyocl.array' has no attribute {name!r}{hint}")

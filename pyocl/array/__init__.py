"""Arrays in device memory: the array API standard's namespace, with NumPy's habits.

An operation agrees with NumPy or raises.
"""

import sys as _sys
import typing as _typing

import numpy as _np
from numpy import dtypes as dtypes, exceptions as exceptions, typing as typing

from pyocl import _exports, _imports, _public_names  # noqa: F401  (the first sets public paths)
from pyocl._old_names import load_array as _load_pickle  # noqa: F401
from pyocl.array import _left_out, _methods, _namespace, _operators  # noqa: F401
from pyocl.array._base import inspection as _inspection
from pyocl.array._base.array import Array
from pyocl.array._base.checks import ON_THE_HOST as _ON_THE_HOST
from pyocl.array._base.flags import ArrayFlags as _ArrayFlags
from pyocl.array._base.inspection import __array_namespace_info__
from pyocl.array._indexing import flat as _flat
from pyocl.array._math import data_types as _data_types, ufuncs as _ufuncs
from pyocl.array._namespace import *  # noqa: F403
from pyocl.array._sorting import sets as _sets
from pyocl.array._utilities import files as _files

__array_api_version__ = _operators.API_VERSIONS[-1]
__version__ = _np.__version__  # programs test it to learn how NumPy behaves
ndarray = Array
__all__ = ["Array", "__array_namespace_info__", "dtypes", "exceptions", "ndarray", "typing"]
__all__ += [name for name in vars(_namespace) if name[0] != "_"]

_public_names.set_module(
    "pyocl.types",
    *(_ArrayFlags, _files.NpzFile, _data_types.FloatInfo, _inspection.NamespaceInfo),
    *(_sets.UniqueAllResult, _sets.UniqueCountsResult, _sets.UniqueInverseResult),
)
_public_names.publish(__name__)
flatiter, ufunc = _flat.FlatIterator, _ufuncs.Ufunc
__all__ += ["flatiter", "ufunc"]
# After `publish`, which would load them.
__all__ += ["emath", "fft", "lib", "linalg", "polynomial", "random", "special", "testing"]
# So that `from pyocl.array.exceptions import AxisError` works.
_sys.modules.update({f"{__name__}.{n}": globals()[n] for n in ("dtypes", "exceptions", "typing")})

if _typing.TYPE_CHECKING:
    from pyocl.array import (
        emath as emath,
        fft as fft,
        lib as lib,
        linalg as linalg,
        polynomial as polynomial,
        random as random,
        special as special,
        testing as testing,
    )
else:

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

    def __getattr__(name: str) -> object:
        if name in _operators.EXTENSIONS:
            return _imports.load(f"{__name__}.{name}")
        hint = ""
        if name == "to_device":
            hint = ": that is PyOpenCL's name; use asarray(host), with queue= for another queue"
        elif reason := _left_out.reason_for(name):
            hint = f": {reason}. For np.{name}, {_ON_THE_HOST}"
        elif not name.startswith("_") and name in dir(_np):  # a newer NumPy's
            hint = f": it is left out; use np.{name}, and for that {_ON_THE_HOST}"
        raise AttributeError(f"module 'pyocl.array' has no attribute {name!r}{hint}")

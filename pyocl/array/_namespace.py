"""Every function, dtype and constant of `pyocl.array`. Each module's ``__all__`` says which."""

# ruff: noqa: F403

import inspect as _inspect
import typing as _typing

from numpy import bool as bool
from numpy import bool_ as bool_
from numpy import complex64 as complex64
from numpy import complex128 as complex128
from numpy import complexfloating as complexfloating
from numpy import dtype as dtype
from numpy import e as e
from numpy import float16 as float16
from numpy import float32 as float32
from numpy import float64 as float64
from numpy import floating as floating
from numpy import inexact as inexact
from numpy import inf as inf
from numpy import int8 as int8
from numpy import int16 as int16
from numpy import int32 as int32
from numpy import int64 as int64
from numpy import integer as integer
from numpy import intp as intp
from numpy import issubdtype as issubdtype
from numpy import nan as nan
from numpy import newaxis as newaxis
from numpy import number as number
from numpy import pi as pi
from numpy import promote_types as promote_types
from numpy import signedinteger as signedinteger
from numpy import uint8 as uint8
from numpy import uint16 as uint16
from numpy import uint32 as uint32
from numpy import uint64 as uint64
from numpy import unsignedinteger as unsignedinteger

from pyocl._core.queues.profile_names import profiled_as as _profiled_as
from pyocl.array._base.inspection import *
from pyocl.array._creation.basic import *
from pyocl.array._creation.conversion import *
from pyocl.array._creation.grids import *
from pyocl.array._creation.matrices import *
from pyocl.array._creation.pinned import *
from pyocl.array._creation.ranges import *
from pyocl.array._custom.compaction import *
from pyocl.array._custom.elementwise import *
from pyocl.array._custom.fuse import *
from pyocl.array._custom.reduction import *
from pyocl.array._custom.scan import *
from pyocl.array._indexing.compaction import *
from pyocl.array._indexing.inserting import *
from pyocl.array._indexing.take import *
from pyocl.array._manipulation.joining import *
from pyocl.array._manipulation.padding import *
from pyocl.array._manipulation.shapes import *
from pyocl.array._math.composite import *
from pyocl.array._math.cumulative import *
from pyocl.array._math.data_types import *
from pyocl.array._math.differences import *
from pyocl.array._math.functions import *
from pyocl.array._math.interpolation import *
from pyocl.array._math.products import *
from pyocl.array._sorting.sets import *
from pyocl.array._sorting.sorting import *
from pyocl.array._statistics.histograms import *
from pyocl.array._statistics.moments import *
from pyocl.array._statistics.reductions import *


def _name_for_profiles(names: dict[str, _typing.Any]) -> None:
    """Wrap pyocl's plain functions. A ufunc names its kernels itself."""
    wrappers: dict[object, object] = {}
    for name, each in names.items():
        if _inspect.isfunction(each) and name[0] != "_" and each.__module__.startswith("pyocl."):
            # An alias, such as `concatenate`, stays the same object.
            names[name] = wrappers.setdefault(each, _profiled_as(each.__name__)(each))


_name_for_profiles(globals())

"""Arrays in device memory: the array API standard's namespace, with NumPy's habits.

An operation agrees with NumPy or raises.
"""

from pyocl.array import (
    _compaction,
    _creation,
    _cumulative,
    _pinned,
    _sets,
    _sorting,
    _user_scan,
    random,
)
from pyocl.array._array import Array
from pyocl.array._compaction import *  # noqa: F403
from pyocl.array._creation import *  # noqa: F403
from pyocl.array._cumulative import *  # noqa: F403
from pyocl.array._pinned import *  # noqa: F403
from pyocl.array._sets import *  # noqa: F403
from pyocl.array._sorting import *  # noqa: F403
from pyocl.array._user_scan import *  # noqa: F403

__all__ = ["Array", "random"]
__all__ += _creation.__all__
__all__ += _pinned.__all__
__all__ += _cumulative.__all__
__all__ += _compaction.__all__
__all__ += _user_scan.__all__
__all__ += _sets.__all__
__all__ += _sorting.__all__

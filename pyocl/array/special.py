"""Special functions of real numbers on the device, as in ``scipy.special``."""

from pyocl import _public_names
from pyocl.array._namespace import _name_for_profiles
from pyocl.array._special.functions import *  # noqa: F403
from pyocl.array._special.softmax import *  # noqa: F403

_name_for_profiles(globals())
__all__ = [name for name in globals() if name[0] != "_"]
_public_names.publish(__name__)

"""Functions whose result is complex if any argument is outside the real domain, as ``np.emath``.

Each waits for the device, to learn which dtype its result has.
"""

from pyocl import _public_names
from pyocl.array._namespace import _name_for_profiles
from pyocl.array._special.complex_domain import *  # noqa: F403

_name_for_profiles(globals())
__all__ = [name for name in globals() if name[0] != "_"]
_public_names.publish(__name__)

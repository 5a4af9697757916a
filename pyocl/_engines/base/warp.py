"""The host's side of ``warp.cl``."""

from __future__ import annotations

from pyocl._engines.base.source import read_beside
from pyocl._runtime.traits import Traits


def warp_source(traits: Traits) -> str:
    """Return text that defines ``WARP_`` and its functions, or nothing if the device has none."""
    return read_beside(__file__, "warp.cl") if traits.has_warps else ""

"""How much work the engines give to one load, one work-item and one core."""

from __future__ import annotations

from pyocl._runtime import Traits

# The widest load of a GPU thread, and a cache line of a CPU.
GPU_PACK_BYTES = 16
CPU_PACK_BYTES = 64
MAX_LANES = 16
# Less work than this does not pay for waking another core.
CPU_MIN_CHUNK = 1 << 14
# Several chunks per core even out cores that are busy with something else.
CPU_CHUNKS_PER_UNIT = 16


def magic_divisor(divisor: int) -> tuple[int, int]:
    """Return the factor and shift that divide 31-bit numbers (Granlund and Montgomery, 1994)."""
    shift = (divisor - 1).bit_length()
    return (((1 << shift) - divisor) << 32) // divisor + 1, shift


def cuts_loops_in(code: str, traits: Traits) -> bool:
    """Whether an element's own loops could take a reduction or a scan past a driver's limit."""
    return traits.is_cpu and not runs_long_loops(traits) and ("while (" in code or "for (" in code)


def runs_long_loops(traits: Traits) -> bool:
    """A CPU driver that limits loops is built on a GPU's, and wants short work-items too."""
    return traits.is_cpu and traits.max_loop_steps > 1 << 32

"""How a work-group shares out the lines of a pass, and which lengths it can hold."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

from pyocl._runtime import Traits

PRIMES = (2, 3, 5, 7, 11, 13)
MAX_RADIX = 16
# What a work-item holds in registers: by choice, and at most.
ITEM_BYTES, MAX_ITEM_BYTES = 128, 256
# What the lines that lie side by side in memory should span: a cache line, and at least a sector.
ACROSS_BYTES, MIN_ACROSS_BYTES = 128, 32
# Small groups leave a compute unit others to run while one waits at a barrier.
GROUP_ITEMS = 128
# In single precision, arithmetic takes as long as memory. So a group should leave few work-items
# of its last warp idle, and one with this few values takes twice as many, to share their roots.
WARP, MOST_IDLE, FEW_VALUES = 32, 1 / 8, 10
# Even a short line needs several work-items, for their loads to be neighbours.
SHORT_LINE_ITEMS = 4
# Some drivers keep a little local memory for themselves.
RESERVED_BYTES = 64
# Local memory has a gap after each of the first step's butterflies, if they are even and this long.
SHORTEST_RUN = 8


class Limits(NamedTuple):
    """What a work-group has, for complex numbers of ``itemsize`` bytes."""

    items: int
    local_bytes: int
    itemsize: int

    @classmethod
    def of(cls, traits: Traits, itemsize: int) -> Limits:
        return cls(traits.wide_group_size, traits.local_bytes, itemsize)

    def lines(self, size: int, few_registers: bool = False) -> int:
        """Return how many lines of ``size`` fit. One butterfly always does."""
        held = MAX_RADIX if few_registers else MAX_ITEM_BYTES // self.itemsize
        in_registers = self.items * held // size
        in_local = 2 * (self.local_bytes - RESERVED_BYTES) // (_pitch(size) * self.itemsize)
        return max(min(in_registers, in_local), size <= MAX_RADIX)


class Tile(NamedTuple):
    """A work-group takes ``lines`` lines, each with ``items`` work-items."""

    radices: tuple[int, ...]
    items: int
    lines: int
    pitch: int
    """From one line to the next in local memory."""
    parts: int
    """1 if whole values pass through local memory, and 2 if their parts take turns."""


def _pitch(size: int) -> int:
    """Leave room for gaps. An odd number starts neighbouring lines in different banks."""
    return (size + size // SHORTEST_RUN) | 1


def prime_factors(n: int) -> list[int]:
    """Return them in rising order."""
    factors, divisor = [], 2
    while divisor * divisor <= n:
        if n % divisor:
            divisor += 1
        else:
            factors.append(divisor)
            n //= divisor
    return [*factors, n] if n > 1 else factors


def is_smooth(n: int) -> bool:
    """Whether there are butterflies for all its factors."""
    return pow(math.prod(PRIMES), n.bit_length(), n) == 0


def convolution_size(length: int) -> int:
    """Return a quick size for Bluestein's method. Few are in use, so lengths share programs."""
    least = 2 * length - 1
    return min(odd << ((least - 1) // odd).bit_length() for odd in (1, 3, 5))


def size_of(length: int) -> int:
    """Return how many values a group holds for each line."""
    return length if is_smooth(length) else convolution_size(length)


@functools.lru_cache(1024)
def radices_of(size: int, largest: int) -> tuple[int, ...]:
    """Return the fewest and most equal, in falling order. Only a prime exceeds ``largest``."""
    choices = [
        r for r in range(2, MAX_RADIX + 1) if size % r == 0 and (r <= largest or r in PRIMES)
    ]
    ways = (tuple(sorted((r, *radices_of(size // r, largest)), reverse=True)) for r in choices)
    return min(ways, key=lambda way: (len(way), way), default=())


def held_by_item(radices: tuple[int, ...], items: int) -> list[int]:
    """Return how many values a work-item has in each step."""
    return [radix * -(-math.prod(radices) // (radix * items)) for radix in radices]


@functools.lru_cache(1024)
def tile_for(length: int, is_across: bool, limits: Limits) -> Tile:
    """Share out lines, which lie across if neighbours in memory belong to different ones."""
    size, itemsize = size_of(length), limits.itemsize
    fewest = 1 if is_across else SHORT_LINE_ITEMS
    radices, pitch = radices_of(size, min(MAX_RADIX, size // fewest)) or (1,), _pitch(size)
    room = max(1, min(limits.lines(size), limits.items))
    lines = ACROSS_BYTES // itemsize if is_across else 1
    if lines > limits.lines(size, few_registers=True):
        lines = max(1, lines // 2)  # half a cache line costs less than twice the registers
    lines = min(lines, 1 << (room.bit_length() - 1))
    most = limits.items // lines

    def cost(items: int) -> tuple[int, int]:
        held = held_by_item(radices, items)
        return items * sum(held) * max(*held, ITEM_BYTES // itemsize), items

    counts = {-(-size // (radix * turns)) for radix in radices for turns in range(1, MAX_RADIX)}
    fewest = min(fewest, size // radices[0])
    items = min({min(max(count, fewest), most) for count in counts}, key=cost)
    saves_arithmetic = itemsize == 8 and not is_across
    if saves_arithmetic and items >= 2 * WARP and max(held_by_item(radices, items)) <= FEW_VALUES:
        items = -(-items // 2)
    while 2 * lines <= room and 2 * lines * items <= min(GROUP_ITEMS, limits.items):
        lines *= 2
    whole_lines = (limits.local_bytes - RESERVED_BYTES) // (pitch * itemsize)
    if saves_arithmetic:
        more = range(lines, min(whole_lines, limits.items // items) + 1)
        lines = next((n for n in more if -n * items % WARP <= MOST_IDLE * n * items), lines)
    return Tile(radices, items, lines, pitch, 1 if lines <= whole_lines else 2)


@functools.lru_cache(1024)
def pass_lengths(n: int, is_across: bool, limits: Limits) -> tuple[int, ...]:
    """Return a factor of ``n`` for each pass, or none if it has a prime too large for a group."""
    lines = MIN_ACROSS_BYTES // limits.itemsize
    if n == 1 or limits.lines(size_of(n)) >= (lines if is_across else 1):
        return (n,)
    primes = prime_factors(n)
    if not limits.lines(size_of(primes[-1])):
        return ()
    # Many registers gain no more here than one more pass costs, and take twice as long to build.
    for count in range(2, len(primes)):
        lengths = [1] * count
        for prime in reversed(primes):
            lengths[min(range(count), key=lambda i: size_of(lengths[i] * prime))] *= prime
        if all(
            limits.lines(size_of(each), True) >= 2 * lines or each in (1, *primes)
            for each in lengths
        ):
            return tuple(sorted((each for each in lengths if each > 1), reverse=True))
    return tuple(reversed(primes))

"""How a stack of small matrices is shared among work-items, and which stacks are worth it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyocl._engines.base import KernelSpec, Shape, View, within_limits
from pyocl._engines.elementwise import reshaped
from pyocl._runtime import Traits

MAX_SIDE = 32
# Barriers cost least in the smallest group that still fills a GPU.
GROUP_SIZE = 64
# A program is built for each shape, which a few matrices would not repay.
MIN_COUNT = 32
MIN_COUNT_BESIDE_LAPACK = 1000
MAX_SWEEPS = 30
CONSTANTS = ("T", "REAL", "IS_COMPLEX", "IS_DOUBLE", "M", "N", "K", "PITCH", "TEAM", "MAX_SWEEPS")


class TeamKernel:
    """A kernel of a file that includes ``team.cl``, built for each dtype and shape of matrix."""

    def __init__(self, file: str, name: str, cpu_side: int, sweeps: int = 1) -> None:
        """``cpu_side`` is the longest at which it beats a CPU's LAPACK."""
        self._name, self._cpu_side, self._sweeps = name, cpu_side, sweeps
        self._spec = KernelSpec(__file__, file, constants=CONSTANTS, main=name, only=name)

    def suits(self, a: View, k: int = 0, dtype: np.dtype[Any] | None = None) -> bool:
        """Whether to use it for a stack, in ``dtype``, with a second matrix of ``k`` columns."""
        *stack, m, n = a.shape
        traits, side = a.stream.traits, max(m, n, k)
        if traits.uses_host_libraries:
            least, longest = MIN_COUNT_BESIDE_LAPACK, self._cpu_side
        else:
            least, longest = MIN_COUNT, MAX_SIDE
        if math.prod(stack) < least or not m or not n or side > longest:
            return False
        team = _team_size(traits, side)
        # A bound on the steps of all of a work-item's loops.
        steps = 5 * self._sweeps * (side + 1) ** 3 // team
        # The SVD transposes a wide matrix.
        nbytes = _team_bytes(a.dtype if dtype is None else dtype, max(m, n), n, k)
        fits = nbytes <= traits.local_bytes
        return fits and team <= traits.group_size and steps <= traits.max_loop_steps

    def __call__(self, a: View, k: int, *others: object) -> None:
        """Enqueue it. The other arguments follow the stack ``a``."""
        *stack, m, n = a.shape
        count, real = math.prod(stack), np.finfo(a.dtype).dtype

        def enqueue(traits: Traits) -> None:
            team = _team_size(traits, max(m, n, k))
            fitting = traits.local_bytes // _team_bytes(a.dtype, m, n, k)
            teams = min(min(GROUP_SIZE, traits.group_size) // team, fitting)
            teams = 1 << (max(teams, 1).bit_length() - 1)
            kernels = self._spec.on(
                a.stream,
                team * teams,
                T=a.dtype,
                REAL=real,
                IS_COMPLEX=a.dtype != real,
                IS_DOUBLE=real.itemsize == 8,
                M=m,
                N=n,
                K=k,
                PITCH=m if team == 1 else m | 1,  # so that a row lies in different banks
                TEAM=team,
                MAX_SWEEPS=MAX_SWEEPS,
            )
            kernels[self._name](count, *strided(a), *others, items=count * team)

        within_limits(a.stream, enqueue)


def strided(view: View) -> tuple[object, ...]:
    """Return the arguments for a ``STACK``. Only axes that cannot be merged cause a copy."""
    flat = reshaped(view, (math.prod(view.shape[:-2]), *view.shape[-2:])) if view.size else None
    return (flat, *flat.strides) if flat else (view, 0, 0, 0)


def for_each(a: View, shape: Shape, dtype: np.dtype[Any] | None = None) -> View:
    """Allocate elements in ``shape`` for each matrix of a stack."""
    return View.empty(a.stream, a.dtype if dtype is None else dtype, (*a.shape[:-2], *shape))


def _team_size(traits: Traits, side: int) -> int:
    return 1 if traits.is_cpu else 1 << (side - 1).bit_length()


def _team_bytes(dtype: np.dtype[Any], m: int, n: int, k: int) -> int:
    """The two matrices, and a bound on the few numbers that go with each row or column."""
    return ((m | 1) * (n + max(k, 1)) + 8 * max(m, n, k)) * dtype.itemsize

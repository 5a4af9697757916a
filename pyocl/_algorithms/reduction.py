"""The reduction engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyocl._algorithms.traversal import Parameter, Traversal, pack_type
from pyocl._dtypes import c_name

# Few enough to be resident on a GPU all at once, so that no last wave runs on a half-empty device.
GPU_GROUPS_PER_UNIT = 4


class Total(NamedTuple):
    """A field of the running result."""

    name: str
    dtype: np.dtype[Any]
    neutral: str = "0"


class Reduction(Traversal):
    """Folds the elements into a few totals, and finishes with them on the device.

    ``body`` adds an element to the fields of ``total``, and may update arrays in the same pass.
    ``combine`` merges ``other`` into ``total``, in no particular order; by default it adds each
    field. ``finish`` runs once, also when no element was visited, and stores what it makes of
    ``total`` through the pointer parameters.

    The caller has checked that the operands match the parameters, and that no array written
    partly overlaps another.
    """

    kernel_file = "reduction.cl"

    def __init__(
        self,
        parameters: Sequence[Parameter],
        totals: Sequence[Total],
        body: str,
        *,
        finish: str,
        combine: str | None = None,
        vector_body: bool = False,
        skip_if: str = "0",
        preamble: str = "",
    ) -> None:
        super().__init__(
            parameters, body, vector_body=vector_body, skip_if=skip_if, preamble=preamble
        )
        self.totals = tuple(totals)
        self._finish = finish
        self._combine = combine or " ".join(f"total.{t.name} += other.{t.name};" for t in totals)
        # An upper bound, whatever padding the device's compiler adds.
        self._partial_bytes = len(totals) * max(total.dtype.itemsize for total in totals)

    def __call__(self, *operands: Any) -> None:
        """Enqueue the work."""
        self.bind(*operands)()

    def bind(self, *operands: Any) -> Callable[[], None]:
        """Return a function that enqueues the work without allocating."""
        plan = self._plan(operands)
        traits, lock = plan.stream.traits, plan.stream.scratch_lock
        size, groups = traits.group_size, plan.useful_groups
        if not traits.is_cpu:
            groups = min(groups, traits.compute_units * GPU_GROUPS_PER_UNIT)
        partials = plan.stream.scratch(groups * self._partial_bytes)
        reduce, finish = plan.kernels["reduce"], plan.kernels["finish"]
        reduce_values = (groups * size, size, partials.address, *plan.values)
        finish_values = (size, size, partials.address, groups, *plan.pointer_values)

        def enqueue(_keep_alive: object = (operands, partials)) -> None:
            with lock:
                reduce(*reduce_values)
                if groups > 1:
                    finish(*finish_values)

        return enqueue

    def _defines(self, lanes: int) -> dict[str, object]:
        totals = " ".join(
            f"X({c_name(dtype)}, {pack_type(dtype, lanes)}, {name}, {neutral})"
            for name, dtype, neutral in self.totals
        )
        return {
            "TOTALS(X)": totals,
            "COMBINE": self._combine,
            "FINISH": self._finish,
        }

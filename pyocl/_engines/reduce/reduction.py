"""The reduction engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyocl._dtypes import DType, c_name
from pyocl._engines.elementwise.traversal import Parameter, Plan, Traversal, pack_type
from pyocl._runtime.pool import Block
from pyocl._runtime.traits import Traits

# Few enough to be resident on a GPU all at once, so that no last wave runs on a half-empty device.
GPU_GROUPS_PER_UNIT = 4


def struct_dtype(fields: Sequence[tuple[Any, ...]]) -> DType:
    """Lay out NumPy fields as OpenCL C does, which aligns a complex number to its whole size."""
    formats = [np.dtype((field[1], field[2:] and field[2])) for field in fields]
    offsets, end = [], 0
    for each in formats:
        offsets.append(end + -end % each.base.itemsize)
        end = offsets[-1] + each.itemsize
    size = end + -end % max(each.base.itemsize for each in formats)
    names = [field[0] for field in fields]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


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

    kernel_file = "../reduce/reduction.cl"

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
        self.is_plain_sum = not combine
        """Whether partial totals merge by adding each field, which needs no kernel."""
        self._combine = combine or " ".join(f"total.{t.name} += other.{t.name};" for t in totals)
        self.totals_nbytes = struct_dtype([total[:2] for total in totals]).itemsize

    def __call__(self, *operands: Any) -> None:
        """Enqueue the work."""
        self.bind(*operands)()

    def bind(self, *operands: Any) -> Callable[[], None]:
        """Return a function that enqueues the work without allocating, for one thread at a time."""
        return self._bind(self._plan(operands), operands, 0)

    def bind_shared(
        self, outbox: Block, inbox: Block, shares: int, *operands: Any
    ) -> tuple[Callable[[], None], Callable[[], None]]:
        """Return the two halves of a reduction over several devices, each with its own operands.

        The first leaves this device's totals, ``totals_nbytes`` of them, in ``outbox``. The caller
        gathers those of all ``shares`` devices in ``inbox``. The second combines them and finishes.
        """
        plan = self._plan(operands)
        size, finish = plan.stream.traits.group_size, plan.kernels["finish"]

        def conclude(_keep_alive: object = operands) -> None:
            finish(size, size, inbox.address, 0, shares, *plan.pointer_values)

        return self._bind(plan, (operands, outbox), outbox.address), conclude

    def _bind(self, plan: Plan, keep_alive: object, outbox: int) -> Callable[[], None]:
        stream = plan.stream
        traits = stream.traits
        size, groups = traits.group_size, plan.useful_groups
        if not traits.is_cpu:
            groups = min(groups, traits.compute_units * GPU_GROUPS_PER_UNIT)
        partials = stream.allocate(groups * self.totals_nbytes)
        ended = stream.counter() if traits.device_fence else partials
        needs_finish = groups > 1 and not traits.device_fence
        places = (partials.address, outbox)
        reduce = plan.kernels["reduce"].bind(
            groups * size, size, *places, ended.address, *plan.values
        )
        finish = plan.kernels["finish"]
        finish_values = (size, size, *places, groups, *plan.pointer_values)

        def enqueue(_keep_alive: object = (keep_alive, partials, ended)) -> None:
            reduce()
            if needs_finish:
                finish(*finish_values)

        return enqueue

    def _source(self, traits: Traits, rank: int, *, tiled: bool = True) -> str:
        fence = f"#define DEVICE_FENCE {traits.device_fence}\n" if traits.device_fence else ""
        return fence + super()._source(traits, rank, tiled=tiled)

    def _summary(self) -> str:
        sums = "sum " + ", ".join(total.name for total in self.totals)
        return super()._summary() if self._stored else sums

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

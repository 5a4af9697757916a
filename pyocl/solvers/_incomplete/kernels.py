"""The kernels of an incomplete factorisation, and how long their loops may be."""

from __future__ import annotations

from pyocl._engines.base import Kernels, KernelSpec, View
from pyocl._runtime import Stream
from pyocl.array._base import view_of
from pyocl.errors import UnsupportedError
from pyocl.solvers._base import preamble
from pyocl.sparse._formats import Rows

# Rows per work-item on a CPU, where they are independent: enough to pay for starting it.
CPU_RUN = 1024
INCOMPLETE = KernelSpec(
    __file__,
    "incomplete.cl",
    constants=("dtype",),
    generate=lambda traits, dtype: preamble(dtype),
    main="substitute",
    role="ILU",
    on_demand=("count", "factor", "substitute"),
)


def kernels_for(a: Rows) -> Kernels:
    return INCOMPLETE.on(stream_of(a), name="apply", dtype=a.data.dtype)


def stream_of(a: Rows) -> Stream:
    return view_of(a.indptr).stream


def pattern_views(a: Rows) -> tuple[View, View]:
    return view_of(a.indptr), view_of(a.indices)


def longest_row(a: Rows) -> int:
    return int((a.indptr[1:] - a.indptr[:-1]).max())


def most_rows(function: str, stream: Stream, longest: int, steps: int) -> int:
    """Return how many rows one work-item may take in a launch, at ``steps`` loop steps each."""
    if steps > stream.traits.max_loop_steps:
        raise UnsupportedError(
            f"{function}: {stream.queue.device.name} cuts long loops short, and so cannot factor "
            f"a row of {longest:,} entries; use less fill, or another device"
        )
    return stream.traits.max_loop_steps // steps


def row_runs(function: str, a: Rows, longest: int) -> tuple[int, int]:
    """Return the rows for each work-item, and the work-items, to search for each entry twice."""
    stream, steps = stream_of(a), 2 * (longest + 4) * (longest.bit_length() + 1)
    run = min(most_rows(function, stream, longest, steps), CPU_RUN if stream.traits.is_cpu else 1)
    return run, -(-a.shape[0] // run)

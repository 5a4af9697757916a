"""What a benchmark is written with.

A benchmark is a module beside this package with a function ``run(report)``::

    compare(report, "sum", lambda lib, x: lib.sum(x), host, rtol=1e-10, nbytes=host.nbytes)

or, where the contenders share no interface::

    seconds = measure({"pyocl": ours, "NumPy": theirs})
    report.row("dot", seconds, against="NumPy", correct=close(got, expected))

A row whose name is in ``targets.py`` is held to that target.
"""

from .bandwidth import copying
from .comparison import close, compare
from .data import describe, square_side, uniform, whole_numbers
from .peers import NUMPY, Library, cupy_for, ours, peer, pyopencl_library, pyopencl_queue, rival
from .processes import fresh_caches
from .report import Report, Unavailable, format_seconds, require
from .timing import BLAS_SPIN_SECONDS, Contender, batch, measure, race

__all__ = [
    "BLAS_SPIN_SECONDS",
    "NUMPY",
    "Contender",
    "Library",
    "Report",
    "Unavailable",
    "batch",
    "close",
    "compare",
    "copying",
    "cupy_for",
    "describe",
    "format_seconds",
    "fresh_caches",
    "measure",
    "ours",
    "peer",
    "pyopencl_library",
    "pyopencl_queue",
    "race",
    "require",
    "rival",
    "square_side",
    "uniform",
    "whole_numbers",
]

"""NumPy's functions on large input, beside CuPy or NumPy, and then the slowest of them.

``python -m benchmarks.functions WORD ...`` times the calls whose text or section has such a word.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import math
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from . import calls
from .harness import NUMPY, Contender, Library, Report, ours, race, require, rival

AT_MOST = 2.0
SLOWEST = 15
INPUTS: dict[str, Callable[[np.random.Generator, int], Any]] = {
    "v": lambda rng, n: rng.standard_normal(n),
    "w": lambda rng, n: rng.random(n) + 0.5,  # positive
    "x": lambda rng, n: rng.random(n),  # from 0 to 1
    "f": lambda rng, n: rng.standard_normal(n, np.float32),
    "n": lambda rng, n: np.where(rng.random(n) < 0.1, np.nan, rng.random(n)),
    "z": lambda rng, n: rng.standard_normal(2 * n).view(complex),
    "M": lambda rng, n: rng.standard_normal(n).reshape(math.isqrt(n), -1),  # square
    "R": lambda rng, n: rng.standard_normal(n).reshape(16, -1),  # a few long rows
    "C": lambda rng, n: rng.standard_normal(n).reshape(-1, 4),  # a few long columns
    "u": lambda rng, n: rng.standard_normal(9),
    "t": lambda rng, n: np.sort(rng.random(1000)),  # rising, from 0 to 1
    "i": lambda rng, n: rng.integers(0, n, n),  # indices into v
    "j": lambda rng, n: rng.integers(0, 1000, n),  # indices into t, which collide
    "c": lambda rng, n: rng.integers(0, 256, n, np.uint8),
    "p": lambda rng, n: rng.random(n) < 0.5,
}


@functools.cache
def host(name: str, size: int) -> Any:
    return INPUTS[name](np.random.default_rng(ord(name)), size)


@functools.cache
def master(library: Library, name: str, size: int) -> Any:
    return library.put(host(name, size))


def every_call() -> Iterator[tuple[str, str, Any]]:
    """Each call's section, its text, and the call."""
    for section in pkgutil.iter_modules(calls.__path__):
        for call in importlib.import_module(f"{calls.__name__}.{section.name}").CALLS:
            text = " ".join(inspect.getsource(call).partition(":")[2].split())
            yield section.name, re.sub(r"\bm\.|,$", "", text), call


def prepared(library: Library, call: Any, size: int) -> tuple[Contender, list[Any]]:
    """Return a contender on inputs of its own, and the results of one call."""
    names = list(inspect.signature(call).parameters)[1:]
    inputs = [master(library, name, size).copy() for name in names]
    contender = Contender(functools.partial(call, library.module, *inputs), library.wait)
    result = contender.call()
    results = (
        inputs if result is None else result if isinstance(result, (tuple, list)) else [result]
    )
    return contender, list(results)


def agree(library: Library, mine: Any, theirs: Any, by_shape: bool) -> bool:
    """Compared in the other library, which on a GPU is far quicker than the host."""
    if np.shape(mine) != np.shape(theirs) or by_shape:
        return bool(np.shape(mine) == np.shape(theirs))
    m = library.module
    mine, theirs = m.asarray(np.asarray(mine)), m.asarray(theirs)
    if theirs.dtype.kind not in "fc":
        return bool(m.array_equal(mine, theirs))
    tolerance = math.sqrt(np.finfo(theirs.dtype).eps)
    return bool(m.allclose(mine, theirs, tolerance, tolerance, equal_nan=True))


def time_call(report: Report, text: str, call: Any, size: int) -> None:
    other = rival()
    try:
        theirs, expected = prepared(other, call, size)
    except (AttributeError, NotImplementedError, TypeError, ValueError):  # CuPy lacks it
        other, size = NUMPY, min(size, 1 << 22)
        theirs, expected = prepared(other, call, size)
    mine, results = prepared(ours(), call, size)
    pairs = zip(results, expected, strict=True)
    correct = all(agree(other, *pair, "random" in text) for pair in pairs)
    del results, expected, pairs
    seconds = race({"pyocl": mine, other.name: theirs}, rounds=3)
    report.row(text, seconds, correct=correct, against=other.name, at_most=AT_MOST)


def run(report: Report, words: Sequence[str] = ()) -> None:
    require()
    for section, text, call in every_call():
        if not words or set(words) & {section, *re.findall(r"\w+", text)}:
            try:
                time_call(report, text, call, 1 << (22 if report.is_cpu else 24))
            except Exception as error:
                report.fail(text, repr(error))
    host.cache_clear()
    master.cache_clear()
    print("\nThe slowest:")
    ratios = [(1 / row.speed, row.name, row.peer) for row in report.rows if row.speed]
    for ratio, name, peer in sorted(ratios, reverse=True)[:SLOWEST]:
        print(f"{ratio:7.2f}x {peer}'s time  {name}")


if __name__ == "__main__":
    alone = Report("functions")
    run(alone, sys.argv[1:])
    sys.exit(not (alone.rows and alone.all_correct))

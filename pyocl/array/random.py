"""Random arrays, made on the device. A seed gives the same bits on every device."""

from __future__ import annotations

import copy
import numbers
import operator
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyocl._core.queues import Queue, profiled_as
from pyocl._engines.base import View
from pyocl._engines.random import philox
from pyocl._runtime import Stream, stream_for
from pyocl.array import _namespace as xp
from pyocl.array._base.array import Array, array_of, stream_among, view_of
from pyocl.array._base.checks import array_shape, element_dtype
from pyocl.array._base.operands import delivered, real_number, writable
from pyocl.array._base.placement import Place, element_or_default, stream_at
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["Generator", "default_rng"]

_Size = int | Sequence[int] | None
if TYPE_CHECKING:  # NumPy loads its own random module on first use, which is slow
    _Seed = int | Sequence[int] | np.random.SeedSequence | None
_Numbers = float | Array | ArrayLike


def default_rng(
    seed: _Seed | Generator = None, *, device: Place = None, queue: Queue | None = None
) -> Generator:
    """Return a generator for ``seed``, or for fresh entropy.

    Its arrays are made on ``device`` or ``queue``, or else on the queue that is current then.
    """
    stream = None if device is None and queue is None else stream_at(device, queue)
    if isinstance(seed, Generator):
        if stream not in (None, seed._stream or stream_for(None)):
            raise InvalidValue("default_rng() cannot move a generator to a queue; pass a seed")
        return seed
    try:
        seeds = seed if isinstance(seed, np.random.SeedSequence) else np.random.SeedSequence(seed)
    except (TypeError, ValueError) as error:
        kind = InvalidValue if isinstance(error, ValueError) else ArgumentError
        raise kind(
            f"a seed is None, an integer from 0 up or a list of them, not {seed!r}"
        ) from None
    return Generator._of(seeds, stream)


class Generator:
    """A stream of random numbers, with some methods of NumPy's but other values.

    Threads may share one. No method waits, unless it has an array of parameters to check.
    """

    _seeds: np.random.SeedSequence
    _stream: Stream | None
    _key: int
    _counter: int
    _lock: threading.Lock

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise ArgumentError("make a Generator with pyocl.array.random.default_rng(seed)")

    @staticmethod
    def _of(seeds: np.random.SeedSequence, stream: Stream | None) -> Generator:
        self = object.__new__(Generator)
        self.__setstate__({"format": 1, "seeds": seeds, "counter": 0})
        self._stream = stream
        return self

    @profiled_as("random")
    def random(
        self, size: _Size = None, dtype: DTypeLike | None = None, out: Array | None = None
    ) -> Array:
        """Return values uniform in [0, 1)."""
        return self._standard("random()", self.uniform, size, dtype, out)

    @profiled_as("uniform")
    def uniform(
        self,
        low: _Numbers = 0.0,
        high: _Numbers = 1.0,
        size: _Size = None,
        dtype: DTypeLike | None = None,
    ) -> Array:
        """Return values uniform in [low, high). Either bound may be an array."""
        out = self._reals("uniform()", size, dtype, low, high)
        if _are_numbers(low, high):
            start = real_number("uniform()", "low", low, out.dtype)
            stop = real_number("uniform()", "high", high, out.dtype)
            if not 0 <= stop - start <= float(np.finfo(out.dtype).max):
                raise InvalidValue(f"uniform() needs a finite range upwards, not {start} to {stop}")
            limit = np.nextafter(out.dtype.type(stop), out.dtype.type(start))
            return self._filled(out, "uniform", start, stop - start, limit)
        unit = self._filled(out, "uniform", 0.0, 1.0, 1.0)
        first, last = (xp.asarray(each, unit.dtype, device=unit.device) for each in (low, high))
        width = last - first
        if not xp.all((width >= 0) & xp.isfinite(width)):
            raise InvalidValue("uniform() needs finite ranges, with no 'high' below its 'low'")
        return xp.minimum(first + width * unit, xp.nextafter(last, first))

    @profiled_as("standard_normal")
    def standard_normal(
        self, size: _Size = None, dtype: DTypeLike | None = None, out: Array | None = None
    ) -> Array:
        """Return normal values with mean 0 and standard deviation 1."""
        return self._standard("standard_normal()", self.normal, size, dtype, out)

    @profiled_as("normal")
    def normal(
        self,
        loc: _Numbers = 0.0,
        scale: _Numbers = 1.0,
        size: _Size = None,
        dtype: DTypeLike | None = None,
    ) -> Array:
        """Return normal values with mean ``loc`` and deviation ``scale``, which may be arrays."""
        out = self._reals("normal()", size, dtype, loc, scale)
        if _are_numbers(loc, scale):
            mean = real_number("normal()", "loc", loc, out.dtype)
            deviation = real_number("normal()", "scale", scale, out.dtype)
            if deviation < 0:
                raise InvalidValue(f"normal(): 'scale' must not be negative, but is {deviation}")
            return self._filled(out, "normal", mean, deviation)
        unit = self._filled(out, "normal", 0.0, 1.0)
        means, scales = (xp.asarray(each, unit.dtype, device=unit.device) for each in (loc, scale))
        if xp.any(scales < 0):
            raise InvalidValue("normal(): 'scale' has negative elements; pass abs(scale)")
        return means + scales * unit

    @profiled_as("integers")
    def integers(
        self,
        low: int,
        high: int | None = None,
        size: _Size = None,
        dtype: DTypeLike = np.int64,
        endpoint: bool = False,
    ) -> Array:
        """Return integers uniform in [low, high), or in [0, low); ``endpoint`` includes the end."""
        stream = self._stream or stream_for(None)
        element = element_dtype(dtype, stream)
        if element.kind not in "biu":
            raise ArgumentError(f"integers() cannot make {element}; use uniform(), or astype()")
        try:
            first, stop = map(operator.index, (0, low) if high is None else (low, high))
        except TypeError:
            raise ArgumentError(f"integers() takes integer bounds, not {low!r}, {high!r}") from None
        last = stop if endpoint else stop - 1
        least, most = (
            (0, 1) if element.kind == "b" else (np.iinfo(element).min, np.iinfo(element).max)
        )
        if not least <= first <= last <= most:
            raise InvalidValue(
                f"integers(): {first} to {last} inclusive is empty, or beyond {element}'s "
                f"{least} to {most}"
            )
        span, out = last - first + 1, View.empty(stream, element, _shape(size))
        return self._filled(out, "integers", first % 2**64, span % 2**64, 2**64 % span)

    @profiled_as("permutation")
    def permutation(self, x: int | Array | ArrayLike, axis: int = 0) -> Array:
        """Return a shuffled ``arange(x)``, or a copy of an array shuffled along ``axis``."""
        if isinstance(x, int | np.integer):
            return xp.argsort(self.integers(2**64, size=max(int(x), 0), dtype=np.uint64))
        queue = self._stream.queue if self._stream else None
        array = x if isinstance(x, Array) else xp.asarray(x, queue=queue)
        length = array.shape[np.lib.array_utils.normalize_axis_index(axis, array.ndim)]
        return xp.take(array, xp.asarray(self.permutation(length), device=array.device), axis=axis)

    @profiled_as("shuffle")
    def shuffle(self, x: Array, axis: int = 0) -> None:
        """Shuffle a device array in place along ``axis``."""
        if not isinstance(x, Array | np.ndarray):
            raise ArgumentError(
                f"shuffle() takes an array, not {type(x).__name__}; use permutation()"
            )
        x[...] = self.permutation(x, axis)

    def spawn(self, n_children: int) -> list[Generator]:
        """Return generators that are independent of this one and of each other."""
        with self._lock:
            return [Generator._of(seeds, self._stream) for seeds in self._seeds.spawn(n_children)]

    def __getstate__(self) -> dict[str, Any]:
        return {"format": 1, "seeds": self._seeds, "counter": self._counter}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] != 1:
            raise InvalidValue("this generator was pickled by a later pyocl; upgrade to load it")
        self._seeds, self._counter, self._stream = state["seeds"], state["counter"], None
        self._key = int(self._seeds.generate_state(1, np.uint64)[0])
        self._lock = threading.Lock()

    def __deepcopy__(self, memo: dict[int, Any]) -> Generator:
        duplicate = Generator._of(copy.deepcopy(self._seeds, memo), self._stream)
        duplicate._counter = self._counter
        return duplicate

    def __copy__(self) -> Generator:
        return self.__deepcopy__({})

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            raise _missing("a device Generator", name, np.random.Generator)

    def __repr__(self) -> str:
        return f"<pyocl Generator (Philox4x32-10) at counter {self._counter}>"

    def _standard(
        self,
        function: str,
        draw: Callable[..., Array],
        size: _Size,
        dtype: DTypeLike | None,
        out: Array | None,
    ) -> Array:
        """Draw with the parameters 0 and 1. An ``out`` gives the default size and dtype."""
        if out is not None:
            target = writable(function, "out", out)
            size = target.shape if size is None else size
            dtype = target.dtype if dtype is None else dtype
        return delivered(function, view_of(draw(0.0, 1.0, size, dtype)), out)

    def _reals(self, function: str, size: _Size, dtype: DTypeLike | None, *given: Any) -> View:
        """Allocate the result of a distribution with the parameters ``given``."""
        stream = self._stream or stream_among(*given) or stream_for(None)
        element = element_or_default(dtype, stream)
        if element.char not in "fd":
            raise ArgumentError(f"{function} makes float32 or float64, not {element}; use astype()")
        arrays = [each if isinstance(each, Array) else np.asarray(each) for each in given]
        for each, array in zip(given, arrays, strict=True):
            if array.dtype.kind not in "biuf" and not isinstance(each, numbers.Real):
                raise ArgumentError(f"{function} takes real parameters, not {array.dtype}")
        shapes, asked = [each.shape for each in arrays], _shape(size)
        try:
            shape = np.broadcast_shapes(asked, *shapes)
        except ValueError:
            shape = None
        if shape is None or (size is not None and shape != asked):
            raise InvalidValue(f"{function}: parameters of shapes {shapes} do not fit size {size}")
        return View.empty(stream, element, shape)

    def _filled(self, out: View, distribution: str, *parameters: float) -> Array:
        with self._lock:
            first = self._counter
            self._counter += philox.counters_for(out)
        philox.fill(out, distribution, self._key, first, *parameters)
        return array_of(out)


def _missing(owner: str, name: str, in_numpy: object) -> AttributeError:
    advice = (
        "; xp.random.default_rng(seed) has random, uniform, normal, integers and permutation. "
        "For the rest, draw with NumPy and upload with xp.asarray()"
    )
    is_numpys = not name.startswith("_") and hasattr(in_numpy, name)
    return AttributeError(f"{owner} has no attribute {name!r}{advice * is_numpys}")


if not TYPE_CHECKING:

    def __getattr__(name):
        raise _missing("pyocl.array.random", name, np.random)


def _shape(size: _Size) -> tuple[int, ...]:
    return () if size is None else array_shape(size)


def _are_numbers(*values: object) -> bool:
    return all(isinstance(value, numbers.Number) for value in values)


def __dir__() -> list[str]:
    return __all__

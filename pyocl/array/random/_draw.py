"""One call of a distribution: its checked parameters, its shape and the values it is made from."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

import pyocl.array as xp
from pyocl._core.queues import profiled_as
from pyocl._engines.base import Shape, View
from pyocl._engines.elementwise import dense
from pyocl._engines.indexing import note_indices
from pyocl._engines.random import philox, rejection
from pyocl._runtime import Stream, stream_for
from pyocl.array._base import (
    Array,
    array_of,
    array_shape,
    element_or_default,
    real_number,
    stream_among,
    view_from,
    view_of,
)
from pyocl.array.random._state import PhiloxState
from pyocl.errors import ArgumentError, InvalidValue

Size = int | Sequence[int] | None
Numbers = float | Array | ArrayLike
F = TypeVar("F", bound=Callable[..., Any])


class Rule(NamedTuple):
    """What a parameter must be. As in NumPy, some rules let NaN through."""

    text: str = ""
    is_broken: Callable[[Any], Any] | None = None
    is_integer: bool = False


ANY = Rule()
POSITIVE = Rule("be positive", lambda x: x <= 0)
NOT_NEGATIVE = Rule("not be negative", lambda x: x < 0)
PROBABILITY = Rule("be from 0 to 1", lambda x: ~((x >= 0) & (x <= 1)))
WEIGHT = Rule("not be negative or NaN", lambda x: ~(x >= 0))
COUNT = NOT_NEGATIVE._replace(is_integer=True)


def distribution(method: F) -> F:
    """Name a method in profiles, and let its parameters' arithmetic reach infinity in silence."""

    # With `errstate` as the decorator, a warning would point into NumPy and not at the caller.
    @profiled_as(method.__name__)
    @functools.wraps(method)
    def silent(*args: Any, **kwargs: Any) -> Any:
        with np.errstate(all="ignore"):
            return method(*args, **kwargs)

    return cast(F, silent)


def shape_of(size: Size) -> Shape:
    return () if size is None else array_shape(size)


class Source:
    """What the groups of a generator's methods share."""

    _state: PhiloxState
    _stream: Stream | None

    def _draw(self, name: str, size: Size, dtype: DTypeLike | None = None, **given: Any) -> Draw:
        draw = self._shapeless_draw(name, dtype, **given)
        draw.fit(size, *(each.shape for each in draw.given.values()))
        return draw

    def _shapeless_draw(self, name: str, dtype: DTypeLike | None = None, **given: Any) -> Draw:
        """Start a draw whose caller sets the shape."""
        stream = self._stream or stream_among(*given.values()) or stream_for(None)
        return Draw(f"{name}()", self._state, stream, dtype, given)


class Draw:
    """Its methods return new random arrays of one ``shape``.

    Parameters that are all on the host stay there in float64, so checking them takes no wait, and
    ``1 - p`` keeps its digits on any device. Call NumPy's functions on them, and then `operand`.
    """

    shape: Shape

    def __init__(
        self,
        function: str,
        state: PhiloxState,
        stream: Stream,
        dtype: DTypeLike | None,
        given: dict[str, Any],
    ) -> None:
        self.function, self.state, self.stream = function, state, stream
        self.dtype = element_or_default(dtype, stream)
        if self.dtype.char not in "fd":
            raise ArgumentError(
                f"{function} makes float32 or float64, not {self.dtype}; use astype()"
            )
        self.given: dict[str, Any] = {}
        for name, value in given.items():
            array = value if isinstance(value, Array) else np.asarray(value)
            if array.dtype.kind not in "biuf" and not isinstance(value, numbers.Real):
                raise ArgumentError(f"{function} takes real parameters, not {array.dtype}")
            self.given[name] = array

    def fit(self, size: Size, *shapes: Shape) -> None:
        """Take the shape ``size``, or else the one that the parameters' ``shapes`` broadcast to."""
        self.shape = asked = shape_of(size)
        if any(shapes):
            try:
                self.shape = np.broadcast_shapes(asked, *shapes)
                fits = size is None or self.shape == asked
            except ValueError:
                fits = False
            self.require(fits, f"parameters of shapes {[*shapes]} do not fit size {size}")

    def require(self, condition: Any, complaint: str) -> None:
        if not (condition.all() if getattr(condition, "ndim", 0) else condition):
            raise InvalidValue(f"{self.function}: {complaint}")

    def parameters(self, *rules: Rule) -> list[Any]:
        """Return the parameters, each checked against its rule."""
        on_device = any(isinstance(each, Array) for each in self.given.values())
        results = []
        for (name, given), rule in zip(self.given.items(), rules, strict=True):
            value = self.whole(name, given) if rule.is_integer else given
            if isinstance(value, np.ndarray):
                value = value.astype(np.int64 if rule.is_integer else np.float64, copy=False)[()]
            else:
                value = self.array(value, np.int64 if rule.is_integer else self.dtype)
            if rule.is_broken and (is_broken := rule.is_broken(value)).any():
                culprit = value[is_broken][0] if value.ndim else value
                self.require(False, f"'{name}' must {rule.text}, but has {culprit.item()}")
            if on_device:
                value = self.array(value, np.int64 if rule.is_integer else self.dtype)
            results.append(value)
        return results

    def whole(self, name: str, value: Any) -> Any:
        """Return a parameter that int64 can hold. A float such as 1e6 counts as an integer."""
        if value.dtype.kind == "f" and not (value == np.floor(value)).all():
            raise ArgumentError(f"{self.function}: '{name}' must be an integer; round it")
        if value.dtype.kind in "fuO":
            self.require(abs(value) < 2**63, f"'{name}' must be below 2**63")
        return value

    def array(self, value: Any, dtype: DTypeLike | None = None) -> Array:
        element = self.dtype if dtype is None else np.dtype(dtype)
        return array_of(view_from(value, element, self.stream))

    def operand(self, value: Any) -> Array | float:
        """Return a parameter as what combines with random values and keeps their dtype."""
        if isinstance(value, Array) or np.ndim(value):
            return self.array(value)
        return real_number(self.function, "a parameter", value, self.dtype)

    def filled(self, name: str, *parameters: float, dtype: np.dtype[Any] | None = None) -> Array:
        out = View.empty(self.stream, self.dtype if dtype is None else dtype, self.shape)
        philox.fill(out, name, *self.state.reserve(philox.counters_for(out)), *parameters)
        return array_of(out)

    def sampled(self, name: str, *parameters: Any) -> Array:
        result, *dtypes = rejection.dtypes_of(name, self.dtype)
        out = View.empty(self.stream, result, self.shape)
        arguments: list[View | float] = []
        for each, dtype in zip(parameters, dtypes, strict=True):
            if isinstance(each, Array) or np.ndim(each):
                view = view_from(each, dtype, self.stream)
                arguments.append(dense(view.broadcast(self.shape), dtype))
            else:
                arguments.append(
                    cast(float, self.operand(each)) if dtype.kind == "f" else int(each)
                )
        rejection.fill(out, name, self.dtype, *self.state.reserve(out.size), *arguments)
        return array_of(out)

    def integers(self, first: int, span: int, dtype: DTypeLike = np.int64) -> Array:
        parameters = first % 2**64, span % 2**64, 2**64 % span
        result = self.filled("integers", *parameters, dtype=np.dtype(dtype))
        if first >= 0:
            note_indices(view_of(result), first + span)
        return result

    def unit(self) -> Array:
        """Uniform in (0, 1), so that the logarithms of ``u`` and ``1 - u`` are finite."""
        eps = float(np.finfo(self.dtype).eps)
        return self.filled("uniform", eps / 8, 1.0, 1 - eps / 2)

    def normal(self) -> Array:
        return self.filled("normal", 0.0, 1.0)

    def exponential(self) -> Array:
        return -xp.log(self.unit())

    def gamma(self, shape: Any) -> Array:
        return self.sampled("standard_gamma", shape)

    def reciprocal(self, value: Any) -> Array | float:
        """Return ``1 / value`` as an operand that is finite, so that its product with 0 is 0."""
        return self.operand(np.minimum(1 / value, float(np.finfo(self.dtype).max)))

"""Functions of arrays that run as one kernel."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np

from pyocl._core.queues import profiled_as
from pyocl._engines.base import View, is_fusing, planned, run_fusing
from pyocl._engines.elementwise import compute, deferred_copy, inlined_together, planned_store
from pyocl._runtime import Stream
from pyocl.array._base import (
    Array,
    array_of,
    as_view,
    checked_out,
    container_of,
    stream_among,
    view_of,
)
from pyocl.array._custom.outputs import listed, outputs_of, store as store_outputs
from pyocl.errors import ArgumentError

__all__ = ["fuse"]

P = ParamSpec("P")
R = TypeVar("R", covariant=True)


class Fused(Protocol[P, R]):
    """A function with the signature that it had, and ``out=``."""

    __name__: str
    __wrapped__: Callable[..., Any]

    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...
    # No annotation can add a keyword to P, so a call with out= goes unchecked.
    @overload
    def __call__(
        self, *args: Any, out: Array | Sequence[Array | None] | None, **kwargs: Any
    ) -> R: ...

    @overload
    def __get__(self, instance: None, owner: type, /) -> Fused[P, R]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None, /) -> Callable[..., R]: ...


def fuse(function: Callable[P, R], /) -> Fused[P, R]:
    """Make a function of elementwise operations, which may end in a reduction, run as one kernel::

        @xp.fuse
        def blend(x, y, weight=0.5):
            return weight * x + (1 - weight) * y

    Its Python code runs at every call, and its results are computed together when it returns. Any
    other operation works too, with kernels of its own. The call also takes ``out=``: an array, or a
    tuple of them.
    """
    if not callable(function):
        raise ArgumentError(f"fuse() takes a function, not {function!r}; write @xp.fuse above one")
    function_name = getattr(function, "__name__", "the function")
    name = f"{function_name}()"
    has_own_out = inspect.isfunction(function) and "out" in inspect.signature(function).parameters

    def call(args: Sequence[Any], kwargs: dict[str, Any], is_nested: bool) -> Any:
        out = None if has_own_out else kwargs.pop("out", None)
        given = (*args, *kwargs.values())
        if any(isinstance(each, np.ndarray) for each in given):
            stream = stream_among(*given, *listed(out))
            args = [_uploaded(name, each, stream) for each in args]
            kwargs = {key: _uploaded(name, each, stream) for key, each in kwargs.items()}
        returned = function(*args, **kwargs)
        if out is None:
            views = [view_of(each) for each in listed(returned) if isinstance(each, Array)]
            views = [view for view in views if view.block.step and view.stream is views[0].stream]
            if views and not is_nested:
                _compute(*views)
            return returned
        container: Any = type(returned) if listed(returned) is returned else None
        sources, results = _paired(name, listed(returned), out)
        del returned  # or the values would be saved before their inputs are overwritten
        _store(sources, [*map(view_of, results)])
        return getattr(container, "_make", container)(results) if container else results[0]

    @profiled_as(function_name)
    @functools.wraps(function)
    def fused(*args: Any, **kwargs: Any) -> Any:
        return run_fusing(call, args, kwargs, is_fusing())

    return cast("Fused[P, R]", fused)


def _uploaded(name: str, value: object, stream: Stream | None) -> object:
    is_data = isinstance(value, np.ndarray) and value.ndim
    return array_of(as_view(name, value, stream)) if is_data else value


def _paired(name: str, values: Sequence[Any], out: Any) -> tuple[list[View], list[Array]]:
    """Return the views of the values, and the arrays that are to take them."""
    outputs = outputs_of(name, out, len(values))
    stream = stream_among(*values, *outputs)
    sources, results = [as_view(name, value, stream) for value in values], []
    for value, source, each in zip(values, sources, outputs, strict=True):
        if each is None:
            like = value if isinstance(value, Array) else None
            each = container_of(View.empty(source.stream, source.dtype, source.shape), like)
        checked_out(name, each, source.shape, source.dtype, source.stream)
        results.append(each)
    return sources, results


def _store(sources: list[View], targets: list[View]) -> None:
    if len(targets) == 1:
        planned_store(targets[0], sources[0])
    elif len({(target.stream, target.shape) for target in targets}) == 1:
        _store_together(sources, targets)
    else:
        copies = [deferred_copy("copy", source, source.dtype) for source in sources]
        for target, copy in zip(targets, copies, strict=True):
            planned_store(target, copy)


@planned
def _store_together(sources: list[View], targets: list[View]) -> None:
    nodes, operands = inlined_together(sources)
    sources.clear()
    store_outputs(nodes, operands, targets)


_compute = planned(compute)

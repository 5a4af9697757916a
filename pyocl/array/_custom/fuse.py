"""Functions of arrays that run as one kernel."""

from __future__ import annotations

import contextvars
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np

from pyocl._core.memory import slow_path_reasons
from pyocl._core.queues import profiled_as
from pyocl._engines.base import Expression, Node, View, graph_of, unread
from pyocl._runtime import stream_for
from pyocl.array._base import Array, checked_out, delivered, stream_among, view_of
from pyocl.array._custom.outputs import listed, outputs_of, store
from pyocl.array._custom.tracing import Trace, TracedArray, running
from pyocl.array._math import is_number
from pyocl.errors import ArgumentError

__all__ = ["fuse"]

# Every device takes this many bytes of kernel arguments.
_ARGUMENT_BYTES = 1024
_ENGINE_BYTES = 128
_BYTES_PER_ARRAY = 40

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

    Its Python code runs at every call, on arrays without values. Numbers reach it as they are, and
    become the kernel's arguments. The call also takes ``out=``: an array, or a tuple of them.
    """
    if not callable(function):
        raise ArgumentError(f"fuse() takes a function, not {function!r}; write @xp.fuse above one")
    function_name = getattr(function, "__name__", "the function")
    name = f"{function_name}()"
    has_own_out = inspect.isfunction(function) and "out" in inspect.signature(function).parameters

    @profiled_as(function_name)
    @functools.wraps(function)
    def fused(*args: Any, **kwargs: Any) -> Any:
        out = None if has_own_out else kwargs.pop("out", None)
        if outer := running.get():
            if out is not None:
                raise outer.refusal(f"it calls {name} with out=", "use the value that it returns")
            return _traced_call(outer, function, args, kwargs)
        stream = stream_among(*args, *kwargs.values(), *listed(out))
        trace = Trace(name, stream or stream_for(None))
        try:
            # Leaving a context is one step, so Ctrl-C cannot leave its variables set.
            returned = contextvars.copy_context().run(_recorded, trace, function, args, kwargs)
            values = listed(returned)
            results = _computed(trace, values, outputs_of(name, out, len(values)))
        finally:
            trace.close()
        if values is not returned:
            return results[0]
        container: Any = type(returned)
        return getattr(container, "_make", container)(results)

    return cast("Fused[P, R]", fused)


def _recorded(
    trace: Trace, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    running.set(trace)
    unread.set(trace.views)
    try:
        # Only the fully checked launch sees which arrays a user's kernel writes.
        slow_path_reasons.append(trace)
        returned = _traced_call(trace, function, args, kwargs)
        _check_returned(trace, listed(returned))
        return returned
    finally:
        if trace in slow_path_reasons:
            slow_path_reasons.remove(trace)


def _traced_call(
    trace: Trace, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    def traced(value: object) -> object:
        is_array = isinstance(value, Array) or (isinstance(value, np.ndarray) and value.ndim)
        return trace.traced(value) if is_array else value

    return function(*map(traced, args), **{key: traced(value) for key, value in kwargs.items()})


def _check_returned(trace: Trace, values: Sequence[Any]) -> None:
    for value in values:
        if type(value) is TracedArray:
            value._require_running()
            if value._reduction and len(values) > 1:
                raise trace.refusal(
                    "it returns a reduction among other results", "give each a function of its own"
                )
        elif not (isinstance(value, Array) or is_number(value)):
            what = "nothing" if value is None else f"a {type(value).__name__}"
            raise trace.refusal(f"it returns {what}", "return an array, or a tuple of arrays")


def _computed(trace: Trace, values: Sequence[Any], outputs: Sequence[Array | None]) -> list[Any]:
    """Enqueue the kernel, and return ``values`` with arrays in place of the traced ones."""
    if values and type(values[0]) is TracedArray and values[0]._reduction:
        reduce, options, shape = values[0]._reduction
        _check_arguments(trace, (values[0]._node,), 2)
        operands = tuple(x.broadcast(shape) if type(x) is View else x for x in trace.operands)
        result = reduce(Expression(values[0]._node, operands, shape, trace.stream), **options)
        out = outputs[0]
        return [result if out is None else delivered(trace.name, view_of(result), out)]

    results, nodes = [], []
    targets: list[View] = []
    for value, out in zip(values, outputs, strict=True):
        if type(value) is not TracedArray and out is None:
            results.append(value)
            continue
        each = value if type(value) is TracedArray else trace.traced(value)
        if out is None and (stored := each._stored):
            results.append(each._as_array(stored))
            continue
        if out is None:
            out = each._as_array(View.empty(trace.stream, each.dtype, each.shape))
        else:
            checked_out(trace.name, out, each.shape, each.dtype, trace.stream)
        if targets and each.shape != targets[0].shape:
            raise trace.refusal(
                f"its results have the shapes {targets[0].shape} and {each.shape}",
                "give each shape a function of its own",
            )
        results.append(out)
        targets.append(view_of(out))
        nodes.append(each._node)
    if targets:
        _check_arguments(trace, nodes, len(nodes))
        store(nodes, trace.operands, targets)
    return results


def _check_arguments(trace: Trace, nodes: Sequence[Node], outputs: int) -> None:
    graph = graph_of(*nodes)
    nbytes = _ENGINE_BYTES + (outputs + len(graph.arrays)) * _BYTES_PER_ARRAY + graph.scalar_bytes
    if nbytes > _ARGUMENT_BYTES and nbytes > (most := trace.stream.queue.device.max_parameter_size):
        raise trace.refusal(
            f"its {len(graph.arrays) + len(graph.scalars)} arrays and numbers take about {nbytes} "
            f"bytes, and a kernel on this device at most {most}",
            "split it into several functions",
        )

"""The arrays that a fused function runs on, which build an expression graph."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from pyocl._core.devices import Device
from pyocl._engines.base import Leaf, Node, Shape, View, element, scalar
from pyocl._engines.elementwise import Step as Resolution, copied
from pyocl._runtime import Stream
from pyocl.array._base import (
    Array,
    NumPyMethods,
    Operators,
    Traced,
    array_of,
    as_view,
    container_of,
    device_of,
    element_dtype,
    has_other_writers,
    refuse_keywords,
    view_of,
)
from pyocl.array._indexing import unrepeated
from pyocl.array._math import (
    broadcast_shape,
    composite,
    data_types,
    functions,
    is_number,
    kind_of,
)
from pyocl.errors import ArgumentError, InvalidValue

running: ContextVar[Trace | None] = ContextVar("pyocl_trace", default=None)


class Trace:
    """The operands of one call, which the leaves of its graph refer to."""

    def __init__(self, name: str, stream: Stream) -> None:
        self.name, self.stream = name, stream
        self.operands: list[Any] = []
        self.views: list[View] = []
        self._arrays: dict[tuple[View, bool], TracedArray] = {}

    def traced(self, data: object) -> TracedArray:
        """Return the traced form of an array, or of host data, which is uploaded."""
        view = as_view(self.name, data, self.stream)
        key = (view, isinstance(data, Array) and data._is_scalar)
        if key not in self._arrays:
            if view.stream is not self.stream:
                raise ArgumentError(
                    f"{self.name}: one array belongs to {view.stream.queue!r}, but another to "
                    f"{self.stream.queue!r}; move one with cl.asarray(x, queue=y.queue)"
                )
            self.views.append(view)
            leaf = element(len(self.operands), view.dtype)
            self.operands.append(view)
            array = self._arrays[key] = TracedArray(self, leaf, view.shape)
            array._is_shared, array._is_container = True, not key[1]
        return self._arrays[key]

    def _captured(self, data: object) -> TracedArray:
        """Like `traced`, but with a copy of memory that others can write to unseen."""
        if isinstance(data, Array) and has_other_writers(view_of(data)):
            view = view_of(data)
            data = container_of(copied(unrepeated(view)).broadcast(view.shape), data)
        return self.traced(data)

    def record(
        self, name: str, resolve: Callable[..., Resolution], given: Sequence[Any]
    ) -> TracedArray:
        inputs: list[Any] = []
        shape: Shape = ()
        for each in given:
            if type(each) is not TracedArray:
                if is_number(each):
                    inputs.append(kind_of(each))
                    continue
                each = self._captured(each)
            each._require_elements(name)
            inputs.append(each._node)
            if shape and shape != each.shape:
                shape = broadcast_shape(f"{self.name}: in {name}", [shape, each.shape])
            else:
                shape = each.shape
        key, plans = (resolve, len(self.operands), *inputs), self.stream.plans
        resolution, result, numbers = plans.get(key) or plans.add(key, self._node(resolve, inputs))
        for at in numbers:
            self.operands.append(resolution.convert and resolution.convert(at, given[at]))
        return TracedArray(self, result, shape)

    def _node(
        self, resolve: Callable[..., Resolution], inputs: list[Any]
    ) -> tuple[Resolution, Node, list[int]]:
        """Apply an operation to nodes and to kinds of numbers, which are the next operands."""
        resolution = resolve([x.dtype if type(x) is Node else x for x in inputs], self.stream)
        numbers = [at for at, each in enumerate(inputs) if type(each) is not Node]
        for position, at in enumerate(numbers, len(self.operands)):
            inputs[at] = scalar(position, resolution.inputs[at])
        return resolution, resolution.node(inputs), numbers

    def close(self) -> None:
        """Let go of the arrays now. The traced ones refer back here, which would delay that."""
        self._arrays.clear()
        self.operands.clear()
        self.views.clear()

    def refusal(self, what: str, advice: str) -> ArgumentError:
        return ArgumentError(f"{self.name} cannot be fused: {what}; {advice}")


def _refused(what: str, advice: str) -> Any:
    def method(self: TracedArray, *args: object, **kwargs: object) -> NoReturn:
        self._require_running()
        raise self._trace.refusal(what, advice)

    return method


def _in_place(name: str) -> Any:
    def operator(self: TracedArray, other: object) -> TracedArray:
        result: TracedArray = getattr(functions, name)(self, other)
        if self._is_scalar:
            return result  # other names keep the old value
        if self._is_shared:
            raise self._trace.refusal(
                "it updates an argument, or the parts of a complex array, in place",
                "return the new value, and call it with out=",
            )
        if result.shape != self.shape:
            raise InvalidValue(f"{name}: cannot store shape {result.shape} in shape {self.shape}")
        if not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise ArgumentError(
                f"{name}: the result is {result.dtype}, which does not fit in an array of "
                f"{self.dtype}; write x = x + y, or convert the operands with astype()"
            )
        self._node = result.astype(self.dtype, copy=False)._node
        return self

    return operator


_OUTSIDE = "do that outside the function, and pass the result in"


class TracedArray(Operators, NumPyMethods, Traced):
    """An array with a dtype and a shape, whose elements the kernel has yet to compute."""

    __slots__ = ("_is_container", "_is_shared", "_node", "_reduction", "_trace", "dtype", "shape")

    def __init__(self, trace: Trace, node: Node, shape: Shape) -> None:
        self._trace, self._node, self.dtype, self.shape = trace, node, node.dtype, shape
        self._is_shared = False
        """Whether, unfused, another array would have the same memory."""
        self._is_container = False
        self._reduction: tuple[Callable[..., Array], dict[str, Any], Shape] | None = None

    def record_operation(self, name: str, resolve: Any, operands: Any) -> TracedArray:
        result = self._trace.record(name, resolve, operands)
        if name in ("real", "imag"):
            self._is_shared = result._is_shared = True
        keeps_kind = name in ("real", "imag", "astype")
        result._is_container = self._is_container if keeps_kind else name == "where"
        return result

    def as_array(self, dtype: Any, *, copy: bool) -> Any:
        result = self.astype(self.dtype if dtype is None else dtype, copy=copy or self._is_scalar)
        result._is_container = True
        return result

    @property
    def _is_scalar(self) -> bool:
        """As for `Array`."""
        return not (self.shape or self._is_container)

    @property
    def _stored(self) -> View | None:
        """The view that already has these elements, if no operation has made them."""
        leaf = self._node.operation
        return self._trace.operands[leaf.position] if isinstance(leaf, Leaf) else None

    def _as_array(self, view: View) -> Array:
        """Return the array that the function returns for this, once ``view`` has its elements."""
        return array_of(view) if self._is_scalar else container_of(view)

    def record_reduction(self, function: Callable[..., Array], **options: Any) -> TracedArray:
        self._require_elements(function.__name__)
        if options.get("out") is not None:
            raise self._trace.refusal(
                f"it calls {function.__name__} with out=",
                "return the reduction, and pass out= to the fused function",
            )
        result = TracedArray(self._trace, self._node, self.shape)
        result._reduction = function, options, self.shape
        # Only the reduction knows these, so asking for one ends in `__getattr__`.
        del result.dtype, result.shape
        return result

    def _require_running(self) -> None:
        if running.get() is not self._trace:
            raise ArgumentError(
                f"a value from inside {self._trace.name} is used after that call; "
                "only what a fused function returns is computed, so return it"
            )

    def _require_elements(self, operation: str) -> None:
        self._require_running()
        if self._reduction:
            raise self._trace.refusal(
                f"{operation} follows {self._reduction[0].__name__}, which must come last",
                "return the reduction, and go on outside the function",
            )

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def device(self) -> Device:
        return device_of(self._trace.stream)

    @property
    def real(self) -> Any:
        return composite.real(self)

    @property
    def imag(self) -> Any:
        return composite.imag(self)

    def astype(self, dtype: DTypeLike, *, copy: bool = True, **options: object) -> Any:
        refuse_keywords("astype", options)
        given: Any = self
        return data_types.astype(given, element_dtype(dtype, self._trace.stream), copy=copy)

    def __getattr__(self, name: str) -> NoReturn:
        if name in ("dtype", "shape"):
            self._require_elements("more work")
        if not name.startswith("_") and hasattr(Array, name):
            raise self._trace.refusal(f"its arrays have no memory, and so no {name}", _OUTSIDE)
        raise AttributeError(f"an array has no attribute {name!r}")

    def __len__(self) -> int:
        if not self.shape:
            raise ArgumentError("a 0-d array has no length")
        return self.shape[0]

    def __array_function__(
        self, function: Any, types: Collection[type], args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if function is np.shape:  # which the namespace asks of whatever is not its own array
            return self.shape
        return super().__array_function__(function, types, args, kwargs)

    def __repr__(self) -> str:
        if self._reduction:
            return f"<the {self._reduction[0].__name__} that {self._trace.name} computes>"
        return f"<values of {self.dtype} in shape {self.shape}, which {self._trace.name} computes>"

    __iadd__, __isub__, __imul__ = map(_in_place, ("add", "subtract", "multiply"))
    __itruediv__, __ifloordiv__ = map(_in_place, ("divide", "floor_divide"))
    __imod__, __ipow__ = map(_in_place, ("remainder", "pow"))
    __iand__, __ior__, __ixor__ = map(_in_place, ("bitwise_and", "bitwise_or", "bitwise_xor"))
    __ilshift__, __irshift__ = map(_in_place, ("bitwise_left_shift", "bitwise_right_shift"))

    __bool__ = _refused(
        "Python needs the truth of an array (for if, while, and, or, not, min or max), but the "
        "elements exist only in the kernel",
        "use xp.where, &, |, ~, xp.minimum or xp.maximum",
    )
    __float__ = __int__ = __complex__ = __index__ = __round__ = __array__ = get = item = _refused(
        "it needs an array's values on the host, but they exist only in the kernel",
        "use the functions of pyocl.array, and read the result after the call",
    )
    __getitem__ = __iter__ = _refused("it indexes an array, which is not elementwise", _OUTSIDE)
    __setitem__ = set = _refused(
        "it assigns to an array's elements",
        "use xp.where, return the result, and call it with out=",
    )
    __matmul__ = __rmatmul__ = _refused("a matrix product is not elementwise", _OUTSIDE)
    T = mT = property(_refused("a transpose is not elementwise", _OUTSIDE))

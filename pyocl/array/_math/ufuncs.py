"""Operations that are called as NumPy's ufuncs are."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import numpy as np
from numpy.typing import DTypeLike

from pyocl._core.queues import profiled_as
from pyocl._dtypes import DType
from pyocl._engines.base import INT64, UINT64, View
from pyocl._engines.elementwise import Step
from pyocl._runtime import Traits
from pyocl.array._base import (
    Array,
    Casting,
    array_of,
    as_mask,
    as_view,
    as_views,
    check_cast,
    checked_out,
    element_dtype,
    refuse_keywords,
    stream_among,
    view_from,
    view_of,
    writable,
)
from pyocl.array._indexing import copyto
from pyocl.array._math import ufunc_methods
from pyocl.array._math.at import apply_at
from pyocl.array._math.operation import (
    WHERE,
    Lengthy,
    Operand,
    Operation,
    Promotion,
    as_own_error,
    broadcast_shape,
    is_number,
    kind_of,
    stretched,
)
from pyocl.errors import ArgumentError, InvalidValue

if TYPE_CHECKING:
    from typing_extensions import Unpack


Order = Literal["C", "F", "A", "K"] | None


class Options(TypedDict, total=False):
    """The keywords of a ufunc that are seldom passed."""

    casting: Casting
    order: Order
    subok: bool
    signature: str | tuple[DTypeLike | None, ...]


class Ufunc(Operation):
    nin: int
    nout = 1
    signature = None

    def __init__(self, name: str, promotion: np.ufunc | Promotion, doc: str, **code: str) -> None:
        super().__init__(name, promotion, **code)
        self.__doc__ = doc
        self._numpy: Any = promotion if isinstance(promotion, np.ufunc) else vars(np).get(name)
        self._parts: Sequence[Operation] = (self,)

    @profiled_as("at")
    def at(self, a: Array, indices: Any, b: Operand | None = None, /) -> None:
        """Apply the function in place to ``a[indices]``, as often as an element is named."""
        if self.nout > 1:
            raise InvalidValue(f"{self.__name__}.at: an element cannot hold two results")
        apply_at(self, self.nin, a, indices, b)

    def __reduce__(self) -> str:
        return self.__name__

    @property
    def nargs(self) -> int:
        """The number of inputs and outputs."""
        return self.nin + self.nout

    @property
    def identity(self) -> Any:
        """What `reduce` gives for no elements, or None."""
        return self._numpy and self._numpy.identity

    @property
    def types(self) -> list[str]:
        """NumPy's loops whose dtypes an array can hold, such as ``"ff->f"``."""
        loops = self._numpy.types if self._numpy else ()
        return [each for each in loops if set(each) <= set("->?bBhHiIlLqQefdFD")]

    @property
    def ntypes(self) -> int:
        """The number of `types`."""
        return len(self.types)

    def _with_options(
        self, operands: Sequence[Any], out: Any, dtype: Any, where: Any, options: Mapping[str, Any]
    ) -> list[Array]:
        """Apply the function with any of its keywords, and return each output."""
        name, outs = self.__name__, out if type(out) is tuple else (out,)
        if len(outs) != self.nout:
            raise InvalidValue(f"{name} has {self.nout} results; pass as many arrays as out=")
        targets = [writable(name, "out", each) for each in outs if each is not None]
        home = stream_among(*operands, *outs, where)
        operands = [x if is_number(x) else array_of(as_view(name, x, home)) for x in operands]
        if options or (dtype is not None and self.nout > 1):
            operands, dtype = self._converted(operands, outs, dtype, options), None
        if where is not True:
            operands = self._valid_where_masked(operands, where)
        results = [view_of(part._apply(*operands, dtype=dtype)) for part in self._parts]
        if home and not any(isinstance(x, Array) for x in operands):
            results = [view_from(array_of(each), None, home) for each in results]
        shape, stream = results[0].shape, results[0].stream
        if where is not True and not targets:
            shape = broadcast_shape(name, [shape, np.shape(where)])
        for given, result in zip(outs, results, strict=True):
            if given is not None:
                shape = stretched(shape, given)
                check_cast(result.dtype, given.dtype)
                is_unsafe = options.get("casting") == "unsafe"
                checked_out(name, given, shape, (given if is_unsafe else result).dtype, stream)
        if where is not True:
            where = as_mask(name, where, results[0].broadcast(shape))
            where = where.copy() if self.nout > 1 else where  # it may be the first output

        arrays = []
        for given, result in zip(outs, results, strict=True):
            if given is not None:
                copyto(given, array_of(result), "unsafe", where)
                arrays.append(given)
                continue
            array = array_of(result.broadcast(shape))
            if where is not True:
                array = WHERE._apply(where, array, result.dtype.type(0))
            if options.get("order") in ("F", "f") and len(shape) > 1:
                array = array.copy(order="F")
            arrays.append(array.copy() if view_of(array).distinct < array.size else array)
        return arrays

    def _converted(
        self, operands: Sequence[Any], outs: Sequence[Any], dtype: Any, options: Mapping[str, Any]
    ) -> Sequence[Any]:
        """Have NumPy check the keywords, and return the operands in the dtypes they ask for."""
        name = self.__name__
        refuse_keywords(
            name, {k: 0 for k in options if not self._numpy or k not in Options.__optional_keys__}
        )
        stand_ins = [np.empty(0, x.dtype) if isinstance(x, Array) else x for x in operands]
        places = tuple(None if x is None else np.empty(0, x.dtype) for x in outs)
        asked = options if dtype is None else {**options, "dtype": dtype}
        with as_own_error(name), np.errstate(all="ignore"):
            self._numpy(*stand_ins, out=places, **asked)
        if dtype is None and "signature" not in options:
            return operands
        signature = options.get("signature", (*[None] * self.nin, *[dtype] * self.nout))
        kinds = (*map(kind_of, operands), *[None] * self.nout)
        inputs = self._numpy.resolve_dtypes(kinds, signature=signature, casting="unsafe")
        return [
            x.astype(each, copy=False) if isinstance(x, Array) else np.asarray(x).astype(each)[()]
            for x, each in zip(operands, inputs, strict=False)
        ]

    def _valid_where_masked(self, operands: Sequence[Any], where: Any) -> Sequence[Any]:
        """Return operands that raise for no element that ``where`` leaves out."""
        return operands


class Unary(Ufunc):
    nin = 1

    def __call__(
        self,
        x: Operand,
        /,
        out: Array | None = None,
        *,
        dtype: DTypeLike | None = None,
        where: Operand = True,
        **options: Unpack[Options],
    ) -> Array:
        if options or where is not True:
            return self._with_options((x,), out, dtype, where, options)[0]
        return self._apply(x, out=out, dtype=dtype)


class Binary(Ufunc):
    nin = 2

    def __call__(
        self,
        x1: Operand,
        x2: Operand,
        /,
        out: Array | None = None,
        *,
        dtype: DTypeLike | None = None,
        where: Operand = True,
        **options: Unpack[Options],
    ) -> Array:
        if options or where is not True:
            return self._with_options((x1, x2), out, dtype, where, options)[0]
        return self._apply(x1, x2, out=out, dtype=dtype)

    def outer(
        self,
        x1: Operand,
        x2: Operand,
        /,
        out: Array | None = None,
        dtype: DTypeLike | None = None,
        *,
        where: Operand = True,
        **options: Unpack[Options],
    ) -> Array:
        """Apply the function to every pair of an element of ``x1`` and one of ``x2``."""
        a, b = as_views(f"{self.__name__}.outer", x1=x1, x2=x2)
        ndim = len(b.shape)
        a = a.rearranged((*a.shape, *(1,) * ndim), (*a.strides, *(0,) * ndim), a.offset)
        return self(array_of(a), array_of(b), out, dtype=dtype, where=where, **options)

    @profiled_as("reduce")
    def reduce(
        self,
        array: Operand,
        axis: int | tuple[int, ...] | None = 0,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        keepdims: bool = False,
        initial: complex | None = None,
        where: Operand = True,
    ) -> Array:
        """Combine the elements along ``axis``, from first to last if the order matters."""
        how, view, out = self._combining("reduce", array, dtype, out)
        return ufunc_methods.reduce(how, view, axis, out, keepdims, initial, where)

    @profiled_as("accumulate")
    def accumulate(
        self,
        array: Operand,
        axis: int = 0,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
    ) -> Array:
        """Return what `reduce` gives up to each element along ``axis``."""
        how, view, out = self._combining("accumulate", array, dtype, out)
        return ufunc_methods.accumulate(how, view, axis, out)

    @profiled_as("reduceat")
    def reduceat(
        self,
        array: Operand,
        indices: Operand,
        axis: int = 0,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
    ) -> Array:
        """Reduce from each index up to the next. For indices on the device, waits to check them."""
        how, view, out = self._combining("reduceat", array, dtype, out, indices)
        return ufunc_methods.reduceat(how, view, indices, axis, out)

    def _combining(
        self, method: str, x: Operand, dtype: DTypeLike | None, out: Any, *others: object
    ) -> tuple[ufunc_methods.Combination, View, Any]:
        """Return the operation in the dtype that NumPy picks, the elements and the output."""
        name, function = self.__name__, f"{self.__name__}.{method}"
        (out,) = out if type(out) is tuple and len(out) == 1 else (out,)
        view = as_view(function, x, stream_among(out, *others))
        stream, total = view.stream, view.dtype
        wanted = None if dtype is None else element_dtype(dtype, stream)
        if wanted is not None:
            check_cast(total, wanted)
            total = wanted
        elif out is not None:
            total = writable(function, "out", out).dtype
        elif total.kind in "biu" and name in ("add", "multiply"):
            total = UINT64 if total.kind == "u" else INT64
        ufunc = self._for_elements(view, total)
        step = ufunc._resolve((total, view.dtype if wanted is None else total), stream, wanted)
        if step.inputs != (step.result, step.result):
            raise ArgumentError(
                f"{function}: the result for {view.dtype} is {step.result}, which cannot be "
                "combined with the next element; convert with astype()"
            )

        def step_for(each: DType) -> Step:
            return ufunc._resolve((each, each), stream)

        return ufunc_methods.Combination(self, step.result, step_for), view, out

    def _for_elements(self, view: View, total: DType) -> Binary:
        """Return the function to combine these elements with, if it takes them all."""
        return self


class WithTwoResults(Ufunc):
    """A ufunc that is one operation for each of its results."""

    nout = 2

    def __init__(self, ufunc: np.ufunc, doc: str, *parts: Operation) -> None:
        super().__init__(ufunc.__name__, ufunc, doc)
        self.nin, self._parts = ufunc.nin, parts

    def _both(
        self, operands: Sequence[Any], outs: Any, out: Any, dtype: Any, where: Any, options: Options
    ) -> tuple[Array, Array]:
        if out is not None and (type(out) is not tuple or any(x is not None for x in outs)):
            raise ArgumentError(f"{self.__name__} has two results; pass out=(first, second) alone")
        first, second = self._with_options(operands, out or outs, dtype, where, options)
        return first, second


class UnaryPair(WithTwoResults):
    def __call__(
        self,
        x: Operand,
        out1: Array | None = None,
        out2: Array | None = None,
        /,
        *,
        out: tuple[Array | None, Array | None] | None = None,
        dtype: DTypeLike | None = None,
        where: Operand = True,
        **options: Unpack[Options],
    ) -> tuple[Array, Array]:
        return self._both((x,), (out1, out2), out, dtype, where, options)


class BinaryPair(WithTwoResults):
    def __call__(
        self,
        x1: Operand,
        x2: Operand,
        out1: Array | None = None,
        out2: Array | None = None,
        /,
        *,
        out: tuple[Array | None, Array | None] | None = None,
        dtype: DTypeLike | None = None,
        where: Operand = True,
        **options: Unpack[Options],
    ) -> tuple[Array, Array]:
        return self._both((x1, x2), (out1, out2), out, dtype, where, options)


class OfAngle(Unary):
    """A sine, cosine or tangent, which keeps huge angles out of small ones' vectors if need be."""

    def _code_for(self, inputs: Sequence[DType], traits: Traits) -> str | None:
        if traits.has_vector_angles or inputs[0].kind != "f":
            return super()._code_for(inputs, traits)
        # From here on, the driver reduces an angle by another method.
        huge = "!(fabs($a) < 0x1p47)" if inputs[0].itemsize == 8 else "!(fabs($a) < 0x1p23f)"
        moderate = f"{self.__name__}({huge} ? 0 : $a)"
        # any() reads sign bits, and a scalar comparison gives 1 where a vector's gives -1.
        return Lengthy(f"{huge} ? (any(-({huge} & 1)) ? {self.__name__}($a) : $a) : {moderate}")


class Comparison(Binary):
    """Compares any two integers exactly, as NumPy does."""

    def __init__(
        self, name: str, ufunc: np.ufunc, doc: str, operator: str, for_complex: str
    ) -> None:
        super().__init__(name, ufunc, doc, biuf=f"$a {operator} $b", c=for_complex)
        self._operator = operator

    def _code_for(self, inputs: Sequence[DType], traits: Traits) -> str | None:
        # C would convert the signed one to unsigned.
        operator = self._operator
        return {
            "iu": f"$a < 0 ? 0 {operator} 1 : (ulong)$a {operator} $b",
            "ui": f"$b < 0 ? 1 {operator} 0 : $a {operator} (ulong)$b",
        }.get(inputs[0].kind + inputs[1].kind) or super()._code_for(inputs, traits)

    def _apply(self, *operands: Any, out: Any = None, dtype: DTypeLike | None = None) -> Array:
        x1, x2 = operands
        if x1 is None or x2 is None:
            other = as_view(self.__name__, x2 if x1 is None else x1)
            if other.dtype.names or self._operator not in ("==", "!="):
                raise ArgumentError(
                    f"{self.__name__} is not defined for {other.dtype} and None; write `x is None`"
                )
            # No element equals None.
            falses = as_view(self.__name__, False, other.stream).broadcast(other.shape)
            x1, x2 = array_of(falses), True
        try:
            return super()._apply(x1, x2, out=out, dtype=dtype)
        except OverflowError:
            x1, x2 = _comparable(x1, x2), _comparable(x2, x1)
        return super()._apply(x1, x2, out=out, dtype=dtype)


def _comparable(value: Any, other: Any) -> Any:
    """Return ``value``, or an infinity for a Python integer beyond every element of ``other``."""
    dtype = getattr(other, "dtype", None) if type(value) is int else None
    if dtype is None or dtype.kind not in "iu":
        return value
    if np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
        return value
    return np.float32(math.inf if value > 0 else -math.inf)


class Power(Binary):
    """Refuses negative powers of integers, and has code of its own for some constant exponents."""

    def __init__(self, name: str, doc: str, special: dict[float, dict[str, str]], **code: str):
        super().__init__(name, np.power, doc, **code)
        self._checked = Binary(name, np.power, doc, **code)
        # With the general case in its kernel, a complex whole power is four times slower on Intel.
        # The range is that in which `pyocl_cpow` multiplies.
        whole = {**self._code, "c": "F(pown_)($a, (int)$b.x)"}
        self._special: dict[float, Binary]
        self._special = dict.fromkeys(range(-99, 100), Binary(name, np.power, doc, **whole))
        for exponent, own in special.items():
            usual = whole if exponent in self._special else self._code
            self._special[exponent] = Binary(name, np.power, doc, **{**usual, **own})

    def _apply(self, *operands: Any, out: Any = None, dtype: DTypeLike | None = None) -> Array:
        x1, x2 = operands
        exponent = x2
        if is_number(exponent):
            exponent = exponent if type(exponent) in (int, float) else np.asarray(exponent).item()
            if type(exponent) is int and exponent < 0 and _are_integers(x1, x2, dtype):
                raise self._negative_exponent()
            return self._special.get(exponent, self._checked)._apply(x1, x2, out=out, dtype=dtype)
        if not isinstance(exponent, Array):
            exponent = np.asarray(exponent)
        is_signed = exponent.dtype.kind == "i"
        if is_signed and _are_integers(x1, exponent, dtype) and (exponent < 0).any():
            raise self._negative_exponent()
        return self._checked._apply(x1, x2, out=out, dtype=dtype)

    def at(self, a: Array, indices: Any, b: Operand | None = None, /) -> None:
        exponent = b if isinstance(b, Array) else np.asarray(b)
        if exponent.dtype.kind == "i" and _are_integers(a, exponent, None) and (exponent < 0).any():
            raise self._negative_exponent()
        self._checked.at(a, indices, b)

    def _valid_where_masked(self, operands: Sequence[Any], where: Any) -> Sequence[Any]:
        base, exponent = operands
        if isinstance(exponent, Array) and exponent.dtype.kind == "i":
            exponent = WHERE._apply(where, exponent, 0)
        return base, exponent

    def _for_elements(self, view: View, total: DType) -> Binary:
        if total.kind in "biu" and view.dtype.kind == "i" and (array_of(view) < 0).any():
            raise self._negative_exponent()
        return self._checked

    def _negative_exponent(self) -> InvalidValue:
        return InvalidValue(
            f"{self.__name__}: integers cannot be raised to negative integer powers; "
            "make the base or the exponent a float"
        )


def _are_integers(base: Any, exponent: Any, dtype: DTypeLike | None) -> bool:
    if dtype is not None:
        return np.dtype(dtype).kind in "iu"
    resolve: Any = np.power.resolve_dtypes
    return resolve((kind_of(base), kind_of(exponent), None))[-1].kind in "iu"

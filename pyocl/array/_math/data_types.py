"""Converting to a dtype, and asking about dtypes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pyocl._dtypes import DType, canonical
from pyocl.array._base import (
    Array,
    Place,
    as_view,
    container_of,
    element_dtype,
    stream_at,
    transferred,
)
from pyocl.errors import ArgumentError, InvalidValue

__all__ = ["astype", "can_cast", "errstate", "finfo", "iinfo", "isdtype", "result_type", "seterr"]


@dataclass(frozen=True)
class FloatInfo:
    """The limits of a floating-point dtype. They are Python numbers, which promote nothing."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    smallest_subnormal: float
    tiny: float
    resolution: float
    precision: int
    dtype: DType

    def __getattr__(self, name: str) -> Any:
        if name not in ("epsneg", "iexp", "machep", "maxexp", "minexp", "negep", "nexp", "nmant"):
            raise AttributeError(f"finfo has no attribute {name!r}")
        return np.asarray(getattr(np.finfo(self.dtype), name)).item()


def astype(x: Array, dtype: DTypeLike, /, *, copy: bool = True, device: Place = None) -> Array:
    """Return a converted copy, or with ``copy=False``, ``x`` itself if nothing would change."""
    given: object = x
    view = as_view("astype", x, None if device is None else stream_at(device, None))
    stream = stream_at(device, None, view.stream)
    target = element_dtype(dtype, stream)
    if stream is not view.stream:
        return container_of(transferred(view, target, stream))
    if not copy and target == view.dtype:
        return x if isinstance(given, Array) else container_of(view)
    return container_of(view, x).astype(target)


def can_cast(from_: DTypeLike | Array, to: DTypeLike, casting: Any = "safe") -> bool:
    """Return whether NumPy's rule ``casting`` allows the conversion."""
    return np.can_cast(_dtype_of(from_), to, casting)


def finfo(dtype: DTypeLike | Array) -> FloatInfo:
    """Return the limits of a floating-point dtype, or of a complex one's parts."""
    info: Any = np.finfo(_dtype_of(dtype))
    reals = ("eps", "max", "min", "smallest_normal", "smallest_subnormal", "tiny", "resolution")
    limits = {name: float(getattr(info, name)) for name in reals}
    return FloatInfo(bits=info.bits, precision=info.precision, dtype=info.dtype, **limits)


def iinfo(int_type: DTypeLike | Array) -> np.iinfo[Any]:
    """Return the limits of an integer dtype."""
    return np.iinfo(_dtype_of(int_type))


def isdtype(dtype: DTypeLike, kind: DTypeLike | tuple[DTypeLike, ...]) -> bool:
    """Return whether ``dtype`` is of a kind, such as ``"integral"`` or ``"real floating"``."""
    return np.isdtype(np.dtype(dtype), kind)


def result_type(*arrays_and_dtypes: Array | DTypeLike | complex) -> DType:
    """Return the dtype that NumPy's promotion gives. Python numbers count only by their kind."""
    if not arrays_and_dtypes:
        raise ArgumentError("result_type needs at least one array or dtype")
    return canonical(np.result_type(*map(_dtype_of, arrays_and_dtypes)))


def errstate(**handling: Any) -> np.errstate:
    """Return NumPy's ``errstate``, which governs the host. The device reports no such errors."""
    _check_handling("errstate", handling)
    return np.errstate(**handling)


def seterr(all: Any = None, **handling: Any) -> Any:
    """Call NumPy's ``seterr``, which governs the host, and return the old settings."""
    _check_handling("seterr", {"all": all, **handling})
    return np.seterr(all, **handling)


def _check_handling(function: str, handling: dict[str, Any]) -> None:
    for kind, action in handling.items():
        if action not in (None, "ignore", "warn"):
            raise InvalidValue(
                f"{function}: the device reports no floating-point errors, so {kind}={action!r} "
                "would do nothing; check the result with xp.isfinite"
            )


def _dtype_of(value: Any) -> Any:
    return value.dtype if isinstance(value, Array) else value

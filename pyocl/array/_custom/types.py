"""The inputs and result type that a user declares for an operation."""

from __future__ import annotations

import numpy as np

from pyocl._dtypes import SCALARS, DType, canonical
from pyocl.array._custom import c_text as _user_text
from pyocl.errors import ArgumentError, InvalidValue

_NUMPY_NAMES = ("bool", "complex64", "complex128", *(dtype.name for dtype in SCALARS.values()))
_TYPES: dict[str, DType] = {
    **{name: canonical(name) for name in _NUMPY_NAMES},
    **SCALARS,
    "float2": canonical("complex64"),
    "double2": canonical("complex128"),
}
_CALL_KEYWORDS = ("out", "axis", "keepdims", "inclusive")


def type_named(builder: str, role: str, name: object) -> DType | None:
    """Return the dtype with a C or NumPy name, or None for ``T``."""
    if isinstance(name, np.dtype) or (isinstance(name, type) and issubclass(name, np.generic)):
        name = np.dtype(name).name if np.dtype(name).isnative else np.dtype(name).str
    if not isinstance(name, str):
        raise ArgumentError(f"{builder}: '{role}' must name a type, such as \"T\", not {name!r}")
    words = [word for word in name.split() if word != "const"]
    spelt = " ".join(words).replace("unsigned ", "u")
    if spelt != "T" and spelt not in _TYPES:
        raise InvalidValue(
            f"{builder}: {name!r} in '{role}' is not a type; use T, or one of {', '.join(_TYPES)}"
        )
    return _TYPES.get(spelt)


def declarations(builder: str, inputs: object) -> dict[str, DType | None]:
    """Return the dtype of each input by name, or None for ``T``."""
    if not isinstance(inputs, str):
        raise ArgumentError(f"{builder}: 'inputs' must be a str like \"T x, T y\", not {inputs!r}")
    declared: dict[str, DType | None] = {}
    for declaration in _user_text.checked(builder, "inputs", inputs).strip().rstrip(",").split(","):
        *type_words, name = declaration.split() or [""]
        if not type_words or not name.isidentifier():
            raise InvalidValue(
                f"{builder}: {declaration.strip()!r} in 'inputs' is not a type and a name, like "
                '"T x"; the expression sees one element of each array, never a pointer'
            )
        is_taken = name in (*declared, *_CALL_KEYWORDS, "T") or name.endswith("_")
        if is_taken or not _user_text.is_free_name(name):
            raise InvalidValue(f"{builder}: the name {name!r} in 'inputs' is taken; choose another")
        declared[name] = type_named(builder, "inputs", " ".join(type_words))
    return declared

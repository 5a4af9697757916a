"""What ``array.flags`` returns."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyocl.array._base.array import Array

_SHORT_NAMES = {
    "C": "c_contiguous",
    "F": "f_contiguous",
    "W": "writeable",
    "O": "owndata",
    "A": "aligned",
    "B": "behaved",
    "CA": "carray",
    "FA": "farray",
    "X": "writebackifcopy",
}


@dataclass(init=False, unsafe_hash=True)
class ArrayFlags:
    """How an array lies in memory, under NumPy's names. Only ``writeable`` can be set."""

    c_contiguous: bool
    """Whether the elements lie without gaps, the last axis varying fastest."""
    f_contiguous: bool
    """Whether they lie without gaps, the first axis varying fastest."""
    writeable: bool
    """Also False for a view that repeats elements, and for a copy that may be taken for a view."""

    def __init__(
        self, c_contiguous: bool, f_contiguous: bool, writeable: bool, array: Array | None = None
    ) -> None:
        self._array: Array | None
        vars(self).update(c_contiguous=c_contiguous, f_contiguous=f_contiguous, writeable=writeable)
        vars(self)["_array"] = array

    @property
    def contiguous(self) -> bool:
        """The same as `c_contiguous`."""
        return self.c_contiguous

    @property
    def fortran(self) -> bool:
        """The same as `f_contiguous`."""
        return self.f_contiguous

    @property
    def forc(self) -> bool:
        """Whether the array is contiguous in either order."""
        return self.c_contiguous or self.f_contiguous

    @property
    def fnc(self) -> bool:
        """Whether it is contiguous in Fortran order only."""
        return self.f_contiguous and not self.c_contiguous

    @property
    def aligned(self) -> bool:
        """Always true, since a device needs that."""
        return True

    @property
    def behaved(self) -> bool:
        """Whether the array is aligned and writeable."""
        return self.writeable

    @property
    def carray(self) -> bool:
        """Whether it is `behaved` and `c_contiguous`."""
        return self.behaved and self.c_contiguous

    @property
    def farray(self) -> bool:
        """Whether it is `behaved` and `fnc`."""
        return self.behaved and self.fnc

    @property
    def writebackifcopy(self) -> bool:
        """Always false: only NumPy's C API makes such arrays."""
        return False

    @property
    def owndata(self) -> bool:
        """Whether the array has no ``base``."""
        array = vars(self).get("_array")
        return array is None or array.base is None

    def __getitem__(self, name: str) -> bool:
        flag = getattr(self, _SHORT_NAMES.get(name, str(name).lower()), None)
        if not isinstance(flag, bool):
            raise KeyError(
                f"there is no flag {name!r}; use C_CONTIGUOUS, F_CONTIGUOUS or WRITEABLE"
            )
        return flag

    def __setitem__(self, name: str, value: bool) -> None:
        if name not in ("W", "WRITEABLE"):
            raise KeyError(f"only the flag WRITEABLE can be set, not {name!r}")
        self.writeable = value

    def __setattr__(self, name: str, value: Any) -> None:
        array = vars(self).get("_array")
        if name != "writeable" or array is None:
            raise AttributeError(f"{name!r} cannot be set; only an array's flags.writeable can")
        array.setflags(write=bool(value))
        vars(self)[name] = bool(value)

    def __reduce__(self) -> tuple[Any, ...]:
        return ArrayFlags, astuple(self)

"""Reading and writing files: NumPy's own code, and a transfer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pyocl._runtime import Stream, stream_for
from pyocl.array._base import (
    Array,
    call_with_downloads,
    default_real,
    downloaded,
    from_host,
    host_array,
    stream_among,
)
from pyocl.errors import ArgumentError, InvalidValue, UnsupportedError

__all__ = [
    "fromfile",
    "fromregex",
    "fromstring",
    "genfromtxt",
    "load",
    "loadtxt",
    "save",
    "savetxt",
    "savez",
    "savez_compressed",
]

# A spreadsheet starts its files with a byte order mark, which NumPy takes for part of a number.
_ENCODING = "utf-8-sig"


class NpzFile(Mapping[str, Any]):
    """The arrays of an ``.npz`` file, by name. Each is read and uploaded when it is looked up."""

    files: list[str]
    """The names."""

    def __init__(self, archive: Any, stream: Stream) -> None:
        self._archive, self._stream, self.files = archive, stream, archive.files

    @property
    def f(self) -> Any:
        """The arrays as attributes: ``archive.f.x`` is ``archive["x"]``."""
        return _Attributes(self)

    def __getitem__(self, name: str) -> Any:
        return _loaded(self._archive[name], self._stream)

    def __contains__(self, name: object) -> bool:
        return name in self._archive

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def __enter__(self) -> NpzFile:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("an open file cannot be pickled; pickle dict(archive)")

    def close(self) -> None:
        """Close the file."""
        self._archive.close()


class _Attributes:
    def __init__(self, archive: NpzFile) -> None:
        self.__archive = archive

    def __dir__(self) -> list[str]:
        return self.__archive.files

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_Attributes") or name not in self.__archive:
            raise AttributeError(f"the file has no array {name!r}")
        return self.__archive[name]


def load(file: Any, mmap_mode: Any = None, allow_pickle: bool = False, **options: Any) -> Any:
    """Return the array of an ``.npy`` file, or a mapping of those in an ``.npz`` file.

    Strings, dates and Python objects, which no device holds, come as NumPy's arrays.
    """
    if mmap_mode not in (None, "r", "c", "readonly", "copyonwrite"):
        raise InvalidValue(
            f"load: a write on the device would not reach the file, as mmap_mode={mmap_mode!r} "
            "promises; drop it, and call xp.save afterwards"
        )
    stream, loaded = stream_for(None), np.load(file, mmap_mode, allow_pickle, **options)
    if isinstance(loaded, np.lib.npyio.NpzFile):
        return NpzFile(loaded, stream)
    return _loaded(loaded, stream)


def save(file: Any, arr: Array | ArrayLike, allow_pickle: bool = True) -> None:
    """Wait, and write an array to an ``.npy`` file."""
    np.save(file, downloaded(arr), allow_pickle)


def savez(file: Any, *args: Array | ArrayLike, **kwds: Any) -> None:
    """Wait, and write arrays to an ``.npz`` file, under their keywords or from ``arr_0`` on."""
    call_with_downloads(np.savez, file, *args, **kwds)


def savez_compressed(file: Any, *args: Array | ArrayLike, **kwds: Any) -> None:
    """As `savez`, with compression."""
    call_with_downloads(np.savez_compressed, file, *args, **kwds)


def savetxt(fname: Any, X: Array | ArrayLike, *args: Any, **options: Any) -> None:
    """Wait, and write a vector or a matrix as text, with NumPy's options."""
    np.savetxt(fname, downloaded(X), *args, **options)


def loadtxt(fname: Any, dtype: DTypeLike = float, *args: Any, **options: Any) -> Any:
    """Read a table of numbers, with NumPy's options. The text is UTF-8 by default."""
    return _table(np.loadtxt, fname, dtype, args, options)


def genfromtxt(fname: Any, dtype: DTypeLike | None = float, *args: Any, **options: Any) -> Any:
    """As `loadtxt`, for a table in which values may be missing."""
    return _table(np.genfromtxt, fname, dtype, args, options)


def fromfile(
    file: Any,
    dtype: DTypeLike = float,
    count: int = -1,
    sep: str = "",
    offset: int = 0,
    *,
    like: object = None,
) -> Array:
    """Read raw elements, or with ``sep`` numbers in text."""
    stream = _stream_of(like)
    host = np.fromfile(file, _parsed_as(dtype, stream) if sep else dtype, count, sep, offset)
    return _uploaded("fromfile", host, stream)


def fromstring(
    string: str | bytes, dtype: DTypeLike = float, count: int = -1, *, sep: str, like: object = None
) -> Array:
    """Return the numbers in a text, which ``sep`` separates."""
    stream = _stream_of(like)
    host = np.fromstring(string, _parsed_as(dtype, stream), count, sep=sep)
    return _uploaded("fromstring", host, stream)


def fromregex(file: Any, regexp: Any, dtype: DTypeLike, encoding: str | None = None) -> Array:
    """Return a struct for each match in a file, with the groups as its fields."""
    host = np.fromregex(file, regexp, dtype, encoding or _ENCODING)
    return _uploaded("fromregex", host, stream_for(None))


def _table(read: Any, file: Any, dtype: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    options["encoding"] = options.get("encoding") or _ENCODING
    stream = _stream_of(options.pop("like", None))
    host = read(file, _parsed_as(dtype, stream), *args, **options)
    if isinstance(host, list):  # the fields, with unpack=True
        return [_uploaded(read.__name__, each, stream) for each in host]
    return _uploaded(read.__name__, host, stream)


def _stream_of(like: object) -> Stream:
    return stream_among(like) or stream_for(None)


def _parsed_as(dtype: Any, stream: Stream) -> Any:
    return default_real(stream) if dtype is float else dtype


def _loaded(data: Any, stream: Stream) -> Any:
    is_numeric = isinstance(data, np.ndarray) and data.dtype.kind in "biufcV"
    return _uploaded("load", data, stream) if is_numeric else data


def _uploaded(function: str, host: NDArray[Any], stream: Stream) -> Array:
    try:
        return from_host(host_array(host), stream)
    except (ArgumentError, UnsupportedError) as error:
        raise type(error)(
            f"{function}: the device cannot hold this data of dtype {host.dtype}; read it with "
            f"np.{function}, and pass its numbers to xp.asarray, with a dtype that the device has"
        ) from error

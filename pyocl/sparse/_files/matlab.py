"""The matrices in MATLAB's files of versions 4 to 7.

``scipy.io.loadmat`` trusts a file, so one damaged byte can kill the process or move an entry.
"""

from __future__ import annotations

import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyocl.sparse._files.entries import DAMAGED, check_sizes, from_columns, require_room
from pyocl.sparse._formats import summable

_HEADER_BYTES, _TAG_BYTES = 128, 8
# The types of data elements
_DTYPES = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}
_ARRAY, _COMPRESSED = 14, 15
# The classes of arrays, and their flags
_STRUCT, _SPARSE, _DENSE = 2, 5, range(6, 16)
_IS_LOGICAL, _IS_COMPLEX = 0x200, 0x800
# A variable holds several arrays: indices, values, and in the collection's files much else.
_ARRAYS_PER_VARIABLE = 4
# Version 4 starts each array with a code, whose digits are the machine, 0, the type and the kind.
# The first two machines have IEEE numbers.
_HEADER_BYTES_4, _CODES_4 = 20, 2000
_DTYPES_4 = ("f8", "f4", "i4", "i2", "u2", "u1")
_TEXT_4, _SPARSE_4 = 1, 2


class Element(NamedTuple):
    type: int
    data: memoryview
    order: str

    def numbers(self) -> NDArray[Any]:
        if self.type not in _DTYPES:
            raise ValueError(DAMAGED)
        stored = np.frombuffer(self.data, self.order + _DTYPES[self.type])
        return stored.astype(_DTYPES[self.type], copy=False)


class Variable(NamedTuple):
    flags: int
    shape: tuple[int, ...]
    parts: list[Element]

    @property
    def is_sparse(self) -> bool:
        return self.flags & 0xFF == _SPARSE


def read(stream: IO[bytes], max_bytes: int, name: str = "A") -> Any:
    """Return ``Problem.name``, or ``name``, or the only candidate, as a COO array."""
    header = stream.read(_HEADER_BYTES)
    if not header:
        raise ValueError(DAMAGED)
    # Later versions start with text.
    if min(int.from_bytes(header[:4], "little"), int.from_bytes(header[:4], "big")) < _CODES_4:
        return _read_version_4(memoryview(header + _rest(stream, max_bytes)), max_bytes, name)
    order = {b"\0\1IM": "<", b"\1\0MI": ">"}.get(header[124:])
    if order is None:
        raise ValueError(
            f"it is {'of version 7.3' if b'7.3' in header[:16] else 'not of version 4 to 7'}; "
            "save it with -v7, or as a Matrix Market file"
        )
    found: dict[str, Variable] = {}
    for element in _elements(memoryview(_rest(stream, max_bytes)), order):
        is_packed = element.type == _COMPRESSED
        found.update(_arrays(_unpacked(element, max_bytes) if is_packed else element))
    sparse_names = [each for each in found if found[each].is_sparse]
    return _matrix(_chosen(found, sparse_names, name), max_bytes)


def _read_version_4(data: memoryview, max_bytes: int, name: str) -> Any:
    import scipy.sparse

    found = {}
    while data:
        order = "<" if int.from_bytes(data[:4], "little") < _CODES_4 else ">"
        code, rows, columns, is_complex, length = struct.unpack_from(f"{order}5I", data)
        precision, kind = divmod(code % 1000, 10)
        if code >= _CODES_4 or precision >= len(_DTYPES_4) or kind > _SPARSE_4:
            raise ValueError(DAMAGED)
        dtype, start = np.dtype(order + _DTYPES_4[precision]), _HEADER_BYTES_4 + length
        shape = (1 + (is_complex == 1 and kind != _SPARSE_4), columns, rows)
        if (end := start + math.prod(shape) * dtype.itemsize) > len(data):
            raise ValueError(DAMAGED)
        parts = summable(np.frombuffer(data[start:end], dtype).reshape(shape).transpose(0, 2, 1))
        label = bytes(data[_HEADER_BYTES_4:start]).strip(b"\0").decode(errors="replace")
        if kind != _TEXT_4:
            found[label] = _sparse_4(parts[0]) if kind == _SPARSE_4 else _joined(*parts)
        data = data[end:]
    matrix = _chosen(found, [key for key in found if scipy.sparse.issparse(found[key])], name)
    check_sizes(matrix.shape, matrix.size, "general", max_bytes)
    return scipy.sparse.coo_array(matrix)


def _sparse_4(table: NDArray[Any]) -> Any:
    """The table has a row number, a column number and a value in each row, and then the shape."""
    import scipy.sparse

    if not len(table) or table.shape[1] not in (3, 4):
        raise ValueError(DAMAGED)
    places, shape = table[:-1, :2], table[-1, :2]
    with np.errstate(invalid="ignore"):
        numbers = table[:, :2].astype(np.int64)
        if not ((numbers == table[:, :2]).all() and ((places >= 1) & (places <= shape)).all()):
            raise ValueError(f"{DAMAGED} (an index is out of range, or no whole number)")
    values = _joined(*table[:-1, 2:].T)
    return scipy.sparse.coo_array((values, tuple(numbers[:-1].T - 1)), tuple(numbers[-1]))


def _chosen(found: Mapping[str, Any], sparse_names: list[str], name: str) -> Any:
    names = (
        [each for each in (f"Problem.{name}", name) if each in found][:1]
        or (sparse_names if name == "A" else [])
        or [each for each in found if math.prod(found[each].shape) > 1]
        or list(found)
    )
    if not names:
        raise ValueError("it holds no matrix of numbers")
    if len(names) > 1:
        raise ValueError(
            f"it holds {', '.join(map(repr, names[:8]))}, and none is called {name!r}; "
            "save the one that you want by itself, or under that name"
        )
    return found[names[0]]


def _rest(stream: IO[bytes], max_bytes: int) -> bytearray:
    data = bytearray()
    while block := stream.read(1 << 24):
        data += block
        require_room(f"over {len(data):,} bytes", len(data) // _ARRAYS_PER_VARIABLE, max_bytes)
    return data


def _elements(data: memoryview, order: str) -> Iterator[Element]:
    while data:
        if len(data) < _TAG_BYTES:
            raise ValueError(DAMAGED)
        code, size = struct.unpack_from(f"{order}II", data)
        start = _TAG_BYTES
        if code >> 16:  # Up to four bytes of data lie within the tag.
            code, size, start = code & 0xFFFF, code >> 16, 4
        end = start + size
        if end > len(data):
            raise ValueError(DAMAGED)
        yield Element(code, data[start:end], order)
        data = data[end if code == _COMPRESSED else end + -end % 8 :]


def _unpacked(element: Element, max_bytes: int) -> Element:
    tag = zlib.decompressobj().decompress(element.data[:4096], _TAG_BYTES)
    code, size = struct.unpack(f"{element.order}II", tag)
    require_room(f"a variable of {size:,} bytes", size // _ARRAYS_PER_VARIABLE, max_bytes)
    unpacker = zlib.decompressobj()
    data = unpacker.decompress(element.data, size + 2 * _TAG_BYTES)
    if not unpacker.eof:  # The checksum comes last.
        raise ValueError(DAMAGED)
    return Element(code, memoryview(data)[_TAG_BYTES : _TAG_BYTES + size], element.order)


def _arrays(element: Element, field: str = "") -> Iterator[tuple[str, Variable]]:
    """Yield a variable that holds numbers, or those fields of a struct that do."""
    if element.type != _ARRAY:
        raise ValueError(DAMAGED)
    if not element.data:
        return
    first, *rest = _elements(element.data, element.order)
    flags = int(first.numbers()[0])
    if flags & 0xFF not in (_STRUCT, _SPARSE, *_DENSE):
        return
    dimensions, label, *parts = rest
    shape = tuple(map(int, dimensions.numbers()))
    name = field or bytes(label.data).decode(errors="replace")
    if flags & 0xFF != _STRUCT:
        if name:  # MATLAB's own data has none.
            yield name, Variable(flags, shape, parts)
    elif not field and shape == (1, 1):
        width, labels = int(parts[0].numbers()[0]), bytes(parts[1].data)
        for at, part in enumerate(parts[2:]):
            key = labels[at * width : (at + 1) * width].partition(b"\0")[0]
            yield from _arrays(part, f"{name}.{key.decode(errors='replace')}")


def _matrix(variable: Variable, max_bytes: int) -> Any:
    import scipy.sparse

    flags, shape, parts = variable
    if len(shape) != 2 or min(shape) < 0:
        raise ValueError(f"its array has shape {shape}, but a matrix has two axes")
    if len(parts) != 1 + 2 * variable.is_sparse + bool(flags & _IS_COMPLEX):
        raise ValueError(DAMAGED)
    check_sizes(shape, 0 if variable.is_sparse else math.prod(shape), "general", max_bytes)
    if not variable.is_sparse:
        return scipy.sparse.coo_array(_values(parts).reshape(shape, order="F"))
    rows, starts, values = parts[0].numbers(), parts[1].numbers(), parts[2:]
    # MATLAB stores a byte for each logical value, even where it declares doubles.
    if flags & _IS_LOGICAL and len(values[0].data) <= len(rows):
        values = [values[0]._replace(type=2)]
    # There may be room for more entries than are in use.
    entries = int(starts[-1])
    return from_columns(_values(values)[:entries], rows[:entries], starts, shape)


def _values(parts: list[Element]) -> NDArray[Any]:
    """MATLAB stores doubles in the smallest type that holds them, each part by itself."""
    return _joined(*(summable(part.numbers()) for part in parts))


def _joined(real: NDArray[Any], imaginary: NDArray[Any] | None = None) -> NDArray[Any]:
    if imaginary is None:
        return real
    pairs = np.ascontiguousarray(np.stack([real, imaginary], axis=-1))
    return pairs.view(np.promote_types(pairs.dtype, np.complex64))[..., 0]

"""Sparse matrices in device memory."""

import typing as _typing

from pyocl import _public_names, _scipy_hints
from pyocl.sparse._algebra.construction import (
    block_array,
    block_diag,
    diags,
    eye,
    hstack,
    kron,
    tril,
    triu,
    vstack,
)
from pyocl.sparse._algebra.convert import asmatrix
from pyocl.sparse._algebra.matrix import Matrix
from pyocl.sparse._files.reader import read

__all__ = [
    "Matrix",
    "asmatrix",
    "block_array",
    "block_diag",
    "diags",
    "eye",
    "hstack",
    "kron",
    "read",
    "tril",
    "triu",
    "vstack",
]
_public_names.publish(__name__)

if not _typing.TYPE_CHECKING:  # so that a type checker still rejects these

    def __getattr__(name: str) -> object:
        raise _scipy_hints.missing_from(__name__, name)

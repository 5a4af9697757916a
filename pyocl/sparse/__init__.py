"""Sparse matrices in device memory."""

from pyocl.sparse._convert import asmatrix
from pyocl.sparse._files.read import read
from pyocl.sparse._matrix import Matrix

__all__ = ["Matrix", "asmatrix", "read"]

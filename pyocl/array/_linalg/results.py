"""The named tuples that decompositions return."""

from __future__ import annotations

from typing import NamedTuple

from pyocl._public_names import set_module
from pyocl.array._base import Array


class EigResult(NamedTuple):
    """What `pyocl.array.linalg.eig` returns."""

    eigenvalues: Array
    eigenvectors: Array
    """One in each column."""


class EighResult(NamedTuple):
    """What `pyocl.array.linalg.eigh` returns."""

    eigenvalues: Array
    """In ascending order."""
    eigenvectors: Array
    """One in each column."""


class QRResult(NamedTuple):
    """What `pyocl.array.linalg.qr` returns."""

    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    """What `pyocl.array.linalg.slogdet` returns."""

    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    """What `pyocl.array.linalg.svd` returns."""

    U: Array
    S: Array
    """The singular values, in descending order."""
    Vh: Array


set_module("pyocl.types", EigResult, EighResult, QRResult, SlogdetResult, SVDResult)

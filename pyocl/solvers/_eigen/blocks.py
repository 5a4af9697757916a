"""Operators on blocks of vectors, and the algebra of blocks. Small matrices are the host's."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import pyocl.array as xp
from pyocl.array import Array
from pyocl.errors import InvalidValue
from pyocl.solvers._base import Operator, Space, for_space

Host: TypeAlias = NDArray[Any]

# Far above rounding errors, and those of an operator that itself iterates.
MAX_ASYMMETRY = 1e-3


class BlockOperator:
    """An operator divided by ``unit``, a power of two near its size, so that no square overflows.

    Products with the random rows of ``probes`` measure it.
    """

    def __init__(
        self, name: str, operator: Operator[Array], space: Space[Array], probes: Array
    ) -> None:
        self._x, self._image = space.zeros(), space.zeros()
        self._multiply = space.bind_product(for_space(operator, space), self._x, self._image)
        self.operator, self.unit = operator, 1.0
        x, image = fetched(probes), fetched(self(probes))
        if not np.isfinite(image).all():
            raise InvalidValue(
                f"{space.function}: a product with '{name}' overflows or holds a NaN; "
                "check its entries"
            )
        sizes = abs(image[image != 0])
        typical = float(np.median(sizes)) if sizes.size else 1.0
        self.unit = 4.0 ** round(math.log(typical, 4))
        # A few huge rows, as from a penalty, must not make every residual look like rounding.
        ceiling = typical * float(np.finfo(space.dtype).eps) ** -0.25
        image = image / self.unit
        mean = float(np.linalg.norm(image) / np.linalg.norm(x))
        self.size = min(mean, ceiling / self.unit)
        """The root mean square of the eigenvalues."""
        forms = x.conj() @ image.T
        self.trace = float(forms.trace().real)
        asymmetry = abs(forms - forms.conj().T).max()
        self.is_hermitian = asymmetry <= MAX_ASYMMETRY * mean * math.sqrt(space.size)

    def __call__(self, block: Array) -> Array:
        images = xp.empty_like(block)
        for row in range(len(block)):
            self._x[...] = block[row]
            self._multiply()
            xp.multiply(self._image, 1 / self.unit, out=images[row])
        return images


def fetched(array: Array) -> Host:
    return array.get().astype(np.result_type(array.dtype, np.float64))


def uploaded(values: Host, like: Array) -> Array:
    return xp.asarray(np.ascontiguousarray(values, like.dtype), queue=like.queue)


def components(block: Array, dual: Array) -> Array:
    """Return a row for each vector of ``block``, with its parts as ``dual`` measures them."""
    return (block.conj() @ dual.T).conj() if block.dtype.kind == "c" else block @ dual.T


def inner(left: Array, right: Array) -> Host:
    """Return the inner product of each vector on the left with each on the right."""
    if not (len(left) and len(right)):
        return np.zeros((len(left), len(right)))
    return fetched(components(right, left)).T


def norms(block: Array) -> Host:
    return np.asarray(np.sqrt(abs(inner(block, block).diagonal())))


def combined(block: Array, coefficients: Host) -> Array:
    """Return a combination of the vectors for each column of coefficients."""
    return uploaded(coefficients.T, block) @ block


def projected(block: Array, basis: Array, dual: Array) -> Array:
    """Return the vectors without their parts along ``basis``, which ``dual`` measures."""
    return block - components(block, dual) @ basis if len(basis) else block


def joined(*blocks: Array) -> Array:
    filled = [block for block in blocks if len(block)] or [blocks[0]]
    return filled[0] if len(filled) == 1 else xp.concatenate(filled)


def chosen(block: Array, mask: Host) -> Array:
    """Return the vectors where ``mask`` is true."""
    if mask.all():
        return block
    return joined(block[:0], *(block[row : row + 1] for row in np.flatnonzero(mask).tolist()))

"""The sparse matrices that the benchmarks use."""

from __future__ import annotations

from typing import Any

import numpy as np

from .harness import peer


def poisson_arrays(side: int, depth: int | None = None) -> tuple[Any, Any, Any]:
    """Return CSR arrays of the seven-point stencil on a cube, or on a box of another depth."""
    steps = np.array([-side * side, -side, -1, 0, 1, side, side * side], np.int32)
    inside = np.ones((depth or side, side, side, 7), bool)
    for axis in range(3):
        np.moveaxis(inside, axis, 0)[0, ..., axis] = False
        np.moveaxis(inside, axis, 0)[-1, ..., 6 - axis] = False
    by_row = inside.reshape(-1, 7)
    indices = (np.arange(len(by_row), dtype=np.int32)[:, None] + steps)[by_row]
    indptr = np.zeros(len(by_row) + 1, np.int32)
    np.cumsum(by_row.view(np.int8) @ np.ones(7, np.int8), out=indptr[1:])
    return np.broadcast_to(np.where(steps == 0, 6.0, -1.0), by_row.shape)[by_row], indices, indptr


def poisson(side: int, depth: int | None = None) -> Any:
    return peer("scipy.sparse").csr_matrix(poisson_arrays(side, depth))


def blocks(side: int, size: int) -> Any:
    """Return the same stencil with a dense block for each pair of neighbours."""
    _, indices, indptr = poisson_arrays(side)
    data = np.random.default_rng(0).random((len(indices), size, size))
    return peer("scipy.sparse").bsr_matrix((data, indices, indptr)).tocsr()


def power_law(entries: int, mean: int = 10) -> Any:
    """Return a matrix whose row lengths follow Pareto's law."""
    weights = np.random.default_rng(0).pareto(1.3, entries // mean) + 1
    return with_row_lengths(np.clip(weights * (entries / weights.sum()) + 0.5, 1, len(weights)))


def with_row_lengths(lengths: Any) -> Any:
    """Return a square matrix in which each row's columns are spread over the whole width."""
    rng, size, lengths = np.random.default_rng(1), len(lengths), lengths.astype(np.int32)
    indptr = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    # One random column from each of a row's equal stretches keeps them sorted and distinct.
    stretch = np.repeat(size // np.maximum(lengths, 1), lengths)
    place = np.arange(indptr[-1], dtype=np.int32) - np.repeat(indptr[:-1], lengths)
    indices = place * stretch + rng.integers(0, size, len(place), np.int32) % stretch
    return peer("scipy.sparse").csr_matrix((rng.random(len(place)), indices, indptr), (size, size))


def convection_diffusion(side: int) -> Any:
    """Return the seven-point upwind stencil on a cube, with rows joined end to end."""
    offsets = [-(side**2), -side, -1, 0, 1, side, side**2]
    values = [-1.1, -1.2, -1.3, 6.6, -1.0, -1.0, -1.0]
    return peer("scipy.sparse").diags(values, offsets, (side**3, side**3), format="csr")


def diffusion(shape: tuple[int, ...], contrast: float) -> Any:
    """Return finite volumes in a box, with a random coefficient on each block of 8 cells a side."""
    blocks = contrast ** np.random.default_rng(0).random([-(-side // 8) for side in shape])
    cells = blocks[np.ix_(*(np.arange(side) // 8 for side in shape))]
    diagonal, bands = np.zeros(shape), {}
    for axis in range(len(shape)):
        # A cell's face to the next along the axis, which for the last one is the wall.
        faces, step = np.zeros(shape), int(np.prod(shape[axis + 1 :]))
        k, face, total = (np.moveaxis(each, axis, 0) for each in (cells, faces, diagonal))
        face[:-1] = 2 / (1 / k[:-1] + 1 / k[1:])
        total += face
        total[1:] += face[:-1]
        total[[0, -1]] += k[[0, -1]]
        bands[step] = bands[-step] = -faces.ravel()[:-step]
    bands[0] = diagonal.ravel()
    return peer("scipy.sparse").diags([*bands.values()], [*bands], format="csr")

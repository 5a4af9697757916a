"""Distributions of vectors, which lie along the result's last axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import pyocl.array as xp
from pyocl._core.compiler import diagnostics
from pyocl.array._base import Array
from pyocl.array.random._discrete import MOST_ITEMS
from pyocl.array.random._draw import (
    ANY,
    COUNT,
    PROBABILITY,
    WEIGHT,
    Draw,
    Numbers,
    Size,
    Source,
    distribution,
    shape_of,
)

# A chance that is never met: here, that all of a vector's gamma values underflow.
NEGLIGIBLE = 1e-24


class Multivariate(Source):
    @distribution
    def dirichlet(self, alpha: Numbers, size: Size = None) -> Array:
        """Return vectors of the Dirichlet distribution, each of which sums to 1."""
        draw = self._shapeless_draw("dirichlet", alpha=alpha)
        if isinstance(alpha, Array):  # one wait, in place of one for each test of it
            draw.given["alpha"] = alpha.get()
        (shapes,) = draw.parameters(WEIGHT)
        draw.require(shapes.ndim == 1, f"'alpha' must have one axis, not shape {shapes.shape}")
        draw.shape = (*shape_of(size), len(shapes))
        if not shapes.size or float(np.finfo(draw.dtype).tiny) ** shapes.max() < NEGLIGIBLE:
            weights = draw.gamma(shapes)
            return weights / weights.sum(-1, keepdims=True)
        # Gamma(a) is Gamma(a + 1) exp(-E / a). All may underflow, so divide them by the largest.
        least = np.where(shapes > 0, shapes, 1).min()
        exponents = draw.exponential() * draw.operand(least / shapes)
        exponents = (exponents.min(-1, keepdims=True) - exponents) * draw.reciprocal(least)
        weights = draw.gamma(shapes + 1) * xp.exp(exponents)
        return xp.where(draw.array(shapes > 0, bool), weights / weights.sum(-1, keepdims=True), 0)

    @distribution
    def multinomial(self, n: Numbers, pvals: Numbers, size: Size = None) -> Array:
        """Return each outcome's count in ``n`` trials. The last has the chance left over."""
        draw = self._shapeless_draw("multinomial", n=n, pvals=pvals)
        trials, chances = draw.parameters(COUNT, PROBABILITY)
        draw.require(chances.ndim and chances.shape[-1], "'pvals' needs a last axis of outcomes")
        draw.fit(size, trials.shape, chances.shape[:-1])
        rest = 1 - chances[..., :-1].sum(-1, keepdims=True)
        slack = max(1e-12, 4 * float(np.finfo(chances.dtype).eps))
        draw.require(rest >= -slack, "sum(pvals[:-1]) is above 1; divide them by their sum")
        # What rounding leaves over must not go to an outcome that is impossible.
        rest = np.where((rest <= slack), np.minimum(chances[..., -1:], slack), rest)
        chances = np.concatenate([chances[..., :-1], rest], axis=-1)
        return _split(draw, trials, chances, lambda *given: draw.sampled("binomial", *given))

    @distribution
    def multivariate_hypergeometric(
        self, colors: Numbers, nsample: int, size: Size = None, method: str = "marginals"
    ) -> Array:
        """Return how many items of each colour are among ``nsample``, drawn without replacement."""
        draw = self._shapeless_draw("multivariate_hypergeometric", colors=colors, nsample=nsample)
        draw.require(method in ("marginals", "count"), "'method' is 'marginals' or 'count'")
        items, drawn = draw.parameters(COUNT, COUNT)
        draw.require((items.ndim, drawn.ndim) == (1, 0), "takes 1-d 'colors' and one 'nsample'")
        total = int(np.minimum(items, MOST_ITEMS).sum())
        draw.require(total < MOST_ITEMS, "sum(colors) must be below 10**9")
        draw.require(drawn <= total, f"'nsample' must be at most sum(colors), which is {total}")
        draw.shape = shape_of(size)
        return _split(
            draw, drawn, items, lambda n, good, bad: draw.sampled("hypergeometric", good, bad, n)
        )

    @distribution
    def multivariate_normal(
        self,
        mean: Numbers,
        cov: Numbers,
        size: Size = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> Array:
        """Return normal vectors with this mean and covariance matrix."""
        draw = self._shapeless_draw("multivariate_normal", mean=mean, cov=cov)
        draw.require(method in ("svd", "eigh", "cholesky"), "'method' is svd, eigh or cholesky")
        is_known = check_valid in ("warn", "raise", "ignore")
        draw.require(is_known, "'check_valid' is warn, raise or ignore")
        center, matrix = draw.parameters(ANY, ANY)
        draw.require(
            center.ndim == 1 and matrix.shape == center.shape * 2,
            f"'mean' and 'cov' need shapes (n,) and (n, n), not {center.shape} and {matrix.shape}",
        )
        if method == "cholesky":
            factor = np.linalg.cholesky(matrix)
        else:
            values, vectors = np.linalg.eigh(matrix)
            factor = vectors * np.sqrt(abs(values))
            if check_valid != "ignore" and matrix.size:
                rounding = 8 * len(matrix) * float(np.finfo(matrix.dtype).eps * abs(values).max())
                if not np.allclose(factor @ factor.T, matrix, rtol=tol, atol=tol + rounding):
                    complaint = "covariance is not symmetric positive-semidefinite."
                    draw.require(check_valid == "warn", complaint)
                    diagnostics.warn(RuntimeWarning(complaint))
        draw.shape = (*shape_of(size), len(center))
        return draw.normal() @ draw.array(factor).T + draw.array(center)


def _split(draw: Draw, total: Any, weights: Any, first_of_two: Callable[..., Array]) -> Array:
    """Share out ``total`` by halving the outcomes, so that k of them take log2(k) draws."""
    shape, count = draw.shape, weights.shape[-1]
    if count <= 1:
        return xp.broadcast_to(draw.array(total, np.int64)[..., None], (*shape, count)).copy()
    if count % 2:
        weights = np.concatenate([weights, np.zeros_like(weights[..., :1])], axis=-1)
    left, right = weights[..., ::2], weights[..., 1::2]
    pairs = _split(draw, total, left + right, first_of_two)
    draw.shape = pairs.shape
    firsts = first_of_two(pairs, left, right)
    result = xp.empty((*shape, count), np.int64, device=pairs.device)
    result[..., ::2], result[..., 1::2] = firsts, (pairs - firsts)[..., : count // 2]
    return result

"""Seeded matrices that are hard in known ways, and the size of an error in units of roundoff."""

import numpy as np

FLOATS = ["float32", "float64", "complex64", "complex128"]
KINDS = ["random", "ill-conditioned", "badly scaled", "huge", "tiny"]
"""Those of full rank. `awkward` also makes "rank-deficient" and "zero"."""


def adjoint(a):
    return np.conj(np.swapaxes(a, -1, -2))


def widened(a):
    """A host copy of a host or device array, in double precision."""
    return np.array(a, np.promote_types(a.dtype, "float64"))


def random_matrix(dtype, shape, seed=0):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def _orthonormal(dtype, shape, seed):
    return np.linalg.qr(widened(random_matrix(dtype, shape, seed))).Q


def with_singular_values(dtype, shape, values, seed=0):
    *stack, m, n = shape
    u, v = (_orthonormal(dtype, (*stack, k, min(m, n)), seed + i) for i, k in enumerate((m, n)))
    return ((u * values) @ adjoint(v)).astype(dtype)


def positive_definite(dtype, shape, condition=10.0, seed=0):
    q = _orthonormal(dtype, shape, seed)
    a = (q * np.geomspace(1, 1 / condition, shape[-1])) @ adjoint(q)
    return ((a + adjoint(a)) / 2).astype(dtype)


def awkward(kind, dtype, shape, seed=0):
    """The squares of "huge" elements overflow, and those of "tiny" ones underflow."""
    info, k = np.finfo(dtype), min(shape[-2:])
    if kind == "ill-conditioned":
        return with_singular_values(dtype, shape, np.geomspace(1, 100 * info.eps, k), seed)
    if kind == "rank-deficient":
        return with_singular_values(dtype, shape, np.arange(k) < k // 2, seed)
    scale = {
        "random": 1,
        "badly scaled": np.geomspace(1e-6, 1e6, shape[-2])[:, None],
        "huge": float(info.max) ** 0.7,
        "tiny": float(info.tiny) ** 0.7,
        "zero": 0,
    }[kind]
    return (random_matrix(dtype, shape, seed) * scale).astype(dtype)


def roundoffs(found, expected, dtype, scale=None):
    """The largest error in any matrix over ``eps * scale``, by default its largest element."""
    found, expected = widened(found), widened(expected)
    assert found.shape == expected.shape
    if scale is None:
        scale = np.abs(expected).max((-2, -1), initial=0, keepdims=True)
    error = np.abs(found - expected) / np.where(scale == 0, 1, scale)
    return error.max(initial=0) / float(np.finfo(dtype).eps)

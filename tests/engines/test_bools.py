"""Any byte but 0 is a true bool, as Pillow's masks, views and users' kernels leave them."""

import numpy as np
import pytest
from agreement import assert_agrees

import pyocl as cl
import pyocl.array as xp

thorough = pytest.mark.thorough

EVERYWHERE = {
    "invert": lambda m, a, b: ~a,
    "strided": lambda m, a, b: b.T[::-1] == a.T,
    "cast": lambda m, a, b: a.astype("int32"),
    "sum": lambda m, a, b: a.sum(),
    "cumsum": lambda m, a, b: m.cumsum(a[0]),
    "argsort": lambda m, a, b: m.argsort(a[0], stable=True),
    "isin": lambda m, a, b: m.isin(a[0], b[0][b[0]][:1]),
    "matmul": lambda m, a, b: a[:9, :3] @ b[:3, :9],
}
OTHERS = {
    "and": lambda m, a, b: a & b,
    "xor in place": lambda m, a, b: a.__ixor__(b),
    "less": lambda m, a, b: a < b,
    "times a float": lambda m, a, b: a * np.float32(2),
    "to half": lambda m, a, b: a.astype("float16"),
    "where": lambda m, a, b: m.where(a, b, False),
    "mask": lambda m, a, b: a[b],
    "count": lambda m, a, b: m.count_nonzero(a, axis=0),
    "all": lambda m, a, b: a[:, :2].all(axis=1),
    "argmax": lambda m, a, b: a.argmax(axis=1),
    "unique": lambda m, a, b: m.unique_counts(a).counts,
    "unique rows": lambda m, a, b: m.unique(a[:, :2], axis=0),
    "lexsort": lambda m, a, b: m.lexsort([a[0], b[0]]),
    "searchsorted": lambda m, a, b: m.searchsorted(a[0][a[0]], b[0], side="right"),
    "bincount": lambda m, a, b: m.bincount(a[0]),
    "diff": lambda m, a, b: m.diff(a),
    "repeat": lambda m, a, b: m.repeat(a[0], b[0]),
    "short dot": lambda m, a, b: a[:, :2] @ b[0, :2],
    "long dot": lambda m, a, b: m.vecdot(a, b),
}


def masks():
    """Return two masks with bytes of 0 and 1, and the same on the device with other true bytes."""
    rng = np.random.default_rng(0)
    bytes_ = rng.choice(np.array([0, 0, 0, 1, 2, 16, 128, 255], "uint8"), (2, 40, 64))
    return bytes_ != 0, [cl.asarray(each.view(bool)) for each in bytes_]


@pytest.mark.parametrize("name", [*EVERYWHERE, *(pytest.param(n, marks=thorough) for n in OTHERS)])
def test_every_true_byte_counts_as_one(name):
    function, (clean, device) = (EVERYWHERE | OTHERS)[name], masks()
    assert_agrees(function(xp, *device), function(np, *clean))


def test_fused_functions_and_formulas_see_one():
    (a, b), (x, y) = masks()
    assert_agrees(xp.fuse(lambda p, q: (p ^ q).sum())(x, y), (a ^ b).sum())
    assert_agrees(xp.elementwise("bool p", "int", "p + p")(x), a * np.int32(2))

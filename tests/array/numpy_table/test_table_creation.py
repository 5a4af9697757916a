"""Making arrays."""

import numpy as np
from rows import refused, row, table


def laid_out(x):
    return x, x.flags.c_contiguous, x.flags.f_contiguous


test_rows = table(
    row(lambda m: laid_out(m.zeros((2, 3), "f4", "F")), everywhere=True),
    lambda m, v: laid_out(m.full((2, 3), 7, "i4", order="F", like=v)),
    lambda m, u: laid_out(m.full((2, 3), u, order="F")),
    lambda m: laid_out(m.eye(2, 3, 1, "f4", "F")),
    lambda m, a: laid_out(m.ones_like(a, order="F", subok=False)),
    lambda m, S: laid_out(m.zeros_like(S.T, None, "A", True, (2, 3))),
    lambda m, a: laid_out(m.asfortranarray(a)),
    lambda m, a: laid_out(m.asarray(a, "f4", "F")),
    lambda m, S: (m.asarray(t := S.T, order="F") is t, m.asanyarray(S) is S),
    lambda m: laid_out(m.array([[1, 2], [3, 4]], order="F", ndmin=3, subok=True)),
    lambda m: laid_out(m.asarray(np.arange(6).reshape(2, 3), order="F")),
    lambda m, S: [laid_out(m.copy(S.T, order)) for order in "CFA"] + [m.copy(S.T, "K")],
    lambda m, S: laid_out(m.einsum("ij,jk", S, S, order="F")),
    lambda m, S: [laid_out(m.require(S, None, each)) for each in ("F", ["C", "W"], "AOE", None)],
    lambda m, S: m.require(S[1:], requirements=["OWNDATA"]).base is None,
    refused(lambda m, S: m.require(S, requirements="CF")),
    refused(lambda m: m.zeros(3, order="X")),
    lambda m, a: m.asarray_chkfinite(a),
    lambda m, v: m.array([[v[0], 1], [v.sum(), v[2]]]),
    lambda m, u: m.array([[u, u], (u, [1, 2, u[0]])], "f4"),
    lambda m: m.frombuffer(bytes(range(12)), "u2", 4, 2),
    refused(lambda m: m.frombuffer(b"abcd", "u1").fill(1)),
    lambda m, j: m.fromiter((2 * each for each in j), "i4", 3),
    lambda m: m.fromfunction(lambda i, j, k: i * k + j, (2, 3), k=2),
    lambda m: (m.arange(stop=3), m.arange(start=1, stop=3)),
    lambda m, u: m.linspace(u, 4, 5, axis=-1),
    refused(lambda m: m.linspace(0, 1, axis=1)),
    lambda m, u: m.logspace(0, 2, 4, base=abs(u) + 1, axis=1),
    lambda m: m.logspace([0, 1], 2, 3, base=[[2], [3], [4]]),
    lambda m: m.logspace(0, 9, 19, dtype=int),
    lambda m: (m.geomspace(1, 1000, 4), m.geomspace(-8, -1, 3, False), m.geomspace(1, 2, 0)),
    lambda m: m.geomspace(1j, 1000j, 4),
    row(lambda m, w: m.geomspace(w, 9, 3, axis=1), ulps=64),
    refused(lambda m: m.geomspace(0, 1)),
    row(lambda m, a: m.vander(a), on="v e j M"),
    lambda m, u: (m.vander(u, 5, True), m.vander(u, 1), m.vander(u, 0)),
    lambda m, a: m.diagflat(a, -1),
    row(lambda m, v: m.r_[0, v, 1.5, v[0]], everywhere=True),
    lambda m, j: (m.r_[1:4, j, [7, 8]], m.r_[0:1:5j, 2], m.r_[:3], m.r_[1, 2.0]),
    lambda m, u: [m.r_[text, u, u] for text in ("0,2", "0,2,0", "1,3,1", "-1,3,-2")],
    lambda m, a: m.r_[a, a],
    lambda m, a: m.c_[a, a],
    lambda m, u: (m.c_[u, 0:3, [4, 5, 6]], m.c_[1, 2]),
    refused(lambda m, u: m.r_[u, "0"]),
    row(lambda m: m.mgrid[:2, 1:7:2], everywhere=True),
    lambda m: (m.mgrid[0:1:5j, -1:1:0.5], m.mgrid[1:4], m.mgrid[0:1:3j], m.mgrid[0:1:1j, 0:0]),
    lambda m: (m.ogrid[:2, 0:1:3j], m.ogrid[:2, :3], m.ogrid[:3]),
    refused(lambda m: m.mgrid[3:0, :2]),
)

import io
import math

import numpy as np
from rows import refused, row, table


def windows(m, *args, **options):
    return m.lib.stride_tricks.sliding_window_view(*args, **options)


def strided(m, *args, **options):
    return m.lib.stride_tricks.as_strided(*args, **options)


def written(write, *args, **options):
    write(file := io.BytesIO(), *args, **options)
    return io.BytesIO(file.getvalue())


def largest(x, k):
    """NumPy has ``top_k`` only from 2.6 on."""
    places = (-x).argsort(kind="stable")[:k]
    return x[places], places


def everywhere(call):
    return row(call, on="S M n E s J", everywhere=True)


test_rows = table(
    everywhere(lambda m, a: (m.isscalar(a), m.iterable(a), m.isfortran(a), m.isfortran(a.T))),
    lambda m, v, s: [m.isscalar(x) for x in (v.sum(), v[0], v[0, ...], s, s + 1, 2, "a", [1])],
    lambda m, z, j: (m.iscomplexobj(z), m.isrealobj(z), m.common_type(z, j), m.mintypecode([z])),
    lambda m, j: (m.min_scalar_type(j), m.min_scalar_type(j[0]), m.min_scalar_type(300)),
    everywhere(lambda m, w: [m.shares_memory(w[::2], x) for x in (w, w[1::2], w[::-1], 1, w[:0])]),
    lambda m, w, t: [m.may_share_memory(w[:4:2], x) for x in (w[1::2], w[4:], t, w.copy())],
    lambda m, z: (m.shares_memory(z.real, z.imag), m.shares_memory(z, z.imag)),
    lambda m, M: [getattr(m.broadcast(M, 1, M[0]), n) for n in ("shape", "ndim", "size")],
    lambda m, u: [*m.broadcast(u[:, None], u)],
    refused(lambda m, M, u: m.broadcast(M, u)),
    lambda m, a: [*m.ndenumerate(a)],
    lambda m, M: M[m.s_[1:, ::2]][m.index_exp[0]],
    everywhere(lambda m, a: (m.array2string(a, precision=1), m.array_str(a))),
    lambda m, w: (m.array_repr(w), m.format_float_positional(w[0])),
    lambda m, w, i: (m.format_float_scientific(w[0]), m.binary_repr(i[0]), m.base_repr(i[1], 3)),
    everywhere(lambda m, a: m.load(written(m.save, a))),
    everywhere(lambda m, S, j: [*m.load(written(m.savez, S, j=j)).items()]),
    lambda m, Z, p: [*m.load(written(m.savez_compressed, Z, p=p)).items()],
    refused(lambda m: m.load(written(m.save, {"a": 1})), everywhere=True),
    row(lambda m, a: m.loadtxt(written(m.savetxt, a)), on="S n J", everywhere=True),
    lambda m: m.loadtxt(["1,2", "3,4"], "i4,f4", delimiter=",", unpack=True),
    lambda m: m.genfromtxt(["x,y", "1,", "3,4"], delimiter=",", skip_header=1),
    lambda m: m.fromstring("1 2.5", sep=" "),
    lambda m: m.fromregex(io.StringIO("a1 b22"), r"(\d+)", [("n", "i4")]),
    lambda m, a: m.apply_along_axis(m.sum, 0, a),
    lambda m, T: m.apply_along_axis(lambda x, k: k * x[:, None] * x[:2], 1, T, k=2),
    lambda m, J: m.apply_along_axis(lambda x: [int(x[0]), 2], -1, J),
    refused(lambda m, E: m.apply_along_axis(m.sum, 1, E)),
    lambda m, T: m.apply_over_axes(m.sum, T, [0, -1]),
    refused(lambda m, T: m.apply_over_axes(lambda x, axis: x.sum(), T, 0)),
    everywhere(lambda m, w: m.vectorize(lambda x, y: math.log(x) if x > y else 0.0)(w, y=2)),
    lambda m, j: m.vectorize(divmod, otypes="ii")(j, 3),
    lambda m, i, u: m.vectorize(excluded=[1])(lambda k, x: float(x[k]))(i, u),
    lambda m, M: m.vectorize(m.sum, signature="(n)->()")(M),
    row(lambda m, a: windows(m, a, 2, axis=-1), on="M n E s", everywhere=True),
    lambda m, M: windows(m, M * 2, (2, 2)).sum(axis=(2, 3)),
    lambda m, v: windows(m, v, (2, 3), (0, 0)) + 1,
    lambda m, v, u: (windows(m, v, 3) @ u, windows(m, v, 3).T @ windows(m, v, 3)),
    lambda m, v: (windows(m, v, 0), windows(m, v, 8).flags.writeable),
    refused(lambda m, v: windows(m, v, 9)),
    refused(lambda m, M: windows(m, M, 2)),
    refused(lambda m, v: windows(m, v, 2).fill(0)),
    lambda m, w: strided(m, w + 1, (2, 4), (4, 4)) * 2,
    lambda m, w: strided(m, w[3:], (4, 4), (-4, 4)),
    lambda m, w: strided(m, w, (2, 2), (16, 4)).fill(0),
    lambda m, a: (a.min(-1), a.max(-1)) if m is np else m.minmax(a, -1),
    lambda m, v: (v.min(initial=-99), v.max()) if m is np else m.minmax(v, initial=(-99, -99)),
    lambda m, n: largest(n, 5) if m is np else m.top_k(n, 5),
    lambda m, J: largest(J.ravel(), 1) if m is np else m.top_k(J, 1, axis=None),
    lambda m, M: np.sort(M, 0)[:2] if m is np else m.top_k(M, 2, axis=0, mode="smallest")[0],
    lambda m, v: largest(v, 0) if m is np else m.top_k(v, 0),
    lambda m, w, v: (strided(m, w, (2, 3)), strided(m, v), strided(m, v, (3,))),
)

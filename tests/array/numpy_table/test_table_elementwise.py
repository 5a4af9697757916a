"""Elementwise functions, and the keywords and attributes of ufuncs."""

import numpy as np
from rows import refused, row, table

ATTRIBUTES = ("nin", "nout", "nargs", "identity", "signature")
NAMES = ("add", "sin", "bitwise_and", "logical_or", "logaddexp", "pow", "divmod", "frexp")

test_rows = table(
    row(lambda m, a: m.bitwise_count(a), on="J c P M"),
    row(lambda m, a, b: (m.gcd(a, b), m.lcm(a, b)), on="J c M"),
    row(lambda m, a: m.gcd(a * 0 + np.int32(-(2**31)), a), on="J"),
    row(lambda m, a: (*m.frexp(a), *m.modf(a)), on="n h s E z", ulps=0, everywhere=True),
    row(lambda m, a: m.ldexp(*m.frexp(a)), on="n h", ulps=0),
    row(lambda m, v, i: m.ldexp(v, (i - 1) * 2**40)),
    row(lambda m, a: m.spacing(a), on="n h d", ulps=0),
    row(lambda m, d, j: m.float_power(abs(j % 7), d)),
    row(lambda m, a, b: (m.logaddexp(a, b), m.logaddexp2(a, b)), on="n E"),
    row(lambda m, a: m.fix(a), on="n J s"),
    row(lambda m, a: m.sinc(a), on="n J z E"),
    row(lambda m, a: (m.isreal(a), m.iscomplex(a)), on="z n s"),
    row(lambda m, a: (m.isposinf(a), m.isneginf(a)), on="n J z"),
    row(lambda m, a: (m.real_if_close(a), m.real_if_close(a, 1e12)), on="z n"),
    row(lambda m, a: m.unwrap(a * 3, axis=0), on="M E s", ulps=64),
    lambda m, i: (m.unwrap(i * 2, period=4), m.unwrap(i * 2, 4, period=5)),
    lambda m: [getattr(getattr(m, name), each) for name in NAMES for each in ATTRIBUTES],
    lambda m, v, j: m.add(j, v, out=j, casting="unsafe"),
    lambda m, v: m.multiply(v, 2.5, dtype="int32", casting="unsafe"),
    lambda m, j: m.add(j, 1, signature="ff->f", casting="unsafe", subok=False),
    lambda m, M: m.negative(M, order="F").strides,
    lambda m, v, p: m.where(p, m.negative(v, where=p, out=None), 0),
    lambda m, j, i: m.power(i, i - 1, out=i, where=i > 0),
    lambda m, v, w: m.add(1, 2, out=v, where=w > 2),
    lambda m, v, w: m.divmod(v, w, v, w),
    lambda m, v, j, p: m.frexp(v, out=(v, j), where=p),
    lambda m, v, w: np.modf(v, out=(None, w)),
    lambda m, v, j: np.add(j, v, out=j, casting="unsafe"),
    lambda m, v, u: m.subtract.outer(v, u, order="F"),
    refused(lambda m, v, j: m.add(j, v, casting="no")),
    refused(lambda m, v, j: m.add(j, v, out=j, where=v > 0)),
    refused(lambda m, v: m.sin(v, casting="any")),
    refused(lambda m, v: m.sin(v, order="Z")),
    refused(lambda m, v: m.sin(v, colour=1)),
    refused(lambda m, v, u: m.modf(v, out=(v, u))),
    refused(lambda m, v: m.modf(v, out=v)),
    lambda m, J: m.matmul(J, J.T, dtype="float32", casting="unsafe"),
    lambda m, T: m.matmul(T, T, axes=[(0, 1), (1, 0), (2, 0)]),
    lambda m, S, J: m.matmul(J, S, out=J, casting="unsafe", dtype="int32"),
    lambda m, M: (m.vecdot(M, M, axes=[0, 0]), m.vecdot(M, M, axis=0, keepdims=True)),
    refused(lambda m, J, S: m.matmul(J, S, dtype="int32")),
    refused(lambda m, S: m.matmul(S, S, axes=[(0, 1), (0, 1)])),
)

"""The attributes and methods of arrays."""

import math
import pickle
import warnings

import numpy as np
import pytest
from rows import refused, row, table

import pyocl as cl
import pyocl.array as xp

RECORD = np.dtype([("a", "i4"), ("b", "i4"), ("c", "f4")])


def records(m):
    return m.asarray(np.array([(1, 2, 3), (4, 5, 6)], RECORD))


def after(x, method, *args, **kwargs):
    getattr(x, method)(*args, **kwargs)
    return x


def frozen(x):
    x.flags.writeable = False
    return x


def with_flat(x, key, values):
    x.flat[key] = values
    return x


test_rows = table(
    lambda m: ((x := m.ndarray((2, 3), "i2", order="F")).strides, x.base, type(x) is m.ndarray),
    lambda m: m.ndarray[int, int].__args__,
    row(lambda m, S: after(S[1:], "__setattr__", "shape", (2, -1)), everywhere=True),
    row(lambda m, a: after(a[:], "__setattr__", "dtype", "i2"), on="J M"),
    lambda m, S: (after(x := S + 1, "__setattr__", "dtype", "i4") + 1, x.base),
    refused(lambda m, S: after(S.sum(), "__setattr__", "dtype", "i4")),
    refused(lambda m, S: after(S.T, "__setattr__", "shape", 16)),
    refused(lambda m, S: after(S, "__setattr__", "shape", 15)),
    lambda m, S: ((x := S + 1).base, x[1:].T.base is x, x.view().base is x, x[[0]].size),
    lambda m, S: (S.copy()[1].base, S.copy("F").base, S[1].flags.owndata, S.copy().flags["O"]),
    lambda m, a: (list(a.flat), len(a.flat), a.flat.copy(), a.flat == 0),
    lambda m, a: (a.flat[-1], a.flat[::2], a.flat[[0, 0]]),
    lambda m, S: after(S.flat[:4], "fill", 0),
    row(lambda m, a: with_flat(a, np.s_[::5], 9), everywhere=True),
    lambda m, a: with_flat(a, -1, 9),
    lambda m, M, u: with_flat(M, np.s_[1:9], u),
    lambda m, M, v: with_flat(M, [[0, 5], [2, 7]], v.flat),
    lambda m, M: with_flat(M, M.ravel() > 0, [1, 2]),
    lambda m, J: after(J, "__setattr__", "flat", range(5)),
    row(lambda m, a: a.byteswap().tobytes(), on="J M c h d Z e"),
    lambda m, J: J[:, 1].byteswap(inplace=True),
    lambda m: records(m).byteswap().tobytes(),
    lambda m, a: [(x := a.copy()).resize(shape) or x for shape in (2, (4, 5), (), 0)],
    lambda m, S: after(S.copy("F"), "resize", 3, 6, refcheck=False),
    lambda m, S: after(S[:], "resize", 2, 8),
    refused(lambda m, S: S[1:].resize(20)),
    refused(lambda m, S: S[:, ::2].resize(8)),
    lambda m, S: [S.T.tobytes(order) for order in "CFA"],
    lambda m, a: pickle.loads(a.dumps()),
    lambda m, Z: (Z.getfield("f4", 4), after(Z, "setfield", 2, "f4")),
    refused(lambda m, Z: Z.getfield("f4", 8)),
    lambda m, a: (x := a.astype("f4", "F", "same_kind", False), x.flags.f_contiguous),
    lambda m, S: [S.T.astype("f4", order, copy=False).flags.fnc for order in "CFAK"],
    lambda m, S: [x.flags[name] for x in (S, S.T) for name in ("B", "CA", "FA", "X", "CARRAY")],
    lambda m, S: (frozen(S).flags.behaved, S.flags.carray),
    refused(lambda m, S: S.astype("i4", casting="safe")),
    lambda m, S: S.view(m.ndarray),
    lambda m, S: (frozen(S.view())[1:].T.flags.writeable, S.flags.writeable),
    lambda m, S: (frozen(S).copy().flags["W"], (S + 1).flags["W"], S[[0]].flags["W"]),
    lambda m, S: after(after(frozen(S), "setflags", write=True), "fill", 1),
    refused(lambda m, S: frozen(S)[0].setflags(write=True)),
    refused(lambda m, S: m.add(S, 1, out=frozen(S))),
    refused(lambda m, S: with_flat(frozen(S.T), np.s_[:2], 0)),
    lambda m, j: ({int(j[0]): 1}[j[0]], j.max() in set(j.tolist()), len(set(j))),
    refused(lambda m, a: hash(a), on="v s"),
    lambda m, d: [f(d[0] / 7) for f in (math.floor, math.ceil, math.trunc, round, "{:.2f}".format)],
    refused(lambda m, v: v.__delitem__(0)),
    lambda m: records(m)[["c", "a"]].tolist(),
    lambda m: after(records(m), "__setitem__", ["c", "a"], (7, 8)).tolist(),
    lambda m: after(x := records(m), "__setitem__", ["b", "c"], x[["a", "b"]]).tolist(),
    refused(lambda m: records(m)[["a", "z"]]),
)


def test_a_view_of_some_fields_cannot_overwrite_the_others():
    with pytest.raises(ValueError, match="read-only"):
        records(xp)[["a", "c"]][0] = (0, 0)


def test_a_base_and_its_memory_may_go_in_either_order():
    x = xp.zeros(4, "f4")
    tail = x[1:]
    x.resize(6, refcheck=False)
    assert x.base is None and tail.base.shape == (4,)
    del tail
    head = x[:1]
    assert head.base is x
    del x
    assert head.base is not None and head.base.base is None


def test_files(tmp_path):
    host = np.arange(6, dtype="i4").reshape(2, 3)
    x = xp.asarray(host)
    x.tofile(tmp_path / "text", ",")
    x.dump(tmp_path / "pickle")
    assert (tmp_path / "text").read_text() == "0,1,2,3,4,5"
    assert pickle.loads((tmp_path / "pickle").read_bytes()).tolist() == host.tolist()


def test_neither_a_replay_nor_a_prepared_launch_writes_to_a_read_only_array():
    program = cl.Program("kernel void one(global float *y) { *y = 1; }")
    x = xp.zeros(4, "f4")
    writes = [lambda: program.one(x, global_size=1), lambda: xp.cumsum(x * 0, out=x)]
    for write in writes * 7:
        write()
    x.flags.writeable = False
    for write in writes * 2:
        with pytest.raises((TypeError, ValueError), match="read-only"):
            write()


@pytest.mark.parametrize(
    ("call", "category"),
    [
        (lambda z: xp.full(2, 1e300, "f4"), RuntimeWarning),
        (lambda z: xp.full(2, math.nan, "i4"), RuntimeWarning),
        (lambda z: z.astype("f4"), np.exceptions.ComplexWarning),
        (lambda z: xp.asarray(z, "f4"), np.exceptions.ComplexWarning),
        (lambda z: xp.full(2, z, "f4"), np.exceptions.ComplexWarning),
        (lambda z: after(xp.empty(2, "f4"), "set", z), np.exceptions.ComplexWarning),
    ],
)
def test_a_cast_warns_every_time(call, category):
    z = xp.asarray([1 + 2j, 3 - 4j], "c8")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = [call(z) for _ in range(8)]
    assert [each.category for each in caught] == [category] * 8
    if category is not RuntimeWarning:
        assert results[-1].tolist() == [1, 3]

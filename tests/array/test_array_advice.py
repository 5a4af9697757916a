"""Following an error's advice gives the right result.

A case is a mistake, the advice in its message, the code that the advice leads to, and the values
that ``x`` then has. ``x`` starts as ``[0, 1, 2, 3]`` in float32.
"""

import re

import numpy as np
import pytest

import pyocl as cl
import pyocl.array as xp
from pyocl import _hints, blas, sparse

ON_THE_HOST = "use host = x.get() in place of a device array x, and x.set(host) after a write"
KERNELS = [
    ("twice(x[0])", "x[i, ...] is a view", "x += 1; twice(x[0, ...])", [2, 2, 3, 4]),
    (
        "t = x[3]; program.first(t, x, global_size=1); twice(x); twice(t)",
        "twice(): 'y'",
        "twice(x[0, ...])",
        [12, 2, 4, 6],
    ),
    ("twice(x[3])", "x[i].copy()", "t = x[3].copy(); twice(t); x[3] = t", [0, 1, 2, 6]),
    (
        "y = x.astype('int32'); twice(y)",
        'pass y.astype("float32") as t, and after the launch call y.set(t)',
        "t = y.astype('float32'); twice(t); y.set(t); x = y",
        [0, 2, 4, 6],
    ),
    (
        "twice(xp.ones(2, 'int32'))",
        'make it with dtype="float32"',
        "x = xp.ones(2, dtype='float32'); twice(x)",
        [2, 2],
    ),
    (
        "y = xp.asarray([7], 'int32'); program.first(y, x, global_size=1)",
        'pass y.astype("float32")',
        "program.first(y.astype('float32'), x, global_size=1)",
        [7, 1, 2, 3],
    ),
    (
        "y = x[::2]; twice(y)",
        "pass pyocl.write_back(y)",
        "program.twice(cl.write_back(y), global_size=y.size)",
        [0, 1, 4, 3],
    ),
    (
        "y = x.get(); twice(y)",
        "pass pyocl.asarray(y) as t, and read the result with t.get()",
        "t = cl.asarray(y); twice(t); x = t.get()",
        [0, 2, 4, 6],
    ),
    (
        "x = rows[1]; program.swap(x, global_size=1)",
        "pyocl.unchecked(x)",
        "program.swap(cl.unchecked(x), global_size=1); x = rows[:, :2]",
        [[0, 1], [1025, 1024]],
    ),
]
ON_THE_HOST_CASES = [
    (mistake, ON_THE_HOST, f"host = x.get(); {followed}; x.set(host)", expected)
    for mistake, followed, expected in [
        ("xp.is_busday(x)", "host[:] = np.is_busday(host.astype('M8[D]'))", [1, 1, 0, 0]),
        ("np.is_busday(x)", "host[:] = np.is_busday(host.astype('M8[D]'))", [1, 1, 0, 0]),
        ("np.isnat(x)", "host[:] = np.isnat(host.astype('m8[s]'))", [0] * 4),
        ("x.view([('a', 'S4')])['a'] = b''", "host.view([('a', 'S4')])['a'] = b''", [0] * 4),
    ]
]
WRITES = [
    (
        "y = x.to_device(other); blas.axpy(1, x, y)",
        "if the call writes to 'y', move 'x' instead",
        "blas.axpy(1, cl.asarray(x, queue=y.queue), y); x = y",
        [0, 2, 4, 6],
    ),
    (
        "y = x.to_device(other); x[:] = y[::-1]",
        "pass cl.asarray(values, queue=array.queue)",
        "x[:] = cl.asarray(y[::-1], queue=x.queue)",
        [3, 2, 1, 0],
    ),
    (
        "xp.add(x, 1, out=xp.empty_like(x, queue=other))",
        "make it with device=x.device",
        "x = xp.add(x, 1, out=xp.empty(4, 'float32', device=x.device))",
        [1, 2, 3, 4],
    ),
    (
        "y = x.get(); blas.scale(2, y)",
        "and keep that if the call writes to it",
        "x = cl.asarray(y); blas.scale(2, x)",
        [0, 2, 4, 6],
    ),
    (
        "A.apply(x, out=xp.empty(4, 'float16'))",
        "make 'out' with that dtype",
        "y = xp.empty(4, 'float32'); A.apply(x, out=y); x = y",
        [0, 2, 4, 6],
    ),
    (
        "x = xp.broadcast_to(x[:1], 2); x[0] = 5",
        "set x = x.copy() first",
        "x = x.copy(); x[0] = 5",
        [5, 0],
    ),
    ("xp.sum(x, out=x[0])", "x[i, ...] is a view", "xp.sum(x, out=x[0, ...])", [6, 1, 2, 3]),
    ("x = xp.arange(2); x += 0.5", "as x = x + y does", "x = x + 0.5", [0.5, 1.5]),
    (
        "host = x.get(); xp.add(x, x, out=host)",
        "call .get(out=host) on the result",
        "xp.add(x, x).get(out=host); x = host",
        [0, 2, 4, 6],
    ),
    (
        "x = np.array([1, np.nan]); xp.nan_to_num(x, copy=False)",
        "call np.nan_to_num",
        "np.nan_to_num(x, copy=False)",
        [1, 0],
    ),
    (
        "host, where = np.zeros(4), x > 2; np.copyto(host, x, where=where)",
        "np.copyto(dst, src.get(), where=xp.asnumpy(where))",
        "np.copyto(host, x.get(), where=xp.asnumpy(where)); x = host",
        [0, 0, 0, 3],
    ),
    (
        "y = x[1::2]; y.view('int8')[:4] = 0",
        "view t = x.copy(), and call x.set(t) after a write",
        "t = y.copy(); t.view('int8')[:4] = 0; y.set(t)",
        [0, 0, 2, 3],
    ),
    (
        "x = x.reshape(2, 2); x[0], x[1] = x[1], x[0]",
        "x[[i, j]] = x[[j, i]]",
        "x[[0, 1]] = x[[1, 0]]",
        [[2, 3], [0, 1]],
    ),
    ("x.fill([4, 5, 6, 7])", "use set()", "x.set([4, 5, 6, 7])", [4, 5, 6, 7]),
    (
        "host = np.zeros(8, 'float32'); x.queue.read(x.buffer, host[::2])",
        "use np.empty(...) and assign from that",
        "t = np.empty(4, 'float32'); x.queue.read(x.buffer, t); host[::2] = t; x = host[::2]",
        [0, 1, 2, 3],
    ),
]
VALUES = [
    (
        "x = xp.asarray([0, 0, 0, 1], 'uint8'); x.view('>u4')",
        "call view() or astype() on x.get()",
        "x = x.get().view('>u4')",
        [1],
    ),
    (
        "x.astype('>i2')",
        'newbyteorder("=")',
        "x = x.astype(np.dtype('>i2').newbyteorder('='))",
        [0, 1, 2, 3],
    ),
    (
        "x = x.reshape(2, 2); m = x.get().view(np.matrix); x * m",
        "combine it with x.get()",
        "x = x.get() * m",
        [[2, 3], [6, 11]],
    ),
    (
        "m = np.ma.masked_equal([1, 2], 2); xp.asarray(m)",
        "data.filled(value)",
        "x = xp.asarray(m.filled(0))",
        [1, 0],
    ),
    ("x.max(where=x < 2)", "pass initial=", "x = x.max(where=x < 2, initial=0)", 1),
    ("xp.copyto(x, 9, where=x)", "pass where != 0", "xp.copyto(x, 9, where=x != 0)", [0, 9, 9, 9]),
    (
        "x = x.astype('int8'); x + 300",
        "convert the array to a wider dtype",
        "x = x.astype('int16') + 300",
        [300, 301, 302, 303],
    ),
    ("x[x[1]]", "convert it with int()", "x = x[int(x[1])]", 1),
    (
        "rows[[0, 1], [0, 1, 2]]",
        "use ix_()",
        "x = rows[xp.ix_([0, 1], [0, 1, 2])][:, 2]",
        [2, 1026],
    ),
    ("xp.concat([x[1], x[2]])", "use stack", "x = xp.stack([x[1], x[2]])", [1, 2]),
    ("xp.split(x, 3)", "use array_split", "x = xp.array_split(x, 3)[0]", [0, 1]),
    (
        "y = x[2:]; y.data",
        "x.buffer, from byte x.offset on",
        "x = np.empty(2, 'float32'); y.queue.read(y.buffer, x, offset=y.offset)",
        [2, 3],
    ),
    (
        "cl.map_flags",
        "buffer.map(dtype) to write",
        "with x.buffer.map('float32') as view: view[0] = 9",
        [9, 1, 2, 3],
    ),
]
FROM_THE_MANUAL = [
    ("y = rows.view('int32')[1]; twice(y.view('float32')); x = rows[:, 1]", [1, 2050]),
    ("x = bytearray(bytes(x.astype('<i2')[1:3]))", [1, 0, 2, 0]),
    ("mask = x > 1; x = xp.where(mask, x, 0).sum(0) / mask.sum(0)", 2.5),
]


@pytest.fixture(scope="module")
def program():
    return cl.Program("""
        typedef struct { float a; int b; } pair;
        kernel void twice(global float *y) { y[get_global_id(0)] *= 2; }
        kernel void first(global const float *y, global float *z) { *z = *y; }
        kernel void swap(global pair *p)
        { int a = as_int(p->a); p->a = as_float(p->b); p->b = a; }""")


@pytest.fixture
def names(program, context):
    return {
        "np": np,
        "cl": cl,
        "xp": xp,
        "blas": blas,
        "program": program,
        "x": xp.asarray([0, 1, 2, 3], "float32"),
        "rows": xp.asarray(np.arange(2048, dtype="float32").reshape(2, -1)),
        "A": sparse.asmatrix((np.full(4, 2, "float32"), np.arange(4), np.arange(5)), shape=(4, 4)),
        "other": cl.Queue(context),
        "twice": lambda y: program.twice(y, global_size=y.size),
    }


CASES = [*KERNELS, *ON_THE_HOST_CASES, *WRITES, *VALUES]


@pytest.mark.parametrize(
    ("mistake", "advice", "followed", "expected"), CASES, ids=[case[0] for case in CASES]
)
def test_advice_in_a_message(mistake, advice, followed, expected, names):
    with pytest.raises(Exception, match=re.escape(advice)):
        exec(mistake, names)
    exec(followed, names)
    assert np.asarray(names["x"]).tolist() == expected


@pytest.mark.parametrize(("followed", "expected"), FROM_THE_MANUAL)
def test_advice_in_the_manual(followed, expected, names):
    exec(followed, names)
    assert np.asarray(names["x"]).tolist() == expected


def test_every_name_in_a_hint_exists(queue):
    owners = {"cl": cl, "queue": queue, "buffer": cl.Buffer, "device": cl.Device}
    owners |= {"event": cl.Event, "kernel": cl.Kernel, "program": cl.Program}
    text = " ".join(_hints._FOR_PYOPENCL.values())
    found = re.findall(rf"\b({'|'.join(owners)})\.(\w+)", text)
    assert found and all(hasattr(owners[owner], name) for owner, name in found)

"""An array is in native byte order: data is converted, and any other dtype is refused."""

import numpy as np
import pytest
from agreement import assert_agrees

import pyocl as cl
import pyocl.array as xp

SWAPPED = np.dtype("f4").newbyteorder()
STRUCTS = [np.dtype([("a", SWAPPED)]), np.dtype([("a", SWAPPED, (1,))])]
STRUCTS.append(np.dtype([("a", STRUCTS[1], (1,))]))
TAKE_A_DTYPE = {
    "view": lambda x, dtype: x.view(dtype),
    "astype": lambda x, dtype: x.astype(dtype),
    "xp.astype": xp.astype,
    "fused astype": lambda x, dtype: xp.fuse(lambda x: xp.astype(x, dtype))(x),
    "asarray": xp.asarray,
    "asarray of a list": lambda x, dtype: xp.asarray([1], dtype),
    "zeros": lambda x, dtype: xp.zeros(1, dtype),
    "full": lambda x, dtype: xp.full(1, 1, dtype),
    "ones_like": xp.ones_like,
    "empty_pinned": lambda x, dtype: xp.empty_pinned(1, dtype),
    "arange": lambda x, dtype: xp.arange(3, dtype=dtype),
    "linspace": lambda x, dtype: xp.linspace(0, 1, dtype=dtype),
    "add": lambda x, dtype: xp.add(x, x, dtype=dtype),
    "sum": lambda x, dtype: x.sum(dtype=dtype),
    "cumsum": lambda x, dtype: x.cumsum(dtype=dtype),
    "concat": lambda x, dtype: xp.concat([x, x], dtype=dtype),
    "random": lambda x, dtype: xp.random.default_rng(0).random(1, dtype=dtype),
    "map": lambda x, dtype: x.buffer.map(dtype),
    "region": lambda x, dtype: x.buffer.region(dtype, 1),
    "read": lambda x, dtype: x.queue.read(x.buffer, np.zeros(1, dtype)),
}


@pytest.mark.parametrize("call", TAKE_A_DTYPE)
def test_a_swapped_dtype_is_refused(call):
    for dtype in (SWAPPED, *STRUCTS):
        with pytest.raises(cl.ArgumentError, match="native byte order"):
            TAKE_A_DTYPE[call](xp.ones(1, "float32"), dtype)


@pytest.mark.parametrize("dtype", [SWAPPED, *STRUCTS], ids=str)
def test_swapped_data_keeps_its_values(dtype, queue):
    host, expected = np.float32([1, 2]).astype(dtype), np.float32([1, 2])
    assigned = xp.zeros_like(host)
    assigned[...] = host
    for array in (xp.asarray(host), xp.from_dlpack(xp.copy(host)), assigned):
        assert_agrees(array.view("float32"), expected)
    with pytest.raises(ValueError, match="drop copy=False"):
        xp.asarray(host, copy=False)
    out = np.zeros(2, "float32")
    queue.read(cl.Buffer.from_host(host), out)
    assert out.tolist() == [1, 2]

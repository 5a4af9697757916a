"""A C library, the real CLBlast, working on arrays through their handles."""

import ctypes
import ctypes.util
from ctypes import byref, c_float, c_size_t, c_void_p

import numpy as np
import pytest

import pyocl as cl


@pytest.fixture(scope="module")
def clblast():
    path = ctypes.util.find_library("clblast")
    if not path:
        pytest.skip("needs CLBlast")
    library = ctypes.CDLL(path)
    yield library
    library.CLBlastClearCache()


def vector(array):
    start, step = array.offset // array.itemsize, array.strides[0] // array.itemsize
    return c_void_p(array.buffer.int_ptr), c_size_t(start), c_size_t(step)


@pytest.mark.thorough
def test_axpy_on_views_is_in_order_with_our_kernels(clblast, queue):
    host = np.arange(101, dtype="float32")
    x, y = cl.asarray(host), cl.asarray(host)
    x += 1
    handle, made = c_void_p(queue.int_ptr), c_void_p()
    operands = (c_float(2), *vector(x[3:43]), *vector(y[5:85:2]))
    assert clblast.CLBlastSaxpy(c_size_t(40), *operands, byref(handle), byref(made)) == 0
    del x
    cl.asarray(-host)  # it would overwrite x if the pool reused that
    y += 1
    event = cl.Event.adopt_int_ptr(made.value)
    event.wait()
    assert event.queue == queue
    host[5:85:2] += 2 * (host[3:43] + 1)
    np.testing.assert_array_equal(y.get(), host + 1)

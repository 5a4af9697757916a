"""In the hands of code that was written for NumPy, an array gives the right result or raises."""

import ctypes
import operator
import random

import numpy as np
import pytest
import scipy.ndimage
import scipy.sparse
from agreement import assert_agrees

import pyocl as cl
import pyocl.array as xp
from pyocl import sparse
from pyocl._core.memory.host_memory import works_in_host_memory

HOST = np.float32([[1, 2], [3, 4]])


class Metres(np.ndarray):
    def __array_ufunc__(self, *args, **kwargs):
        return "metres"

    def __array_function__(self, *args, **kwargs):
        return "metres"


@pytest.mark.parametrize("host", [np.int32([1, 2]), np.int32([3]), HOST.T, np.int32(3), HOST[0, 0]])
def test_bytes_are_numpys(host):
    assert bytes(xp.asarray(host)) == bytes(host)


def test_a_matrix_is_not_multiplied_by_elements():
    x, matrix = xp.asarray(HOST), HOST.view(np.matrix)
    for operands in ((x, matrix), (matrix, x)):
        with pytest.raises(cl.ArgumentError, match="arithmetic of its own"):
            operator.mul(*operands)
    with pytest.raises(cl.ArgumentError, match="arithmetic of its own"):
        xp.fuse(lambda x: x * matrix)(x)
    assert_agrees(x @ matrix + matrix, HOST @ HOST + HOST)


def test_a_subclass_with_its_own_ufuncs_is_not_stripped():
    x, metres = xp.asarray(HOST), HOST.view(Metres)
    for operation in (operator.add, operator.iadd, operator.matmul, operator.lt, operator.eq):
        with pytest.raises(cl.ArgumentError, match="arithmetic of its own"):
            operation(x, metres)
    assert np.add(x, metres) == np.concatenate([x, metres]) == "metres"


def test_no_mask_is_dropped():
    x, masked = xp.asarray(HOST), np.ma.masked_greater(HOST, 3)
    assert (masked * x).tolist() == (masked * HOST).tolist()
    assert_agrees(x * np.ma.array(HOST), HOST * HOST)
    for operation in (operator.mul, operator.iadd, np.add, xp.copyto, xp.Array.set):
        with pytest.raises(cl.ArgumentError, match="masked"):
            operation(x, masked)


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.csr_array])
@pytest.mark.parametrize("operation", [operator.mul, operator.matmul])
def test_scipys_sparse_matrices_keep_their_products(kind, operation):
    x, matrix = xp.asarray(HOST), kind(HOST.T)
    assert not abs(operation(x, matrix) - operation(HOST, matrix)).sum()
    assert not abs(operation(matrix, x) - operation(matrix, HOST)).sum()


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.csr_array])
@pytest.mark.parametrize("code", ["S / h**2", "h * S", "x + S", "S - x", "S / x", "S > h"])
def test_scipys_sparse_matrices_take_arrays_and_their_elements(kind, code):
    found, expected = (
        eval(code, {"S": kind(HOST.T), "x": x, "h": x[0, 1]}) for x in (xp.asarray(HOST), HOST)
    )
    assert type(found) is type(expected) and found.dtype == expected.dtype
    assert not (found != expected).sum()


@pytest.mark.parametrize(
    "code",
    [
        "host += x",
        "host /= x.max()",
        "host[1:] @= x",
        "np.multiply(x, x.T, out=host, where=x > 1)",
        "np.add.reduce(x, out=host[0])",
        "np.add.at(host, (x > 1).argmax(1), x)",
    ],
)
def test_a_numpy_array_is_updated_from_the_device(code):
    found, expected = HOST.copy(), HOST.copy()
    exec(code, {"np": np, "host": found, "x": xp.asarray(HOST)})
    exec(code, {"np": np, "host": expected, "x": HOST})
    assert found.tolist() == expected.tolist() != HOST.tolist()


def test_an_element_shows_all_its_digits():
    assert repr(xp.asarray(np.float32([1e-3 / 3]))[0]) == "Array(0.00033333333, dtype=float32)"


@pytest.mark.filterwarnings("ignore:you are shuffling")
@pytest.mark.parametrize("source", [np.random.default_rng, np.random.RandomState, random.Random])
def test_a_foreign_shuffle_loses_no_row(source):
    rows = np.arange(16, dtype="int32").reshape(8, 2)
    for host in (rows, rows.T, rows.view("i4,i4")[:, 0]):
        x = xp.asarray(host)
        with pytest.raises(cl.ArgumentError, match="would lose a row"):
            for seed in range(9):  # a shuffle of two rows may swap none
                source(seed).shuffle(x)
        assert_agrees(x, host)
    x, expected = xp.arange(8), list(range(8))
    source(0).shuffle(x), source(0).shuffle(expected)
    assert x.tolist() == expected


def test_a_swap_by_numpys_integers_loses_no_row():
    x, (i, j) = xp.asarray(HOST), np.arange(2)
    with pytest.raises(cl.ArgumentError, match="would lose a row"):
        x[i], x[j] = x[j], x[i]
    assert_agrees(x, HOST)


@pytest.mark.parametrize(
    "code",
    [
        "x[0] = x[1]; x[1] = x[0]",
        "x[0], x[1] = x[1], x[0].copy()",
        "x[0], x[0] = x[0], x[0]",
        "a, b = x[1], x[0]; x[0] = a; b += 1; x[1] = b",
        "a, b = x[1], x[0]; x[0] = a; x[2] = b",
        "x[0] += x[1]; x[1] = x[0, ::-1]",
        "a, b = x[1], x[0]; x[0] = a; x[1] = b",
        "a, b = x[1], x[0]; x[0] = a; del a; b += 0; x[1] = b",
        "b = x[0]; x[0] = x[1, :]; x[1] = b",
        "a, b = x[0], x[1]; x[0] = 1; x[1] = a; b[1:] += a[1:] - a[:-1]; x[0] = b",
    ],
)
def test_other_moves_of_rows_are_numpys(code):
    host = np.arange(6, dtype="int32").reshape(3, 2)
    x = xp.asarray(host)
    exec(code, {"x": x}), exec(code, {"x": host})
    assert_agrees(x, host)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: scipy.ndimage.uniform_filter1d(HOST, 3, output=x),
        lambda x: scipy.ndimage.gaussian_filter(HOST, 1, output=x),
        lambda x: scipy.ndimage.shift(HOST, 1, output=x),
        lambda x: np.asarray(x).fill(1),
        lambda x: np.copyto(np.asanyarray(x, "float32"), HOST),
        lambda x: np.asarray(x.T, order="F").fill(1),
        lambda x: HOST.cumsum(0, out=x),
        lambda x: np.random.default_rng(0).random(dtype="float32", out=x),
        lambda x: np.nditer(x, op_flags=["readwrite"]),
    ],
)
def test_no_write_goes_to_a_hidden_copy(write):
    with pytest.raises((TypeError, ValueError)):
        write(xp.zeros((2, 2), "float32"))


def test_numpys_generators_find_no_flags_beyond_the_object():
    """They cast ``out=`` to an ndarray unchecked, so a shorter object crashed them now and then."""
    cls, word, host = xp.Array, ctypes.sizeof(ctypes.c_void_p), np.zeros(2)
    flags = object.__basicsize__ + 6 * word
    assert ctypes.c_int.from_address(id(host) + flags).value == host.flags.num
    # From Python 3.12 on, the list of weak references lies before the object.
    assert cls.__basicsize__ - word * (cls.__weakrefoffset__ > 0) >= flags + word


def test_an_output_is_not_taken_for_a_dtype():
    x = xp.zeros((2, 2), "int32")
    if np.lib.NumpyVersion(np.__version__) < "2.4.0":
        pytest.skip("needs NumPy's __numpy_dtype__")
    with pytest.raises(TypeError, match="not a dtype"):
        scipy.ndimage.label(HOST, output=x)


@pytest.mark.parametrize(
    "code",
    [
        "y[0].view('i4')[...] = 1",
        "t = y[0].view('i4'); xp.add(t, t, out=t)",
        "queue.write(y[1].buffer, np.float32([1]))",
        "z[0].real = 3",
        "z[0].imag = 3",
        "y[:1].imag[0] = 3",
        "y[0, ...].imag.fill(3)",
    ],
)
def test_no_write_goes_to_a_view_of_a_copy(code, queue):
    y, z = xp.zeros(2, "float32"), xp.zeros(2, "complex64")
    with pytest.raises(cl.InvalidValue, match="read-only"):
        exec(code, {"np": np, "xp": xp, "queue": queue, "y": y, "z": z})
    assert not y[0].flags.writeable and y[0].copy().flags.writeable


def test_a_write_to_a_product_of_host_data_arrives_or_raises():
    A, host = sparse.asmatrix(scipy.sparse.eye_array(4, dtype="float32")), HOST.ravel()
    expected = scipy.ndimage.uniform_filter1d(host, 3)
    y = A.matvec(host)
    scipy.ndimage.uniform_filter1d(host, 3, output=y)
    lent = np.asarray(y)
    assert_agrees(y + 0, expected)
    assert not lent.flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        scipy.ndimage.uniform_filter1d(host, 3, output=y)


@pytest.mark.parametrize("dtype", ["int32", "uint8", "float32", "bool"])
def test_a_bytearray_is_not_made_of_the_elements(dtype):
    with pytest.raises(cl.Error, match="index"):
        bytearray(xp.ones(2, dtype))


def test_numpy_takes_integers_as_indices_and_shapes():
    x = xp.asarray([1, 1])
    assert HOST[x].tolist() == HOST[[1, 1]].tolist() and np.zeros(x).shape == (1, 1)


def test_numpys_writes_reach_the_device():
    x = xp.zeros((2, 2), "float32")
    np.copyto(x, HOST)
    np.add(HOST, x, out=x)
    assert_agrees(x, 2 * HOST)


def test_a_copy_that_was_asked_for_is_writable_and_any_can_be_read():
    x = xp.asarray(HOST)
    for host in (x.get(), xp.asnumpy(x), np.array(x), np.asarray(x, "complex64")):
        host[...] = 0
    assert (scipy.ndimage.uniform_filter(x) == scipy.ndimage.uniform_filter(HOST)).all()


def test_a_dlpack_copy_says_so(queue):
    def is_copied(**options):
        capsule = xp.asarray(HOST).__dlpack__(max_version=(1, 0), **options)
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        pointer = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
        # The flags follow the version and two pointers.
        flags = ctypes.c_uint64.from_address(pointer(capsule, b"dltensor_versioned") + 24)
        return bool(flags.value & 2)

    assert is_copied(copy=True)
    assert is_copied(dl_device=(1, 0)) == (not works_in_host_memory(queue))

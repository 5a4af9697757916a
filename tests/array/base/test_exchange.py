"""Arrays as text, as pickles, and in NumPy's hands."""

import pickle

import numpy as np
import pytest
from agreement import assert_agrees, values

import pyocl as cl
import pyocl.array as xp
from pyocl._core.memory.host_memory import works_in_host_memory
from pyocl.array._base import printing as _printing
from pyocl.errors import ArgumentError, InvalidValue

# Never change these bytes: users have stored such pickles.
STORED_PICKLE = (
    b"\x80\x03cpyocl.array\n_load_pickle\nq\x00(K\x01X\x03\x00\x00\x00<i2q\x01K\x02K\x01\x86q\x02"
    b"C\x04\x05\x00\xf9\xffq\x03tq\x04Rq\x05."
)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (5,), (3, 30), (20_000,), (150, 4, 40)])
def test_text_is_numpys(shape):
    host = values("float32", shape).T
    array = cl.asarray(host.T).T
    assert str(array) == f"{array}" == str(host)
    if np.lib.NumpyVersion(np.__version__) >= "2.2.0":  # the first to print a summary's shape
        assert repr(array) == repr(host).replace("array", "Array")


def test_print_options_apply_and_only_the_edges_are_fetched(monkeypatch):
    fetched, download = [], _printing.download
    monkeypatch.setattr(_printing, "download", lambda v: fetched.append(v.size) or download(v))
    host = values("float32", 50)
    huge = xp.broadcast_to(cl.asarray(host), (10**9, 50))
    with np.printoptions(edgeitems=2, precision=1):
        assert str(huge) == str(np.broadcast_to(host, huge.shape))
    assert fetched == [16]
    assert repr(cl.asarray([1, 2])) == "Array([1, 2], dtype=int64)"


def test_a_number_takes_a_format():
    assert f"{cl.asarray(np.float32(2.5)):.2f} {cl.asarray(255):x}" == "2.50 ff"
    with pytest.raises(ArgumentError, match="0-d"):
        f"{cl.asarray([1]):d}"


def test_printing_neither_hangs_nor_hides_a_failure(run_python):
    printed = run_python("""
        array, gate = cl.asarray([1, 2]), cl.UserEvent()
        array.queue.barrier(gate)
        print(repr(array), array, sep="\\n")
        gate.fail()
        print(repr(array), array, sep="\\n")
        try:
            array.get()
        except cl.Error as error:
            print(error)
    """).splitlines()
    assert all(line.startswith("<Array shape=(2,) dtype=int64 ") for line in printed[:4])
    assert all("waits for a user event" in line for line in printed[:2])
    assert all("has failed" in line for line in printed[2:]) and len(printed) == 5


def test_a_stored_pickle_loads_and_its_fields_are_still_what_is_written():
    array = pickle.loads(STORED_PICKLE)
    assert_agrees(array, np.int16([[5], [-7]]))
    assert array.__reduce__()[2] == (1, "<i2", (2, 1), b"\x05\x00\xf9\xff")
    with pytest.raises(InvalidValue, match="upgrade"):
        pickle.loads(STORED_PICKLE.replace(b"(K\x01", b"(K\x09"))


@pytest.mark.parametrize("dtype", ["?", "f2", "c8", [("a", "u1"), ("b", "<i2")], cl.dtypes.float3])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_pickles_keep_dtype_and_shape(dtype, shape):
    host = np.ones(shape, dtype)
    assert_agrees(pickle.loads(pickle.dumps(cl.asarray(host))), host)


def test_dlpack_to_numpy(queue):
    array = cl.asarray(np.arange(6, dtype="int32"))
    copied = np.from_dlpack(array[::2], device="cpu", copy=True)
    if works_in_host_memory(queue):
        assert array.__dlpack_device__() == (1, 0)
        shared = np.from_dlpack(array[::2])
        array[2] = 9
        queue.finish()
        assert shared.tolist() == [0, 9, 4]
        assert array.tolist() == [0, 1, 9, 3, 4, 5]
        assert not np.from_dlpack(xp.broadcast_to(array, (2, 6))).flags.writeable
    else:
        assert array.__dlpack_device__() == (4, cl.devices().index(queue.device))
        assert np.from_dlpack(array, device="cpu").tolist() == array.tolist()
        with pytest.raises(BufferError, match='device="cpu"'):
            np.from_dlpack(array)
        with pytest.raises(InvalidValue, match="drop copy=False"):
            np.asarray(array, copy=False)
    assert copied.tolist() == [0, 2, 4]
    with pytest.raises(BufferError, match="only to the host"):
        array.__dlpack__(dl_device=(2, 0))


def test_dlpack_from_others(queue):
    class Foreign:
        def __dlpack__(self, **options):
            return host.__dlpack__(**options)

        def __dlpack_device__(self):
            return host.__dlpack_device__()

    host = np.arange(3, dtype="int32")
    copied, maybe_shared = xp.from_dlpack(Foreign(), copy=True), xp.from_dlpack(Foreign())
    host[0] = 9
    assert copied.tolist() == [0, 1, 2] and xp.from_dlpack(copied) is copied
    # Older NumPy takes every DLPack array for read-only, and such memory is copied.
    is_shared = works_in_host_memory(queue) and np.from_dlpack(host).flags.writeable
    assert maybe_shared.tolist() == [9 * is_shared, 1, 2]
    with pytest.raises(BufferError, match="drop copy=False"):
        xp.from_dlpack(np.broadcast_to(host, (2, 3)), copy=False)
    with pytest.raises(ArgumentError, match="asarray"):
        xp.from_dlpack([1])


def test_numpys_functions_run_on_the_device():
    host = values("int32", (2, 3))
    array = cl.asarray(host)
    assert_agrees(np.concatenate([array, host]), np.concatenate([host, host]))
    assert_agrees(np.sum(array, 0), host.sum(0))
    assert_agrees(np.zeros_like(array), np.zeros_like(host))
    assert np.shape(array) == (2, 3) and not np.iscomplexobj(array)


@pytest.mark.parametrize("function", [np.is_busday, np.datetime_as_string])
def test_numpy_does_not_quietly_compute_on_the_host(function):
    with pytest.raises(ArgumentError, match=r"\.get\(\)"):
        function(xp.zeros((2, 2), "float32"))


@pytest.mark.parametrize("check", ["assert_allclose", "assert_array_equal"])
def test_numpys_assertions_take_device_arrays(check):
    host = values("float32", 4)
    getattr(np.testing, check)(cl.asarray(host), host)
    getattr(np.testing, check)(host, cl.asarray(host))
    with pytest.raises(AssertionError):
        getattr(np.testing, check)(cl.asarray(host), host + 1)

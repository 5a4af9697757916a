"""Where files, strides and assertions must do something other than NumPy does."""

import numpy as np
import pytest

import pyocl as cl
import pyocl.array as xp
from pyocl.array.exceptions import AxisError
from pyocl.array.lib.stride_tricks import as_strided, sliding_window_view


@pytest.mark.parametrize(
    ("shape", "strides", "message"),
    [
        ((8,), (4,), "to 36, but the array's memory has 32"),
        ((3,), (-4,), "from byte -4"),
        ((2,), (2,), "not aligned"),
        ((2, 2), (4,), "as many strides"),
        ((2**40, 2**40), (0, 0), "63 bits"),
        ((2,), (2**64,), "63 bits"),
        ((5,), (2**62,), "reaches"),
    ],
)
def test_strides_stay_within_the_memory(shape, strides, message):
    with pytest.raises(ValueError, match=message):
        as_strided(xp.empty(8, "float32")[1:], shape, strides)


@pytest.mark.parametrize("part", [np.s_[::2, 1:], np.s_[::-1], np.s_[1:2, :1], np.s_[:0], ...])
def test_numpys_own_as_strided_finds_the_arrays_layout(part):
    def windows(x):
        return np.lib.stride_tricks.as_strided(x, (2, 2, 2), (*x.strides, x.strides[1]))

    host = np.arange(30, dtype="float32").reshape(6, 5)
    found = windows((xp.asarray(host) + 1)[part])
    np.testing.assert_array_equal(found, windows((host + 1)[part]))
    assert not found.flags.writeable


def test_overlapping_elements_are_read_only():
    x = xp.empty(8, "float32")
    for view in (as_strided(x, (2, 4), (4, 4)), sliding_window_view(x, 2, writeable=True)):
        with pytest.raises(ValueError, match="read-only"):
            view += 1
    assert x.flags.writeable


def test_memory_that_is_shared_with_numpy(device):
    host = np.zeros(64, "float32")
    x = xp.from_dlpack(host)
    is_shared = x.__dlpack_device__() == host.__dlpack_device__()
    assert np.shares_memory(x[::2], host[2:3]) == is_shared
    assert xp.shares_memory(x, xp.from_dlpack(host)) == is_shared
    assert not xp.shares_memory(x[::2], host[1::2])


@pytest.mark.parametrize("read", [xp.loadtxt, xp.genfromtxt])
def test_a_spreadsheets_file(read, tmp_path):
    (path := tmp_path / "table.csv").write_bytes(b"\xef\xbb\xbf1,2\r\n3,4\r\n")
    assert read(path, delimiter=",").tolist() == [[1, 2], [3, 4]]


def test_files(tmp_path):
    x, path = xp.asarray([1, 2, 3], "int32"), tmp_path / "x"
    np.savez(path, x=x, title="text")
    with xp.load(f"{path}.npz") as archive:
        assert archive.files == ["x", "title"] and "title" in archive
        assert isinstance(archive["x"], cl.Array) and isinstance(archive.f.x, cl.Array)
        assert dir(archive.f) == ["title", "x"] and not hasattr(archive.f, "y")
        assert dict(archive)["title"] == "text"
    xp.save(path, {"steps": 3})
    assert xp.load(f"{path}.npy", allow_pickle=True).item() == {"steps": 3}
    with pytest.raises(ValueError, match="allow_pickle"):
        xp.load(f"{path}.npy")
    with pytest.raises(TypeError, match=r"read it with np\.loadtxt"):
        xp.loadtxt(["a b"], str)
    np.save(path, x)
    assert xp.load(f"{path}.npy", "r").tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="would not reach the file"):
        xp.load(f"{path}.npy", "w+")
    path.write_bytes(x.tobytes())
    assert xp.fromfile(path, "int32", offset=4).tolist() == [2, 3]


@pytest.mark.parametrize("name", ["assert_equal", "assert_allclose", "assert_almost_equal"])
def test_assertions_take_device_arrays(name):
    check, x = getattr(xp.testing, name), xp.asarray([1, 2], "float32")
    for value, right in ((x, [1, 2]), (x[1], 2), ([x[0], x[1]], [1, 2])):
        check(value, right)
        with pytest.raises(AssertionError):
            check(value, np.add(right, 1))


def test_what_is_numpys_own():
    assert AxisError is np.exceptions.AxisError
    assert xp.testing.assert_raises is np.testing.assert_raises
    old = xp.seterr(all="ignore")
    assert xp.seterr(**old) == dict.fromkeys(old, "ignore")
    with pytest.raises(ValueError, match="isfinite"):
        xp.seterr(over="raise")

import ctypes.util
import os
from importlib import metadata

import pytest

import pyocl as cl
from pyocl._core.devices import discovery
from pyocl._core.devices.platform import has_version
from pyocl._core.devices.selection import select_device
from pyocl.raw import ffi, lib

NO_LOADER = "from pyocl._core.devices import discovery; discovery.LOADER = 'libabsent.so'\n"


@pytest.fixture
def hidden(tmp_path):
    """An environment in which no driver is found."""
    (tmp_path / "vendors").mkdir()
    return {
        "OCL_ICD_VENDORS": f"{tmp_path / 'vendors'}/",
        "OCL_ICD_FILENAMES": None,
        "PYOCL_SYSTEM_ONLY": "1",
        "PYOCL_DEVICE": None,
        "PYOCL_DRIVERS": None,
    }


@pytest.fixture
def pocl_library():
    name = ctypes.util.find_library("pocl")
    if not name:
        pytest.skip("the system has no PoCL")
    return name


RUN_A_KERNEL = """
out = cl.asarray(np.zeros(1, "int32"))
cl.Program("kernel void k(global int *a) { *a = 7; }").k(out, global_size=1)
print(out.get()[0], [platform.name for platform in cl.platforms()])
"""


def test_devices_belong_to_their_platforms():
    listed = [(device, platform) for platform in cl.platforms() for device in platform.devices()]
    assert [device for device, _ in listed] == cl.devices()
    assert all(device.platform == platform for device, platform in listed)
    assert len(set(cl.platforms())) == len(cl.platforms())


def test_devices_by_type(device):
    name = "gpu" if device.is_gpu else "cpu"
    assert device in cl.devices(name)
    assert cl.devices(name) == cl.devices(name.upper()) == cl.devices(cl.DeviceType[name.upper()])
    with pytest.raises(cl.InvalidDeviceType, match="'gpu'"):
        cl.devices("graphics")


def test_no_driver_says_what_was_searched(run_python, hidden):
    printed = run_python(
        """
        assert cl.platforms() == cl.devices() == []
        try:
            cl.Buffer(4)
        except cl.NoDeviceError as error:
            print(error)
        """,
        **hidden,
    )
    for expected in (discovery.LOADER, hidden["OCL_ICD_VENDORS"][:-1], '[cpu]"'):
        assert expected in printed


@pytest.mark.parametrize("saved_as", ["{}\n", "{}", "\ufeff{}\r\n"])
def test_icd_files_are_read_without_a_loader(run_python, hidden, tmp_path, pocl_library, saved_as):
    (tmp_path / "vendors" / "a.icd").write_text("libmissing.so\n")
    (tmp_path / "vendors" / "b.icd").write_bytes(saved_as.format(pocl_library).encode())
    assert run_python(NO_LOADER + RUN_A_KERNEL, **hidden) == "7 ['Portable Computing Language']\n"


def test_a_driver_found_twice_is_listed_once(run_python, hidden, tmp_path, pocl_library):
    (tmp_path / "vendors" / "pocl.icd").write_text(pocl_library)
    hidden["PYOCL_DRIVERS"] = os.pathsep.join([pocl_library, "libm.so.6", pocl_library])
    assert run_python(RUN_A_KERNEL, **hidden) == "7 ['Portable Computing Language']\n"


def test_the_embedded_runtime_needs_no_configuration(run_python, hidden):
    if not list(metadata.distributions(name=discovery.EMBEDDED_PACKAGE)):
        pytest.skip("the cpu extra is not installed")
    hidden |= {"PYOCL_SYSTEM_ONLY": None, "PYOCL_DEVICE": "intel"}
    assert run_python(NO_LOADER + RUN_A_KERNEL, **hidden).startswith("7 [")


def test_the_embedded_runtime_is_found_as_windows_lays_it_out(tmp_path, monkeypatch):
    record = tmp_path / "Lib" / "site-packages" / "runtime-1.dist-info" / "RECORD"
    folder = tmp_path.resolve() / "Library" / "bin"
    names = ("OpenCL.dll", "libintelocl.so-gdb.py", "intelocl64.lib", "intelocl64.dll")
    for file in (record, *(folder / name for name in names)):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    record.write_text("".join(f"../../Library/bin/{name},,\n" for name in names))
    monkeypatch.syspath_prepend(record.parents[1])
    monkeypatch.setattr(discovery.os, "environ", environment := {})
    found = discovery.Place(discovery.Sort.EMBEDDED, "runtime").library()
    assert found == str(folder / "intelocl64.dll")
    assert environment == {"CL_CONFIG_TBB_DLL_PATH": str(folder)}


def test_selection(device):
    index = cl.devices().index(device)
    assert select_device(str(index)) == device
    assert select_device(f" {device.name.upper()} ").name == device.name
    if "llvmpipe" not in device.name:
        assert select_device(device.platform.name[:6]).platform == device.platform
    for wish in ("no such thing", "99"):
        with pytest.raises(cl.NoDeviceError) as caught:
            select_device(wish)
        assert f"{index}: {device.name}" in str(caught.value)


def test_raw_calls_reach_every_platform():
    count = ffi.new("cl_uint *")
    assert lib.clGetPlatformIDs(0, ffi.NULL, count) == lib.CL_SUCCESS
    found = ffi.new("cl_platform_id[]", count[0])
    assert lib.clGetPlatformIDs(count[0], found, ffi.NULL) == lib.CL_SUCCESS
    name = ffi.new("char[200]")
    for pointer, platform in zip(found, cl.platforms(), strict=True):
        assert lib.clGetPlatformInfo(pointer, lib.CL_PLATFORM_NAME, 200, name, ffi.NULL) == 0
        assert ffi.string(name).decode().strip() == platform.name
    assert lib.clGetPlatformIDs(0, ffi.NULL, ffi.NULL) == lib.CL_INVALID_VALUE
    assert lib.clFinish(ffi.NULL) == lib.CL_INVALID_COMMAND_QUEUE


def test_a_call_that_the_platform_lacks_is_refused(device, context):
    from pyocl._core.base.handle import create

    if has_version(device.platform, 2, 0):
        pytest.skip("needs an OpenCL 1.2 platform")
    with pytest.raises(cl.UnsupportedError, match="clCreatePipe"):
        create(lib.clCreatePipe, context, 0, 4, 4, None)

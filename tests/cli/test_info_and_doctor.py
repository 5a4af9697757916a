"""``pyocl info`` and ``pyocl doctor``, whose workers inherit the environment that a test sets."""

import ctypes.util
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from paths import ROOT

import pyocl as cl
from pyocl import cli
from pyocl._core.base.info import Info
from pyocl._core.devices import discovery
from pyocl._core.devices.discovery import Place, Sort
from pyocl._extras import install_command
from pyocl.cli._system import remedies as _remedies, survey as _survey

thorough = pytest.mark.thorough


@pytest.fixture
def command(capsys):
    return lambda *words: (cli.main([*map(str, words)]), *capsys.readouterr())


@pytest.fixture
def vendors(monkeypatch, tmp_path):
    """An empty folder of .icd files, and no driver from anywhere else."""
    cl.platforms()  # this process keeps its own
    (tmp_path / "vendors").mkdir()
    monkeypatch.setenv("OCL_ICD_VENDORS", f"{tmp_path / 'vendors'}/")
    monkeypatch.setenv("PYOCL_SYSTEM_ONLY", "1")
    for name in ("OCL_ICD_FILENAMES", "PYOCL_DEVICE", "PYOCL_DRIVERS", "RUSTICL_ENABLE"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "vendors"


def compiled(library, *arguments):
    if not shutil.which("cc") or sys.platform != "linux":
        pytest.skip("needs Linux and a C compiler")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, *arguments], check=True)
    return library


@pytest.fixture(scope="module")
def erratic(tmp_path_factory):
    source = ROOT / "tests" / "fake_driver" / "erratic.c"
    library = tmp_path_factory.mktemp("erratic") / "erratic.so"
    return compiled(library, "-pthread", "-iquote", ROOT / "cl_headers", source)


def system_library(name):
    return ctypes.util.find_library(name) or pytest.skip(f"the system has no {name}")


def problem(out, pattern):
    """The one numbered problem that matches, with its fix."""
    problems = re.split(r"(?m)^ +\d+\. ", out.partition("\nProblems\n")[2])[1:]
    assert all("\n     Fix: " in each for each in problems)
    found = [each for each in problems if re.search(pattern, each.partition("\n")[0])]
    assert len(found) == 1, out
    return found[0]


def test_the_table_has_the_index_that_selects_each_device(command, device):
    status, out, err = command("info")
    assert (status, err) == (0, "")
    for index, each in enumerate(cl.devices()):
        mark = r"\* " * (each == device)
        names = f"{re.escape(each.name)} +{re.escape(each.platform.name)}"
        assert re.search(rf"(?m)^ *{mark}{index}  {names} ", out)


def test_json_has_every_property_as_plain_values(command, device):
    status, out, _ = command("info", "--json")
    document = json.loads(out)
    listed = [each for platform in document["platforms"] for each in platform["devices"]]
    assert (status, document["problems"]) == (0, [])
    assert [(each["index"], each["name"]) for each in listed] == [
        (index, each.name) for index, each in enumerate(cl.devices())
    ]
    [default] = [each for each in listed if each["default"]]
    assert default["index"] == document["default_device"] == cl.devices().index(device)
    assert {n for n in dir(cl.Device) if isinstance(getattr(cl.Device, n), Info)} < set(default)
    assert default["errors"] == {}
    assert default["extensions"] == sorted(device.extensions)
    assert default["max_work_item_sizes"] == list(device.max_work_item_sizes)
    assert default["has_fp64"] is device.has_fp64
    assert default["local_mem_type"] == device.local_mem_type.name
    assert sum(cl.DeviceType[name] for name in default["type"]) == device.type
    assert default["board_name_amd"] is None or "cl_amd_device_attribute_query" in device.extensions


def test_without_a_driver(command, vendors, monkeypatch):
    status, out, err = command("info", "--json")
    assert (status, json.loads(out)["platforms"]) == (1, [])
    assert "no OpenCL device" in err and "pyocl doctor" in err
    monkeypatch.setattr(discovery, "LOADER", "libabsent.so")
    status, out, _ = command("doctor")
    assert status == 1 and "libabsent.so: not installed" in out
    assert "ocl-icd" in problem(out, "no OpenCL loader")
    assert "Unset it" in problem(out, "OCL_ICD_VENDORS")
    assert install_command("cpu") in problem(out, "There is no device")


def test_having_no_device_points_to_the_doctor(run_python, vendors):
    printed = run_python("""
        try:
            cl.current_queue()
        except cl.NoDeviceError as error:
            print(error)
    """)
    assert "`pyocl doctor`" in printed


def test_a_query_that_crashes_or_fails_hides_no_other(command, vendors, erratic, monkeypatch):
    monkeypatch.setenv("PYOCL_DRIVERS", str(erratic))
    monkeypatch.setenv("FAKE_CRASHES_IN", "vendor")
    status, out, err = command("info", "-v")
    assert status == 1 and "device 0 (Fake) crashed (SIGABRT) while answering vendor" in err
    assert re.search(r"vendor +failed: the driver crashes", out)
    assert re.search(r"vendor_id +failed: clGetDeviceInfo failed", out)
    assert re.search(r"max_compute_units +2\n", out)


def test_a_driver_that_crashes_the_loader_hides_no_other(
    command, vendors, erratic, fake_driver, monkeypatch
):
    (vendors / "a.icd").write_text(f"{erratic}\n")
    (vendors / "b.icd").write_text(f"{fake_driver}\n")
    monkeypatch.setenv("FAKE_CRASHES_IN", "load")
    status, out, err = command("info")
    assert status == 1 and re.search("0 +Fake device +Fake +accelerator +3.0 +2 ", out)
    assert "a.icd crashed (SIGABRT) while loading" in err and "b.icd" not in err


def test_the_doctor_runs_a_kernel_on_each_device(command, device):
    status, out, err = command("doctor")
    assert (status, err) == (0, ""), out
    assert f"{device.name} ({device.platform.name}), the default: ran a kernel correctly" in out
    assert out.count("ran a kernel correctly") == len(cl.devices())
    assert all(str(place) in out for place in discovery.places())


def test_each_listed_driver_says_why_it_does_not_load(command, vendors, tmp_path):
    (tmp_path / "empty.c").write_text("int nothing;")
    gone = compiled(tmp_path / "libgone.so", tmp_path / "empty.c")
    linked = ("-Wl,--no-as-needed", f"-L{tmp_path}", "-lgone")
    needy = compiled(tmp_path / "needy.so", tmp_path / "empty.c", *linked)
    gone.unlink()
    (vendors / "missing.icd").write_text("libnowhere.so\n")
    (vendors / "needy.icd").write_text(f"{needy}\n")
    (vendors / "empty.icd").write_text("\n")
    (vendors / "wide.icd").write_text("libnowhere.so\n", "utf-16")
    (vendors / "link.icd").symlink_to(tmp_path / "nothing")
    status, out, _ = command("doctor")
    assert status == 1
    assert "missing.icd.off" in problem(out, "missing.icd names libnowhere.so, which does not ex")
    assert "package that has libgone.so" in problem(out, "needy.so, which needs libgone.so")
    assert "UTF-8" in problem(out, "wide.icd names no library")
    assert problem(out, "empty.icd .* is empty") and problem(out, "link.icd .* broken link")


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        ("/x.so: wrong ELF class: ELFCLASS32", "64-bit"),
        ("/x.so: cannot open shared object file: Permission denied", "right to read"),
        ("libstdc++.so.6: version `GLIBCXX_3.4.30' not found (required by /x.so)", "older copy"),
        ("/x.so: invalid ELF header", "reinstall"),
        ("not an OpenCL driver", "own library"),
    ],
)
def test_a_load_error_has_its_own_fix(error, fix):
    found = _remedies.for_load_error(Place(Sort.ADDED, "/x.so"), "/x.so", error)
    assert error in found.what and fix in found.fix


@pytest.mark.parametrize(
    ("place", "told"),
    [
        pytest.param("load", r"a.icd \(.*erratic.so\) crashed .* while loading", marks=thorough),
        pytest.param("launch", r"Fake device \(Fake\) crashed \(SIGABRT\) while running a kernel"),
        pytest.param("devices", r"a.icd .* crashed .* while listing devices", marks=thorough),
        pytest.param("exit", r"a.icd .* crashed .* while exiting", marks=thorough),
    ],
)
def test_a_driver_that_crashes_is_named(command, vendors, erratic, monkeypatch, place, told):
    (vendors / "a.icd").write_text(f"{erratic}\n")
    monkeypatch.setenv("FAKE_CRASHES_IN", place)
    status, out, _ = command("doctor")
    assert status == 1 and "| the fake's last words" in problem(out, told)


@thorough
def test_a_driver_that_hangs_is_named(command, vendors, erratic, monkeypatch):
    monkeypatch.setenv("PYOCL_DRIVERS", str(erratic))
    monkeypatch.setenv("FAKE_HANGS_IN", "launch")
    status, out, _ = command("doctor", "--timeout", 5)
    assert status == 1
    assert "--timeout" in problem(out, "Fake device .* hung for 5 s while running a kernel")


def test_wrong_results_and_bad_settings(command, vendors, fake_driver, monkeypatch):
    monkeypatch.setenv("PYOCL_DRIVERS", str(fake_driver))
    monkeypatch.setenv("PYOCL_DEVICE", "voodoo")
    monkeypatch.setenv("PYOCL_CACHE_DIR", f"{fake_driver}/cache")
    status, out, _ = command("doctor")
    assert status == 1 and problem(out, "computed 256 of 256 values wrongly")
    assert "or unset it" in problem(out, r"PYOCL_DEVICE='voodoo' matches no device\.$")
    assert "Set PYOCL_CACHE_DIR" in problem(out, "fake_driver.so is not a folder")


@thorough
def test_a_working_device_is_offered_beside_a_broken_default(
    command, vendors, fake_driver, monkeypatch
):
    monkeypatch.setenv("PYOCL_DRIVERS", f"{fake_driver}{os.pathsep}{system_library('pocl')}")
    monkeypatch.setenv("PYOCL_DEVICE", "fake")
    monkeypatch.setenv("PYOCL_CACHE_SIZE", "plenty")
    status, out, _ = command("doctor")
    assert status == 1 and "A device works, but" in out
    assert "Set PYOCL_DEVICE to 1." in problem(out, "The default is device 0")
    assert "number of MiB" in problem(out, "PYOCL_CACHE_SIZE is 'plenty'")


@thorough
def test_rusticl_must_be_enabled(command, vendors):
    (vendors / "rusticl.icd").write_text(system_library("RusticlOpenCL"))
    status, out, _ = command("doctor")
    assert status == 1 and "RUSTICL_ENABLE" in problem(out, "rusticl.icd loads, but has no device")


@thorough
def test_pocl_needs_a_linker(command, vendors, monkeypatch):
    (vendors / "pocl.icd").write_text(system_library("pocl"))
    monkeypatch.setenv("PATH", str(vendors))
    status, out, _ = command("doctor")
    if status == 0:
        pytest.skip("this PoCL has a linker inside")
    assert "binutils" in problem(out, "without the linker")


@pytest.mark.parametrize("seconds", ["0", "-1", "nan", "inf", "soon"])
def test_a_bad_timeout_is_refused(command, capsys, seconds):
    with pytest.raises(SystemExit, match="2"):
        command("doctor", f"--timeout={seconds}")
    assert "give a number above 0" in capsys.readouterr().err


def test_a_timeout_that_python_cannot_start_in_blames_no_driver(command, monkeypatch):
    monkeypatch.setattr(_survey, "_START", "import time; time.sleep(60)")
    status, _, err = command("info", "--timeout", 0.05)
    assert status == 2 and "while starting Python" in err and "larger --timeout" in err

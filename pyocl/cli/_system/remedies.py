"""What to do about each way in which a driver can be missing or broken."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from pyocl._core.devices import Place, Sort
from pyocl._extras import install_command, pip

CPU_EXTRA = install_command("cpu")
INSTALL_A_DRIVER = (
    f"Install your GPU's driver, or a CPU runtime: {CPU_EXTRA} on x86-64 Linux, or PoCL "
    "(apt install pocl-opencl-icd)."
)
INSTALL_A_LOADER = (
    "Install one (apt install ocl-icd-libopencl1). pyocl reads the .icd files without it, but "
    "other OpenCL programs do not."
)
NO_LINKER = "linker `ld`"
NVIDIA_KERNEL_DRIVER = Path("/proc/driver/nvidia/version")
_NOT_FOUND = r"(.+?): cannot open shared object file: No such file"


class Problem(NamedTuple):
    what: str
    fix: str
    said: str = ""
    """The last that the driver printed."""


def switching_off(place: Place) -> str:
    """How to keep a driver from being loaded, to follow "or"."""
    if place.sort is Sort.LISTED:
        sudo = [] if os.access(Path(place.name).parent, os.W_OK) else ["sudo"]
        return f"switch it off with `{shlex.join([*sudo, 'mv', place.name, place.name + '.off'])}`"
    if place.sort is Sort.ADDED:
        return "take it out of PYOCL_DRIVERS"
    if place.sort is Sort.LOADER:
        return "uninstall it; pyocl does not need a loader"
    return "set PYOCL_SYSTEM_ONLY=1 to leave it out"


def replacing(place: Place) -> str:
    if place.sort is Sort.EMBEDDED:
        again = f"{pip('uninstall', 'intel-opencl-rt', 'intel-cmplr-lib-rt')}, then {CPU_EXTRA}"
        return f"Install it again ({again}), or {switching_off(place)}."
    return f"Update or reinstall the driver, or {switching_off(place)}."


def is_absent(library: str | None, error: str) -> bool:
    """Whether a library failed to open because it is not there itself."""
    if found := re.match(_NOT_FOUND, error):
        return found[1] == library
    # macOS, Windows and musl have other words, which do not tell a library from its dependency.
    is_missing = re.search("no such file|could not find module", error, re.I)
    return bool(is_missing and library and not os.path.exists(library))  # noqa: PTH110


def for_load_error(place: Place, library: str | None, error: str) -> Problem:
    off = switching_off(place)
    if library is None:
        if place.sort is Sort.LISTED and not Path(place.name).exists():
            fix = "Reinstall the driver, or correct OCL_ICD_VENDORS if that names the file."
            return Problem(f"{place} does not exist, or is a broken link.", fix)
        fix = f"Make it a readable UTF-8 file with one line, the driver's library, or {off}."
        return Problem(f"{place} names no library: {error}.", fix)
    subject = f"{place}" if library == place.name else f"{place} names {library}, which"
    if is_absent(library, error):
        fix = f"Reinstall the driver, or give the library's full path there, or {off}."
        if place.sort is Sort.EMBEDDED:
            fix = replacing(place)
        return Problem(f"{subject} does not exist.", fix)
    if needed := re.match(_NOT_FOUND, error):
        fix = (
            f"Install the package that has {needed[1]}, or add its folder to LD_LIBRARY_PATH. "
            "`ldd` on the driver's library lists all that is missing."
        )
        if place.sort is Sort.EMBEDDED:
            # Installing alone does not restore a file of a package that pip takes for whole.
            fix = replacing(place)
        return Problem(f"{subject} needs {needed[1]}, and that is missing.", fix)
    if "wrong ELF class" in error:
        fix = f"Install the 64-bit build of the driver, or {off}."
    elif "Permission denied" in error:
        fix = "Give this user the right to read the library and to enter its folders."
    elif re.search(r"undefined symbol|version \S+ not found", error):
        fix = (
            "It met another version of a library than the one it was built with. Look for an "
            "older copy in LD_LIBRARY_PATH or in the active conda environment, and update it."
        )
    elif error == "not an OpenCL driver":
        fix = f"Name the driver's own library, not a loader or another library, or {off}."
    else:
        fix = replacing(place)
    return Problem(f"{subject} cannot be loaded: {error}.", fix)


def for_no_device(place: Place, driver: str) -> str:
    """``driver`` is the platform's name, or else the library's."""
    name = driver.lower()
    if "rusticl" in name:
        choices = (
            "radeonsi for an AMD GPU, or iris for an Intel GPU. For the CPU, use PoCL or the cpu "
            "extra, since llvmpipe cuts long loops short."
        )
        if enabled := os.environ.get("RUSTICL_ENABLE"):
            return f"RUSTICL_ENABLE={enabled!r} names no Mesa driver that works here. Try {choices}"
        return f"Rusticl hides its devices until you set RUSTICL_ENABLE: to {choices}"
    if "pocl" in name or "portable computing" in name:
        if chosen := os.environ.get("POCL_DEVICES"):
            return f"Unset POCL_DEVICES, which is {chosen!r}."
        return "PoCL needs a cache that it can write to: set POCL_CACHE_DIR to a folder of yours."
    if "nvidia" in name:
        if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
            return f"CUDA_VISIBLE_DEVICES is {visible!r}. Unset it, or name a GPU that exists."
        return (
            "See that `nvidia-smi` lists a GPU. After an update of the driver, reboot; in a "
            "container, pass --gpus all."
        )
    nodes = [*Path("/dev/dri").glob("renderD*"), *Path("/dev").glob("kfd")]
    if closed := [node for node in nodes if not os.access(node, os.R_OK | os.W_OK)]:
        return f"You may not open {closed[0]}. Join its group (render or video) and log in again."
    return (
        "See that the hardware is there and that its kernel driver is loaded. If the machine has "
        f"no such device, ignore this, or {switching_off(place)}."
    )


def for_missing_nvidia() -> Problem:
    return Problem(
        "NVIDIA's kernel driver is loaded, but its OpenCL library is not installed.",
        "Install the compute part of the driver (nvidia-opencl-icd on Debian, libnvidia-compute "
        "on Ubuntu). In a container, set NVIDIA_DRIVER_CAPABILITIES=compute,utility.",
    )


def for_failed_kernel(fault: str, has_hung: bool) -> str:
    if NO_LINKER in fault:
        return "Install binutils (apt install binutils), or put the folder that has `ld` on PATH."
    if has_hung:
        return "If the machine is only busy, give a larger --timeout. Otherwise update the driver."
    if "creating a queue" in fault:
        return "See whether another process holds the device or its memory, or update the driver."
    if "building a kernel" in fault:
        return (
            "See that the driver can write to its cache and to the folder for temporary files, "
            "and unset any build options in its environment variables; or update the driver."
        )
    return "Update the driver. Until then, use another device."

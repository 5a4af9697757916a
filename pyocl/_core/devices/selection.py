"""Choosing a device by its type, its index or a part of its name."""

from __future__ import annotations

import os
from collections.abc import Sequence

from pyocl._core.devices import discovery, quirks
from pyocl._core.devices.device import Device, platform_of
from pyocl._core.devices.platform import devices
from pyocl._extras import install_command
from pyocl.errors import NoDeviceError

DEBUG_FOLDER_VARIABLE = "_PYOCL_DEBUG_FOLDER"
"""Set in a process that ``pyocl debug`` has started, which must use the simulator."""


def select_device(selector: str, source: str = "PYOCL_DEVICE") -> Device:
    """The best of the `suitable_devices`."""
    return max(suitable_devices(selector, source), key=_rank)


def suitable_devices(selector: str, source: str = "PYOCL_DEVICE") -> Sequence[Device]:
    """The devices that suit a type, an index, part of a name, or an empty string. Never empty.

    A device that computes wrongly suits only its own name or index.
    """
    everything = devices()
    if not everything:
        searched = "".join(f"\n  {place}: {found}" for place, found in discovery.search().report)
        raise NoDeviceError(
            f"no OpenCL device was found. Searched:{searched}\n"
            f"Install your GPU's driver, or a CPU runtime: {install_command('cpu')} on x86-64 "
            "Linux, or PoCL (apt install pocl-opencl-icd). If you have a driver, run "
            "`pyocl doctor` to see why it does not work."
        )
    text = "oclgrind" if os.environ.get(DEBUG_FOLDER_VARIABLE) else selector.strip().lower()
    if text in ("gpu", "cpu", "accelerator"):
        matches = devices(text)
    elif text.isdecimal() and int(text) < len(everything):
        return [everything[int(text)]]
    elif text.isdecimal() and len(text) < 3:  # a longer number is a model's, such as 4090
        matches = []
    else:
        matches = [device for device in everything if text in _platform_names(device)]
        matches = matches or [device for device in everything if text in device.name.lower()]
    if not matches:
        listing = "".join(
            f"\n  {index}: {device.name} ({platform_of(device).name})"
            for index, device in enumerate(everything)
        )
        raise NoDeviceError(
            f"{source}={selector!r} matches no device. Give gpu, cpu, or an index or "
            f"part of a name from:{listing}\nIf a device is missing, run `pyocl doctor`."
        )
    named = [device for device in matches if quirks.name_to_ask_by(device) in text]
    if not named:
        word = quirks.name_to_ask_by(matches[0])
        raise NoDeviceError(
            f"only {word} is on offer, which ends long loops early with no error, so it is used "
            f"only by name: set {source}={word}, or install another driver, such as PoCL"
        )
    return named


def _platform_names(device: Device) -> str:
    platform = platform_of(device)
    return f"{platform.name} {quirks.of(platform).alias}".lower()


def _rank(device: Device) -> tuple[int, ...]:
    # A simulator claims every type, and comes last.
    real_gpu = device.is_gpu and not device.type & device.type.CPU
    if not real_gpu:
        return (device.available, 0, device.is_cpu, device.has_fp64, device.max_compute_units)
    power = device.max_compute_units * device.max_clock_frequency
    return (device.available, 1, not device.host_unified_memory, power)

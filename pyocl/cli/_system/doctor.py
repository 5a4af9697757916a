"""``pyocl doctor``: find out why a driver or a device does not work, and name the fix."""

from __future__ import annotations

import argparse
import os
import platform
import shutil
import sys
import textwrap
from typing import Any

from pyocl._core.compiler import cache_folder
from pyocl._core.devices import Place, Sort, discovery
from pyocl._tables import one_line
from pyocl._version import __version__
from pyocl.cli._base import counted
from pyocl.cli._system import cache, remedies
from pyocl.cli._system.remedies import Problem
from pyocl.cli._system.survey import Survey, WorkerFailure, add_timeout
from pyocl.cli._system.worker import EXITING, LOADING
from pyocl.errors import InvalidValue

_NAMES = ("name", "version")
_SETTINGS = (
    *("PYOCL_", "OCL_ICD_", "OPENCL_", "POCL_", "RUSTICL_", "OCLGRIND_", "CL_CONFIG_"),
    *("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "LD_LIBRARY_PATH"),
)
_OK, _ABSENT, _IDLE, _FAILED = "ok", "-", "unused", "FAILED"


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "doctor",
        help="find out why a driver or a device does not work",
        description="Load each OpenCL driver, run a kernel on each device, and name the fix for "
        "each problem. Drivers run in processes of their own, so one that crashes or hangs is "
        "reported like any other. Nothing is changed.",
        epilog="The exit status is 0 if a program can run kernels on the default device, and 1 "
        "if not.",
    )
    parser.set_defaults(run=run)
    add_timeout(parser)


def run(options: argparse.Namespace) -> int:
    return _Diagnosis(options.timeout).run()


class _Diagnosis:
    """Prints each finding as it is made, and the problems at the end."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._places = list(discovery.places())
        self._problems: list[Problem] = []
        self._fatal: list[Place] = []
        """The drivers that kill a process even when they are alone in it."""

    def run(self) -> int:
        print(f"pyocl {__version__}, Python {platform.python_version()}, {platform.platform()}")
        for name in sorted(os.environ):
            if name.startswith(_SETTINGS):
                print(one_line(f"  {name}={os.environ[name]}"))
        print("\nDrivers", flush=True)
        whole = Survey(self._places, self._timeout, _NAMES)
        self._drivers(whole)
        self._clashes(whole)
        print("\nDevices", flush=True)
        working = [
            device["index"] for device, on in whole.devices if self._works(whole, device, on)
        ]
        if not whole.devices:
            _finding(_FAILED, "no device was found")
            fix = "Solve the problems above, if they concern your device. " * bool(self._problems)
            self._problems.append(Problem("There is no device.", fix + remedies.INSTALL_A_DRIVER))
        self._default(whole, working)
        print("\nCompile cache")
        can_build = self._cache()
        self._list_problems()
        if whole.failures:
            verdict = "pyocl does not work: a driver crashes or hangs every program that uses it."
        elif not working:
            verdict = "pyocl does not work: no device can run a kernel."
        elif whole.default not in working or not can_build:
            verdict = "A device works, but pyocl cannot use it with these settings."
        else:
            also = " None of the problems keeps it from working." * bool(self._problems)
            print(f"\npyocl works, by default on device {whole.default}.{also}")
            return 0
        print(f"\n{verdict}")
        return 1

    def _drivers(self, whole: Survey) -> None:
        loader, *drivers = self._places
        self._loader(loader, whole)
        if all(place.sort is not Sort.LISTED for place in drivers):
            self._no_list()
        for place in dict.fromkeys(drivers):
            _finding(*self._driver(place, whole))
        if discovery.is_system_only():
            _finding(_ABSENT, "NVIDIA driver and embedded CPU runtime: off, by PYOCL_SYSTEM_ONLY")

    def _loader(self, loader: Place, whole: Survey) -> None:
        outcome = whole.outcomes.get(str(loader))
        if isinstance(outcome, int):
            _finding(_OK, f"{loader}: {counted(outcome, 'platform')}")
        elif outcome is None:
            _finding(_FAILED, str(whole.failures[0]))
        elif remedies.is_absent(loader.name, outcome):
            _finding(_ABSENT, f"{loader}: not installed; pyocl reads the .icd files itself")
            if not whole.devices and sys.platform == "linux":
                what = "There is no OpenCL loader."
                self._problems.append(Problem(what, remedies.INSTALL_A_LOADER))
        else:
            _finding(_FAILED, f"{loader}: {outcome}")
            self._problems.append(remedies.for_load_error(loader, loader.name, outcome))

    def _no_list(self) -> None:
        listing, is_set = discovery.driver_list(), bool(os.environ.get("OCL_ICD_VENDORS"))
        if sys.platform == "linux" or is_set:
            _finding(_ABSENT, f"{Sort.LISTED.value} {listing}: no .icd files")
        if is_set and not os.path.isfile(listing):  # noqa: PTH113
            what = f"OCL_ICD_VENDORS is {listing}, where there are no .icd files."
            fix = "Unset it to use the drivers in /etc/OpenCL/vendors, or correct it."
            self._problems.append(Problem(what, fix))

    def _driver(self, place: Place, whole: Survey) -> tuple[str, str]:
        """Load a driver by itself, since a loader does not tell which one failed, or why."""
        try:
            library = place.library()
        except (OSError, ValueError, discovery.Unusable) as error:
            if place.sort is Sort.EMBEDDED:
                return _ABSENT, f"{place}: {error}"
            why = getattr(error, "strerror", None) or str(error)
            return self._fails(place, why, remedies.for_load_error(place, None, why))
        outcome = whole.outcomes.get(str(place))
        if place.sort is Sort.NVIDIA and remedies.is_absent(library, str(outcome)):
            if remedies.NVIDIA_KERNEL_DRIVER.exists():
                return self._fails(place, "not installed", remedies.for_missing_nvidia())
            return _ABSENT, f"{place}: not installed"
        alone = Survey([place], self._timeout, _NAMES, chooses=False)
        if alone.failures:
            self._fatal.append(place)
            failure = alone.failures[0]
            how = str(failure._replace(step=failure.step._replace(subject="")))
            named = f"{place}" if library == place.name else f"{place} ({library})"
            fix = _timeout_advice(failure) + remedies.replacing(place)
            return self._fails(place, how, Problem(f"{named} {how}.", fix, failure.last_output))
        outcome = alone.outcomes[str(place)]
        if isinstance(outcome, str):
            problem = remedies.for_load_error(place, library, outcome)
            return self._fails(place, outcome, problem._replace(said=alone.said))
        return self._loaded(place, library, alone, whole)

    def _loaded(self, place: Place, library: str, alone: Survey, whole: Survey) -> tuple[str, str]:
        if alone.refused and not alone.platforms:
            fix = f"Ignore it, install a newer driver, or {remedies.switching_off(place)}."
            self._problems.append(Problem(f"{place} is left out: {alone.refused[0]}.", fix))
            return _IDLE, f"{place}: {alone.refused[0]}"
        names = " and ".join(each["name"] for each in alone.platforms)
        if not alone.devices:
            errors = [why for each in alone.platforms for why in each["errors"].values()]
            what = f"{place} loads, but has no device{f': {errors[0]}' if errors else ''}."
            fix = remedies.for_no_device(place, names or library)
            self._problems.append(Problem(what, fix, alone.said))
            return _IDLE, f"{place}: {names or library}, no device"
        if not whole.failures and not _identities(alone) <= _identities(whole):
            what = f"{place} works by itself, but its devices are missing beside the other drivers."
            fix = "Keep only one version of each driver."
            if place.sort is Sort.LISTED:
                fix += (
                    " If there is only one, the loader overlooks it: save the file as one line "
                    f"without a byte order mark or carriage return, or set PYOCL_DRIVERS={library}"
                )
            self._problems.append(Problem(what, fix, whole.said))
            return _IDLE, f"{place}: {names}, but only by itself"
        return _OK, f"{place}: {names}, {counted(len(alone.devices), 'device')}"

    def _fails(self, place: Place, why: str, problem: Problem) -> tuple[str, str]:
        self._problems.append(problem)
        return _FAILED, f"{place}: {why}"

    def _clashes(self, whole: Survey) -> None:
        """Report the failures that no single driver explains."""
        if self._fatal:
            return
        named = {str(place): place for place in self._places}
        # A loader crashes in the drivers that it loads, so it is blamed only if nothing else is.
        for failure in whole.failures[-1:]:
            place = named.get(failure.step.subject) if failure.step.action == LOADING else None
            if place is not None and place.sort is Sort.LOADER:
                what = f"{failure}, though each listed driver loads without it."
                fix = (
                    "Unset OCL_ICD_FILENAMES and OPENCL_LAYERS if they are set, correct "
                    f"OCL_ICD_VENDORS, update the loader, or {remedies.switching_off(place)}."
                )
            else:
                what = f"With all drivers in one process, {failure}; each works by itself."
                fix = "Keep only one version of each driver"
                fix += f", or {remedies.switching_off(place)}." if place else "."
            self._problems.append(
                Problem(what, _timeout_advice(failure) + fix, failure.last_output)
            )

    def _works(self, whole: Survey, device: dict[str, Any], owner: dict[str, Any]) -> bool:
        index = device["index"]
        name = f"{index}: {device.get('name') or '?'} ({owner['name']})"
        fault, failure, said = whole.trial(index)
        if failure and failure.step.action == EXITING and whole.failures and fault == str(failure):
            fault = None  # the work of whichever driver ends every process so
        if fault and remedies.NO_LINKER in fault:
            fault = f"cannot run kernels without the {remedies.NO_LINKER} on PATH"
        mark = ", the default" * (index == whole.default)
        _finding(_FAILED if fault else _OK, f"{name}{mark}: {fault or 'ran a kernel correctly'}")
        if fault:
            fix = remedies.for_failed_kernel(fault, bool(failure and failure.has_hung))
            self._problems.append(Problem(f"Device {name} {fault.rstrip('.')}.", fix, said))
        return not fault

    def _default(self, whole: Survey, working: list[int]) -> None:
        choices = " or ".join(map(str, working))
        if whole.why_no_default:
            indices = choices or "an index from the list of devices"
            fix = f"Set PYOCL_DEVICE to {indices}"
            fix += ", or unset it." if os.environ.get("PYOCL_DEVICE") else "."
            what = f"There is no default device: {whole.why_no_default}."
            self._problems.append(Problem(what, fix))
        elif working and whole.default is not None and whole.default not in working:
            what = f"The default is device {whole.default}, which does not work."
            self._problems.append(Problem(what, f"Set PYOCL_DEVICE to {choices}."))

    def _cache(self) -> bool:
        """Whether programs can be built, with the cache or without."""
        folder = cache_folder.location()
        try:
            is_on = cache_folder.limit() > 0
        except InvalidValue as error:
            what, _, fix = str(error).rpartition("; ")
            _finding(_FAILED, what)
            self._problems.append(Problem(f"{what}, so every build fails.", f"Unset it, or {fix}."))
            return False
        if not is_on:
            _finding(_ABSENT, "off, by PYOCL_CACHE_SIZE")
        elif trouble := cache.trouble():
            _finding(_FAILED, f"{folder}: {trouble}")
            what = f"Programs are built anew each time, since {folder} is not usable: {trouble}."
            self._problems.append(Problem(what, cache.FIX))
        else:
            _finding(_OK, str(folder))
        return True

    def _list_problems(self) -> None:
        if self._problems:
            print("\nProblems")
        for number, (what, fix, said) in enumerate(self._problems, 1):
            first, *rest = what.split("\n")
            _paragraph(f"{number:3}. ", first)
            for line in [*rest, *said.splitlines()]:
                print(f"     | {one_line(line)}")
            _paragraph("     Fix: ", fix)


def _identities(survey: Survey) -> set[tuple[Any, ...]]:
    return {(on["name"], on.get("version"), device.get("name")) for device, on in survey.devices}


def _timeout_advice(failure: WorkerFailure) -> str:
    return "If the machine is only busy, give a larger --timeout. " * failure.has_hung


def _finding(status: str, text: str) -> None:
    first_line = text.partition("\n")[0]
    print(f"  {status:6}  {one_line(first_line)}", flush=True)


def _paragraph(label: str, text: str) -> None:
    """Wrapped only for a terminal, so that a log keeps one line for each fact."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    wrapper = textwrap.TextWrapper(width, label, " " * len(label))
    wrapper.break_long_words = wrapper.break_on_hyphens = False
    print(wrapper.fill(one_line(text)))

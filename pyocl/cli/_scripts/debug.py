"""``pyocl debug``: run a script on Oclgrind, and report what its kernels do wrong.

The script gets a process of its own, so that the reports outlive its crash.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyocl._core.devices import DEBUG_FOLDER_VARIABLE
from pyocl.cli._base import counted, exit_status
from pyocl.cli._scripts.findings import Findings
from pyocl.cli._scripts.script import USAGE, Script, add_script_arguments
from pyocl.errors import UnsupportedError

SYSTEM_PREFIXES = ("/usr", "/usr/local", "/opt/homebrew")
SYSTEM_VENDORS = "/etc/OpenCL/vendors"
_DRIVER = "liboclgrind-rt-icd"
_POLL_SECONDS = 0.05
# A terminal sends Ctrl-C to the script too, so it is passed on only if the script carries on.
# Nothing interrupts a kernel that is being simulated.
_PASS_ON_SECONDS, _KILL_SECONDS = 1, 3


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "debug",
        usage=f"%(prog)s [-h] {USAGE}",
        help="run a script on Oclgrind, to find bad accesses and races in its kernels",
        description="Run a script on the Oclgrind simulator, and report out-of-bounds accesses, "
        "data races and divergent barriers with their source lines.",
        epilog="The exit status is the script's, or 1 if that is 0 and something was found.",
    )
    add_script_arguments(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    script, driver = Script.of(options), find_driver()
    with tempfile.TemporaryDirectory(prefix="pyocl-debug-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        sources, log = folder / "sources", folder / "log"
        sources.mkdir()
        (folder / "oclgrind.icd").write_bytes(os.fsencode(driver) + b"\n")
        # Not a file, which each new context would truncate.
        os.mkfifo(log)
        findings = Findings(sources)
        environment = _environment(driver, folder, sources, log)
        status = _watch([sys.executable, *script.python_arguments], environment, log, findings)
        reports, has_built = findings.reports(), any(sources.iterdir())
    for report in reports:
        print(f"\n{report}", file=sys.stderr)
    if reports:
        verdict = f"Oclgrind found {counted(len(reports), 'problem')}"
    else:
        verdict = "Oclgrind found no problem" + ("" if has_built else ", but pyocl built no kernel")
    if status < 0:
        verdict += f"; the script was ended by signal {-status} ({signal.strsignal(-status)})"
        status = exit_status.SIGNALLED - status
    elif status:
        verdict += f"; the script failed with status {status}"
    print("\n" * bool(reports) + f"pyocl debug: {verdict}", file=sys.stderr)
    return status or (exit_status.FAILED if reports else 0)


def find_driver() -> Path:
    """Oclgrind's OpenCL driver, which Debian installs without telling the system loader."""
    if sys.platform == "win32":
        raise UnsupportedError("pyocl debug does not run on Windows; use it in WSL")
    for path in _possible_drivers():
        if path.name.startswith(_DRIVER) and path.is_file():
            return path.absolute()
    raise UnsupportedError(
        "Oclgrind is not installed; run `sudo apt install oclgrind`, activate a conda "
        f"environment that has it, or give the path of its {_DRIVER}.so in PYOCL_DRIVERS"
    )


def _possible_drivers() -> Iterator[Path]:
    yield from map(Path, os.environ.get("PYOCL_DRIVERS", "").split(os.pathsep))
    program = shutil.which("oclgrind")
    beside = program and str(Path(program).resolve().parent.parent)
    for prefix in filter(None, (sys.prefix, os.getenv("CONDA_PREFIX"), beside, *SYSTEM_PREFIXES)):
        for folder in ("lib", "lib/oclgrind", "lib64", "lib64/oclgrind"):
            yield from (Path(prefix, folder, _DRIVER + suffix) for suffix in (".so", ".dylib"))
    for place in map(Path, filter(None, (os.getenv("OCL_ICD_VENDORS"), SYSTEM_VENDORS))):
        for file in [place] if place.suffix == ".icd" else sorted(place.glob("*.icd")):
            with contextlib.suppress(OSError, ValueError):
                yield Path(file.read_text("utf-8-sig").strip())


def _environment(driver: Path, vendors: Path, sources: Path, log: Path) -> dict[str, str]:
    """One in which Oclgrind is the only device, for other OpenCL libraries too."""
    environment = {
        "OCLGRIND_DATA_RACES": "1",
        **os.environ,
        "OCL_ICD_VENDORS": f"{vendors}{os.sep}",
        "PYOCL_DRIVERS": str(driver),
        "PYOCL_SYSTEM_ONLY": "1",
        DEBUG_FOLDER_VARIABLE: str(sources),
        "OCLGRIND_LOG": str(log),
        # By default the first mistake's thousand messages would silence all later ones.
        "OCLGRIND_MAX_ERRORS": str(2**31 - 1),
    }
    for name in ("OCL_ICD_FILENAMES", "PYOCL_DEVICE", "PYOPENCL_CTX"):
        environment.pop(name, None)
    return environment


def _watch(command: list[str], environment: dict[str, str], log: Path, findings: Findings) -> int:
    """Run a command and read its log. Return its status, or minus the signal that ended it."""
    # Open for writing too, so that the pipe does not end between one context and the next.
    pipe = os.open(log, os.O_RDWR | os.O_NONBLOCK)
    with (
        os.fdopen(pipe, "rb", buffering=0) as stream,
        _noting_signals() as signals,
        subprocess.Popen(command, env=environment) as child,
    ):
        try:
            is_passed_on = False
            while child.poll() is None:
                if select.select([stream], [], [], _POLL_SECONDS)[0]:
                    findings.feed(stream.read(1 << 16) or b"")
                if signals:
                    number, waited = signals[0][0], time.monotonic() - signals[0][1]
                    if waited > _KILL_SECONDS:
                        child.kill()
                    elif not is_passed_on and (
                        number != signal.SIGINT or waited > _PASS_ON_SECONDS
                    ):
                        child.send_signal(number)
                        is_passed_on = True
        finally:
            child.kill()
        findings.feed(stream.read(1 << 20) or b"")
    return -signals[0][0] if signals else child.returncode


@contextlib.contextmanager
def _noting_signals() -> Iterator[list[tuple[int, float]]]:
    """Give a list of the requests to stop, with their times, instead of stopping."""
    noted: list[tuple[int, float]] = []
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                with contextlib.suppress(ValueError):  # not on the main thread
                    old = signal.signal(
                        number, lambda got, _: noted.append((got, time.monotonic()))
                    )
                    stack.callback(signal.signal, number, old)
        yield noted

"""Examining drivers in worker processes, with a time limit."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pyocl._core.devices import Place
from pyocl.cli._system.worker import ASKING, CHOOSING, EXITING, LISTING, LOADING, STARTING
from pyocl.errors import Error

DEFAULT_SECONDS, _MOST_SECONDS = 30, 86_400
_MOST_WORKERS = 12
_LAST_LINES, _LAST_CHARACTERS = 4, 600
# The parent's own search path, so that nothing in the working folder shadows a module.
_START = "import sys; sys.path[:] = sys.argv[1:]; from pyocl.cli._system.worker import main; main()"
# No cache between a trial and the compiler, no Python traceback in place of a driver's last output,
# and no idle threads of NumPy's.
_SETTINGS = {"PYOCL_CACHE_SIZE": "0", "PYTHONFAULTHANDLER": "", "OPENBLAS_NUM_THREADS": "1"}


def add_timeout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout",
        type=_seconds,
        default=DEFAULT_SECONDS,
        metavar="SECONDS",
        help="how long a driver may take before it counts as hanging (default: %(default)s)",
    )


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= _MOST_SECONDS:
            return float(text)
    raise argparse.ArgumentTypeError(
        f"give a number above 0 and up to {_MOST_SECONDS}, not {text!r}"
    )


class Step(NamedTuple):
    action: str
    subject: str = ""
    query: str = ""


class WorkerFailure(NamedTuple):
    """How a worker ended too early."""

    step: Step
    how: str
    has_hung: bool
    last_output: str

    def __str__(self) -> str:
        action, subject, query = self.step
        doing = f"{action} {query}".strip()
        return f"{subject} {self.how} while {doing}".strip()


class Survey:
    """What the drivers at some places offer. A step that kills a worker is left out by the next.

    ``platforms`` holds dictionaries of plain values: each one's properties, ``errors`` for those
    that could not be read, and ``devices``, which are alike and have an ``index``.
    """

    def __init__(
        self,
        places: Sequence[Place],
        timeout: float,
        properties: Collection[str] | None = None,
        *,
        chooses: bool = True,
    ) -> None:
        self._request = {
            "places": places,
            "timeout": timeout,
            "properties": None if properties is None else list(properties),
            "chooses": chooses,
        }
        self.failures: list[WorkerFailure] = []
        for _ in range(_MOST_WORKERS):
            records, failure, self.said = self._work(None)
            if failure and failure.step.action == STARTING:
                raise Error(
                    f"the process that examines drivers {failure}. {_start_advice(failure)}"
                )
            self.failures += [failure] if failure else []
            if not failure or failure.step.action not in (LOADING, LISTING, ASKING, CHOOSING):
                break
        self.platforms: list[dict[str, Any]] = []
        self.outcomes: dict[str, int | str] = {}
        self.refused: list[str] = []
        self.default: int | None = None
        self.why_no_default: str | None = None
        self._read(records)

    @property
    def devices(self) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """Each device, with its platform."""
        return [(device, platform) for platform in self.platforms for device in platform["devices"]]

    def trial(self, index: int) -> tuple[str | None, WorkerFailure | None, str]:
        """Run a kernel on a device. Returns its fault, any worker failure, and the output."""
        records, failure, said = self._work(index)
        fault, step = None, ""
        for tag, *rest in records:
            if tag == "step":
                step = rest[0]
            elif tag == "error":
                fault = f"failed while {step}: {rest[0]}"
            elif tag == "wrong" and rest[0]:
                fault = f"computed {rest[0]} of {rest[1]} values wrongly"
        return fault or (failure and str(failure)), failure, said

    def _read(self, records: list[list[Any]]) -> None:
        owner: dict[str, Any] = {}
        for tag, *rest in records:
            if tag == "search":
                self.outcomes, self.refused = rest
            elif tag == "default":
                self.default, self.why_no_default = rest
            elif tag == "platform":
                self.platforms.append(owner := {"errors": {}, "devices": []})
            elif tag == "device":
                self.platforms[-1]["devices"].append(owner := {"index": rest[0], "errors": {}})
            elif tag == "answer":
                owner[rest[0]] = rest[1]
            elif tag == "failed":
                owner.setdefault(rest[0], None)
                owner["errors"][rest[0]] = rest[1]

    def _work(self, device: int | None) -> tuple[list[list[Any]], WorkerFailure | None, str]:
        # Files, since a driver may print anything, and its children may keep a pipe open.
        with tempfile.TemporaryDirectory(prefix="pyocl-", ignore_cleanup_errors=True) as name:
            request, journal, output = (Path(name, part) for part in ("request", "steps", "said"))
            avoided = [failure.step for failure in self.failures if failure.step.action != EXITING]
            task = {"device": device, "avoided": avoided, "journal": str(journal)}
            request.write_text(json.dumps(self._request | task), "ascii")
            journal.touch()
            timeout: Any = self._request["timeout"]
            status = _run(request, output, timeout)
            # The last line is empty, or was cut short.
            records = [json.loads(line) for line in journal.read_text("ascii").split("\n")[:-1]]
            said = _last_output(output)
        steps = [Step(STARTING), *(Step(*rest) for tag, *rest in records if tag == "step")]
        if status == 0 and steps[-1].action == EXITING:
            return records, None, said
        how = f"hung for {timeout:g} s" if status is None else _ending(status)
        return records, WorkerFailure(steps[-1], how, status is None, said), said


def _run(request: Path, output: Path, timeout: float) -> int | None:
    """A worker's exit status, or None if it ran out of time."""
    command = [sys.executable, "-c", _START, *map(str, sys.path)]
    environment = {**os.environ, **_SETTINGS}
    with request.open("rb") as source, output.open("wb") as sink:
        worker = subprocess.Popen(command, stdin=source, stdout=sink, stderr=sink, env=environment)
    try:
        return worker.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        worker.kill()
        # One that is stuck inside the operating system's part of a driver cannot be killed.
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.wait(2)


def _ending(status: int) -> str:
    with contextlib.suppress(ValueError):
        return f"crashed ({signal.Signals(-status).name})"
    return f"ended the process (status {status if status < 256 else hex(status)})"


def _last_output(output: Path) -> str:
    with output.open("rb") as stream:
        stream.seek(max(0, output.stat().st_size - _LAST_CHARACTERS))
        lines = stream.read().decode(errors="replace").splitlines()
    return "\n".join([line.strip() for line in lines if line.strip()][-_LAST_LINES:])


def _start_advice(failure: WorkerFailure) -> str:
    if failure.has_hung:
        return "Give a larger --timeout"
    return f"See that {sys.executable} can import pyocl. It said: {failure.last_output}"

"""The process that touches drivers for ``info`` and ``doctor``, and may crash in one.

It writes down each step before taking it, and each finding at once, as lines of JSON.
"""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from pyocl._core.devices import Place, Platform, Sort, devices, discovery, platforms, select_device
from pyocl._core.kernels import Program
from pyocl._core.memory import Buffer
from pyocl._core.queues import current
from pyocl.cli._system import properties
from pyocl.errors import Error, UnsupportedError

STARTING, LOADING, LISTING, ASKING, CHOOSING, EXITING = (
    *("starting Python", "loading", "listing devices", "answering"),
    *("choosing the default device", "exiting"),
)
_KERNEL = """
kernel void scale(float a, global float *x) { x[get_global_id(0)] = a * x[get_global_id(0)] + %d; }
"""
_FATAL_QUERIES = 2
"""After this many have killed a worker, the rest of an object's queries are left out."""


class _Worker:
    def __init__(self, request: dict[str, Any], journal: TextIO) -> None:
        self._request, self._journal = request, journal
        self._avoided = [tuple(step) for step in request["avoided"]]

    def run(self) -> None:
        search = discovery.search(self._places_to_load())
        outcomes = {str(place): outcome for place, outcome in search.outcomes.items()}
        self._write("search", outcomes, search.refused)
        pairs = list(zip(platforms(), search.platforms, strict=True))
        for platform, pointer in pairs:
            if not self._may(LISTING, platform.name):
                search.platforms.remove(pointer)
            else:
                with contextlib.suppress(Error):
                    platform.devices()
        if self._request["device"] is None:
            self._describe([platform for platform, _ in pairs])
        else:
            try:
                self._try_a_kernel(self._request["device"])
            except Error as error:
                self._write("error", str(error))
        self._may(EXITING)

    def _write(self, *record: object) -> None:
        print(json.dumps(record), file=self._journal, flush=True)

    def _may(self, action: str, subject: str = "", query: str = "") -> bool:
        """Announce a step, unless it killed an earlier worker."""
        fatal = [step for step in self._avoided if step[:2] == (action, subject)]
        if (action, subject, query) in fatal or len(fatal) >= _FATAL_QUERIES:
            return False
        self._write("step", action, subject, query)
        return True

    def _places_to_load(self) -> Iterator[Place]:
        for sort, name in self._request["places"]:
            place = Place(Sort(sort), name)
            if self._may(LOADING, str(place)):
                yield place

    def _describe(self, found: list[Platform]) -> None:
        index = 0
        for number, platform in enumerate(found):
            self._write("platform")
            self._ask(platform, f"platform {number} ({platform.name})")
            members = []
            if not self._may(LISTING, platform.name):
                self._write("failed", "devices", "the driver crashes or hangs")
                continue
            try:
                members = platform.devices()
            except Error as error:
                self._write("failed", "devices", str(error))
            for device in members:
                self._write("device", index)
                self._ask(device, f"device {index} ({platform.name})")
                index += 1
        if index and self._request["chooses"] and self._may(CHOOSING):
            try:
                default = select_device(os.environ.get("PYOCL_DEVICE", ""))
                self._write("default", devices().index(default), None)
            except Error as error:
                self._write("default", None, str(error).partition(". Give ")[0])

    def _ask(self, owner: object, subject: str) -> None:
        wanted = self._request["properties"]
        for name in properties.names(type(owner)):
            if wanted is not None and name not in wanted:
                continue
            if not self._may(ASKING, subject, name):
                self._write("failed", name, "the driver crashes or hangs")
                continue
            try:
                self._write("answer", name, properties.plain(getattr(owner, name)))
            except UnsupportedError:
                self._write("answer", name, None)
            except (Error, ValueError) as error:  # the latter for an unknown member of an enum
                self._write("failed", name, str(error))

    def _try_a_kernel(self, index: int) -> None:
        self._may("creating a queue")
        with current.use(devices()[index]) as queue:
            self._may("building a kernel")
            # A new constant, so that no cache of the driver's answers in place of its compiler.
            added = 1 + int.from_bytes(os.urandom(3), "little") // 4
            kernel = Program(_KERNEL % added).scale
            self._may("running a kernel")
            values = np.arange(256, dtype=np.float32)
            buffer, result = Buffer.from_host(values), np.empty_like(values)
            kernel(2, buffer, global_size=values.size).wait()
            queue.read(buffer, result)
        self._write("wrong", int(np.count_nonzero(result != 2 * values + added)), values.size)


def main() -> None:
    request = json.load(sys.stdin)
    # Should the parent be killed, a worker that hangs must still end.
    faulthandler.dump_traceback_later(request["timeout"] + 5, exit=True)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with Path(request["journal"]).open("a", encoding="ascii") as journal:
        _Worker(request, journal).run()

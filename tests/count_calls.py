"""Count the OpenCL calls that the object layer makes with success, for .ci/check_coverage.py.

Running this file starts the count. It is written to the folder PYOCL_TEST_CALLS at exit.
"""

import atexit
import collections
import json
import os
import sys
import tempfile
import types

import pyocl
from pyocl._core.base import status
from pyocl._core.devices import discovery
from pyocl._native import lib

SLOTS = {name: slot for slot, name in discovery.slot_names()}
discounted = collections.Counter()


def discounting(name):
    """The raw function, whose calls are a test's own and prove nothing about the objects."""

    def function(*arguments):
        before = lib.pyocl_slot_calls(SLOTS[name])
        try:
            return getattr(lib, name)(*arguments)
        finally:
            discounted[name] += lib.pyocl_slot_calls(SLOTS[name]) > before

    function.__name__ = name
    return function


def discounting_error_for(code, function, *rest, error_for=status.error_for):
    error = error_for(code, function, *rest)
    # A call that was refused never reached a driver, so it was not counted.
    if type(error) not in (pyocl.UnsupportedError, pyocl.ForkError):
        discounted[function] += 1
    return error


def write(process):
    if os.getpid() != process:
        return
    counts = {name: lib.pyocl_slot_calls(slot) - discounted[name] for name, slot in SLOTS.items()}
    # Discovery asks each driver for its platforms directly, past the counters.
    counts["clGetPlatformIDs"] = len(discovery._search.platforms) if discovery._search else 0
    kind = "fake" if "fake_driver" in os.environ.get("PYOCL_DRIVERS", "") else "real"
    descriptor, _ = tempfile.mkstemp(".json", kind + "-", os.environ["PYOCL_TEST_CALLS"])
    with os.fdopen(descriptor, "w") as file:
        json.dump({name: count for name, count in counts.items() if count > 0}, file)


def start():
    members = {name: getattr(lib, name) for name in dir(lib)}
    pyocl.raw.lib = types.SimpleNamespace(**members | {name: discounting(name) for name in SLOTS})
    original = status.error_for
    for name, module in list(sys.modules.items()):
        if name.startswith("pyocl._core.") and vars(module).get("error_for") is original:
            module.error_for = discounting_error_for
    atexit.register(write, os.getpid())


start()

"""How a program's build went, and building without waiting for it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from pyocl._core.base import dispatcher, threads
from pyocl._core.base.handle import call, shared
from pyocl._core.base.info import SIZE, TEXT, Info, member
from pyocl._core.base.status import error_for
from pyocl._core.compiler import diagnostics
from pyocl._core.devices import quirks
from pyocl._core.devices.context import Context, quirks_of
from pyocl._core.devices.device import Device
from pyocl._native import lib
from pyocl.constants import BinaryType, BuildStatus
from pyocl.errors import BuildError, UnsupportedError

if TYPE_CHECKING:
    from concurrent.futures import Future

    from pyocl._core.kernels.program import Program


class _OfTheSourceBuild(Info[str]):
    def ask(self, owner: BuildInfo) -> str:
        _, program, device = owner._query
        if saved := program._saved:
            return saved.builds[program._index_of(device)][self.name]
        return super().ask(owner)


class BuildInfo:
    """How a program's build went on one device."""

    status = Info(lib.CL_PROGRAM_BUILD_STATUS, member(BuildStatus, "cl_int"))
    """Whether the build succeeded."""
    options = _OfTheSourceBuild(lib.CL_PROGRAM_BUILD_OPTIONS, TEXT)
    """The options that the compiler was given."""
    log = _OfTheSourceBuild(lib.CL_PROGRAM_BUILD_LOG, TEXT)
    """What the compiler said."""
    binary_type = Info(lib.CL_PROGRAM_BINARY_TYPE, member(BinaryType))
    """Whether the result is an object, a library or an executable."""
    global_variable_total_size = Info(
        lib.CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE, SIZE, needs="OpenCL 2.0"
    )
    """The bytes that program-scope variables take."""

    def __init__(self, program: Program, device: Device) -> None:
        self._query = (lib.clGetProgramBuildInfo, shared(program), shared(device))


def require_sound_compiler(context: Context) -> None:
    if fault := quirks.compiler_fault(context._devices):
        raise UnsupportedError(fault)


def options_for(context: Context, options: str) -> str:
    """The options to give the driver. Every build, compilation and link asks for them first."""
    require_sound_compiler(context)
    if quirks_of(context).stays_silent:  # `Program._build` leaves the warnings out by itself
        return " ".join(word for word in options.split(" ") if word != "-w")
    return options


@contextlib.contextmanager
def explaining_failure(program: Program, verb: str) -> Iterator[None]:
    """Release a new program if the block fails, and give a `BuildError` each device's log."""
    try:
        try:
            yield
        except BuildError as error:
            raise _explained(program, error, verb) from None
    except BaseException:
        program.release()
        raise


def _explained(program: Program, error: BuildError, verb: str) -> BuildError:
    infos = {device: program.build_info(device) for device in program.devices}
    origins = program._unit.origins if program._unit else ()
    logs = {device: diagnostics.readable(info.log, origins) for device, info in infos.items()}
    statuses = {device: info.status for device, info in infos.items()}
    is_mixed = len(set(statuses.values())) > 1
    parts = [
        f"on {device.name}{f' ({statuses[device].name})' * is_mixed}:\n{log or error}"
        for device, log in logs.items()
    ]
    explained = type(error)(f"the program did not {verb} " + "\n".join(parts))
    explained.log = "\n".join(dict.fromkeys(logs.values()))
    explained.logs, explained.statuses, explained.function = logs, statuses, error.function
    return explained


def start_build(program: Program, work: Callable[[], None]) -> Future[Program]:
    """Build on a thread, since most drivers block even when they are given a callback."""
    from concurrent.futures import Future

    future: Future[Program] = Future()
    future.set_running_or_notify_cancel()

    def build() -> None:
        try:
            work()
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(program)

    # A task, since unloading a driver while it compiles would crash the exit.
    threads.start_task("build", build)
    return future


def build_until_notified(program: Program, options: str) -> None:
    def statuses() -> set[BuildStatus]:
        return {program.build_info(device).status for device in program._targets}

    def start(token: object) -> None:
        notify = dispatcher.c_callback("pyocl_on_program")
        call(lib.clBuildProgram, program, 0, None, options.encode(), notify, token)

    notified = threading.Event()
    token = dispatcher.when_called(notified.set, start)
    try:
        # The status is watched too, because some drivers never call back after a failure.
        while statuses() & {BuildStatus.IN_PROGRESS, BuildStatus.NONE}:
            if notified.wait(dispatcher.POLL_SECONDS):
                break
    finally:
        dispatcher.when_true(lambda: True, notified.set, token)  # retires the token
    if statuses() != {BuildStatus.SUCCESS}:
        raise error_for(lib.CL_BUILD_PROGRAM_FAILURE, "clBuildProgram")

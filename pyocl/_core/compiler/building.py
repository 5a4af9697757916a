"""Running a build, timing it for a profile, and telling how it went."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from pyocl._core.base import (
    SIZE,
    TEXT,
    Info,
    call,
    dispatcher,
    error_for,
    member,
    shared,
    state_of,
    threads,
)
from pyocl._core.compiler import diagnostics
from pyocl._core.compiler.includes import Origin
from pyocl._core.compiler.program_state import compiled_text, device_index, target_devices
from pyocl._core.devices import Context, Device, context_of, devices_of, quirks, quirks_of
from pyocl._core.queues import profiling, running_operation
from pyocl._imports import load
from pyocl._native import lib
from pyocl.constants import BinaryType, BuildStatus
from pyocl.errors import BuildError, Error, InvalidValue, UnsupportedError

if TYPE_CHECKING:
    from concurrent.futures import Future

    from pyocl._core.kernels import Program

_KERNELS_IN_A_NAME = 3


class _OfTheSourceBuild(Info[str]):
    def ask(self, owner: BuildInfo) -> str:
        _, program, device = owner._query
        if cached := state_of(program).cached:
            return cached.builds[device_index(program, device)][self.name]
        lines = super().ask(owner).splitlines(keepends=True)
        return "".join(line for line in lines if profiling.PROBE_PREFIX not in line)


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
    if fault := quirks.compiler_fault(devices_of(context)):
        raise UnsupportedError(fault)


def options_for(context: Context, options: str) -> str:
    """The options to give the driver. Every build, compilation and link asks for them first."""
    require_sound_compiler(context)
    if options.encode(errors="replace").decode() != options:
        raise InvalidValue(f"the options {options!r} have bytes that are not UTF-8; remove those")
    if not quirks_of(context).keeps_warning_options:
        return options
    # `creation.from_source` applies -w and -Werror. The second needs the log, which the driver's
    # own cache may not keep, so a new macro makes that cache miss.
    words = (word for word in options.split(" ") if word != "-w")
    return " ".join(f"-DPYOCL_{os.urandom(8).hex()}" if w == "-Werror" else w for w in words)


def apply_werror(program: Program, options: str, is_object: bool) -> None:
    """Fail a build that has warnings, if it has ``-Werror`` and `options_for` held that back."""
    words, is_held_back = options.split(), quirks_of(context_of(program)).keeps_warning_options
    if not is_held_back or "-Werror" not in words or "-w" in words:
        return
    logs = (program.build_info(device).log for device in target_devices(program))
    with explaining_failure(program, "build with -Werror"):
        if not diagnostics.warnings_in(logs, origins_of(program)):
            return
        if is_object:
            raise error_for(lib.CL_COMPILE_PROGRAM_FAILURE, "clCompileProgram")
        raise error_for(lib.CL_BUILD_PROGRAM_FAILURE, "clBuildProgram")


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


def origins_of(program: Program) -> Sequence[Origin]:
    """Where in the user's files the text that was compiled came from."""
    unit = state_of(program).unit
    return unit.origins if unit else ()


def _explained(program: Program, error: BuildError, verb: str) -> BuildError:
    infos = {device: program.build_info(device) for device in program.devices}
    logs = {
        device: diagnostics.readable(info.log, origins_of(program))
        for device, info in infos.items()
    }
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


@contextlib.contextmanager
def timed_build() -> Iterator[list[Program]]:
    """Tell open profiles of the build in the block, which appends its program to the list."""
    start, built = lib.pyocl_now(), list["Program"]()
    try:
        yield built
    finally:
        for observer in profiling.observers:
            end, kind = lib.pyocl_now(), "failed build"
            if built:
                kind = "cached build" if state_of(built[0]).cached else "build"
            observer.note_build(running_operation.get() or _kernels_in(built), kind, start, end)


def _kernels_in(built: list[Program]) -> str:
    if any(profiling.PROBE_PREFIX in compiled_text(each) for each in built):
        return profiling.PROBE_NAME
    names = []
    with contextlib.suppress(Error):  # an object or a library has none yet
        names = sorted(
            profiling.reported_title(name) for each in built for name in each.kernel_names
        )
    more = ["..."] * (len(names) > _KERNELS_IN_A_NAME)
    return ", ".join(names[:_KERNELS_IN_A_NAME] + more) or "program"


def build_executable(
    program: Program, options: str, notify: bool = False, only: Sequence[Device] = ()
) -> None:
    options = options_for(context_of(program), options)
    with explaining_failure(program, "build"):
        if notify:
            _build_until_notified(program, options)
        else:
            call(lib.clBuildProgram, program, len(only), list(only), options.encode(), None, None)


def start_build(work: Callable[[], Program]) -> Future[Program]:
    """Build on a thread, since most drivers block even when they are given a callback."""
    future: Future[Program] = load("concurrent.futures").Future()
    future.set_running_or_notify_cancel()

    def build() -> None:
        try:
            program = work()
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(program)

    # A task, since unloading a driver while it compiles would crash the exit.
    threads.start_task("build", build)
    return future


def _build_until_notified(program: Program, options: str) -> None:
    def statuses() -> set[BuildStatus]:
        return {program.build_info(device).status for device in target_devices(program)}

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

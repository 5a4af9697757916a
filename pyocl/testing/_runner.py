"""Choosing and naming a run's devices, and running each test with its device current."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Generator, Iterator, Sequence
from typing import Any, TypeVar

import pytest

from pyocl._core.base import Handle, UserEventStatus, retained, revive, state_of
from pyocl._core.devices import Device, devices, quirks, suitable_devices
from pyocl._core.queues import Queue, default, queue_of, use
from pyocl.errors import Error, NoDeviceError, UnsupportedError

PARAMETER = "_pyocl_device"
SKIP_UNSUPPORTED = "pyocl_skip_unsupported"
PLUGIN_NAME = "pyocl.testing.runner"

H = TypeVar("H", bound=Handle)
_HAS_FAILED = pytest.StashKey[bool]()
LONGEST_ID = 40
_NOISE = re.compile(r"\((?:r|tm)\)|@.*|\(llvm .*|\b(?:opencl|cpu|processor)\b")


def runner_of(config: pytest.Config) -> Runner:
    """The run's `Runner`. Until a test needs it there is none, and so no hook to pay for."""
    runner: Runner | None = config.pluginmanager.get_plugin(PLUGIN_NAME)
    if runner is None:
        runner = Runner(config.getoption("pyocl_device"))
        config.pluginmanager.register(runner, PLUGIN_NAME)
    return runner


class Runner:
    """The hooks around each test that has a device."""

    def __init__(self, selectors: list[str] | None) -> None:
        self._scope = contextlib.ExitStack()
        self._queue: Queue | None = None
        """That of the test in progress."""
        self._broken_by: dict[Device, str] = {}
        self._session_wrappers: list[tuple[Handle, Handle]] = []
        unavailable = pytest.mark.skip(reason="the device is not available")
        try:
            self._parameters = [
                pytest.param(device, id=name, marks=() if device.available else unavailable)
                for name, device in selected(selectors).items()
            ]
        except NoDeviceError as error:
            # An error for each such test: skipping would let a machine without a driver pass.
            self._parameters = [pytest.param(str(error), id="no-device")]

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        metafunc.parametrize(PARAMETER, self._parameters, indirect=True, scope="session")

    def session_wrapper(self, handle: H) -> H:
        """A wrapper for a session's fixture, which one test's release does not take from others."""
        wrapper = retained(handle)
        self._session_wrappers.append((wrapper, retained(handle)))
        return wrapper

    def session_queue(self, device: Device) -> Queue:
        with use(device) as queue:
            return self.session_wrapper(queue)

    # pytest calls this after it has looked at skip marks, and before it sets up fixtures.
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        __tracebackhide__ = True
        for wrapper, spare in self._session_wrappers:
            if wrapper.released:
                revive(wrapper, spare)
        device = _device_of(item)
        if device is None:
            return
        item.stash[_HAS_FAILED] = False
        if device in self._broken_by:
            culprit = self._broken_by[device]
            pytest.fail(f"the device's queue has not worked since {culprit}", pytrace=False)
        self._scope.enter_context(_current_in_all_threads(device))
        self._queue = queue_of(device)

    # Innermost, so that what the commands print is captured with the test's other output.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None]:
        __tracebackhide__ = True
        yield
        # A fixture may yet set a user event, when it is torn down.
        if self._queue is not None and not _unset_events(self._queue):
            _finish(self._queue)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        queue, self._queue = self._queue, None
        with self._scope:
            try:
                yield
            finally:
                problem = None if queue is None else self._drain(queue, item)
        if problem and not item.stash[_HAS_FAILED]:
            pytest.fail(problem, pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.excinfo is None or _device_of(item) is None:
            return report
        item.stash[_HAS_FAILED] = True
        is_unsupported = call.excinfo.errisinstance(UnsupportedError) and call.when != "teardown"
        if report.failed and is_unsupported and _skips_unsupported(item):
            path, line, _ = item.reportinfo()
            report.outcome = "skipped"
            report.longrepr = (str(path), (line or 0) + 1, f"Skipped: {call.excinfo.value}")
        return report

    def _drain(self, queue: Queue, item: pytest.Item) -> str | None:
        """Leave nothing on the queue for the next test, and say what was wrong with it."""
        problem = None
        for event in _unset_events(queue):
            event.fail()
            problem = "the test left commands waiting for a UserEvent; call its complete()"
        # Each failed user event is reported by one wait, and a failed command by one more.
        for _ in range(len(state_of(queue).user_events.every) + 2):
            try:
                queue.finish()
                return problem
            except Error as error:
                problem = problem or _pending_failure(error)
        self._broken_by[queue.device] = item.nodeid
        return problem


@contextlib.contextmanager
def _current_in_all_threads(device: Device) -> Iterator[None]:
    """`use` alone would leave the threads that a test starts on the default device."""
    with use(device) as queue:
        former, default[0] = default[0], retained(queue)
        try:
            yield
        finally:
            default[0] = former


def _device_of(item: pytest.Item) -> Device | None:
    callspec: Any = getattr(item, "callspec", None)
    device = callspec and callspec.params.get(PARAMETER)
    return device if isinstance(device, Device) else None


def _skips_unsupported(item: pytest.Item) -> bool:
    if marker := item.get_closest_marker(SKIP_UNSUPPORTED):
        return bool(marker.args[0] if marker.args else marker.kwargs.get("enabled", True))
    return bool(item.config.getini(SKIP_UNSUPPORTED))


def _unset_events(queue: Queue) -> list[UserEventStatus]:
    """The user events that somebody could still set, and for which a wait would never end."""
    return [
        event
        for event in state_of(queue).user_events.every
        if event.status is None and not event.abandoned
    ]


def _finish(queue: Queue) -> None:
    __tracebackhide__ = True
    try:
        queue.finish()
        return
    except Error as error:
        problem = _pending_failure(error)
    pytest.fail(problem, pytrace=False)


def _pending_failure(error: Error) -> str:
    return f"a command that the test did not wait for failed: {type(error).__name__}: {error}"


def selected(selectors: Sequence[str] | None) -> dict[str, Device]:
    """The devices that suit any of ``selectors``, or else PYOCL_DEVICE, by id. Never empty."""
    if selectors:
        suitable = [each for name in selectors for each in suitable_devices(name, "--pyocl-device")]
    else:
        suitable = list(suitable_devices(os.environ.get("PYOCL_DEVICE", "")))
    # All are named, so that a device keeps its id when the choice is narrowed.
    everything = devices()
    names = [
        (quirks.of(each.platform).alias or each.platform.name, each.name) for each in everything
    ]
    return {
        name: device
        for name, device in zip(unique_ids(names), everything, strict=True)
        if device in suitable
    }


def unique_ids(names: Sequence[tuple[str, str]]) -> list[str]:
    """An id for each platform's and device's name, which needs no quoting in a shell or -k."""
    plain = [_short_name(*pair) for pair in names]
    return [
        f"{name}.{plain[:index].count(name)}" if plain.count(name) > 1 else name
        for index, name in enumerate(plain)
    ]


def _short_name(platform: str, device: str) -> str:
    words = dict.fromkeys([*_words(platform)[:1], *_words(device)])
    name = "-".join(words) or "device"
    return name if len(name) <= LONGEST_ID else name[: LONGEST_ID + 1].rsplit("-", 1)[0]


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", _NOISE.sub(" ", name.lower()))

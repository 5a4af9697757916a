"""The pytest plugin: the fixtures ``cl_device`` and ``cl_queue`` run a test on every device.

pytest loads this in every run, so the work is in modules that are imported on demand.
It has no assertions to rewrite, and may be imported before pytest starts: PYTEST_DONT_REWRITE.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pyocl._core.devices import Device
    from pyocl._core.queues import Queue

__all__ = ["cl_device", "cl_queue"]

_SKIP_HELP = "skip a test on a device where it raises pyocl.UnsupportedError"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("pyocl").addoption(
        "--pyocl-device",
        action="append",
        metavar="DEVICE",
        help="run tests that use cl_device or cl_queue only on these devices: gpu, cpu, an index "
        "or part of a name. May be repeated. Default: $PYOCL_DEVICE, or else every device.",
    )
    parser.addini("pyocl_skip_unsupported", _SKIP_HELP, type="bool", default=False)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"pyocl_skip_unsupported(enabled=True): {_SKIP_HELP}")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "_pyocl_device" in metafunc.fixturenames:
        from pyocl.testing._runner import runner_of

        runner_of(metafunc.config).parametrize(metafunc)


# The parameter has a private name, so that a project's own `cl_device` is left alone.
@pytest.fixture(scope="session")
def _pyocl_device(request: pytest.FixtureRequest) -> Device:
    if not hasattr(request, "param"):
        pytest.fail(
            "cl_device and cl_queue must be arguments of a pytest test or of its fixtures; "
            "getfixturevalue() and unittest.TestCase cannot repeat a test for each device",
            pytrace=False,
        )
    device: Device | str = request.param
    if isinstance(device, str):
        pytest.fail(device, pytrace=False)
    return device


@pytest.fixture(scope="session")
def cl_device(_pyocl_device: Device, pytestconfig: pytest.Config) -> Device:
    """Each OpenCL device in turn. It is the current one during the test and its fixtures."""
    from pyocl.testing._runner import runner_of

    return runner_of(pytestconfig).session_wrapper(_pyocl_device)


@pytest.fixture(scope="session")
def cl_queue(cl_device: Device, pytestconfig: pytest.Config) -> Queue:
    """The queue of each OpenCL device in turn, which is also ``pyocl.current_queue()``."""
    from pyocl.testing._runner import runner_of

    return runner_of(pytestconfig).session_queue(cl_device)

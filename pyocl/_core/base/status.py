"""Turning OpenCL statuses into exceptions."""

from __future__ import annotations

from typing import Any

from pyocl import errors
from pyocl._native import lib

_CLASSES: dict[int, type[errors.Error]] = {
    cls.code: cls for cls in vars(errors).values() if getattr(cls, "code", None) is not None
}
_FORK_ADVICE = (
    'OpenCL drivers do not survive a fork; start workers with multiprocessing.get_context("spawn")'
)


def require_driver() -> None:
    """Raise in a forked child, ahead of work that does not pass through ``lib``'s own check."""
    if lib.pyocl_is_frozen():
        raise errors.ForkError(_FORK_ADVICE)


def error_for(status: int, function: str | None, message: str | None = None) -> errors.Error:
    """The exception for a status, with ``message`` or else the class's general advice."""
    refusal = lib.pyocl_take_refusal() if status == lib.CL_INVALID_OPERATION else 0
    error: errors.Error
    if refusal == lib.PYOCL_FROZEN:
        error = errors.ForkError(_FORK_ADVICE)
    elif refusal == lib.PYOCL_MISSING:
        error = errors.UnsupportedError(
            f"this OpenCL platform has no {function}; use a device with a newer driver"
        )
    else:
        cls = _CLASSES.get(status, errors.Error)
        advice = cls.__doc__ if status in _CLASSES else "See the driver's manual for this status."
        error = cls(message or f"{function} failed with status {status}. {advice}")
    error.code, error.function = status, function
    return error


def check(status: int, function: Any) -> None:
    """Raise if ``function``, a member of ``lib``, returned a failure."""
    if status:
        raise error_for(status, function.__name__)

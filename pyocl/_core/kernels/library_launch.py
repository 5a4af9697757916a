"""Launching the library's own kernels, whose arguments are trusted. See ``library_launch.c``."""

from __future__ import annotations

from typing import Any, Protocol

from pyocl._core.base import reference_of, shared
from pyocl._core.kernels.kernel import Kernel
from pyocl._core.kernels.launch import make_library_launcher
from pyocl._core.memory import require_unmapped_addresses
from pyocl._core.queues import Queue, kernel_title
from pyocl._native import lib


class Launch(Protocol):
    """Enqueues a one-dimensional kernel, without an event.

    A pointer takes None, or an object with ``address`` and ``offset``, which also fills the next
    parameter if the name of that ends in ``_offset_``. Local memory takes a size in bytes, and
    vectors and structs take bytes. Give ``groups``, or ``items`` to be rounded up to whole groups.
    """

    def __call__(
        self, *arguments: Any, groups: int = ..., items: int = ..., group_size: int = ...
    ) -> None: ...


def library_launcher(kernel: Kernel, queue: Queue, group_size: int, name: str, role: str) -> Launch:
    """A profile shows ``role`` after the running operation's name, or else after ``name``."""
    kernel, queue, plan = shared(kernel), shared(queue), kernel._plan

    def check_and_name(*arguments: Any) -> int:
        reference_of(kernel), reference_of(queue)
        require_unmapped_addresses([getattr(each, "address", None) for each in arguments])
        return kernel_title(name, role)

    following = [*(each.info.name for each in plan.parameters[1:]), ""]
    takes_offset = bytes(
        each.check == lib.PYOCL_POINTER and after.endswith("_offset_")
        for each, after in zip(plan.parameters, following, strict=False)
    )
    launch: Launch = make_library_launcher(
        check_and_name,
        plan.failure,
        reference_of(kernel),
        plan.address,
        queue,
        reference_of(queue),
        takes_offset,
        group_size,
    )
    return launch

"""Plan once: a function's Python runs for the first few calls with a signature, and then no more.

``_native/script.c`` records what those calls allocate and launch, and replays that with other
addresses, offsets and `Scalar` values. A signature has the layouts of the arrays and views among
the arguments, which of them are the same, the pending operations behind them, and the values of
numbers, strings, dtypes and sequences of those. A call with any other argument just runs, as does
one that enqueues anything but library kernels, or returns anything but None or one new array.

So a planned function must decide by nothing else. In particular, it may use an offset only modulo
16 or to derive another view from the same one, and it must not keep state. Before it warns, it
calls `forbid_replay`.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from pyocl._core.base import native
from pyocl._engines.base.view import View
from pyocl._runtime import Block, NoLongerPending, Stream

P = ParamSpec("P")
R = TypeVar("R")

# Each restart finds fewer pending blocks, and a stream never has this many.
MAX_RESTARTS = 1000

if TYPE_CHECKING:

    class Scalar:
        """The bytes of a kernel's argument, which may differ from one replay to the next."""

        def __init__(self, packed: bytes) -> None: ...

        def __bytes__(self) -> bytes: ...
else:
    Scalar = native["Scalar"]

is_recording: Callable[[], bool] = native["is_recording"]
"""Whether the running call is a frequent one, for which a kernel of its own is worth building."""
forbid_replay: Callable[[], None] = native["forbid_replay"]
"""Have the running planned call, if there is one, run in Python every time."""
run_fusing: Callable[..., Any] = native["run_fusing"]
"""``run_fusing(function, *args)`` calls it with `is_fusing` true in this thread. What is pending
only for that reason is computed before the call ends, if something still holds it."""
is_fusing: Callable[[], bool] = native["is_fusing"]
"""Whether to defer always, build at once, and store nothing on the way. Signatures have it."""
_run: Callable[..., Any] = native["run"]
_dependents: Callable[[View], tuple[View, ...]] = native["dependents"]


def planned(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function of arrays or views."""

    @functools.wraps(function)
    def replayed(*args: P.args, **kwargs: P.kwargs) -> R:
        result: R = _run(function, args, kwargs)
        return result

    return replayed


def planned_write(function: Callable[..., None]) -> Callable[..., None]:
    """Decorate ``function(target, dependents, *others)``, which is then called without the second.

    That has the pending arrays whose values a write to ``target`` would change, which the function
    hands to `store`. Its signature also says which operands overlap the target. The keyword
    ``spared`` names a dependent that reads the target only through the stored value.
    """

    def replayed(target: View, *others: object, spared: Block | None = None) -> None:
        dependents = _dependents(target)
        if spared:
            dependents = tuple([each for each in dependents if each.block is not spared])
        _run(function, (target, dependents, *others), None, target)

    return replayed


def drop_scripts_with(stream: Stream, constant: Block) -> None:
    """Let a block that `is_constant` be freed: the calls that used it are planned anew."""
    constant.is_constant = False
    for key, entry in stream.plans.copy().items():
        # A signature is bytes, and its entry ends with the objects that its script holds, or None.
        if type(key) is bytes and any(each is constant for each in entry[-1] or ()):
            stream.plans.pop(key, None)


def restartable(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function that looks into pending blocks, and has finished that before it writes.

    The lock keeps other threads from computing them meanwhile, but not this one's signal handlers.
    """

    @functools.wraps(function)
    def restarted(*args: P.args, **kwargs: P.kwargs) -> R:
        for _ in range(MAX_RESTARTS):
            with contextlib.suppress(NoLongerPending):
                return function(*args, **kwargs)
        return function(*args, **kwargs)

    return restarted


def locked(function: Callable[..., R]) -> Callable[..., R]:
    """Decorate a function that looks into pending views, and so needs the lock, but no script."""
    restarted = restartable(function)

    def call(_: object, *args: object) -> R:
        return restarted(*args)

    return lambda *args: _run(call, (function, *args), None)

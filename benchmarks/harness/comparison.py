"""One array operation in several libraries: checked, timed and reported."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from .data import describe
from .peers import Library, ours, rival
from .report import Report
from .timing import Contender, race

Form = Callable[..., Any]
"""An operation, as a function of a library's module and of its arrays."""


def close(actual: Any, expected: Any, rtol: float = 1e-9) -> bool:
    """Whether a result matches its reference."""
    return bool(np.allclose(np.asarray(actual), expected, rtol=rtol, atol=0))


def compare(
    report: Report,
    name: str,
    form: Form,
    *hosts: Any,
    others: Iterable[tuple[Library | None, Form]] = (),
    beside: Mapping[str, Contender] | None = None,
    reference: Library | None = None,
    rtol: float = 0.0,
    rounds: int = 7,
    pause: float = 0.0,
    **details: Any,
) -> None:
    """Report ``form`` in pyocl beside ``reference`` or else `rival`, on copies of ``hosts``.

    ``others`` adds libraries, or gives one of those two a form of its own. Every result must match
    the reference's. ``beside`` holds what is only timed, and ``details`` go to `Report.row`.
    """
    reference = reference or rival()
    entries = [(ours(), form), (reference, form), *others]
    forms = {library.name: (library, each) for library, each in entries if library}
    contenders = {
        who: Contender(partial(each, library.module, *map(library.put, hosts)), library.wait)
        for who, (library, each) in forms.items()
    }
    expected = contenders[reference.name].call()
    correct = all(
        _matches(library.get(contenders[who].call()), expected, reference, rtol)
        for who, (library, _) in forms.items()
        if who != reference.name
    )
    del expected
    seconds = race({**contenders, **(beside or {})}, rounds=rounds, pause=pause)
    details = {"size": describe(hosts[0]) if hosts else "", "against": reference.name, **details}
    report.row(name, seconds, correct=correct, **details)


def _matches(actual: Any, expected: Any, reference: Library, rtol: float) -> bool:
    """Compared in the reference's library, which on a GPU is far quicker than the host."""
    module = reference.module
    if actual.shape != expected.shape:
        return False
    if rtol:
        return bool(module.allclose(module.asarray(actual), expected, rtol=rtol, atol=0))
    return bool(module.array_equal(module.asarray(actual), expected))

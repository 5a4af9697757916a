"""The docstrings of a class's members."""

from __future__ import annotations

import inspect

from api_names import bases
from sphinx.pycode import ModuleAnalyzer


def attribute_doc(module: str, owner: str, name: str) -> str:
    """The string below an assignment, which Python itself does not keep."""
    lines = ModuleAnalyzer.for_module(module).find_attr_docs().get((owner, name), ())
    return "\n".join(lines).strip()


def member_doc(cls: type, name: str) -> str:
    for base in bases(cls):
        member = vars(base).get(name)
        if doc := attribute_doc(base.__module__, base.__qualname__, name):
            return doc
        # A descriptor's class says what descriptors are, and a tuple's field only where it is.
        own = member.__doc__ if member.__doc__ is not type(member).__doc__ else None
        if own and hasattr(member, "__get__") and not own.startswith("Alias for field"):
            return inspect.cleandoc(own)
    return ""

"""What autodoc shows of pyocl, and the check that the reference is complete."""

from __future__ import annotations

import enum
import inspect
import re
import typing
from types import ModuleType
from typing import Any

import numpy as np
from api_objects import Query, exports, prepare, public_modules
from docutils import nodes
from docutils.parsers.rst import directives
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

logger = logging.getLogger(__name__)
SPECIAL_METHODS = ("__getitem__", "__matmul__", "__await__", "__dlpack__")
"""These are shown if they have a docstring."""
NOT_CONSTRUCTED = """
    Array Device Event Kernel MemoryPool Platform Region distributed.Matrix distributed.Vector
    solvers.Operator solvers.Result sparse.Matrix
""".split()  # noqa: SIM905
"""Users get these, and all of `pyocl.types`, from calls."""


def is_numpys(name: str, member: Any) -> bool:
    return vars(np).get(name, ...) is member and name[0] != "_"


def skip(app: Sphinx, what: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    if name == "code" and member is not None:  # shown below the exception's docstring
        return True
    if getattr(member, "__module__", "") == "collections.abc":  # what every mapping has
        return True
    if name in SPECIAL_METHODS:
        return not (inspect.isfunction(member) and member.__doc__)
    # Such a property is there only to say what to use instead.
    getter = member.fget if isinstance(member, property) else None
    refuses = getattr(getter, "__annotations__", {}).get("return") == "NoReturn"
    return skip or refuses or is_numpys(name, member) or isinstance(member, ModuleType)


def show_keywords(app: Sphinx, function: Any, is_bound: bool) -> None:
    """Spell out ``**options: Unpack[Options]``, and leave out private parameters."""
    if not inspect.isfunction(function):
        return
    signature, parameters = inspect.signature(function), []
    for each in signature.parameters.values():
        if packed := re.fullmatch(r"Unpack\[(\w+)\]", str(each.annotation)):
            options = inspect.unwrap(function).__globals__[packed[1]]
            for name, kind in typing.get_type_hints(options).items():
                parameters.append(each.replace(name=name, kind=each.KEYWORD_ONLY, annotation=kind))
                parameters[-1] = parameters[-1].replace(default=...)
        elif not each.name.startswith("_"):
            parameters.append(each)
    function.__signature__ = signature.replace(parameters=parameters)


def tidy_signature(
    app: Sphinx, what: str, path: str, thing: Any, options: Any, parameters: str, result: str
) -> tuple[str, str] | None:
    if parameters is None:
        return None
    if inspect.isclass(thing) and (
        path.removeprefix("pyocl.") in NOT_CONSTRUCTED
        or path.startswith("pyocl.types.")
        or issubclass(thing, enum.Enum | BaseException)
    ):
        return "", ""
    if hasattr(thing, "__wrapped__") and inspect.isgeneratorfunction(inspect.unwrap(thing)):
        result = re.sub(r"^[~\w.]*(Iterator|Generator)", "ContextManager", result)
    parameters = re.sub(
        r" \| [~\w.]*\.Expression\b", "", parameters
    )  # only other reductions pass one
    return re.sub(r"= ?(<[^>]*>+|Ellipsis)", "= ...", parameters), result


def complete_docstring(
    app: Sphinx, what: str, path: str, thing: Any, options: Any, lines: list[str]
) -> None:
    # An enum's members, and the fields of a record such as `Version`, speak for themselves.
    is_plain = isinstance(thing, enum.Enum) or (path.startswith("pyocl.types.") and what != "class")
    if lines[:1] and lines[0].startswith("Alias for field"):
        lines.clear()
    if not (any(lines) or is_plain):
        logger.warning(f"{path} is public, but has no docstring")
    if what == "class" and inspect.isfunction(init := thing.__init__) and init.__doc__:
        lines += ["", *inspect.cleandoc(init.__doc__).splitlines(), ""]
    elif what == "exception" and vars(thing).get("code") is not None:
        lines += ["", ".. rst-class:: query", "", f"Status {thing.code}", ""]
    elif isinstance(thing, Query):
        lines += ["", ".. rst-class:: query", "", thing.note, ""]


class ApiList(SphinxDirective):
    """Lists names that the text around them explains: those given, or all of the current module.

    With ``:numpy:`` it lists those of the module that are NumPy's own.
    """

    option_spec: typing.ClassVar = {"numpy": directives.flag}
    optional_arguments, final_argument_whitespace = 1, True

    def run(self) -> list[nodes.Node]:
        paragraph, path = nodes.paragraph(), self.env.ref_context["py:module"]
        module = next(each for each in public_modules() if each.__name__ == path)
        for name in " ".join(self.arguments).split() or exports(module):
            if "numpy" in self.options and not is_numpys(name, getattr(module, name)):
                continue
            paragraph += [nodes.literal(name, name, ids=[f"{path}.{name}"]), nodes.Text(" ")]
            self.env.domains["py"].note_object(f"{path}.{name}", "data", f"{path}.{name}")
        return [paragraph]


def check_completeness(app: Sphinx, env: BuildEnvironment) -> None:
    described = env.domains["py"].objects
    for module in public_modules():
        for name in ("", *exports(module)):
            path = f"{module.__name__}.{name}".rstrip(".")
            # `pyocl.Error` is described as `pyocl.errors.Error`, and so on.
            if module.__name__ == "pyocl" and name:
                path = next(
                    (
                        each
                        for each in (f"pyocl.errors.{name}", f"pyocl.constants.{name}")
                        if each in described
                    ),
                    path,
                )
            if path not in described:
                logger.warning(f"{path} is public, but no page in docs/api/ describes it")


def setup(app: Sphinx) -> dict[str, Any]:
    prepare()
    app.add_directive("api-list", ApiList)
    app.connect("autodoc-skip-member", skip)
    app.connect("autodoc-before-process-signature", show_keywords)
    app.connect("autodoc-process-signature", tidy_signature)
    app.connect("autodoc-process-docstring", complete_docstring)
    app.connect("env-check-consistency", check_completeness)
    return {"parallel_read_safe": True}

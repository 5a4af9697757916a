"""The directives that write the API reference, and the check that it is complete.

autodoc would show private paths and aliases, and takes `Info` properties and ufuncs for data.
"""

from __future__ import annotations

import enum
import importlib
import inspect
import textwrap
from typing import Any, ClassVar

from api_docstrings import member_doc
from api_names import home, is_ours, members, public_modules, public_objects
from api_queries import query_note, query_type
from api_signatures import RETURNED, attribute_type, declared_method, is_made_by_users, signature
from docutils import nodes
from docutils.parsers.rst import directives
from docutils.statemachine import StringList
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective, switch_source_input

from pyocl._core.base.handle import Handle
from pyocl._core.base.info import Info

logger = logging.getLogger(__name__)


def entry(kind: str, head: str, *body: str, **options: str | None) -> str:
    """One ``py:`` directive. An option that is None is left out."""
    lines = [
        f":{key.replace('_', '-')}: {text}" for key, text in options.items() if text is not None
    ]
    content = "\n\n".join(["\n".join(lines), *filter(None, body)])
    gap = "\n" if not lines else ""
    return f".. py:{kind}:: {head}\n{gap}{textwrap.indent(content, '   ')}\n"


def required(doc: str | None, path: str) -> str:
    if not doc:
        logger.warning(f"{path} is public, but has no docstring")
    return inspect.cleandoc(doc or "")


def describe_member(cls: type, path: str, name: str, definer: type) -> str:
    member = vars(definer).get(name)
    if name == "__call__":  # the class's own docstring may say what a call does
        call = declared_method(definer, name)
        return entry("method", name + signature(call, owner=path), inspect.getdoc(call) or "")
    doc = member_doc(cls, name)
    # The fields of a returned record, such as `Version.major`, may speak for themselves.
    if not (path.startswith(RETURNED) and name in inspect.get_annotations(definer)):
        required(doc, f"{path}.{name}")
    if isinstance(member, Info):
        note = f".. rst-class:: query\n\n{query_note(definer, name)}"
        return entry("attribute", name, doc, note, type=query_type(definer, name))
    if isinstance(member, staticmethod):
        return entry("method", name + signature(member.__func__), doc, staticmethod="")
    if isinstance(member, classmethod):
        return entry("method", name + signature(member.__func__, owner=path), doc, classmethod="")
    if inspect.isfunction(member):
        return entry("method", name + signature(member, owner=path), doc)
    return entry("attribute", name, doc, type=attribute_type(cls, name) or None)


def describe_class(cls: type, path: str) -> str:
    name, body = path.rpartition(".")[2], [required(cls.__doc__, path)]
    parents = [f"`~{home(base)}`" for base in cls.__bases__ if home(base)]
    if issubclass(cls, BaseException | enum.Enum | tuple):
        parents += [f"``{base.__name__}``" for base in cls.__bases__ if not is_ours(base)]
    notes = [f"A kind of {' and '.join(parents)}"] if parents else []
    if issubclass(cls, Exception) and vars(cls).get("code") is not None:
        notes.append(f"status {cls.code}")
    if issubclass(cls, enum.Enum):
        body.append("Members: " + ", ".join(f"``{each}``" for each in cls.__members__))
    if notes:
        body.append(f".. rst-class:: query\n\n{', with '.join(notes)}")
    if is_made_by_users(cls, path):
        name += signature(cls.__init__, owner=path, returns=False)
        body.insert(1, inspect.cleandoc(cls.__init__.__doc__ or ""))
    found = members(cls)
    # What every handle has comes last. Methods come before properties, of which there are many.
    order = sorted(
        found,
        key=lambda each: (
            each in vars(Handle),
            each != "__call__",
            not _is_method(vars(found[each]).get(each)),
            each,
        ),
    )
    if issubclass(cls, tuple):
        order = list(found)
    body += [describe_member(cls, path, each, found[each]) for each in order]
    return entry("exception" if issubclass(cls, BaseException) else "class", name, *body)


def _is_method(member: Any) -> bool:
    return inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)


def describe(path: str) -> str:
    thing, name = public_objects()[path], path.rpartition(".")[2]
    if not is_ours(thing):
        raise LookupError(f"{path} has no docstring of ours; explain it beside an api-list")
    kind = "class" if inspect.isclass(thing) else "function" if callable(thing) else "data"
    if home(thing) != path:
        return entry("data", name, f"Another name for `{home(thing)}`.")
    if kind == "class":
        return describe_class(thing, path)
    if type(thing).__module__.startswith("_pytest."):
        result = signature(thing).rpartition(" -> ")[2]
        return entry("data", name, required(thing.__doc__, path), type=result)
    if inspect.isfunction(thing):
        name += signature(thing)
    elif kind == "function":
        name += signature(type(thing).__call__, owner=path)
    return entry(kind, name, required(thing.__doc__, path))


class _Generating(SphinxDirective):
    def parsed(self, label: str, text: str) -> list[nodes.Node]:
        """Parse ``text``, so that a mistake in it is reported under ``label``."""
        # Docstrings are no source files to Sphinx, which would otherwise keep stale pages.
        self.env.note_reread()
        content, parent = StringList(text.splitlines(), label), nodes.Element()
        with switch_source_input(self.state, content):
            self.state.nested_parse(content, 0, parent)
        return parent.children


def _chosen(module: str, words: list[str]) -> list[str]:
    """The paths that the words of an ``api`` or ``api-list`` directive stand for."""
    inside = {
        name: thing
        for path, thing in public_objects().items()
        if "." not in (name := path.removeprefix(f"{module}."))
    }
    names = []
    for word in words or ["*"]:
        if word == "*":
            names += sorted(inside)
        elif word.startswith("from:"):
            source = importlib.import_module(f"{module}.{word.removeprefix('from:')}")
            own = [name for name in source.__all__ if name in inside]
            names += [name for name in own if is_ours(inside[name])]
        else:
            names.append(word)
    return [f"{module}.{name}" for name in dict.fromkeys(names)]


class Api(_Generating):
    """Describes names of the current module: all, those given, or ``from:`` a submodule's."""

    optional_arguments, final_argument_whitespace = 1, True
    option_spec: ClassVar = {"sorted": directives.flag}

    def paths(self) -> list[str]:
        paths = _chosen(self.env.ref_context["py:module"], " ".join(self.arguments).split())
        return sorted(paths) if "sorted" in self.options else paths

    def run(self) -> list[nodes.Node]:
        return [node for path in self.paths() for node in self.parsed(path, describe(path))]


class ApiList(Api):
    """Lists names that the text around them explains, as one paragraph of link targets."""

    def run(self) -> list[nodes.Node]:
        paragraph = nodes.paragraph()
        for path in self.paths():
            name = path.rpartition(".")[2]
            paragraph += [nodes.literal(name, name, ids=[path]), nodes.Text(" ")]
            self.env.domains["py"].note_object(path, "data", path)
        return [paragraph]


class ApiMethods(Api):
    """Describes the methods that a ufunc has as in NumPy. `Api` shows it as a plain function."""

    def run(self) -> list[nodes.Node]:
        texts = [
            entry("method", f"{path.rpartition('.')[2]}.{name}{signature(method, owner=path)}", doc)
            for path in self.paths()
            for name, method in inspect.getmembers(type(public_objects()[path]), inspect.isfunction)
            if name in ("accumulate", "outer", "reduce")
            and (doc := required(method.__doc__, f"{path}.{name}"))
        ]
        return self.parsed(self.arguments[0], "\n".join(texts))


class ApiModule(_Generating):
    """Makes a module the current one, and shows its docstring, or the first paragraph of that."""

    required_arguments = 1
    option_spec: ClassVar = {"brief": directives.flag}

    def run(self) -> list[nodes.Node]:
        (path,) = self.arguments
        doc = required(importlib.import_module(path).__doc__, path)
        if "brief" in self.options:
            doc = doc.partition("\n\n")[0]
        return self.parsed(path, f".. py:module:: {path}\n\n{doc}")


def check_completeness(app: Sphinx, env: BuildEnvironment) -> None:
    described = env.domains["py"].objects
    for path in [*public_modules(), *public_objects()]:
        module, _, name = path.rpartition(".")
        # `pyocl.errors.Error` is described as `pyocl.Error`, and so on.
        shorter = f"pyocl.{name}" if module in ("pyocl.errors", "pyocl.constants") else path
        if shorter not in described:
            logger.warning(f"{path} is public, but no page in docs/api/ describes it")


def setup(app: Sphinx) -> dict[str, Any]:
    app.add_directive("api", Api)
    app.add_directive("api-list", ApiList)
    app.add_directive("api-methods", ApiMethods)
    app.add_directive("api-module", ApiModule)
    app.connect("env-check-consistency", check_completeness)
    return {"parallel_read_safe": True}

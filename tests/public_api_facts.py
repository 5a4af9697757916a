"""Today's public API, as the facts that public_api.py compares. It loads no driver.

This replaces optional packages with mocks, so it needs a process of its own.
"""

import argparse
import ast
import dis
import enum
import importlib
import inspect
import re
import sys
from functools import cache
from pathlib import Path
from unittest.mock import MagicMock

sys.path.insert(0, str(Path(__file__).parent))
for absent in ("mpi4py", "mpi4py.MPI", "IPython.core.error"):
    sys.modules[absent] = MagicMock()

import numpy as np  # noqa: E402
import public_api_names as api_names  # noqa: E402

import pyocl  # noqa: E402

NOT_PROTOCOLS = {"del", "dict", "dir", "doc", "getattr", "init", "module", "repr", "setattr"}
NOT_PROTOCOLS |= {"getstate", "reduce", "setstate", "slots", "weakref"}
WITH_KEYWORDS = {"__array__", "__array_namespace__", "__dlpack__"}
NOT_PROMISED_BASES = {"object", "BaseException", "Generic", "ABC", "ReprEnum"}
NOT_CONSTRUCTED = {"Array", "Generator", "Matrix", "MemoryPool", "Region", "Result", "Vector"}
"""Users get these, and all of `pyocl.types`, from calls."""


class Verbatim(str):
    __repr__ = str.__str__


def braces(words):
    return "{" + ", ".join(sorted(set(words))) + "}"


def words_in(annotation, module):
    """The strings that a ``Literal`` allows."""
    text = api_names.spelt_out(str(getattr(annotation, "__forward_arg__", annotation)), module)
    literals = re.findall(r"Literal\[(.*?)\]", text)
    return [word for literal in literals for word in re.findall("'.*?'", literal)]


def shown_default(value):
    if isinstance(value, enum.Enum):
        return Verbatim(f"{type(value).__name__}.{value.name}")
    if inspect.isclass(value):
        return value if value is inspect.Parameter.empty else Verbatim(value.__name__)
    return Verbatim("...") if value is ... or repr(value).startswith("<") else value


def parameters_of(function):
    """A function's parameters, with ``**options: Unpack[Options]`` as single keywords."""
    for each in inspect.signature(function).parameters.values():
        if packed := re.fullmatch(r"Unpack\[(\w+)\]", str(each.annotation)):
            for name, kind in (
                inspect.unwrap(function).__globals__[packed[1]].__annotations__.items()
            ):
                yield inspect.Parameter(name, each.KEYWORD_ONLY, default=..., annotation=kind)
        else:
            yield each


def function_facts(path, function, kind="function", skipped=0):
    given = [each for each in list(parameters_of(function))[skipped:] if each.name[0] != "_"]
    bare = [
        each.replace(annotation=each.empty, default=shown_default(each.default)) for each in given
    ]
    yield path, f"{kind}{inspect.Signature(bare)}"
    for each in given:
        if words := words_in(each.annotation, inspect.unwrap(function).__module__):
            yield f"{path}({each.name}=)", f"one of {braces(words)}"


def declared_method(cls, name):
    """A method as type checkers see it, where for speed the class has something else."""
    for node in ast.walk(api_names.definitions(cls.__module__)[cls.__name__]):
        if isinstance(node, ast.FunctionDef) and node.name == name:
            scope, node.decorator_list = {"__name__": cls.__module__}, []
            exec(f"from __future__ import annotations\n{ast.unparse(node)}", scope)
            return scope[name]
    raise LookupError(f"{cls.__name__} does not declare {name}")


def attribute_type(cls, name):
    """The annotation of a property or of an attribute, and the module that it stands in."""
    for base in api_names.bases(cls):
        getters = (
            getattr(vars(base).get(name), each, None) for each in ("fget", "func", "compute")
        )
        if getter := next(filter(inspect.isfunction, getters), None):
            return getter.__annotations__.get("return", ""), getter.__module__
        if name in (annotations := inspect.get_annotations(base)):
            return annotations[name], base.__module__
    return "", "pyocl"


def is_made_by_users(cls, path):
    is_returned = path.startswith("pyocl.types.") or cls.__name__ in NOT_CONSTRUCTED
    return api_names.is_ours(cls.__init__) and not (is_returned or only_raises(cls.__init__))


def member_facts(cls, path, name):
    member = inspect.getattr_static(cls, name, None)
    if name == "__call__" and not inspect.isfunction(member):
        member = declared_method(cls, name)
    if isinstance(member, classmethod | staticmethod):
        yield from function_facts(path, getattr(cls, name), "class method")
    elif inspect.isfunction(member):
        yield from function_facts(path, member, "method", 1)
    elif name == "code" and member is not None:
        yield path, str(member)
    else:
        yield path, "attribute"
        if getattr(member, "fset", None):
            yield f"{path} =", "can be set"
        if words := words_in(*attribute_type(cls, name)):
            yield f"{path} ==", f"one of {braces(words)}"


@cache
def special_words(cls):
    source = ast.unparse(api_names.definitions(cls.__module__)[cls.__name__])
    return re.findall(r"\b__\w+__\b", source)


def only_raises(member):
    return inspect.isfunction(member) and not any(
        each.opname.startswith("RETURN") for each in dis.get_instructions(member)
    )


def special_methods(cls):
    """Those written in the source, since each Python adds others, less those that only refuse."""
    for base in api_names.bases(cls):
        for name in vars(base).keys() & special_words(base):
            member = inspect.getattr_static(cls, name)
            if member is not None and not only_raises(member):
                yield name


def class_facts(path, cls):
    parents = [
        base.__name__
        for base in cls.__mro__[1:]
        if api_names.home(base) or not (api_names.is_ours(base) or base.__module__ == "_cffi")
    ]
    yield path, f"class with bases {braces(set(parents) - NOT_PROMISED_BASES)}"
    if issubclass(cls, enum.Enum):
        yield from ((f"{path}.{name}", str(each.value)) for name, each in cls.__members__.items())
        return
    public = [base for base in api_names.bases(cls) if api_names.home(base)]
    names = {name for base in public for name in api_names.members(base) if name[0] != "_"}
    # Users implement a protocol and unpack a tuple, so neither may grow.
    if "Protocol" in parents:
        yield f"{path} requires", ", ".join(sorted(names))
    elif issubclass(cls, tuple):
        yield f"{path} unpacks as", ", ".join(cls._fields)
    elif is_made_by_users(cls, path):
        yield from function_facts(f"{path}.__init__", cls.__init__, "method", 1)
    special = set(special_methods(cls))
    if protocols := {name.strip("_") for name in special} - NOT_PROTOCOLS:
        yield f"{path}.__*__", braces(protocols)
    names |= special & WITH_KEYWORDS
    if any("__call__" in vars(base) for base in api_names.bases(cls)):
        names.add("__call__")
    for name in sorted(names):
        yield from member_facts(cls, f"{path}.{name}", name)


def instance_facts(path, thing):
    """An object whose class has no public name, such as a ufunc."""
    if inspect.isfunction(thing) or inspect.ismethod(thing):
        yield from function_facts(path, thing)
        return
    if callable(thing):
        yield from function_facts(path, type(thing).__call__, skipped=1)
    else:
        yield path, "object"
    for name in dir(thing):
        if name[0] != "_":
            yield from member_facts(type(thing), f"{path}.{name}", name)


def object_facts(path, thing):
    if path.startswith("pyocl.testing."):
        yield path, "fixture"
    elif isinstance(thing, np.dtype) and thing.names:
        yield path, f"dtype of {thing.itemsize} bytes, with {thing[0]} in {' '.join(thing.names)}"
    elif not api_names.is_ours(thing) or path.startswith("pyocl.raw."):
        yield path, "object"
    elif (home := api_names.home(thing)) != path:
        yield path, f"is {home}"
    elif inspect.isclass(thing):
        yield from class_facts(path, thing)
    else:
        yield from instance_facts(path, thing)


def python_facts():
    for path in api_names.public_modules():
        yield path, "module"
    yield "pyocl.__version__", type(pyocl.__version__).__name__
    yield "pyocl.array.__array_api_version__", type(pyocl.array.__array_api_version__).__name__
    for path, thing in sorted(api_names.public_objects().items()):
        yield from object_facts(path, thing)
    xp, formula = pyocl.array, ("float x", "float", "x")
    monoid = {"combine": "a + b", "neutral": "0"}
    for path, thing in {
        "pyocl.array.elementwise()": xp.elementwise(*formula),
        "pyocl.array.reduction()": xp.reduction(*formula, **monoid),
        "pyocl.array.scan()": xp.scan(*formula, **monoid),
        "pyocl.solvers.operator()": pyocl.solvers.operator(lambda x, out: None, 1, "f", [1]),
    }.items():
        yield from instance_facts(path, thing)


def leaks():
    """What a public module shows without exporting it. Any such name turns up as an addition."""
    modules = api_names.public_modules()
    for path in modules:
        module = importlib.import_module(path)
        # pytest finds a plugin's hooks through dir(), so that one cannot hide its imports.
        if path != "pyocl.testing":
            for name in set(dir(module)) - set(getattr(module, "__all__", dir(module))):
                if name[0] != "_" and f"{path}.{name}" not in modules:
                    yield f"{path}.{name}", "not in __all__"


def command_facts(path, parser):
    # Pythons disagree on whether the rest of the line is a required argument.
    needed = sum(each.required and each.nargs != argparse.REMAINDER for each in parser._actions)
    yield path, f"command that needs {needed} argument{'s' * (needed != 1)}"
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                yield from command_facts(f"{path} {name}", command)
            continue
        takes = {0: "no value", None: "a value", "?": "an optional value"}.get(action.nargs)
        for name in action.option_strings or [action.metavar or action.dest.upper()]:
            has_default = action.default not in (None, False, [], argparse.SUPPRESS)
            default = f", by default {action.default}" * has_default
            yield f"{path} {name}", f"takes {takes or 'several values'}{default}"
            if action.choices:
                yield f"{path} {name} ==", f"one of {braces(action.choices)}"


def plugin_facts():
    parser, config = MagicMock(), MagicMock()
    pyocl.testing.pytest_addoption(parser)
    pyocl.testing.pytest_configure(config)
    for names, options in parser.getgroup().addoption.call_args_list:
        yield from ((f"pytest {name}", f"action {options.get('action')}") for name in names)
    for (name, _), options in parser.addini.call_args_list:
        yield f"pytest ini {name}", f"{options['type']}, by default {options['default']}"
    for (_, line), _ in config.addinivalue_line.call_args_list:
        name, arguments = re.match(r"(\w+)(\(.*?\))", line).groups()
        yield f"pytest.mark.{name}", f"marker{arguments}"


def variables():
    for file in Path(pyocl.__file__).parent.rglob("*.py"):
        yield from re.findall(r'(?:environ\.get\(|environ\[)"(PYOCL_\w+)"', file.read_text("utf-8"))


def other_facts():
    from pyocl import _notebook, cli
    from pyocl.cli._system import info as _info, properties as _properties
    from pyocl.solvers._preconditioners.choice import PRECONDITIONERS
    from pyocl.sparse._algebra.operands import FORMATS

    yield "pyocl.solvers M=", f"one of {braces(map(repr, PRECONDITIONERS))}"
    yield "pyocl.sparse format=", f"one of {braces(map(repr, FORMATS))}"
    yield from command_facts("$ pyocl", cli._parser())
    yield "$ pyocl info --json keys", braces(_info._document(MagicMock(devices=[]), []))
    for place, cls in {".platforms[]": pyocl.Platform, ".devices[]": pyocl.Device}.items():
        for name in sorted(_properties.names(cls)):
            yield f"$ pyocl info --json {place}.{name}", "key"
    yield from ((f"${name}", "environment variable") for name in sorted(set(variables())))
    yield from plugin_facts()
    yield _notebook.MAGIC, f"magic, with values for {braces(_notebook.OPTIONS_WITH_A_VALUE)}"
    for name in sorted(dir(lib := pyocl.raw.lib)):
        if re.match("cl[A-Z]|CL_", name):
            value = getattr(lib, name)
            yield f"pyocl.raw.lib.{name}", "C function" if callable(value) else str(value)


def facts():
    return dict([*python_facts(), *sorted(leaks()), *other_facts()])

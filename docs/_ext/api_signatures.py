"""Signatures as a reader wants them: with public paths, and private aliases spelt out."""

from __future__ import annotations

import ast
import dataclasses
import enum
import importlib
import importlib.util
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from typing import Any

from api_names import bases, definitions, home, is_ours, public_objects

RETURNED = "pyocl.types"
"""The module of the classes that calls return, and that users do not construct."""
UNNAMED = "unnamed"
"""Stands for the module of a class with no public name. A link to one fails the manual's build."""

# Types that are private or too abstract, and what a caller passes or gets in their place.
_VECTOR = "pyocl.Array | pyocl.distributed.Vector"
_IN_EFFECT = {
    "BytesLike": "bytes | bytearray | memoryview",
    "Deferred": "pyocl.Array",
    "Fused": "Callable",
    "P": "...",
    "R": "Any",
    "Scan": "Callable[..., pyocl.Array]",
    "DistributedVector": "pyocl.distributed.Vector",
    "Storage": "pyocl.Buffer | pyocl.Region | pyocl.Image | pyocl.SVM",
    "V": _VECTOR,
    "V_contra": _VECTOR,
    "pyocl._core.memory.mapping.Mapping": "ContextManager[NDArray]",
}


def _expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _class_path(cls: type) -> str:
    if path := home(cls):
        return path
    heirs = [
        path
        for path, each in public_objects().items()
        if inspect.isclass(each)
        and cls in each.__mro__
        and home(each) == path
        and not any(home(base) and cls in base.__mro__ for base in each.__bases__)
    ]
    if heirs:
        return " | ".join(heirs)
    return f"{UNNAMED}.{cls.__name__}"


def _alternatives(node: ast.expr) -> list[str]:
    if isinstance(node, ast.BinOp):
        return _alternatives(node.left) + _alternatives(node.right)
    return [ast.unparse(node)]


class _Public(ast.NodeTransformer):
    """Rewrites an annotation of ``module``."""

    def __init__(self, module: str) -> None:
        self.module = module

    def visit_Constant(self, node: ast.Constant) -> Any:
        return self.visit(_expression(node.value)) if isinstance(node.value, str) else node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if ast.unparse(node.value) == "pyocl.constants":
            return _expression(f"pyocl.{node.attr}")
        return ast.Name(node.attr) if ast.unparse(node.value) in ("builtins", "pathlib") else node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        parts = dict.fromkeys(_alternatives(self.generic_visit(node)))
        if "int" in parts:
            parts.pop("np.integer", None)
        return _expression(" | ".join(sorted(parts, key="None".__eq__)))

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        generic = ast.unparse(node.value)
        if generic == "Literal":
            return node
        if generic in ("ClassVar", "Final"):
            return self.visit(node.slice)
        # What a generic class of ours or NumPy's holds matters only to a type checker.
        if generic in ("np.dtype", "np.ndarray") or ast.unparse(node.slice) == "Any":
            return self.visit(node.value)
        value = self.visit(node.value)
        if ast.unparse(value).startswith(("pyocl.", f"{UNNAMED}.")):
            return value
        return ast.Subscript(value, self.visit(node.slice))

    def visit_Name(self, node: ast.Name) -> Any:
        if plain := _IN_EFFECT.get(node.id) or _IN_EFFECT.get(f"{self.module}.{node.id}"):
            return _expression(plain)
        found = definitions(self.module).get(node.id)
        if isinstance(found, ast.ImportFrom):
            package = sys.modules[self.module].__package__
            source = importlib.util.resolve_name("." * found.level + (found.module or ""), package)
            name = next(each.name for each in found.names if node.id == (each.asname or each.name))
            if source.partition(".")[0] == "pyocl":
                return _Public(source).visit(ast.Name(name))
        elif isinstance(found, ast.ClassDef):
            return _expression(_class_path(getattr(sys.modules[self.module], node.id)))
        elif found and isinstance(found.value, ast.Call):
            limits = found.value.args[1:] or [
                k.value for k in found.value.keywords if k.arg == "bound"
            ]
            if ast.unparse(found.value.func) == "TypeVar" and limits:
                return self.visit(_expression(" | ".join(map(ast.unparse, limits))))
        elif found and found.value:
            return self.visit(_expression(ast.unparse(found.value)))
        return node


def annotation(value: Any, module: str) -> str:
    text = getattr(value, "__forward_arg__", value)
    if not isinstance(text, str):
        if inspect.isclass(value) and is_ours(value):
            return _class_path(value)
        text = inspect.formatannotation(value)
    return ast.unparse(_Public(module).visit(_expression(text)))


class _Verbatim(str):
    def __repr__(self) -> str:
        return str(self)


def shown_default(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return _Verbatim(f"{type(value).__name__}.{value.name}")
    if inspect.isclass(value):
        return value if value is inspect.Parameter.empty else _Verbatim(value.__name__)
    return _Verbatim("...") if value is ... or repr(value).startswith("<") else value


def parameters_of(function: Any) -> Iterator[inspect.Parameter]:
    """A function's parameters, with ``**options: Unpack[Options]`` as single keywords."""
    for each in inspect.signature(function).parameters.values():
        if packed := re.fullmatch(r"Unpack\[(\w+)\]", str(each.annotation)):
            options = inspect.unwrap(function).__globals__[packed[1]]
            for name, kind in options.__annotations__.items():
                yield inspect.Parameter(name, each.KEYWORD_ONLY, default=..., annotation=kind)
        else:
            yield each


def signature(function: Any, *, owner: str = "", returns: bool = True) -> str:
    """The text after a function's name. A method of the class ``owner`` loses its ``self``."""
    is_wrapped, function = hasattr(function, "__wrapped__"), inspect.unwrap(function)
    found = inspect.signature(function)

    def shown(value: Any) -> Any:
        if value is found.empty:
            return value
        text = annotation(value, function.__module__)
        return _Verbatim(text.replace("Self", owner) if owner else text)

    parameters = [
        each.replace(annotation=shown(each.annotation), default=shown_default(each.default))
        for each in list(parameters_of(function))[bool(owner) :]
        if not each.name.startswith("_")
    ]
    result = shown(found.return_annotation) if returns else found.empty
    if inspect.isgeneratorfunction(function) and is_wrapped:
        result = _Verbatim(re.sub(r"^(Iterator|Generator)", "ContextManager", result))
    return str(found.replace(parameters=parameters, return_annotation=result))


def is_made_by_users(cls: type, path: str) -> bool:
    """Whether it has a constructor of ours that does not just refuse, and takes nothing private."""
    init = cls.__init__
    if path.startswith(RETURNED) or not is_ours(init):
        return False
    if dataclasses.is_dataclass(cls) and cls.__dataclass_params__.init:
        return False
    if isinstance(ast.parse(textwrap.dedent(inspect.getsource(init))).body[0].body[-1], ast.Raise):
        return False
    return f"{UNNAMED}." not in signature(init, owner=path)


def declared_method(cls: type, name: str) -> Any:
    """A method as type checkers see it, where for speed something else stands in at run time."""
    for node in ast.walk(definitions(cls.__module__)[cls.__name__]):
        if isinstance(node, ast.FunctionDef) and node.name == name:
            scope, node.decorator_list = {"__name__": cls.__module__}, []
            exec(f"from __future__ import annotations\n{ast.unparse(node)}", scope)
            return scope[name]
    raise LookupError(f"{cls.__name__} does not declare {name}")


def attribute_type(cls: type, name: str) -> str:
    """The type of a property or of an annotated attribute, or nothing if it has none."""
    for base in bases(cls):
        member = vars(base).get(name)
        getters = (getattr(member, each, None) for each in ("fget", "func", "compute"))
        if getter := next(filter(inspect.isfunction, getters), None):
            return annotation(getter.__annotations__["return"], getter.__module__)
        if name in (annotations := inspect.get_annotations(base)):
            return annotation(annotations[name], base.__module__)
    return ""

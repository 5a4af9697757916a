"""Links into the API reference: from docstrings, signatures and the pages' inline code."""

from __future__ import annotations

import builtins
import collections.abc
import re
import sys
import typing
from typing import Any

from docutils import nodes
from sphinx.addnodes import desc_signature, pending_xref
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.nodes import make_refnode

# Other libraries' names stay plain text, since their inventories would need a network.
_FOREIGN_MODULES = {"MPI", "np", "numpy", "pyopencl", "pytest", "scipy", *sys.stdlib_module_names}
_FOREIGN_MODULES |= {"typing_extensions", "_pytest"}
_FOREIGN_NAMES = {
    *dir(builtins),
    *collections.abc.__all__,
    *typing.__all__,
    *("AbstractContextManager", "ArrayLike", "DTypeLike", "EllipsisType", "Future", "NDArray"),
    *("Path", "PathLike", "Self"),
}
# Types that are private or too abstract, and what a caller passes or gets in their place.
_IN_EFFECT = {
    "Axes": "int | tuple[int, ...] | None",
    "BytesLike": "bytes | bytearray | memoryview",
    "Callback": "Callable[[int, float], object]",
    "DeviceData": "Array",
    "DistributedOperator": "Operator",
    "DistributedFunction": "Operator",
    "DistributedVector": "Vector",
    "Fused": "Callable",
    "Handle": "Platform | Device | Context | Queue | Event | Buffer | Image | Program | Kernel",
    "Memory": "Buffer | Image | Pipe",
    "Operand": "Array | ArrayLike",
    "P": "...",
    "FlatIterator": "flatiter",
    "Options": "Any",
    "PhiloxState": "dict",
    "Place": "Device | Queue | None",
    "R": "Any",
    "S": "Vector",
    "Scan": "Callable",
    "Storage": "Buffer | Region | Image | SVM",
    "Use": "ContextManager[Queue]",
    "V_co": "Array | Vector",
    "V": "Array | Vector",
    "V_contra": "Array | Vector",
    "Values": "Array | Vector | ArrayLike",
    "pyocl._core.memory.mapping.Mapping": "ContextManager[NDArray]",
}
_MODULES = (
    "pyocl",
    "pyocl.constants",
    "pyocl.errors",
    "pyocl.types",
    "pyocl.array",
    "pyocl.sparse",
    "pyocl.solvers",
    "pyocl.distributed",
)
_ABBREVIATIONS = {
    "cl": "pyocl",
    "xp": "pyocl.array",
    **{name.lower(): f"pyocl.{name}" for name in ("Buffer", "Device", "Event", "Kernel", "Queue")},
}
_PAGES_OF_ANOTHER_CL = {"pyopencl"}
_CODE = re.compile(r"([A-Za-z_]\w*(?:\.\w+)+)(?:\(.*\))?", re.S)


def _link(app: Sphinx, page: str, paths: list[str], content: nodes.Node) -> nodes.Node | None:
    described = app.env.domains["py"].objects
    for path in paths:
        if found := described.get(path):
            return make_refnode(app.builder, page, found.docname, found.node_id, content)
    return None


def _is_foreign(name: str) -> bool:
    return name in _FOREIGN_NAMES or name.partition(".")[0] in _FOREIGN_MODULES


def _spellings(name: str) -> list[str]:
    first, dot, rest = name.partition(".")
    path = _ABBREVIATIONS.get(first, first) + dot + rest
    inner = [path.replace("pyocl.", f"pyocl.{each}.", 1) for each in ("constants", "errors")]
    return [path, *inner, f"pyocl.{name}"]


def resolve(
    app: Sphinx, env: BuildEnvironment, node: pending_xref, content: nodes.Node
) -> nodes.Node | None:
    """Find what the Python domain could not. What is left fails the build."""
    if node.get("refdomain") != "py":
        return None
    name, page = node["reftarget"], node.get("refdoc", "")
    if plain := _IN_EFFECT.get(name) or _IN_EFFECT.get(name.rpartition(".")[2]):
        result = nodes.inline()
        for word in re.split(r"(\w+)", plain):
            paths = [f"{module}.{word}" for module in _MODULES]
            result += _link(app, page, paths, nodes.Text(word)) or nodes.Text(word)
        return result
    paths = [*_spellings(name), *(f"{module}.{name}" for module in _MODULES)]
    return content if _is_foreign(name) else _link(app, page, paths, content)


def unlink_builtins(app: Sphinx, tree: nodes.document) -> None:
    """Or ``bool`` in a signature would lead to that of `pyocl.array`."""
    for head in tree.findall(desc_signature):
        for reference in list(head.findall(pending_xref)):
            if reference["reftarget"] in dir(builtins):
                reference.parent.replace(reference, nodes.Text(reference["reftarget"]))


def qualify_arrays(app: Sphinx, tree: nodes.document) -> None:
    """An overload's annotations stay text, in which ``Array`` could be any of its three paths."""
    for reference in tree.findall(pending_xref):
        if reference["reftarget"] == "Array":
            reference["reftarget"] = "pyocl.Array"


def link_inline_code(app: Sphinx, tree: nodes.document, page: str) -> None:
    """Make ``cl.Buffer(64)`` or ``xp.fuse`` in a page a link, which GitHub shows as plain code."""
    if page in _PAGES_OF_ANOTHER_CL:
        return
    for code in list(tree.findall(nodes.literal)):
        found = _CODE.fullmatch(code.astext())
        if not found or not isinstance(code.parent, nodes.paragraph):
            continue
        if link := _link(app, page, _spellings(found[1]), code.deepcopy()):
            code.parent.replace(code, link)


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("missing-reference", resolve)
    app.connect("doctree-read", unlink_builtins)
    app.connect("doctree-read", qualify_arrays)
    app.connect("doctree-resolved", link_inline_code)
    return {"parallel_read_safe": True}

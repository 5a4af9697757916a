"""Links into the API reference: from docstrings, signatures and the pages' inline code."""

from __future__ import annotations

import builtins
import collections.abc
import re
import typing
from typing import Any

from api_signatures import RETURNED
from docutils import nodes
from sphinx.addnodes import desc_signature, pending_xref
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.nodes import make_refnode

# Other libraries' names stay plain text, since their inventories would need a network.
_FOREIGN_MODULES = {"MPI", "np", "numbers", "os", "pyopencl", "pytest", "scipy", "concurrent"}
_FOREIGN_NAMES = {
    *dir(builtins),
    *collections.abc.__all__,
    *typing.__all__,
    *("AbstractContextManager", "ArrayLike", "DTypeLike", "EllipsisType", "Future", "NDArray"),
    *("Path", "PathLike", "Self"),
}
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
    return [_ABBREVIATIONS.get(first, first) + dot + rest, f"pyocl.{name}"]


def resolve(
    app: Sphinx, env: BuildEnvironment, node: pending_xref, content: nodes.Node
) -> nodes.Node | None:
    """Find what the Python domain could not. What is left fails the build."""
    if node.get("refdomain") != "py":
        return None
    name = node["reftarget"]
    paths = [*_spellings(name), f"pyocl.array.{name}", f"{RETURNED}.{name}"]
    if _is_foreign(name):
        return content
    return _link(app, node.get("refdoc", ""), paths, content)


def shorten_types(app: Sphinx, tree: nodes.document) -> None:
    """Show ``Array`` for ``pyocl.Array`` in signatures. The link keeps the path."""
    for head in tree.findall(desc_signature):
        for reference in list(head.findall(pending_xref)):
            if _is_foreign(path := reference["reftarget"]):  # or `bool` would find pyocl.array's
                reference.parent.replace(reference, reference.children)
            elif path.startswith("pyocl."):
                short = path.removeprefix(f"{RETURNED}.").removeprefix("pyocl.")
                short = short.removeprefix(f"{head['module'][6:]}.")
                reference[:] = [nodes.Text(short)]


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
    app.connect("doctree-read", shorten_types)
    app.connect("doctree-resolved", link_inline_code)
    return {"parallel_read_safe": True}

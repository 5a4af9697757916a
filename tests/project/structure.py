"""The rules of the package's structure. Running this file lists what breaks them."""

import ast
import functools
import graphlib
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

import pyocl

PACKAGE = Path(pyocl.__file__).parent
LAYERS = """
    _version _native _imports errors constants _dtypes _structs dtypes _extras _tables _old_names
    _public_names _scipy_hints raw
    _core.base _core.devices _core.queues _core.memory _core.compiler
    _core.arguments _core.kernels _core
    _exports _runtime cache
    _engines.base _engines.elementwise _engines.reduce _engines.scan _engines.indexing
    _engines.sort _engines.random _engines.dense _engines.factorization _engines.batched
    _engines.fft _engines
    array._base array._manipulation array._indexing array._math array._creation array._sorting
    array._statistics array._editing array._custom array._utilities
    array._linalg array._fourier array._special array array.lib array.random
    blas sparse._formats sparse._algebra sparse._files sparse
    solvers._base solvers._multigrid solvers._incomplete solvers._preconditioners
    solvers._iterative solvers._automatic solvers._eigen solvers
    distributed._base distributed interop testing
    cli._base cli._system cli._scripts cli._solve cli types _notebook _hints __init__ __main__
""".split()  # noqa: SIM905
"""Each part imports only those before it. For annotations alone, it may import any."""
MAY_CALL_C = ("_native", "_imports", "errors", "constants", "raw", "_core")
SLOW_OR_OPTIONAL = {"cli._solve.mpi_job", "cli._solve.solving", "sparse", "testing._runner"}
"""The modules of pyocl that a function may import, so that a program without them starts sooner."""
LOADED_BY_THE_CALLER = {"asyncio", "scipy.io", "scipy.sparse"}
NAMED_TUPLE = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}
OF_OTHER_LIBRARIES = {"_exit", "_getframe", "_pyocl_holds", "_pyocl_token"}
"""Those of ``os`` and ``sys`` are documented. The others are pyocl's, on PyOpenCL's objects."""


class Module:
    def __init__(self, file, source):
        self.file, self.tree = file, ast.parse(source)
        self.folder = ".".join(Path(file).parent.parts)
        self.name = ".".join(Path(file).with_suffix("").parts).removesuffix(".__init__")
        self.imports = list(self._imports(self.tree, "top"))
        """Absolute dotted names, each with where it stands: top, function or typing."""

    def _imports(self, node, place):
        if isinstance(node, ast.Import):
            yield from ((alias.name, place) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = f"pyocl.{self.folder}".rstrip(".")
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((f"{module}.{alias.name}", place) for alias in node.names)
        is_guard = (
            isinstance(node, ast.If) and ast.unparse(node.test).split(".")[-1] == "TYPE_CHECKING"
        )
        for child in ast.iter_child_nodes(node):
            if place == "typing" or (is_guard and child in node.body):
                yield from self._imports(child, "typing")
            else:
                is_function = isinstance(node, ast.FunctionDef)
                yield from self._imports(child, "function" if is_function else place)


@functools.cache
def modules():
    files = sorted(PACKAGE.rglob("*.py"))
    return [Module(file.relative_to(PACKAGE).as_posix(), file.read_text("utf-8")) for file in files]


def own_imports(everything):
    """Each module, with a module of pyocl that it imports, the name taken from that, and where."""
    by_name = {each.name: each for each in everything}
    for module in everything:
        for name, place in module.imports:
            top, *path = name.split(".")
            if top == "pyocl":
                cut = next((n for n in range(len(path), 0, -1) if ".".join(path[:n]) in by_name), 0)
                yield module, by_name[".".join(path[:cut]) or "__init__"], path[cut:], place


def upward_imports(everything):
    level = {part: number for number, part in enumerate(LAYERS)}
    for module, target, _, place in own_imports(everything):
        own, other = (each.folder or each.name for each in (module, target))
        if own not in level or other not in level:
            yield f"{module.file}: enter {other if own in level else own} in LAYERS"
        elif level[other] > level[own] and place != "typing":
            is_own_part = target.folder.startswith(f"{module.folder}.")
            if not (is_own_part and module.file.endswith("__init__.py")):
                yield f"{module.file} imports {target.name}, which is above it"


def module_circles(everything):
    graph = defaultdict(set)
    for module, target, _, place in own_imports(everything):
        if place != "typing" and module is not target:
            graph[module.name].add(target.name)
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            yield "an import circle: " + " -> ".join(circle)
            graph[circle[0]].discard(circle[1])


def deep_imports(everything):
    offered = {
        each.folder: {name for name, _ in each.imports}
        for each in everything
        if each.file.endswith("__init__.py")
    }
    for module, target, names, _ in own_imports(everything):
        is_inside = target.folder not in ("", module.folder, target.name)
        is_public = not any(part.startswith("_") for part in target.name.split("."))
        is_offered = not names and f"pyocl.{target.name}" in offered.get(target.folder, ())
        # A public package gathers the names of its own parts, and a slow module must load alone.
        is_own = module.name == "__init__" or target.folder.startswith(f"{module.folder}.")
        is_own = is_own or module.folder.startswith(f"{target.folder}.")
        if is_inside and not (is_public or is_offered or is_own or target.name in SLOW_OR_OPTIONAL):
            yield f"{module.file} imports {target.name}, and not from its package's __init__"


def late_imports(everything):
    for module, target, _, place in own_imports(everything):
        if place == "function" and target.name not in SLOW_OR_OPTIONAL:
            yield f"{module.file} imports {target.name} in a function"
    for module in everything:
        if not module.name.startswith(("cli", "testing", "_imports")):
            for name, place in module.imports:
                is_late = place == "function" and name not in LOADED_BY_THE_CALLER
                if is_late or name in ("importlib", "importlib.import_module"):
                    yield f"{module.file} imports {name}; use _imports.load, which survives Ctrl-C"


def foreign_privates(everything):
    """A private attribute belongs to the folders in which a class declares it."""
    declared = defaultdict(set)
    for module in everything:
        for node in ast.walk(module.tree):
            if isinstance(node, ast.ClassDef):
                declared[module.folder].update(members(node))
    for module in everything:
        for line, name in attributes_of_others(module.tree):
            is_known = name in declared[module.folder] | NAMED_TUPLE | OF_OTHER_LIBRARIES
            if is_private(name) and not is_known:
                yield f"{module.file}:{line} reaches for {name} of another package"
    for module, target, names, _ in own_imports(everything):
        if names and is_private(names[0]) and target.folder != module.folder:
            yield f"{module.file} imports {names[0]} of another package"


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def members(cls):
    for statement in cls.body:
        for node in ast.walk(statement):
            if isinstance(node, ast.FunctionDef):
                yield node.name
            elif isinstance(getattr(node, "ctx", None), ast.Store):
                if isinstance(node, ast.Name) and not isinstance(statement, ast.FunctionDef):
                    yield node.id
                elif isinstance(node, ast.Attribute) and is_self(node.value):
                    yield node.attr


def is_self(node):
    return ast.unparse(node) in ("self", "cls", "super()", "type(self)")


def attributes_of_others(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and not is_self(node.value):
            yield node.lineno, node.attr
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "").endswith("attr"):
            owner, name = node.args[:2]
            if isinstance(name, ast.Constant) and not is_self(owner):
                yield node.lineno, name.value


def forbidden_imports(everything):
    for module in everything:
        for name, _ in module.imports:
            calls_c = name.startswith(("pyocl._native", "pyocl.raw")) or name.endswith(
                (".ffi", ".lib")
            )
            if name.startswith("mpi4py") and not module.folder.startswith("distributed"):
                yield f"{module.file} imports {name}, which only pyocl.distributed may"
            elif (
                calls_c
                and name.startswith("pyocl")
                and name != "pyocl.array.lib"
                and not module.name.startswith((*MAY_CALL_C, "__init__"))
            ):
                yield f"{module.file} imports {name}, but must reach OpenCL through pyocl._core"


RULES = (
    upward_imports,
    module_circles,
    deep_imports,
    late_imports,
    foreign_privates,
    forbidden_imports,
)

if __name__ == "__main__":
    for rule in RULES:
        for breach in dict.fromkeys(rule(modules())):
            print(f"{rule.__name__}: {breach}")

"""The package's structure: who may import whom, and what ``import pyocl`` loads."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import pyocl

PACKAGE = Path(pyocl.__file__).parent
PACKAGE_ITSELF = {"__init__", "__main__", "_hints"}
LAYERS = [
    {"_native"},
    {"errors", "constants", "dtypes", "_dtypes", "_structs", "_extras", "_tables", "raw"},
    {"_core"},
    {"_runtime", "cache"},
    {"_algorithms"},
    {"array"},
    {"blas", "sparse"},
    {"solvers"},
    {"distributed"},
    {"cli", "interop", "testing", "types", "_notebook", "_objects"} | PACKAGE_ITSELF,
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}
MAY_CALL_C = {"_native", "errors", "constants", "raw", "_core"}
DRIVER_LIBRARY = re.compile(r"/lib[^/\n]*(?:opencl|pocl|intelocl|oclgrind)[^/\n]*$", re.I | re.M)


def part_of(file):
    return Path(file).parts[0].removesuffix(".py")


def imported_names(file, source):
    """The absolute dotted name of all that a module imports, in functions and for typing too."""
    package = ".".join(["pyocl", *Path(file).parent.parts])
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def violations(file, source):
    part = part_of(file)
    for name in imported_names(file, source):
        top, *path = name.split(".")
        if top == "mpi4py" and part != "distributed":
            yield f"{file} imports {name}, which only pyocl.distributed may"
        if top != "pyocl":
            continue
        target = path[0] if path and path[0] in LEVEL else "__init__"
        calls_c = target in ("_native", "raw") or name.endswith((".ffi", ".lib"))
        exports_raw = (part, name) == ("__init__", "pyocl.raw")
        if LEVEL[target] > LEVEL[part]:
            yield f"{file} imports {name} from a higher layer"
        elif calls_c and part not in MAY_CALL_C and not exports_raw:
            yield f"{file} imports {name}, but must reach OpenCL through pyocl._core"


def sources():
    files = sorted(PACKAGE.rglob("*.py"))
    return {path.relative_to(PACKAGE).as_posix(): path.read_text("utf-8") for path in files}


def test_every_module_has_a_layer():
    assert {part_of(file) for file in sources()} <= set(LEVEL)


def test_imports_respect_the_layers():
    found = [line for file, source in sources().items() for line in violations(file, source)]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("_core/kernel.py", "from ..array import Array"),
        ("_core/__init__.py", "from .. import blas"),
        ("errors.py", "def late():\n    import pyocl._core.devices.device"),
        ("blas.py", "import pyocl"),
        ("blas.py", "from pyocl import Buffer"),
        ("blas.py", "from ._native import _cffi"),
        ("blas.py", "from . import raw"),
        ("array/creation.py", "from .._core.buffer import lib"),
        ("solvers/cg.py", "from mpi4py import MPI"),
    ],
)
def test_a_forbidden_import_is_noticed(file, source):
    assert len(list(violations(file, source))) == 1


def test_import_loads_no_optional_package(run_python):
    modules = run_python("import sys, pyocl; print(*sys.modules)").split()
    assert {"pyocl", "scipy", "mpi4py"} & set(modules) == {"pyocl"}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_drivers_load_on_first_use_not_on_import(run_python):
    show_libraries = "import pathlib; print(pathlib.Path('/proc/self/maps').read_text())"
    assert not DRIVER_LIBRARY.findall(run_python(f"import pyocl; {show_libraries}"))
    assert DRIVER_LIBRARY.findall(run_python(f"import pyocl; pyocl.platforms(); {show_libraries}"))


@pytest.mark.parametrize("module", ["kernel", "parameters"])
def test_the_launch_path_has_no_import_cycle(run_python, module):
    assert run_python(f"import pyocl._core.{module} as m; print(m.__name__)").endswith(
        f"{module}\n"
    )


@pytest.mark.parametrize(
    ("missing", "fix"),
    [("_cffi_backend", "pip install cffi"), ("pyocl._native._cffi", "pip install -e .")],
)
def test_a_failed_import_names_what_is_missing(missing, fix):
    code = f"import sys; sys.modules[{missing!r}] = None; import pyocl"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=PACKAGE.parent, capture_output=True, text=True, timeout=60
    )
    assert fix in done.stderr.splitlines()[-1]

"""The package's structure: who may import whom, and what ``import pyocl`` loads."""

import re
import subprocess
import sys

import pytest
import structure
from structure import PACKAGE

from pyocl._old_names import Finder

DRIVER_LIBRARY = re.compile(r"/lib[^/\n]*(?:opencl|pocl|intelocl|oclgrind)[^/\n]*$", re.I | re.M)


@pytest.mark.parametrize("rule", structure.RULES)
def test_the_source_keeps_the_rule(rule):
    found = list(rule(structure.modules()))
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("rule", "file", "source"),
    [
        ("upward_imports", "_core/kernels/kernel.py", "from pyocl.array import Array"),
        ("upward_imports", "_core/queues/queue.py", "from ..memory import Buffer"),
        ("upward_imports", "errors.py", "def late():\n    import pyocl._core.devices"),
        ("upward_imports", "array/_math/products.py", "import pyocl.array as xp"),
        ("upward_imports", "blas.py", "from pyocl import Buffer"),
        ("upward_imports", "brand_new/module.py", "import pyocl.errors"),
        ("module_circles", "_core/base/status.py", "from pyocl._core.base.handle import call"),
        ("deep_imports", "blas.py", "from pyocl._runtime.stream import Stream"),
        ("deep_imports", "blas.py", "from pyocl._runtime import stream"),
        ("late_imports", "blas.py", "def late():\n    from pyocl.array import Array"),
        ("late_imports", "blas.py", "def late():\n    import json"),
        ("late_imports", "blas.py", "from importlib import import_module"),
        ("foreign_privates", "blas.py", "def context_of(queue):\n    return queue._reference"),
        ("foreign_privates", "blas.py", "hasattr(x, '_reference')"),
        ("foreign_privates", "blas.py", "from pyocl._runtime import _hidden"),
        ("forbidden_imports", "blas.py", "from pyocl._native import lib"),
        ("forbidden_imports", "solvers/_iterative/cg.py", "from mpi4py import MPI"),
    ],
)
def test_a_breach_is_noticed(rule, file, source):
    changed = [each for each in structure.modules() if each.file != file]
    assert list(getattr(structure, rule)([*changed, structure.Module(file, source)]))


def test_import_loads_no_optional_package(run_python):
    modules = run_python("import sys, pyocl; print(*sys.modules)").split()
    assert {"pyocl", "scipy", "mpi4py"} & set(modules) == {"pyocl"}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_drivers_load_on_first_use_not_on_import(run_python):
    show_libraries = "import pathlib; print(pathlib.Path('/proc/self/maps').read_text())"
    assert not DRIVER_LIBRARY.findall(run_python(f"import pyocl; {show_libraries}"))
    assert DRIVER_LIBRARY.findall(run_python(f"import pyocl; pyocl.platforms(); {show_libraries}"))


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


def test_nothing_imports_a_module_that_only_old_pickles_know():
    known = {f"pyocl.{each.name}" for each in structure.modules()}
    for module in structure.modules():
        for name, _ in module.imports:
            for path in {name, name.rpartition(".")[0]} - known:
                assert not Finder().find_spec(path, None), f"{module.file} imports {path}"

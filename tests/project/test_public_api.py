"""Public names are a promise: public_api.txt lists them, and a break needs an upgrade step."""

import importlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import public_api
import pytest

import pyocl as cl
from pyocl import _hints


def run_script(*arguments, before=""):
    """Run public_api.py, after the code ``before`` has changed the package."""
    code = f"import runpy\n{before}\nrunpy.run_path({public_api.__file__!r}, run_name='__main__')"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    home = Path(cl.__file__).parent.parent
    return subprocess.run(command, cwd=home, capture_output=True, text=True, timeout=120)


def test_the_public_api_is_as_recorded():
    done = run_script("--check")
    if done.returncode:
        pytest.fail(done.stderr, pytrace=False)


ADD = """
import pyocl.cache
pyocl.cache.size = lambda *, exact=False: 0
pyocl.cache.size.__module__, pyocl.cache.size.__name__ = "pyocl.cache", "size"
pyocl.Buffer.resize = lambda self, nbytes: None
pyocl.sparse.helper = 1
"""
CHANGELOG = """# Changelog
## Unreleased
### What you must do
| Call `queue.barrier()` | Use events. |
### New
- `queue.marker()` is faster.
## 0.1.0
### What you must do
| Call `queue.flush()` | Leave it out. |
"""
BREAK = """
del pyocl.Queue.barrier
import inspect
inspect.unwrap(pyocl.solvers.gmres).__kwdefaults__["restart"] = 20
pyocl.BuildWarning.__bases__ = (RuntimeWarning,)
pyocl.constants.__all__.remove("CacheType")
"""


@pytest.mark.thorough
def test_a_change_fails_until_it_is_recorded_and_a_break_needs_an_upgrade_step(tmp_path):
    record = Path(shutil.copy(public_api.RECORD, tmp_path))
    original = record.read_text()

    done = run_script("--check", "--file", record, before=ADD)
    assert done.returncode == 1 and "promise" not in done.stderr
    for expected in ("python tests/public_api.py", "Buffer.resize", "exact=False", "sparse.helper"):
        assert expected in done.stderr

    done = run_script("--file", record, before=ADD + BREAK)
    assert done.returncode == 1 and "breaks the promise" in done.stderr
    for expected in ("Queue.barrier is gone", "restart=20", "UserWarning", "CacheType is gone"):
        assert expected in done.stderr
    assert record.read_text() == original

    assert run_script("--file", record, before=ADD).returncode == 0
    assert "pyocl.Buffer.resize: method(nbytes)\n" in record.read_text()

    changelog = tmp_path / "CHANGELOG.md"
    changelog.write_text(CHANGELOG)
    change = ADD + "del pyocl.Queue.barrier"
    assert run_script("--file", record, "--changelog", changelog, before=change).returncode == 0
    assert "Queue.barrier" not in record.read_text()


@pytest.mark.parametrize(
    ("name", "is_allowed"),
    [("Queue.barrier", True), ("Queue.marker", False), ("Queue.flush", False), ("Call", False)],
)
def test_only_the_newest_upgrade_steps_allow_a_break(name, is_allowed):
    [line], _ = public_api.compare({f"pyocl.{name}": "method()"}, {})
    assert public_api.has_upgrade_step(line, CHANGELOG) == is_allowed


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("function(a, b=1)", "function(a, b=1, c=2, *, d=3)"),
        ("function(a, *, b)", "function(a=0, b=1)"),
        ("function(a, /)", "function(x)"),
        ("function(a)", "function(a, *rest, **named)"),
        ("function(*args, b=1)", "function(*rest, c=(), b=1)"),
        ("class with bases {}", "class with bases {Error}"),
        ("one of {'a', 'c'}", "one of {'a', 'b', 'c'}"),
    ],
)
def test_a_compatible_change_is_an_addition(old, new):
    breaks, additions = public_api.compare({"name": old}, {"name": new})
    assert (len(breaks), len(additions)) == (0, 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("function(a, b)", "function(b, a)"),
        ("function(a, b, /)", "function(b, a, /)"),
        ("function(a)", "function(x)"),
        ("function(a)", "function(a, /)"),
        ("function(a)", "function(*, a)"),
        ("function(a)", "function(a, b)"),
        ("function(a)", "function(a, *, b)"),
        ("function(a=1)", "function(a)"),
        ("function(a=1)", "function(a=2)"),
        ("function(a=1, b=1)", "function(a=1, c=1, b=1)"),
        ("function(*, a=1)", "function()"),
        ("function(*args)", "function()"),
        ("function(*args)", "function(a=1, *args)"),
        ("function(**named)", "function()"),
        ("function(**named)", "function(*, a=1, **named)"),
        ("class method(a)", "method(a)"),
        ("attribute", "method()"),
        ("class with bases {Error, ValueError}", "class with bases {Error, TypeError}"),
        ("major, minor", "major, minor, patch"),
        ("4", "8"),
        ("takes no value", "takes a value"),
    ],
)
def test_an_incompatible_change_is_a_break(old, new):
    breaks, additions = public_api.compare({"name": old}, {"name": new})
    assert (len(breaks), len(additions)) == (1, 0)


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("zeros", "`import pyocl.array as xp` and xp.zeros"),
        ("arange", "xp.arange"),
        ("float16", "xp.float16"),
        ("float4", "cl.dtypes.float4"),
        ("cg", "cl.solvers.cg"),
        ("clFinish", "cl.raw.lib.clFinish"),
        ("create_some_context", "cl.current_queue().context"),
        ("CommandQueue", "cl.Queue(context)"),
        ("enqueue_copy", "queue.read(buffer, out)"),
        ("mem_flags", "cl.Buffer(nbytes, access="),
        ("LocalMemory", "elements and not bytes"),
        ("nonsense", "has no attribute 'nonsense'"),
    ],
)
def test_a_name_from_elsewhere_is_answered_with_the_fix(name, fix):
    with pytest.raises(AttributeError) as caught:
        getattr(cl, name)
    assert fix in str(caught.value)


def test_fixes_name_only_what_exists():
    recorded = public_api.parse(public_api.RECORD.read_text())
    text = " ".join(_hints._FOR_PYOPENCL.values())
    for owner, name in re.findall(r"\b(cl|queue|buffer|kernel|event|program)\.([\w.]*\w)", text):
        assert f"pyocl.{'' if owner == 'cl' else owner.title() + '.'}{name}" in recorded
    assert not [name for name in _hints._FOR_PYOPENCL if hasattr(cl, name)]


@pytest.mark.parametrize(
    ("module", "name", "advice"),
    [
        ("sparse", "csr_matrix", "; use sparse.asmatrix, which picks a format$"),
        ("solvers", "LinearOperator", "; use solvers.operator"),
        ("solvers", "nonsense", "no attribute 'nonsense'$"),
    ],
)
def test_scipys_names_lead_to_ours(module, name, advice):
    with pytest.raises(AttributeError, match=advice):
        getattr(importlib.import_module(f"pyocl.{module}"), name)

"""The library's own programs: less is compiled, and the cache still follows their files."""

import os
import re

import numpy as np
import pytest

import pyocl as cl
from pyocl._core.compiler import built_in_header, creation, library
from pyocl._engines.base import KernelSpec
from pyocl._runtime.stream import stream_for
from pyocl.array._base import view_of

SOURCE = """#include "value.cl"
typedef struct { int first; } Record;
typedef short Small;

KERNEL void usual(global Record *out, Small step)
{
    out->first = VALUE + step;
}

KERNEL void rare(global Record *out, Small step)
{
    out->first = -VALUE - step;
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYOCL_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "two.cl").write_text(SOURCE)
    (tmp_path / "value.cl").write_text("#define VALUE 10")
    return tmp_path


@pytest.fixture
def compiled(monkeypatch):
    """The texts that have gone to the compiler."""
    texts, real = [], creation.source_pointer
    monkeypatch.setattr(
        creation, "source_pointer", lambda context, text: texts.append(text) or real(context, text)
    )
    return texts


@pytest.fixture
def needs_cache(context):
    if context._quirks.needs_the_source:
        pytest.skip("the driver's programs are not cached")


@pytest.fixture
def needs_pocl(context):
    if context._quirks.alias != "pocl":
        pytest.skip("needs PoCL")


def build(folder, group_size=1, **options):
    spec = KernelSpec(str(folder / "two.py"), "two.cl", **options)
    return spec.on(stream_for(None), group_size)


def result(kernels, name="usual"):
    out = cl.asarray(np.int32([0]))
    kernels[name](view_of(out), 1, groups=1)
    return out.get()[0]


def kernels_in(texts):
    return [re.findall(r"(?:KERNEL|kernel) void (\w+)", text) for text in texts]


def test_typedefs_take_no_probe(folder, compiled):
    assert result(build(folder)) == 11
    assert kernels_in(compiled) == [["usual", "rare"]]


def test_a_typedef_with_two_meanings_is_left_to_the_compiler(folder):
    either = "#if 0\ntypedef float Small;\n#else\ntypedef char Small;\n#endif"
    (folder / "two.cl").write_text(SOURCE.replace("typedef short Small;", either))
    assert [result(build(folder)) for _ in range(2)] == [11, 11]


def test_only_one_kernel(folder, compiled):
    assert result(build(folder, only="rare"), "rare") == -11
    assert result(build(folder, only="usual")) == 11
    assert kernels_in(compiled) == [["rare"], ["usual"]]


def test_a_kernel_on_demand_is_built_once_and_when_asked_for(folder, compiled):
    kernels = build(folder, on_demand=["rare"])
    assert (result(kernels), kernels_in(compiled)) == (11, [["usual"]])
    assert [result(kernels, "rare") for _ in range(2)] == [-11, -11]
    assert kernels_in(compiled) == [["usual"], ["rare"]]
    with pytest.raises(KeyError, match="other"):
        kernels["other"]


def test_every_kernel_has_a_say_in_a_larger_group(folder, compiled):
    assert build(folder, 2, on_demand=["rare"]).limits.keys() == {"usual", "rare"}


def test_a_hit_expands_nothing(folder, compiled, needs_cache, monkeypatch, context):
    build(folder)
    monkeypatch.setattr(library, "prepare", None)
    monkeypatch.setattr(built_in_header, "declarations_for", None)
    assert result(build(folder)) == 11
    assert compiled == compiled[:1] * (1 + context._quirks.compiles_for_binaries)


def test_an_edited_file_is_built_again(folder):
    assert result(build(folder)) == 11
    before = (folder / "value.cl").stat()
    (folder / "value.cl").write_text("#define VALUE 20")
    os.utime(folder / "value.cl", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert result(build(folder)) == 21


def test_the_working_folder_is_searched_last(folder, monkeypatch):
    (folder / "work").mkdir()
    monkeypatch.chdir(folder / "work")
    (folder / "value.cl").rename("value.cl")
    for name in ("prelude.cl", "two.cl"):
        (folder / "work" / name).write_text("#error the user's own")
    assert result(build(folder)) == 11
    (folder / "value.cl").write_text("#define VALUE 30")  # a new file that comes first
    assert result(build(folder)) == 31


def test_pocl_is_given_only_the_built_ins_in_use(folder, compiled, needs_pocl):
    pasted = "#define JOIN(a, b) a##b\n#define VALUE JOIN(convert_, int)(fabs(-10.5f))"
    (folder / "value.cl").write_text(pasted)
    assert result(build(folder)) == 11
    [text] = compiled
    assert {"convert_int", "fabs"} <= set(re.findall(r"(\w+)\(", text))
    assert "read_imagef" not in text


def test_missing_declarations_fall_back_on_the_whole_header(folder, needs_pocl, monkeypatch):
    (folder / "value.cl").write_text("#define VALUE abs(-10)")
    monkeypatch.setattr(built_in_header, "declarations_for", lambda *_: "\n")
    assert result(build(folder)) == 11


def test_pocl_is_not_asked_for_binaries(folder, needs_pocl, monkeypatch):
    """It would compile again, and abort if it did so while the same kernel ran."""
    monkeypatch.setattr(cl.Program, "binaries", property(lambda _: pytest.fail("it was asked")))
    assert [result(build(folder)) for _ in range(2)] == [11, 11]

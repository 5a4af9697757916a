"""The compile cache: a hit is a build in all but time, and nothing on disk can do harm."""

import hashlib
import marshal
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyocl as cl
from pyocl._core.compiler import cache_entries, cache_folder, creation
from pyocl._core.devices import quirks

SIMPLE = "kernel void k(global int *out) { *out = 7; }"
RICH = """
typedef float real;
typedef struct { int id; real x; } point;
kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void step(global real *restrict out, point p, local int *scratch) { *out = p.x + p.id; }
kernel void nothing() {}
"""
POINT = np.array((1, 2.5), [("id", "int32"), ("x", "float32")])
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYOCL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiled(monkeypatch, context):
    """The texts that have gone to the compiler."""
    if context._quirks.needs_the_source:
        pytest.skip("the driver's programs are not cached")
    texts, real = [], creation.source_pointer
    monkeypatch.setattr(
        creation, "source_pointer", lambda context, text: texts.append(text) or real(context, text)
    )
    return texts


def result(program, queue=None):
    queue, out = queue or cl.current_queue(), np.zeros(1, "int32")
    buffer = cl.Buffer(4, context=queue.context)
    program.k(buffer, global_size=1, queue=queue)
    queue.read(buffer, out)
    return out[0]


def group_sizes(info):
    return info.size, info.compile_size, info.preferred_size_multiple


def observed(program):
    out = cl.asarray(np.zeros(1, "float32"))
    program.step.clone()(out, POINT, cl.local(1), global_size=1, local_size=1)
    program.nothing(global_size=1).wait()
    with pytest.raises(cl.ArgumentError, match="float32"):
        program.step(cl.asarray(np.zeros(1, "int32")), POINT, cl.local(1), global_size=1)
    swapped = np.zeros((), [("x", "float32"), ("id", "int32")])
    with pytest.raises(cl.ArgumentError, match="at offset 4"):
        program.step(out, swapped, cl.local(1), global_size=1)
    info = program.build_info()
    kernels = {
        name: (each.args, each.attributes, each.num_args, group_sizes(each.work_group_info()))
        for name, each in program.kernels.items()
    }
    build = info.status, info.options, info.log, info.binary_type
    return out.get()[0], program.step.program.source, program.devices, build, kernels


@pytest.mark.parametrize("needs_an_argument", [False, True])
def test_a_hit_is_like_a_build_and_needs_no_compiler(
    compiled, monkeypatch, device, needs_an_argument
):
    if needs_an_argument:
        workaround = quirks.of(device.platform)._replace(needs_an_argument=True)
        monkeypatch.setattr(quirks, "of", lambda platform: workaround)
    cold = observed(cl.Program(RICH))
    assert cold[:2] == (3.5, RICH)
    compiled.clear()
    hit = cl.Program(RICH)
    assert observed(hit) == cold
    assert observed(cl.Program.in_background(RICH).result(100)) == cold
    assert not compiled
    assert cl.Program.from_binaries(hit.binaries).num_kernels == 2


def test_a_hit_keeps_the_language_version(compiled, context, device):
    option = creation.newest_language_option(context)
    if not option or not device.non_uniform_work_group_support:
        pytest.skip("needs non-uniform work-groups")
    for _ in range(2):
        out = cl.asarray(np.zeros(5, "int32"))
        text = "kernel void k(global int *out) { out[get_global_id(0)] = get_local_size(0); }"
        cl.Program(text, option).k(out, global_size=5, local_size=4)
        assert list(out.get()) == [4, 4, 4, 4, 1]
    assert len(compiled) == 1


def test_whatever_changes_a_build_changes_the_key(compiled, tmp_path, monkeypatch):
    text = '#include "v.h"\nkernel void k(global int *out) { *out = V + D + O; }'

    def build(header=1, define=10, option=100):
        (tmp_path / "v.h").write_text(f"#define V {header}")
        os.utime(tmp_path / "v.h", (0, 0))
        return result(cl.Program(text, f"-DO={option}", {"D": define}, [tmp_path]))

    assert [build(), build(header=2), build(define=20), build(option=200)] == [111, 112, 121, 211]
    assert (build(), len(compiled)) == (111, 4)
    monkeypatch.setenv("AMD_OCL_BUILD_OPTIONS_APPEND", "-w")
    assert (build(), len(compiled)) == (111, 5)
    monkeypatch.setattr(cl.Device, "driver_version", "newer")
    assert (build(), len(compiled)) == (111, 6)


def test_sub_devices(compiled, device):
    if cl.PartitionScheme.EQUALLY not in device.partition_properties:
        pytest.skip("the device cannot be partitioned")
    parts = device.partition_equally(1)[:2]
    for members in (parts[:1], parts):
        context = cl.Context(members)
        for _ in range(2):
            compiled.clear()
            program = cl.Program(SIMPLE, context=context)
            for part in members:
                assert result(program, cl.Queue(context, part)) == 7
                assert "arg-info" in program.build_info(part).options
        assert not compiled


def test_a_damaged_entry_never_reaches_the_driver(compiled, folder, monkeypatch):
    cl.Program(SIMPLE)
    [entry] = folder.iterdir()
    good = entry.read_bytes()
    monkeypatch.setattr(creation, "binary_pointer", None)
    unknown = cache_folder.with_checksum(entry.stem, b'{"from": "the future"}\n')
    misplaced = cache_folder.with_checksum("0" * 64, cache_folder.read(entry.stem))
    for bad in (b"", good[:-9], good[:-9] + bytes([good[-9] ^ 1]) + good[-8:], unknown, misplaced):
        entry.write_bytes(bad)
        assert result(cl.Program(SIMPLE)) == 7
        assert cache_entries.load(entry.stem)


def test_a_payload_is_decoded_whole_or_not_at_all():
    builds = [{"options": "-w", "log": ""}]
    payload = marshal.dumps((builds, {"k": ([], "", (8,))}, "text", {"a.h": None}, [b"bin"]))
    saved, binaries = cache_entries.decoded(payload)
    assert binaries == [b"bin"]
    assert saved == ([{"options": "-w", "log": ""}], {"k": ((), "", (8,))}, "text", {"a.h": None})
    short_argument = marshal.dumps((builds, {"k": ([("x",)], "", (8,))}, "", {}, [b"bin"]))
    for bad in (*(payload[:end] for end in range(len(payload))), short_argument, marshal.dumps(5)):
        assert cache_entries.decoded(bad) is None


@pytest.mark.parametrize("step", ["load", "build"])
def test_a_binary_that_the_driver_refuses_is_rebuilt(compiled, monkeypatch, step):
    cl.Program(SIMPLE)
    owner, name = (creation, "binary_pointer") if step == "load" else (creation, "build_executable")
    real = getattr(owner, name)

    def refuse_once(*arguments):  # real drivers may abort on a binary that is not theirs
        monkeypatch.setattr(owner, name, real)
        raise cl.InvalidBinary if step == "load" else cl.BuildProgramFailure

    monkeypatch.setattr(owner, name, refuse_once)
    assert [result(cl.Program(SIMPLE)) for _ in range(2)] == [7, 7]
    assert len(compiled) == 2


def test_processes_fill_it_at_once(compiled, folder, run_python):
    build = f"import pyocl; pyocl.Program({SIMPLE!r}).k"
    code = f"""
        import subprocess, sys
        command = [sys.executable, "-Werror", "-c", {build!r}]
        print([each.wait() for each in [subprocess.Popen(command) for _ in range(3)]])
    """
    assert run_python(code) == "[0, 0, 0]\n"
    assert [path.suffix for path in folder.iterdir()] == [".entry"]
    assert cache_entries.load(next(folder.iterdir()).stem)


def test_a_full_folder_keeps_its_limit_and_is_seldom_measured(monkeypatch):
    monkeypatch.setenv("PYOCL_CACHE_SIZE", "1")
    monkeypatch.setattr(cache_folder, "_MEASUREMENTS", 32)  # for fewer and larger entries
    monkeypatch.setattr(cache_folder, "_FREE_SHARE", 2)
    assert cache_folder.is_usable()
    sizes, real = [], cache_folder.shrink_to
    monkeypatch.setattr(
        cache_folder, "shrink_to", lambda *given: sizes.append(cl.cache.size()) or real(*given)
    )
    for number in range(400):
        cache_folder.write(hashlib.sha256(bytes(number)).hexdigest(), bytes(4000))
    assert len(sizes) < 70
    assert 1 << 19 < max(*sizes, cl.cache.size()) <= 1 << 20


def test_readers_see_whole_entries_while_others_write_and_clear():
    key, payload = "a" * 64, bytes(100_000)
    assert cache_folder.is_usable()
    steps = [lambda: cache_folder.write(key, payload), lambda: cache_folder.read(key)] * 3
    with ThreadPoolExecutor(4) as pool:
        seen = set(pool.map(lambda step: step(), [*steps, cl.cache.clear] * 40))
    assert seen <= {None, payload}


def test_the_least_recently_used_go_first(folder, monkeypatch):
    monkeypatch.setenv("PYOCL_CACHE_SIZE", "1")
    assert (cl.cache.size(), cache_folder.is_usable()) == (0, True)
    (folder / "notes.txt").write_text("mine")
    for age, letter in enumerate("abc"):
        cache_folder.write(letter * 64, bytes(300_000))
        os.utime(folder / f"{letter * 64}.entry", (age, age))
    cache_folder.read("a" * 64)
    cache_folder.write("d" * 64, bytes(300_000))
    cache_folder.write("e" * 64, bytes(2 << 20))
    assert sorted(path.name[0] for path in folder.glob("*.entry")) == ["a", "c", "d"]
    assert (cl.cache.location(), cl.cache.size() // 1000) == (folder, 900)
    cl.cache.clear()
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_switched_off(folder, monkeypatch):
    monkeypatch.setenv("PYOCL_CACHE_SIZE", "0")
    assert result(cl.Program(SIMPLE)) == 7
    assert not folder.exists()
    monkeypatch.setenv("PYOCL_CACHE_SIZE", "1 GB")
    with pytest.raises(cl.InvalidValue, match="PYOCL_CACHE_SIZE.*MiB"):
        cache_folder.limit()


@posix_only
def test_it_is_private(compiled, folder):
    cl.Program(SIMPLE)
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o700, 0o600]


@posix_only
@pytest.mark.parametrize("fault", ["File exists", "Others can write", "another user", "No space"])
def test_an_unusable_folder_gives_one_warning(compiled, folder, monkeypatch, fault):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    folder.touch() if fault == "File exists" else folder.mkdir(0o700)
    if fault == "Others can write":
        folder.chmod(0o770)
    elif fault == "another user":
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    elif fault == "No space":
        monkeypatch.setattr(type(folder), "replace", full)
    with pytest.warns(cl.CacheWarning, match=f"{fault}.*PYOCL_CACHE_DIR") as caught:
        assert [result(cl.Program(SIMPLE)) for _ in range(2)] == [7, 7]
    assert (len(caught), len(compiled), cl.cache.size()) == (1, 2, 0)


def test_a_simulator_always_gets_the_source(monkeypatch, device, folder):
    workaround = quirks.of(device.platform)._replace(needs_the_source=True)
    monkeypatch.setattr(quirks, "of", lambda platform: workaround)
    assert result(cl.Program(SIMPLE)) == 7
    assert not folder.exists()


def test_computed_includes_compile_nothing_when_warm(compiled, tmp_path):
    text = "#if __has_include(NAME)\n#include NAME\n#else\n#define N 0\n#endif\n"
    text += SIMPLE.replace("7", "N")

    def build():
        return result(cl.Program(text, defines={"NAME": '"n.h"'}, include_dirs=tmp_path))

    assert build() == 0
    for value in (1, 2):
        (tmp_path / "n.h").write_text(f"#define N {value}")
        assert build() == value
        compiled.clear()
        assert build() == value
        assert not compiled

"""``pyocl check``, ``pyocl cache``, and what all commands have in common."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import pyocl as cl
from pyocl import cli
from pyocl._core.compiler import cache_folder, creation

HEAT = """#include "real.h"
#warning mind the edges
kernel void heat(real alpha, global const real *u, global real *next) {
    local real tile[TILE];
    tile[get_local_id(0)] = u[get_global_id(0)] * SCALED(ON);
    barrier(CLK_LOCAL_MEM_FENCE);
    next[get_global_id(0)] = alpha * tile[TILE - 1 - get_local_id(0)];
}
typedef char the_options_arrived[sizeof(1.0) <= LITERAL_SIZE ? 1 : -1];
__attribute__((reqd_work_group_size(4, 2, 1))) kernel void fixed(local int *scratch) {}
"""
FLAGS = ("-I", "my headers", "-DTILE=64", "-D", "ON", "-DSCALED(x)=(2*x)")


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYOCL_CACHE_DIR", str(tmp_path / "cache"))
    return lambda *words: (cli.main(words), *capsys.readouterr())


def test_signatures_limits_and_warnings_are_the_same_each_time(command, device, small):
    # The simulator ignores the first of these.
    flags = (*FLAGS, "-cl-single-precision-constant", f"--options=-DLITERAL_SIZE={4 + 4 * small}")
    Path("my headers").mkdir()
    Path("my headers/real.h").write_text("typedef float real;")
    Path("heat.cl").write_bytes(b"\xef\xbb\xbf" + HEAT.replace("\n", "\r\n").encode())
    status, out, err = first = command("check", "heat.cl", *flags)
    assert status == 0 and out.startswith(f"heat.cl: built on {device.name}")
    assert "  kernel void heat(real alpha, global const real *u, global real *next)\n" in out
    assert "fixed(local int *scratch)\n    work-group: exactly 4 x 2 x 1; local memory: " in out
    assert command("check", "heat.cl", *flags) == first
    if device.platform.name == "rusticl" and not err:
        return  # its log is empty after a success
    assert "2 kernels, 1 warning\n" in out
    assert "heat.cl:2:2: warning: mind the edges" in err and "2 | #warning mind the edges" in err
    assert command("check", "-q", "heat.cl", *flags) == (0, "", err)


@pytest.mark.thorough
def test_warnings_can_be_hidden_or_made_errors(command):
    Path("a.cl").write_text("#warning hm\nkernel void k(global int *a) {}")
    assert command("check", "-q", "-w", "a.cl") == (0, "", "")
    status, out, err = command("check", "-Werror", "a.cl")
    assert (status, out) == (1, "") and "a.cl:1:2: " in err


def test_no_cache_can_answer_for_the_compiler(command, monkeypatch):
    texts, real = [], creation.source_pointer
    monkeypatch.setattr(
        creation, "source_pointer", lambda context, text: texts.append(text) or real(context, text)
    )
    Path("a.cl").write_text("kernel void k(global int *a) {}")
    assert command("check", "-q", "a.cl", "a.cl") == (0, "", "")
    assert (len(set(texts)), cl.cache.size()) == (2, 0)


def test_one_bad_file_does_not_stop_the_others(command, device):
    Path("bad.cl").write_text("\nkernel void k(global int *a) { *a = b; }")
    Path("lonely.cl").write_text('#include "lost.h"')
    Path("good.cl").write_text("kernel void k(global int *a) {}")
    index = str(cl.devices().index(device))
    status, out, err = command("check", "bad.cl", "lonely.cl", "good.cl", "--device", index)
    assert status == 1 and "good.cl: built" in out and "bad.cl" not in out
    assert "bad.cl:2:37: error: use of undeclared identifier 'b'" in err
    assert "add its folder with -I" in err and f"bad.cl: did not build on {device.name}" in err
    status, out, err = command("check", "absent.cl", "good.cl")
    assert status == 2 and "good.cl: built" in out and "absent.cl: No such file" in err


@pytest.mark.thorough
def test_a_kernel_that_could_never_be_launched_is_pointed_out(command, device):
    count = device.local_mem_size // 2
    Path("a.cl").write_text(f"""kernel void k(global int *a) {{
        local int big[{count}];
        big[a[0]] = 1; barrier(CLK_LOCAL_MEM_FENCE); a[1] = big[a[2]];
    }}""")
    status, _, err = command("check", "a.cl")
    # Some compilers refuse it themselves.
    assert status == 1 or f"of local memory, but the device allows {device.local_mem_size:,}" in err


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["wide.cl"], "save it as UTF-8"),
        (["."], "pyocl: error: ."),
        (["wide.cl", "--device", "voodoo"], "--device='voodoo' matches no device"),
    ],
)
def test_bad_input_is_named(command, words, told):
    Path("wide.cl").write_text("kernel void k() {}", "utf-16")
    status, out, err = command("check", *words)
    assert (status, out) == (2, "") and told in err


@pytest.mark.parametrize(
    ("word", "told"),
    [("-D1x=2", "not a macro name"), ("-DX=1\n#error", "runs past its line"), ("-cx", "-cl-std")],
)
def test_a_bad_option_is_named(command, capsys, word, told):
    with pytest.raises(SystemExit, match="2"):
        command("check", "a.cl", word)
    assert told in capsys.readouterr().err


def test_the_cache_is_shown_and_cleared(command, tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    empty = f"folder   {folder}\nentries  0\nsize     0 B\nlimit    512 MiB\n"
    assert command("cache") == (0, empty, "") and not folder.exists()
    assert cache_folder.is_usable()
    for key in "ab":
        cache_folder.write(key * 64, bytes(1024 - len(cache_folder.with_checksum("", b""))))
    (folder / "notes.txt").write_text("mine")
    monkeypatch.setenv("PYOCL_CACHE_SIZE", "0")
    assert "entries  2\nsize     2 KiB\nlimit    0, so the cache is off" in command("cache")[1]
    monkeypatch.setenv("PYOCL_CACHE_SIZE", "plenty")
    assert command("cache")[0] == 2
    assert command("cache", "clear") == (0, f"removed 2 entries, 2 KiB, from {folder}\n", "")
    assert [file.name for file in folder.iterdir()] == ["notes.txt"]


@pytest.mark.skipif(sys.platform == "win32", reason="permissions are not checked")
def test_a_cache_that_is_not_usable_says_why(command):
    Path("cache").mkdir()
    Path("cache").chmod(0o777)
    status, _, err = command("cache")
    assert status == 1 and "chmod 700" in err


@pytest.mark.parametrize("name", ["info", "doctor", "check", "cache"])
def test_help_states_the_exit_status(command, capsys, name):
    with pytest.raises(SystemExit, match="0"):
        command(name, "--help")
    assert "The exit status is 0" in capsys.readouterr().out


def test_a_launcher_neither_joins_nor_silences_other_commands(command, monkeypatch):
    monkeypatch.setenv("OMPI_COMM_WORLD_RANK", "1")
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "2")
    status, out, _ = command("cache")
    assert status == 0 and "entries" in out


@pytest.mark.skipif(sys.platform == "win32", reason="has no broken-pipe error")
def test_a_closed_pipe_ends_a_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    words, folder = [sys.executable, "-m", "pyocl", "cache"], Path(cl.__file__).parents[1]
    done = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, cwd=folder, timeout=60)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_files_may_follow_options(command):
    status, _, err = command("check", "a.cl", "-DN=2", "b.cl")
    assert status == 2 and "a.cl: No such file" in err and "b.cl: No such file" in err
    status, _, err = command("check", "a.cl", "-O2")
    assert status == 2 and "--options=-O2" in err


def test_a_cache_that_is_a_file_is_not_called_cleared(command):
    Path("cache").write_text("mine")
    status, out, err = command("cache", "clear")
    assert (status, out) == (1, "") and "is not a folder" in err

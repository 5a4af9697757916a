"""The cell magic and the table displays, in a real IPython shell."""

import copy
import html.parser
import pickle
import uuid
import warnings

import numpy as np
import pytest

import pyocl as cl
from pyocl._tables import Table, byte_size

FILL = "kernel void fill(global int *out) { *out = VALUE; }"
HOSTILE = '<img src=x onerror="alert(1)"> & $a$\x1b[2J'


@pytest.fixture(scope="module")
def ipython(tmp_path_factory):
    module = pytest.importorskip("IPython.core.interactiveshell")
    from traitlets.config import Config

    config = Config({"HistoryManager": {"enabled": False}})
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(module.sys.modules, "__main__", module.sys.modules["__main__"])
        patch.delenv("VIRTUAL_ENV", raising=False)  # IPython warns if another one is active
        folder = str(tmp_path_factory.mktemp("ipython"))
        yield module.InteractiveShell.instance(config=config, ipython_dir=folder)
    module.InteractiveShell.clear_instance()


@pytest.fixture
def shell(ipython):
    ipython.reset()
    ipython.run_cell("%load_ext pyocl").raise_error()
    yield ipython
    ipython.run_cell("%unload_ext pyocl").raise_error()


def filled_by(kernel):
    out = cl.asarray(np.zeros(1, "int32"))
    kernel(out, global_size=1)
    return out.get()[0]


def test_a_cell_defines_its_kernels_and_its_program(shell, tmp_path, capsys):
    folder = tmp_path / "my headers"
    folder.mkdir()
    (folder / "base.h").write_text("#define BASE 100\n")
    shell.user_ns["n"] = 20
    line = f"""program -D N={{n}} -DON -D "T=unsigned int" -I '{folder}' -cl-mad-enable # why"""
    body = f'#include "base.h"\n#define VALUE (T)(BASE + N + ON + 1000 * __LINE__)\n{FILL}'
    other = "kernel void lambda(global int *out) {}"
    shell.run_cell(f"%%cl_program {line}\n{body}\n{other}").raise_error()
    assert filled_by(shell.user_ns["fill"]) == 4121
    assert set(shell.user_ns["program"].kernels) == {"fill", "lambda"}
    assert "-cl-mad-enable" in shell.user_ns["program"].build_info().options


def test_running_a_cell_again_replaces_its_kernels_unless_it_fails(shell):
    for value in (1, 2):
        shell.run_cell(f"%%cl_program -D VALUE={value}\n{FILL}").raise_error()
        assert filled_by(shell.user_ns["fill"]) == value
    result = shell.run_cell(f"%%cl_program fill -D VALUE=1\n{FILL}")
    assert "'fill' is one of the kernels" in str(result.error_in_exec)
    assert filled_by(shell.user_ns["fill"]) == 2


@pytest.mark.parametrize(("above", "line"), [("", 4), ("\n  \n", 6)])
def test_a_build_error_reads_like_a_compilers(shell, capsys, above, line):
    result = shell.run_cell(f"{above}%%cl_program p -D N=1\n\n// fill\n{FILL}\n")
    shown = capsys.readouterr().out
    assert isinstance(result.error_in_exec, cl.BuildError)
    assert f"<cell>:{line}:44: error: " in shown and f"{line} | {FILL}" in shown
    assert "Traceback" not in shown and ".py" not in shown
    assert not {"p", "fill"} & set(shell.user_ns)


def test_a_missing_header_gives_no_traceback(shell, capsys):
    assert not shell.run_cell('%%cl_program\n#include "absent.h"').success
    shown = capsys.readouterr().out
    assert "<cell>:2" in shown and "absent.h" in shown and "Traceback" not in shown
    assert "-I FOLDER" in shown and "include_dirs" not in shown


def test_warnings_show_every_time_and_obey_filters(shell, capsys, device):
    if device.platform.name == "rusticl":
        pytest.skip("Rusticl reports no warnings")
    cell = f"%%cl_program -D VALUE=1\n#warning look here\n{FILL}"
    cell += f"// {uuid.uuid4().hex}"  # a driver's own cache may keep no log
    with warnings.catch_warnings():
        warnings.simplefilter("default")
        for _ in range(2):
            shell.run_cell(cell).raise_error()
            assert capsys.readouterr().err.startswith("<cell>:2:2: warning: look here")
        warnings.simplefilter("error")
        assert isinstance(shell.run_cell(cell).error_in_exec, cl.BuildWarning)
        assert "Traceback" not in capsys.readouterr().out


def test_a_cell_that_gives_nothing_usable_says_so(shell, capsys):
    shell.run_cell("%%cl_program\nkernel void pass(global int *out) {}").raise_error()
    assert "NAME.kernels['pass']" in capsys.readouterr().err
    shell.run_cell("%%cl_program\nint helper(int x) { return x; }").raise_error()
    assert "has no kernel" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("my-program", "'my-program' cannot be the name"),
        ("class", "'class' cannot be the name"),
        ("one two", "'two' is not an option"),
        ("-D T=unsigned int", "'int' is not an option"),
        ("-D", "-D needs a value"),
        ("-I -w", "-I needs a value"),
        ("-D 3=4", "'3' is not a macro name"),
        ("-D A=/*", "runs past its line"),
        ("-D 'A=1", "quotation mark is not closed"),
        ("-I no/such/folder", "no such folder"),
        ("--help", "for help"),
    ],
)
def test_a_bad_magic_line_is_a_usage_error(shell, capsys, line, problem):
    assert not shell.run_cell(f"%%cl_program {line}\n{FILL}").success
    out, err = capsys.readouterr()
    assert not out and err.startswith("UsageError: ")
    assert problem in err and "usage: %%cl_program [NAME]" in err


def test_reloading_and_unloading_leave_no_hook_behind(shell):
    hooks = shell.events.callbacks["pre_run_cell"]
    loaded = len(hooks)
    shell.run_cell("%reload_ext pyocl").raise_error()
    assert len(hooks) == loaded and shell.find_cell_magic("cl_program")
    shell.run_cell("%unload_ext pyocl").raise_error()
    assert len(hooks) == loaded - 1 and not shell.find_cell_magic("cl_program")


class Page(html.parser.HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_displays_need_no_extension(ipython, device):
    platform = device.platform
    for shown in (device, platform, cl.devices(), cl.platforms(), platform.devices()):
        forms, _ = ipython.display_formatter.format(shown)
        assert forms["text/html"] == shown._repr_html_()
        assert "<pyocl." not in forms["text/plain"]
        for text in (forms["text/plain"], Page(forms["text/html"]).text):
            assert device.name in text and platform.name in text
    assert byte_size(device.local_mem_size) in device._repr_html_()


def test_what_cannot_be_a_table_keeps_its_repr(ipython, device):
    mixed, released = cl.devices(), cl.devices()[0]
    mixed.append("other")
    released.release()
    for shown in (mixed, released, cl.devices("custom"), {"best": device, "all": cl.devices()}):
        forms, _ = ipython.display_formatter.format(shown)
        assert list(forms) == ["text/plain"]
        assert forms["text/plain"].split() == repr(shown).split()


def test_a_drivers_text_stays_text(monkeypatch, device):
    for cls in (cl.Device, cl.Platform):
        for name in ("name", "version"):
            monkeypatch.setattr(cls, name, HOSTILE)
    for shown in (device, device.platform, cl.devices(), cl.platforms()):
        forms = shown._repr_mimebundle_()
        page = Page(forms["text/html"])
        assert "img" not in page.tags and HOSTILE[:-4] in page.text
        assert "$a$" not in forms["text/html"] and "\x1b" not in forms["text/plain"]


def test_the_lists_are_lists():
    for found in (cl.devices(), cl.platforms(), cl.devices()[0].platform.devices()):
        plain = list(found)
        assert isinstance(found, list) and found == plain and plain == found
        assert (repr(found), str(found)) == (repr(plain), str(plain))
        assert found + found[:1] == [*plain, plain[0]] and copy.copy(found) == plain
    assert pickle.loads(pickle.dumps(cl.devices("custom"))) == []
    devices = cl.current_queue().device.platform.devices()
    assert cl.Context(devices).devices == devices


def test_text_tables_line_up():
    table = Table([["漢字", 1], ["a\nb", 200], ["c"]], header=["name", "n"], numeric=[1], title="T")
    assert str(table).split("\n") == ["T", "name    n", "漢字    1", "a\\nb  200", "c"]


@pytest.mark.parametrize(
    ("count", "text"),
    [(0, "0 B"), (1023, "1023 B"), (1536, "1.5 KiB"), (2**20 - 1, "1 MiB"), (2**51, "2048 TiB")],
)
def test_byte_sizes(count, text):
    assert byte_size(count) == text

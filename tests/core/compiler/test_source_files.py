"""Includes, files as people save them, and what the compiler says about them."""

import re
import uuid

import numpy as np
import pytest

import pyocl as cl
from pyocl._core.compiler import diagnostics, includes, source, source_files

KERNEL = "kernel void k(global int *out) { *out = VALUE; }\n"


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "main.cl"

    return write


def result(program):
    out = cl.asarray(np.zeros(1, "int32"))
    program.k(out, global_size=1)
    return out.get()[0]


def failure(*arguments, build=cl.Program.from_file, **keywords):
    with pytest.raises(cl.BuildError) as caught:
        build(*arguments, **keywords)
    return str(caught.value)


def expanded(path, options=(), **keywords):
    return source.prepare(source_files.read(str(path)), options, **keywords)


def test_includes_behave_as_in_c(write, tmp_path):
    main = write(
        {
            "main.cl": """// #include "missing.h"
                /*
                #include "missing.h" */
                #ifndef __OPENCL_VERSION__
                #include <stdint.h>
                #include "once.h"
                #endif
                # /* which */ include \\
                    "sub/a.h" // the first
                #include "once.h"
                #include "sub/../once.h"
                #include <far.h>
                #define X 100
                #include "twice.h"
                #undef X
                #define X 200
                #include "twice.h"
                #if __has_include("missing.h") || !__has_include(<far.h>)
                #error
                #endif
                #define VALUE a() + b() + once() + FAR + f100() + f200() + 1000 * __LINE__
            """
            + KERNEL,
            "sub/a.h": '#ifndef A\n#define A\n#include "b.h"\nint a() { return 1; }\n#endif',
            "sub/b.h": '#if !defined(B)\n#define B\n#include "a.h"\nint b() { return 2; }\n#endif',
            "b.h": "#error not beside a.h",
            "once.h": '#pragma once\n#include "once.h"\nint once() { return 4; }',
            "twice.h": "#define J(x) f##x\n#define F(x) J(x)\nint F(X)() { return X; }\n// \\",
            "dé jà -DX/far.h": "#define FAR 8",
        }
    )
    assert result(cl.Program.from_file(main, include_dirs=[tmp_path / "dé jà -DX"])) == 22315


@pytest.mark.parametrize("form", [["-I", "{}"], ["-I{}"], ['-w -I "{}" -DA'], ["-I'{}' -w"]])
def test_a_folder_in_the_options(write, tmp_path, form):
    main = write({"main.cl": "#include <v.h>", "a b/v.h": "found_it"})
    unit = expanded(main, [word.format(tmp_path / "a b") for word in form])
    assert "found_it" in unit.text
    assert set(unit.options.split()) <= {"-w", "-DA", source.ARGUMENT_INFO}


def test_an_include_that_a_macro_names(write):
    main = write({"main.cl": "#include WHICH\n" + KERNEL, "a b/v.h": "#define VALUE 1"})
    assert result(cl.Program.from_file(main, defines={"WHICH": '"a b/v.h"'})) == 1
    write({"a b/v.h": "#define VALUE 2"})
    assert result(cl.Program.from_file(main, defines={"WHICH": '"a b/v.h"'})) == 2
    assert 'main.cl:1:2: error: "expected' in failure(main, defines={"WHICH": 3})


def test_a_file_that_includes_itself_and_stops(write):
    text = '#ifndef VALUE\n#define VALUE 5\n#include "main.cl"\n#else\n' + KERNEL + "#endif"
    assert result(cl.Program.from_file(write({"main.cl": text}))) == 5


def test_headers_that_all_include_each_other_stay_small(write):
    def header(n):
        earlier = "".join(f'#include "{m}.h"\n' for m in range(n))
        return f"#ifndef H{n}\n#define H{n}\n{earlier}#define V{n} {n}\n#endif\n"

    text = '#if 0\n#include "39.h"\n#endif\n#include "1.h"\n#define VALUE V0 + V1\n' + KERNEL
    main = write({"main.cl": text} | {f"{n}.h": header(n) for n in range(40)})
    assert len(expanded(main).text) < 2 << 20
    assert result(cl.Program.from_file(main)) == 1


def test_a_cycle_is_named(write):
    main = write({"main.cl": '#include "a.h"', "a.h": '#include "b.h"', "b.h": '#include "a.h"'})
    assert re.search(r"b\.h:1:.*include cycle: \S*a\.h -> \S*b\.h -> \S*a\.h", failure(main))
    write({"b.h": '#if 1\n#include "a.h"\n#endif'})
    assert "include cycle" in failure(main)


def test_a_missing_header_and_an_open_comment(write, tmp_path):
    main = write({"main.cl": '\n#include "gone.h"\n/* */'})
    assert re.search(r"main\.cl:2:.*'gone\.h' not found in .*include_dirs", failure(main))
    write({"gone.h": "/* never closed"})
    assert re.search(r"gone\.h:1:.*never closed", failure(main))


def test_limits(write, monkeypatch):
    with pytest.raises(cl.InvalidValue, match="longer than 32 MiB"):
        cl.Program(" " * (source_files.MAX_CHARACTERS + 1))
    main = write({f"{n}.h": f'#include "{n + 1}.h"' for n in range(110)})
    with pytest.raises(cl.InvalidValue, match="more than 100 deep"):
        cl.Program.from_file(main.with_name("0.h"))
    write({f"{n}.h": f'#include "{n + 1}.h"\n' * 2 for n in range(40)} | {"40.h": ""})
    with pytest.raises(cl.InvalidValue, match="include guards"):
        cl.Program.from_file(main.with_name("0.h"))
    monkeypatch.setattr(includes, "MAX_DIRECTIVES", 99)
    with pytest.raises(cl.InvalidValue, match="99 directives"):
        expanded(write({"main.cl": '#include "a.h"\n' * 11, "a.h": "#undef A\n" * 10}))
    with pytest.raises(cl.InvalidValue, match="not UTF-8"):
        cl.Program(KERNEL, options="-DVALUE=\udce9")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("latin-1"),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace(" ", "\N{NO-BREAK SPACE}").encode(),
    ],
)
def test_files_as_people_save_them(write, save):
    files = {"main.cl": '#include "v.h"\n// é\n' + KERNEL, "v.h": "#define VALUE \\\n 3 // é\n"}
    main = write({name: save(text) for name, text in files.items()})
    assert result(cl.Program.from_file(main)) == 3


def test_no_break_spaces_in_options_and_defines():
    options, defines = "-DA=1\xa0-DB=2", {"VALUE": "(A\xa0+\xa0B)"}
    assert result(cl.Program(KERNEL, options, defines=defines)) == 3


def test_latin_1_in_code_is_named(write):
    code = KERNEL.replace("int *", "int\xa0*").replace("VALUE", "1")
    with pytest.raises(cl.BuildError, match="save the file as UTF-8"):
        cl.Program.from_file(write({"main.cl": code.encode("latin-1")}))
    with pytest.raises(cl.BuildError) as raised:
        cl.Program.from_file(write({"main.cl": f"{KERNEL.strip()} // \xe9".encode("latin-1")}))
    assert "UTF-8" not in str(raised.value)


def test_a_string_keeps_its_no_break_space():
    text = KERNEL.replace("VALUE", '/* " */ sizeof("a b")').replace(" ", "\N{NO-BREAK SPACE}")
    assert result(cl.Program(text)) == len("a\N{NO-BREAK SPACE}b\0".encode())


@pytest.mark.parametrize("name", ["main.cl", "v.h"])
def test_utf_16_is_named(write, name):
    main = write({"main.cl": '#include "v.h"', name: "// text".encode("utf-16")})
    with pytest.raises(cl.InvalidValue, match=f"{name}.*UTF-16"):
        cl.Program.from_file(main)


@pytest.mark.parametrize("options", [3, [3], "-w\0", "-I", ["-w", "-D"]])
def test_bad_options(options):
    with pytest.raises((cl.ArgumentError, cl.InvalidValue), match="options"):
        cl.Program("", options)


def test_errors_show_the_file_the_line_and_the_text(write):
    text = '#if 0\n#include "é b.h"\n#endif\nint f() { return one; }\n#include "é b.h"\nnone g();'
    main = write({"main.cl": text, "é b.h": "\n\nint h() { return two; }\n"})
    message = failure(main, defines={"A": 1, "B": 2})
    for place, line in [
        (f"{main}:4:18", "    4 | int f() { return one; }\n      | " + " " * 17 + "^"),
        (f"{main.with_name('é b.h')}:3:18", "    3 | int h() { return two; }"),
        (f"{main}:6:1", "    6 | none g();"),
    ]:
        assert re.search(f"^{re.escape(place)}: error: .*\n{re.escape(line)}", message, re.M)
    assert message.count("return two") == 1


def test_an_error_in_a_string():
    assert "<source>:2:1: error" in failure("\nnone g();", build=cl.Program)


def test_a_log_that_counts_physical_lines():
    unit = source.prepare(source.in_memory("\nint x = y;"), (), {"A": 1})
    line = unit.text.split("\n").index("int x = y;") + 1
    chatter = "(): Warning: Function f is a kernel, so overriding noinline attribute. The func"
    log = f"{chatter}\n<kernel>:{line}:9: error: no y\nint x = y;\n        ^\n"
    expected = "<source>:2:9: error: no y\n    2 | int x = y;\n      |         ^"
    assert diagnostics.readable(log, unit.origins) == expected
    diagnostics.warn_about([chatter], unit.origins)


def test_a_warning_is_given_once_for_each_build(device):
    if device.platform.name == "rusticl":
        pytest.skip("the driver keeps no log of a build that succeeds")
    text = "typedef int whole;\n#warning mind this\nkernel void k(global whole *out) { *out = 1; }"
    text += f"kernel void k{uuid.uuid4().hex}(int n) {{}}"  # a driver's own cache may keep no log
    for _ in range(2):
        with pytest.warns(cl.BuildWarning, match="<source>:2:2: warning: mind this") as caught:
            assert result(cl.Program(text)) == 1
        assert [warning.filename for warning in caught] == [__file__]
    cl.Program(text, "-w")


def test_a_preamble_comes_first_and_moves_no_line(tmp_path):
    (path := tmp_path / "k.cl").write_text("kernel void k(global pair *p) {\n  p->missing = 1; }")
    with pytest.raises(cl.BuildError, match=r"k.cl:2:6: error: no member named 'missing'"):
        cl.Program.from_file(path, preamble="\n\ntypedef struct { int a, b; } pair; // no newline")


def test_has_include_behind_macros(write, tmp_path):
    text = """#define NAME "v.h"
        #define EARLY HAS(<v.h>)
        #include "has.h"
        #if HAS("gone.h")
        #error
        #elif __has_include(NAME) && EARLY && defined(NAME) && !defined NOTHING
        #define VALUE __LINE__
        #else
        #define VALUE 0
        #endif
    """
    files = {"main.cl": text + KERNEL, "has.h": "#define HAS(x) __has_include(x)", "far/v.h": ""}
    main, folder = write(files), tmp_path / "far"
    assert result(cl.Program.from_file(main, include_dirs=folder)) == 11
    (folder / "v.h").unlink()
    assert result(cl.Program.from_file(main, include_dirs=folder)) == 0


def test_include_next_and_the_pragma_operator(write, tmp_path):
    wrapper = "#if __has_include_next(<n.h>)\n#include_next <n.h>\n#endif\n"
    files = {
        "main.cl": '#include <n.h>\n#include "n.h"\n#define VALUE a() + b() + C\n' + KERNEL,
        "a/n.h": '_Pragma("once") int a() { return __LINE__; }\n' + wrapper,
        "b/n.h": '// _Pragma("once")\nint b() { return 10; }\n' + wrapper,
        "c/n.h": "#if !__has_include_next(<n.h>)\n#define C 100\n#endif",
    }
    folders = [tmp_path / name for name in "abaca"]
    assert result(cl.Program.from_file(write(files), include_dirs=folders)) == 111


def test_include_next_in_a_file_beside_its_includer_goes_on_from_where_that_was_found(
    write, tmp_path
):
    files = {
        "main.cl": '#include_next "a/n.h"\n' + KERNEL,
        "a/n.h": '#include_next "m.h"\n#include_next <b/v.h>',
        "a/m.h": '#pragma once\n#include_next "m.h"\n#define M 10',
        "b/m.h": "#error the search starts again",
        "b/v.h": '#include "w.h"',
        "b/w.h": "#include_next <w.h>",
        "c/w.h": "#define VALUE M + 1",
        "w.h": "#error the search has passed this folder",
    }
    folders = [tmp_path / "b", tmp_path, tmp_path / "c"]
    assert result(cl.Program.from_file(write(files), include_dirs=folders)) == 11


def test_an_unreadable_header_is_named_if_its_branch_is_active(write, monkeypatch):
    def refusing(path, *arguments, **keywords):  # a file's mode does not stop the superuser
        if path.endswith("locked.h"):
            raise PermissionError(13, "Permission denied", path)
        return open(path, *arguments, **keywords)  # noqa: PTH123

    monkeypatch.setattr(source_files, "open", refusing, raising=False)
    main = write({"main.cl": '#if VALUE\n#include "locked.h"\n#endif\n' + KERNEL, "locked.h": ""})
    assert result(cl.Program.from_file(main, defines={"VALUE": 0})) == 0
    message = failure(main, defines={"VALUE": 1})
    assert re.search(r"main\.cl:2:.*cannot read \S*locked\.h: Permission denied; make it", message)


@pytest.mark.parametrize(
    ("numbering", "line"),
    [
        ("#if 1\n#line 100\n#else\n#line 200\n#endif", 104),
        ("#if 0\n#line 100\n#elif 1\n#if 1\n#line 200\n#endif\n#endif", 203),
        ("#define FIRST 100\n#line FIRST\n#if 0\n#line NOTHING\n#endif", 104),
        ('#line 100\n#line __LINE__ "model.c"', 101),
    ],
)
def test_line_numbers_that_only_the_compiler_knows(write, numbering, line):
    main = write({"main.cl": f'{numbering}\n#include "e.h"\n{KERNEL}', "e.h": ""})
    assert result(cl.Program.from_file(main, defines={"VALUE": "__LINE__"})) == line


def test_a_literal_keeps_bytes_that_are_not_utf_8(write):
    header = b"constant uchar s[] = \"\xe91\\\\\xa0\"; // \xe9\n#define C (uchar)'\xfc'"
    value = "sizeof s == 5 && s[0] == 0xe9 && s[1] == '1' && s[2] == 92 && s[3] == 0xa0 ? C : 0"
    main = write({"main.cl": '#include "s.h"\n' + KERNEL, "s.h": header})
    assert result(cl.Program.from_file(main, "-w", {"VALUE": value})) == 0xFC


def test_the_users_line_directives_last_across_includes(write):
    text = '#line 100 "model.c"\n#include "e.h"\nnone f();\n#if 0\n#line 7 "no.c"\n#endif\n'
    text += '#include "e.h"\nnone g();\n# 20\n#include "e.h"\nnone h();'
    message = failure(write({"main.cl": text, "e.h": '#line 50 "other.c"\n'}))
    for line, name in [(101, "f"), (106, "g"), (21, "h")]:
        assert re.search(rf"^model.c:{line}:1: error: .*\n +{line} \| none {name}", message, re.M)


def test_types_in_defines():
    pair = cl.Struct("pair", [("a", "int8"), ("b", "int32")])
    types = {"A": np.dtype("int16"), "B": np.float32, "C": np.complex64, "D": cl.dtypes.uchar3}
    value = "(A)-1.5f + (B)0.5f * 4 + 10 * sizeof(C) + 100 * sizeof(D) + 1000 * sizeof(E)"
    defines = types | {"E": pair, "VALUE": value}
    assert result(cl.Program(pair.declaration + KERNEL, "-w", defines)) == 8481
    for wrong, advice in [(pair.dtype, "Struct"), (float, "NumPy dtype"), (np.str_, "no type")]:
        with pytest.raises(cl.ArgumentError, match=advice):
            cl.Program("", defines={"T": wrong})

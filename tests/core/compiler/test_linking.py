import numpy as np
import pytest

import pyocl as cl

HEADERS = {"point.h": "typedef float real;\ntypedef struct { int id; real x; } point;"}
MAIN = """
#include "point.h"
float twice(float x);
kernel void apply(global real *out, point p) { *out = twice(p.x) + p.id; }
"""
# The same name for another type, which must not leak into the other unit's kernel.
HELPER = "typedef int real;\nfloat twice(float x) { return (real)2 * x; }"
POINT = np.array((1, 2.5), [("id", "int32"), ("x", "float32")])


@pytest.fixture(scope="module")
def main():
    return cl.Program.compile(MAIN, headers=HEADERS)


@pytest.fixture(scope="module")
def helper():
    return cl.Program.compile(HELPER)


def applied(program, dtype="float32", point=POINT):
    out = cl.asarray(np.zeros(1, dtype))
    program.apply(out, point, global_size=1)
    return out.get()[0]


def test_linked_kernels_are_checked_against_their_own_unit(main, helper):
    program = cl.Program.link([helper, main])
    assert applied(program) == 6
    with pytest.raises(cl.ArgumentError, match='astype."float32"'):
        applied(program, "int32")
    with pytest.raises(cl.ArgumentError, match="'x' in 4 bytes at offset 4"):
        applied(program, point=np.zeros((), [("x", "float32"), ("id", "int32")]))


def test_a_library_outlives_its_objects(main):
    with cl.Program.compile(HELPER) as helper:
        library = cl.Program.link([helper], library=True)
    assert library.build_info().binary_type is cl.BinaryType.LIBRARY
    assert applied(cl.Program.link([main, library])) == 6


def test_an_object_loaded_from_its_binary(main, helper):
    assert applied(cl.Program.link([main, cl.Program.from_binaries(helper.binaries)])) == 6


def test_one_source_compiled_for_two_types():
    source = "kernel void NAME(global real *out) { *out = 3; }"
    objects = [
        cl.Program.compile(f"typedef {ctype} real;\n{source}", defines={"NAME": f"as_a_{ctype}"})
        for ctype in ("int", "float")
    ]
    program, out = cl.Program.link(objects), cl.asarray(np.zeros(1, "float32"))
    program.as_a_float(out, global_size=1)
    assert out.get()[0] == 3
    with pytest.raises(cl.ArgumentError, match="int32"):
        program.as_a_int(out, global_size=1)


def test_an_object_has_no_kernels(main):
    assert main.build_info().binary_type is cl.BinaryType.COMPILED_OBJECT
    with pytest.raises(cl.InvalidProgramExecutable, match="link it"):
        _ = main.kernels


def test_a_failed_compilation_has_its_log():
    with pytest.raises(cl.BuildError, match="did not compile") as caught:
        cl.Program.compile('#include "bad.h"', headers={"bad.h": "constant int x = misspelt;"})
    assert "misspelt" in caught.value.log


def test_a_failed_link_raises(run_python, device):
    if device.platform.name in ("Oclgrind", "rusticl"):
        pytest.skip("the driver does not report a function that is defined twice")
    output = run_python(f"""
        twins = [cl.Program.compile({HELPER!r}) for _ in range(2)]
        try:
            cl.Program.link(twins)
        except cl.BuildError as error:
            print(error)
    """)
    assert "did not link" in output


@pytest.mark.parametrize("name", ["../up.h", "/root.h", "", "a\0b", 3])
def test_a_header_name_stays_inside_its_folder(name):
    with pytest.raises(cl.InvalidValue, match="relative name"):
        cl.Program.compile("", headers={name: ""})


def test_what_cannot_be_linked(main, device):
    with pytest.raises(cl.InvalidValue, match="nothing to link"):
        cl.Program.link([])
    with pytest.raises(cl.ArgumentError, match=r"must be a pyocl\.Program"):
        cl.Program.link([main, HELPER])
    with pytest.raises(cl.ArgumentError, match="program 1 is neither"):
        cl.Program.link([main, cl.Program(HELPER)])
    with pytest.raises(cl.ArgumentError, match="program 1 belongs to"):
        cl.Program.link([main, cl.Program.compile(HELPER, context=cl.Context(device))])

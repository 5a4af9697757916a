"""Types as other people's kernels declare them, and the builds that it takes to learn them."""

import numpy as np
import pytest

import pyocl as cl
from pyocl._core.arguments import declarations
from pyocl._core.base import state_of
from pyocl._core.compiler import creation

SOURCE = """
#ifndef GUARD
#define GUARD
#if WIDE
typedef long real; typedef struct { long only; } absent;
#else
typedef float real;
#endif
typedef struct {
    real x, y;
#if WIDE
    int tag;
#endif
    real z;
} __attribute__((aligned(4))) point;
#endif
typedef struct { point ends[2]; } segment;
typedef struct { float a; float2 b; } padded;
typedef struct node { point at; int id; } node;
typedef union { uint bits; float value; } word;
typedef enum { LEFT, RIGHT } side;
typedef real row[4];
typedef short count;
#define FILL(name, T) kernel void name(global T *y) { *y = 5; }
FILL(fill, count)
#if WIDE
kernel void never(global absent *y) {}
#endif
kernel void points(global point *y) { y[1].z = 5; }
kernel void point_value(global float *y, point p) { *y = p.z; }
kernel void segments(global segment *y) { y->ends[1].z = 5; }
kernel void pads(global padded *y) {}
kernel void nodes(global node *y) { y->id = 5; }
kernel void words(global word *y) { y->value = 5; }
kernel void sides(global side *y) { *y = RIGHT; }
kernel void arrays(global float (*y)[4]) { y[1][3] = 5; }
kernel void rows(global row *y, local row *t) { t[1][3] = 5; y[1][3] = t[1][3]; }
kernel void chars(global char *y) { *y = 'a'; }
typedef char i8;
typedef struct { char c; } letter;
typedef struct { point at; point ends[2]; } path;
kernel void small(global i8 *y) {}
kernel void letters(global letter *y) {}
kernel void paths(global path *y) { y->ends[1].z = 5; }
kernel void floats(global float *y) { y[1] = 5; }
kernel void vectors(global float4 *y, float4 a, float3 b) { *y = a + b.z; }
#define double float
kernel void renamed(global double *y, real a) { *y = a; }
#define id gone
"""
POINT = [("x", "f4"), ("y", "f4"), ("z", "f4")]
# As in pyopencl.cltypes.
LANES = [((title, f"s{index}"), "f4") for index, title in enumerate("xyzw")]
FLOAT4, FLOAT3 = np.dtype(LANES), np.dtype([*LANES[:3], ("padding0", "f4")])


@pytest.fixture(scope="module")
def program():
    return cl.Program(SOURCE, defines={"WIDE": 0})


@pytest.fixture
def builds(monkeypatch):
    """The texts that the compiler is given."""
    texts, original = [], creation.source_pointer

    def counting(context, text):
        texts.append(text)
        return original(context, text)

    monkeypatch.setattr(creation, "source_pointer", counting)
    return texts


def launched(kernel, shape, dtype, *others):
    y = cl.asarray(np.zeros(shape, dtype))
    kernel(y, *others, global_size=1)
    return y.get()


ACCEPTED = [
    ("fill", 1, "int16", (), 5),
    ("points", (2, 3), "float32", (), 5),
    ("points", 6, "float32", (), 5),
    ("points", 2, POINT, (), (0, 0, 5)),
    ("point_value", 1, "float32", (np.array([1, 2, 3], "float32"),), 3),
    ("segments", (1, 2, 3), "float32", (), 5),
    ("nodes", 1, [("at", POINT), ("id", "i4")], (), ((0, 0, 0), 5)),
    ("nodes", 1, [("at", POINT), ("count", "i4")], (), ((0, 0, 0), 5)),
    ("words", 1, "float32", (), 5),
    ("words", 1, "uint32", (), 0x40A00000),
    ("sides", 1, "int32", (), 1),
    ("sides", 1, "uint32", (), 1),
    ("arrays", (2, 4), "float32", (), 5),
    ("rows", (2, 4), "float32", (cl.local(2),), 5),
    ("chars", 1, "uint8", (), 97),
    ("floats", 1, "complex64", (), 5j),
    ("vectors", 1, FLOAT4, (np.array((1, 2, 3, 4), FLOAT4), np.ones((), FLOAT3)), (2, 3, 4, 5)),
    ("renamed", 1, "float32", (2.0,), 2),
]


@pytest.mark.parametrize(("name", "shape", "dtype", "others", "last"), ACCEPTED)
def test_data_with_the_declared_layout_is_accepted(program, name, shape, dtype, others, last):
    assert launched(program.kernels[name], shape, dtype, *others).ravel().tolist()[-1] == last


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "others", "match"),
    [
        ("fill", 1, "uint16", (), "int16"),
        ("points", (3, 4), "float32", (), r"shape \(n, 3\)"),
        ("points", 7, "float32", (), r"shape \(n, 3\)"),
        ("points", (2, 3), "int32", (), "not a structured dtype"),
        ("point_value", 1, "float32", (np.float32(1),), "4 bytes of its 12"),
        ("pads", (2, 4), "float32", (), "not a structured dtype"),
        ("nodes", (2, 4), "float32", (), "not a structured dtype"),
        ("nodes", 1, [("at", POINT[::-1]), ("id", "i4")], (), "'at.z' in 4 bytes at offset 8"),
        ("words", 1, "int32", (), "not a structured dtype"),
        ("sides", 1, "int64", (), "int32"),
        ("sides", 1, "float32", (), "int32"),
        ("arrays", (4, 3), "float32", (), r"shape \(n, 4\)"),
        ("arrays", (2, 4), "int32", (), "float32"),
        ("rows", (2, 4), "int32", (cl.local(2),), "float32"),
        ("chars", 1, "int32", (), "int8"),
        ("small", 1, "uint8", (), "int8"),
        ("letters", 1, [("c", "u1")], (), "'c' as char"),
        ("points", (2, 3), "uint32", (), 'dtype="float32"'),
        ("paths", 1, [("at", "i4", 3), ("ends", POINT, 2)], (), "in 'at'"),
        ("paths", 1, [("at", POINT), ("ends", [(n, "i4") for n in "xyz"], 2)], (), "in 'ends'"),
        ("floats", 2, "uint8", (), "float32"),
        ("vectors", 1, FLOAT3, ((0,) * 4, (0,) * 3), "float4"),
    ],
)
def test_other_data_is_refused(program, name, shape, dtype, others, match):
    launched(program.points, (2, 3), "float32")  # which must not let other shapes pass
    with pytest.raises(cl.ArgumentError, match=match):
        launched(program.kernels[name], shape, dtype, *others)


@pytest.mark.parametrize(
    ("name", "dtype", "advice"),
    [
        ("chars", "float32", r"pyocl\.unchecked"),
        ("pads", "float32", r"pyocl\.unchecked"),
        ("floats", "complex128", 'dtype="complex64"'),
    ],
)
def test_no_advice_converts_data_away(program, device, name, dtype, advice):
    if dtype == "complex128" and not device.has_fp64:
        pytest.skip("the device has no fp64")
    with pytest.raises(cl.ArgumentError, match=advice) as caught:
        launched(program.kernels[name], 4, dtype)
    assert "astype" not in str(caught.value)


def test_nested_structs_take_records_or_their_numbers(program):
    for at in ("at", POINT), ("at", "f4", 3):
        paths = cl.asarray(np.zeros(1, [at, ("ends", POINT, 2)]))
        program.paths(paths, global_size=1)
        assert paths.get()["ends"]["z"].tolist() == [[0, 5]]


def test_a_string_of_bytes_for_char(program):
    try:
        text = cl.SVM.from_host(np.zeros(1, "S1"))
    except cl.UnsupportedError:
        pytest.skip("the device has no SVM")
    program.chars(text, global_size=1)
    with text.map() as view:
        assert view[0] == b"a"


def test_a_program_is_compiled_once_and_then_never(builds, small, tmp_path, monkeypatch):
    monkeypatch.setenv("PYOCL_CACHE_DIR", str(tmp_path))
    source = f"{SOURCE}// {tmp_path}"
    for expected in (1, 1 + small):  # the simulator's programs are not cached
        program = cl.Program(source, defines={"WIDE": 0})
        for name, shape, dtype, others, _ in ACCEPTED:
            launched(program.kernels[name], shape, dtype, *others)
        assert len(builds) == expected


def test_the_probe_is_not_seen(program):
    for each in (program, cl.Program.from_binaries(program.binaries)):
        assert sorted(each.kernel_names) == sorted(each.kernels)
        assert each.num_kernels == len(each.kernels) == 17
        assert "probe" not in each.build_info().log + each.source
    with pytest.raises(cl.BuildError) as caught:
        cl.Program("typedef int T; kernel void f(global T *y) {} void g(void) {")
    assert "probe" not in str(caught.value)


def test_a_macro_after_the_kernel_does_not_change_its_types():
    source = "typedef float real; kernel void f(global float *y, real a) { *y = a; }"
    assert launched(cl.Program(f"{source}\n#define real int\n").f, 1, "float32", 2.0) == 2


def test_types_that_macros_declare_take_one_more_build(builds, tmp_path):
    program = cl.Program(f"""// {tmp_path}
        #define DECLARE(T, name) typedef T name;
        DECLARE(float, real) DECLARE(short, count)
        kernel void f(global real *y) {{ *y = 1; }}
        kernel void g(global count *y) {{ *y = 2; }}""")
    assert (launched(program.f, 1, "float32"), launched(program.g, 1, "int16")) == (1, 2)
    assert len(builds) == 2


def test_a_probe_that_fails_to_compile_is_left_out():
    program = cl.Program("""
        #ifdef NEVER
        struct hidden { int x; };
        #endif
        typedef struct hidden handle; typedef float real;
        kernel void f(global real *y, global handle *h) { *y = 1; }""")
    assert launched(program.f, 1, "float32", cl.NULL) == 1


def built_or_skipped(source, options):
    try:
        _ = cl.Program("kernel void f(global atomic_int *y) { atomic_fetch_add(y, 1); }", options).f
    except cl.Error:
        pytest.skip(f"the driver has no {options}")
    return cl.Program(source, options)


def test_an_atomic_type_under_a_typedef():
    source = "typedef atomic_int tally; kernel void f(global tally *y) { atomic_fetch_add(y, 3); }"
    kernel = built_or_skipped(source, "-cl-std=CL2.0").f
    assert launched(kernel, 1, "int32") == 3
    with pytest.raises(cl.ArgumentError, match="int32"):
        launched(kernel, 1, "float32")


def test_cpp_for_opencl():
    source = """
        typedef float real; struct point { real x, y, z; }; enum side { LEFT, RIGHT };
        namespace units { using count = short; }
        template <typename T> T twice(T x) { return 2 * x; }
        kernel void f(global point *y, real a, side s) { y->z = twice(a) + s; }
        kernel void g(global units::count *y) { *y = twice(2); }"""
    program = built_or_skipped(source, "-cl-std=CLC++")
    assert launched(program.f, 1, POINT, 2, 1)["z"] == 5
    assert launched(program.g, 1, "int16") == 4
    with pytest.raises(cl.ArgumentError, match="'z' as float"):
        launched(program.f, 1, [*POINT[:2], ("z", "i4")], 2, 1)


@pytest.mark.parametrize("inner", ["typedef float T;", "using T = float;"])
def test_a_type_at_file_scope_does_not_stand_for_that_of_a_namespace(inner):
    kernel = "kernel void f(global float *y, T a) { *y = a; }"
    source = f"typedef int T; namespace n {{ {inner} {kernel} }}"
    f = built_or_skipped(source, "-cl-std=CLC++").f
    if f.args[1].type_name == "T":
        with pytest.raises(cl.ArgumentError, match="unknown"):
            launched(f, 1, "float32", 2.0)
    else:  # an older Clang names the namespace
        assert launched(f, 1, "float32", 2.0) == 2


def test_unnamed_parameters(device):
    if device.platform.name == "rusticl":
        pytest.skip("the driver reports no type for an unnamed parameter")
    try:
        program = cl.Program("kernel void f(global int *y, int, int arg1) { *y = arg1; }", "-w")
    except cl.BuildError:
        pytest.skip("the compiler wants names")
    assert launched(program.f, 1, "int32", 0, 7) == 7
    assert [each.name for each in program.f.args] == ["y", "arg1_", "arg1"]


def test_placeholder_argument_info_is_not_believed(monkeypatch):
    source, read = "kernel void f(global int *y, float a) { *y = a; }", declarations.read_arguments
    binaries = cl.Program(source).binaries

    def placeholders(kernel):
        if state_of(kernel.program).unit:
            return read(kernel)
        qualifiers = cl.AccessQualifier.NONE, cl.TypeQualifier(0)
        return (
            cl.types.ArgumentInfo("arg0", "__opaque_ptr", cl.AddressQualifier.GLOBAL, *qualifiers),
            cl.types.ArgumentInfo("arg1", "__opaque", cl.AddressQualifier.PRIVATE, *qualifiers),
        )

    monkeypatch.setattr(declarations, "read_arguments", placeholders)
    with pytest.raises(cl.KernelArgInfoNotAvailable, match="declarations="):
        _ = cl.Program.from_binaries(binaries).f.args
    assert launched(cl.Program.from_binaries(binaries, declarations=source).f, 1, "int32", 2) == 2


@pytest.mark.parametrize(("vector", "name"), [(FLOAT4, "float4"), (FLOAT3, "float3")])
def test_a_struct_aligns_pyopencl_vectors(vector, name):
    body = cl.Struct("body", [("mass", "float32"), ("at", vector)])
    assert (body.dtype.fields["at"][1], body.dtype.itemsize) == (16, 32)
    assert f"{name} at;" in body.declaration


def test_structs_of_complex_numbers_in_a_header_shared_with_cpp():
    program = cl.Program("""
        #ifdef __cplusplus
        extern "C" {
        #endif
        typedef struct { float2 x, y; } complex2;
        typedef struct { float a, b, c, d; } four;
        kernel void pairs(global complex2 *z) { z[1].y.y = 5; }
        kernel void fours(global four *y) { y[1].d = 5; }
        #ifdef __cplusplus
        }
        #endif""")
    z, y = cl.asarray(np.zeros((1, 4), "complex64")), cl.asarray(np.zeros((2, 4), "float32"))
    program.pairs(z, global_size=1)
    program.fours(y, global_size=1)
    assert (z.get()[0, 3], y.get()[1, 3]) == (5j, 5)
    for kernel, wrong in [(program.pairs, z[0, :3]), (program.fours, z)]:
        with pytest.raises(cl.ArgumentError):
            kernel(wrong, global_size=1)

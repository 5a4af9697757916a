"""Typedefs, vectors and structs in a kernel's signature."""

import numpy as np
import pytest

import pyocl as cl
from pyocl import dtypes

PARTICLE = cl.Struct(
    "particle",
    [
        ("alive", "u1"),
        ("at", dtypes.float3),
        ("ids", "i2", (2, 3)),
        ("mass", ">f4"),
        ("charge", [("sign", "i1"), ("size", "i8")]),
    ],
)
SOURCE = (
    PARTICLE.declaration
    + """
typedef float inner; typedef inner real; typedef unsigned short count; typedef int2 pair;
typedef global int *numbers;
struct mixed { char tag; int value; float weight; };
enum colour { RED, GREEN };
kernel void typed(global real *out, real a, count n, pair p, local pair *tile, enum colour c) {
    *tile = p; *out = a + n + (*tile).y + c;
}
kernel void through(numbers out) { *out = 3; }
kernel void vectors(global float4 *out, float4 a, uchar3 b, float2 c) {
    *out = a + (float4)(b.x, b.z, c);
}
kernel void triples(global float3 *a) { a[1].z = 1; }
kernel void complexes(global float2 *a) { a[0].y = 1; }
kernel void untyped(global void *a, global uchar *b) { *(global char *)a = *b; }
kernel void by_value(global float *out, struct mixed m) { *out = m.value + m.weight; }
kernel void weigh(global struct mixed *m) { m[1].weight = m[1].value; }
kernel void move(global particle *all, particle like) {
    all[1].at.z += like.at.y; all[1].ids[1][2] = like.charge.size; all[1].mass = like.mass;
}
"""
)
MIXED = [("tag", "i1"), ("value", "i4"), ("weight", "f4")]


@pytest.fixture(scope="module")
def program():
    return cl.Program(SOURCE)


def zeros(shape, dtype="float32"):
    return cl.asarray(np.zeros(shape, dtype))


def test_typedefs_are_resolved(program):
    out = zeros(1)
    program.typed(out, 1, 2.0, (0, 4), cl.local(1), 1, global_size=1)
    assert out.get()[0] == 8
    with pytest.raises(cl.ArgumentError, match=r'out.astype\("float32"\)'):
        program.typed(zeros(1, "int32"), 1, 2, (0, 4), cl.local(1), 1, global_size=1)
    with pytest.raises(cl.ArgumentError, match="0 to 65535"):
        program.typed(out, 1, -1, (0, 4), cl.local(1), 1, global_size=1)
    with pytest.raises(cl.ArgumentError, match="int32"):
        program.through(out, global_size=1)
    whole = zeros(1, "int32")
    program.through(whole, global_size=1)
    assert whole.get()[0] == 3


def test_a_typedef_chosen_by_a_define(real):
    source = "typedef T real; kernel void k(global real *out, real a) { *out = a; }"
    kernel = cl.Program(source, defines={"T": "float" if real == "float32" else "double"}).k
    out = zeros(1, real)
    kernel(out, 0.1, global_size=1)
    assert out.get()[0] == real.type(0.1)
    with pytest.raises(cl.ArgumentError, match=str(real)):
        kernel(zeros(1, f"i{real.itemsize}"), 0.1, global_size=1)


def test_vectors_by_value(program):
    out = zeros(4)
    record = np.array((1, 2, 3, 4), dtypes.float4)
    for a in ((1, 2, 3, 4), np.arange(1, 5), record, record[()]):
        program.vectors(out, a, [10, 0, 20], 30 + 40j, global_size=1)
        assert out.get().tolist() == [11, 22, 33, 44]
    for a, b, match in [
        (1, (0, 0, 0), "4 numbers"),
        ((1, 2, 3), (0, 0, 0), "4 numbers"),
        ((0,) * 4, (0, 0, 256), "255"),
    ]:
        with pytest.raises(cl.ArgumentError, match=match):
            program.vectors(out, a, b, (0, 0), global_size=1)


def test_pointers_to_vectors(program):
    padded, typed, pairs = zeros((2, 4)), zeros(2, dtypes.float3), zeros(2, "complex64")
    for _ in range(2):
        program.triples(padded, global_size=1)
        program.triples(typed, global_size=1)
        program.complexes(pairs, global_size=1)
    assert (padded.get()[1, 2], typed.get()["z"][1], pairs.get()[0]) == (1, 1, 1j)
    tight, odd = zeros((4, 3)), zeros(3)
    program.complexes(tight, global_size=1)
    program.untyped(odd, zeros(1, "bool"), global_size=1)
    with pytest.raises(cl.ArgumentError, match="room of 4"):
        program.triples(tight, global_size=1)
    with pytest.raises(cl.ArgumentError, match="multiple of 2"):
        program.complexes(odd, global_size=1)
    with pytest.raises(cl.ArgumentError, match="float2"):
        program.complexes(zeros(2, "int32"), global_size=1)


def test_structs_are_checked_by_size_offset_and_type(program):
    good, out = np.dtype(MIXED, align=True), zeros(1)
    host = np.array([(0, 0, 0), (1, 2, 0.5)], good)
    array = cl.asarray(host)
    for _ in range(2):
        program.by_value(out, host[1], global_size=1)
        program.weigh(array, global_size=1)
    assert (out.get()[0], array.get()["weight"][1]) == (2.5, 2)
    for dtype, match in [
        (np.dtype(MIXED), "12 bytes on the device and the dtype 9; pyocl.Struct"),
        (np.dtype([MIXED[0], MIXED[2], MIXED[1]], align=True), "'weight' in 4 bytes at offset 8"),
        (np.dtype([*MIXED[:2], ("weight", "i4")], align=True), "'weight' as float"),
        (np.dtype([("_tag", "i1"), MIXED[2], MIXED[1]], align=True), "'weight' in 4 bytes"),
        (np.dtype([("out", "i1"), MIXED[2], MIXED[1]], align=True), "'weight' in 4 bytes"),
        (np.dtype("float32"), "not a structured dtype"),
    ]:
        with pytest.raises(cl.ArgumentError, match=match):
            program.weigh(zeros(2, dtype), global_size=1)
        with pytest.raises(cl.ArgumentError, match=match):
            program.by_value(out, np.zeros((), dtype), global_size=1)
    with pytest.raises(cl.ArgumentError, match="pyocl.Struct"):
        program.by_value(out, (1, 2, 0.5), global_size=1)


def test_a_derived_struct_has_the_device_layout(program, device):
    if device.platform.name == "rusticl":
        pytest.skip("the driver refuses its own compiler's size for a nested struct by value")
    particles = zeros(2, PARTICLE.dtype)
    program.move(particles, PARTICLE(at=(1, 2, 3), charge=(-1, 77), mass=1.5), global_size=1)
    moved = particles.get()[1]
    assert (moved["at"]["z"], moved["ids"][1, 2], moved["mass"]) == (2, 77, 1.5)


def test_struct_converts_by_name_and_refuses_what_c_cannot_hold():
    mixed = cl.Struct("mixed", MIXED)
    converted = mixed.convert(np.array([(0.5, 2, 1)], MIXED[::-1]))
    assert (converted.dtype, converted.tolist()) == (np.dtype(MIXED, align=True), [(1, 2, 0.5)])
    for attempt in (
        lambda: cl.Struct("a b", MIXED),
        lambda: cl.Struct("s", [("x; int y", "f4")]),
        lambda: cl.Struct("s", [("x", "U3")]),
        lambda: cl.Struct("s", "f4"),
        lambda: mixed(value=2.5),
        lambda: mixed(colour=1),
    ):
        with pytest.raises(cl.Error):
            attempt()


def test_nested_fields_go_by_name_and_no_number_is_cut_or_wrapped():
    inner = [("a", "i4"), ("b", "f4")]
    nested = cl.Struct("nested", [("p", inner), ("v", cl.dtypes.int2), ("n", "u8", (2,))])
    expected = nested((1, 2.5), (3, 4), (2**64 - 1, 5))
    assert [expected[name].tolist() for name in "pvn"] == [(1, 2.5), (3, 4), [2**64 - 1, 5]]
    fields = [("n", "u8", (2,)), ("p", [("b", "f8"), ("a", "i8")]), ("v", "i2,i2")]
    records = np.array([((2**64 - 1, 5), (2.5, 1), (3, 4))], fields)
    assert nested.convert(records)[0] == expected
    assert nested(p=records[0]["p"])["p"] == expected["p"]
    records["p"]["a"] = 2**32 + 1
    with pytest.raises(cl.ArgumentError, match="'p'"):
        nested.convert(records)
    for wrong in [(1.5, 0), (2**31, 0), (0, 1e50), (0, None), (0, np.complex64(1j)), (0, 0, 0)]:
        with pytest.raises(cl.ArgumentError, match="does not fit 'p'"):
            nested(p=wrong)
    with pytest.raises(cl.ArgumentError, match="pattern"):
        cl.current_queue().fill(cl.Buffer(8).region(cl.dtypes.int2), (1.5, 2))


def test_half_by_pointer():
    kernel = cl.Program("kernel void k(global half *h, float x) { vstore_half(x, 1, h); }").k
    halves = zeros(2, "float16")
    kernel(halves, 1.5, global_size=1)
    assert halves.get().tolist() == [0, 1.5]


def test_complex_numbers_suit_only_a_struct_of_two_reals():
    program = cl.Program("""
        typedef struct { float re, im; } pair; typedef struct { int a, b; } counts;
        kernel void turn(global pair *z) { z->im = 2; }
        kernel void count(global counts *c) {}""")
    z = zeros(1, "complex64")
    program.turn(z, global_size=1)
    assert z.get()[0] == 2j
    with pytest.raises(cl.ArgumentError, match="two reals"):
        program.count(z, global_size=1)


def test_a_struct_names_a_mistaken_field():
    with pytest.raises(cl.ArgumentError, match=r"'float4'.*pyocl\.dtypes\.float4"):
        cl.Struct("body", [("position", "float4")])
    with pytest.raises(cl.ArgumentError, match="no field 'mas'; its fields are mass"):
        cl.Struct("body", [("mass", "float32")])(mas=1)

"""The OpenCL C headers in ``pyocl/include``, as users' kernels include them."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from agreement import require

import pyocl as cl
import pyocl.array as xp

HEADERS = "".join(f"#include <pyocl/{n}.h>\n" for n in ("complex", "random", "atomics", "reduce"))
FUNCTIONS = {
    **{f"pyocl_c{name}(a)": getattr(np, name) for name in ("sqrt", "exp", "expm1", "log", "log1p")},
    **{
        f"pyocl_c{ours}{name}{h}(a)": getattr(np, f"{numpys}{name}{h}")
        for ours, numpys in (("", ""), ("a", "arc"))
        for name in ("sin", "cos", "tan")
        for h in ("", "h")
    },
    "pyocl_conj(a)": np.conj,
    "pyocl_creciprocal(a)": np.reciprocal,
    "pyocl_csign(a)": np.sign,
    "pyocl_times_i(a)": lambda a: 1j * a,
    "pyocl_cis(a.x)": lambda a: np.exp(1j * a.real),
    "(Z)(pyocl_cabs(a), pyocl_carg(a))": lambda a: abs(a) + 1j * np.angle(a),
    "pyocl_cmul(a, b)": lambda a: a * (4 - 3j),
    "pyocl_cmul(a.xyxy, b.xyyx).hi": lambda a: a * (-3 + 4j),
    "pyocl_cdiv(a, b * 1e30f) * 1e30f": lambda a: a / (4 - 3j),
    "pyocl_cpow(a, b)": lambda a: a ** (4 - 3j),
}
STORES = "".join(f"out[{at}] = {call};\n" for at, call in enumerate(FUNCTIONS))
SOURCE = (
    HEADERS
    + """
#define PASTED(A, B) A##B
#define JOINED(A, B) PASTED(A, B)
#define Z JOINED(T, 2)

kernel void functions(global const Z *in, global Z *out)
{
    const Z a = in[get_global_id(0)], b = (Z)(4, -3);
    out += get_global_id(0) * COUNT;
"""
    + STORES
    + """}

kernel void draw(ulong key, global PACK *uniform, global PACK *normal)
{
    const size_t i = get_global_id(0);
    uniform[i] = JOINED(pyocl_uniform_, PACK)(pyocl_philox(key, i, 0));
    normal[i] = JOINED(pyocl_normal_, PACK)(pyocl_philox(key, get_global_size(0) + i, 0));
}

#if !IS_DOUBLE || PYOCL_HAS_ATOMIC_DOUBLE
kernel void update(global const T *in, global T *direct, global T *grouped, global T *tickets)
{
    local T own[3];
    const T value = in[get_global_id(0)];
    if (get_local_id(0) == 0)
        own[0] = 0, own[1] = INFINITY, own[2] = -INFINITY;
    barrier(CLK_LOCAL_MEM_FENCE);
    pyocl_atomic_add(direct, value);
    pyocl_atomic_min(direct + 1, value);
    pyocl_atomic_max(direct + 2, value);
    tickets[get_global_id(0)] = pyocl_atomic_add(direct + 3, 1);
    pyocl_atomic_add(own, value);
    pyocl_atomic_min(own + 1, value);
    pyocl_atomic_max(own + 2, value);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        for (int at = 0; at < 3; at++)
            grouped[3 * get_group_id(0) + at] = own[at];
}
#endif

#define EITHER(A, B) ((A) ^ (B))
PYOCL_DEFINE_GROUP_REDUCE(group_xor, int, EITHER)

kernel void reduce(global const T *in, global T *out)
{
    local T scratch[64];
    local int words[64];
    const size_t row = get_global_id(2) * get_global_size(1) + get_global_id(1);
    const size_t i = row * get_global_size(0) + get_global_id(0);
    out[5 * i] = pyocl_group_sum(in[i], scratch);
    out[5 * i + 1] = pyocl_group_min(in[i], scratch);
    out[5 * i + 2] = pyocl_group_max(in[i], scratch);
    out[5 * i + 3] = pyocl_group_max((int)in[i], words);
    out[5 * i + 4] = group_xor((int)in[i], words);
}
"""
)


@pytest.fixture(params=["float32", "float64"])
def real(request):
    require(request.param)
    return np.dtype(request.param)


@pytest.fixture
def program(real):
    c_type, pack = ("float", "float4") if real == "float32" else ("double", "double2")
    macros = {"T": c_type, "PACK": pack, "IS_DOUBLE": int(real == "float64")}
    return cl.Program(SOURCE, "-cl-std=CL1.2", defines={**macros, "COUNT": len(FUNCTIONS)})


def whole_numbers(shape, dtype):
    return np.random.default_rng(1).integers(-999, 999, shape).astype(dtype)


def test_complex_functions_agree_with_numpy(program, real):
    host = np.array([1 + 2j, -3 - 0.5j, 0.25 - 0.125j, -0.5 + 1j])
    z = xp.asarray(host.astype(np.result_type(real, 1j)))
    out = xp.empty((len(host), len(FUNCTIONS)), z.dtype)
    program.functions(z, out, global_size=len(host))
    for (call, function), found in zip(FUNCTIONS.items(), out.get().T, strict=True):
        np.testing.assert_allclose(found, function(host), 200 * np.finfo(real).eps, err_msg=call)


def test_random_numbers_are_those_of_a_generator(program, real):
    key = np.random.SeedSequence(5).generate_state(1, np.uint64)[0]
    uniform, normal = (xp.empty((32, 16 // real.itemsize), real) for _ in range(2))
    program.draw(key, uniform, normal, global_size=32)
    rng = xp.random.default_rng(5)
    np.testing.assert_array_equal(uniform.get(), rng.random(uniform.shape, real).get())
    np.testing.assert_array_equal(normal.get(), rng.standard_normal(normal.shape, real).get())


@pytest.mark.parametrize("has_nan", [False, True])
def test_atomics_lose_no_update(program, real, has_nan):
    if real == "float64" and "cl_khr_int64_base_atomics" not in program.devices[0].extensions:
        pytest.skip("the device has no 64-bit atomics")
    host = whole_numbers((8, 16), real)
    if has_nan:
        host[2, 3] = np.nan
    direct = xp.asarray([0, np.inf, -np.inf, 0], real)
    grouped, tickets = xp.empty((8, 3), real), xp.empty(host.size, real)
    program.update(xp.asarray(host), direct, grouped, tickets, global_size=128, local_size=16)
    reductions = (np.sum, np.nanmin, np.nanmax)
    np.testing.assert_array_equal(direct.get(), [*(each(host) for each in reductions), 128])
    np.testing.assert_array_equal(grouped.get().T, [each(host, axis=1) for each in reductions])
    assert sorted(tickets.get()) == list(range(128))


@pytest.mark.parametrize("group", [(1, 1, 1), (7, 1, 1), (64, 1, 1), (3, 5, 3)], ids=str)
def test_every_work_item_gets_its_groups_result(program, real, group):
    host = whole_numbers((2, math.prod(group)), real)
    out = xp.empty((*host.shape, 5), real)
    size = (*group[:2], 2 * group[2])
    program.reduce(xp.asarray(host), out, global_size=size, local_size=group)
    either = np.bitwise_xor.reduce(host.astype(int), 1)
    expected = np.stack([host.sum(1), host.min(1), host.max(1), host.max(1), either], 1)
    np.testing.assert_array_equal(out.get(), np.broadcast_to(expected[:, None], out.shape))


def test_no_macro_of_the_users_reaches_into_a_header():
    files = (Path(cl.__file__).parent / "include").rglob("*.h")
    words = set(re.findall(r"\w+", "".join(file.read_text() for file in files)))
    # The names that the headers would have without their underscores.
    names = {word[:-1] for word in words if word.endswith("_") and word[0].isalpha()}
    names = {n for n in names if not n.startswith("pyocl")} - {*"xy", "round", "step", "length"}
    assert {"scale", "PI", "total"} <= names
    macros = "".join(f"#define {name} @\n" for name in sorted(names | {"T", "N", "R", "Type"}))
    kernel = "kernel void f(global float *y) { *y = pyocl_cabs((float2)(3, 4)); }"
    y = xp.zeros(1, "float32")
    cl.Program(macros + "#define double float\n" + HEADERS * 2 + kernel).f(y, global_size=1)
    assert y.get()[0] == pytest.approx(5)

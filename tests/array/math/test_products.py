"""Matrix products against NumPy's."""

import numpy as np
import pytest
from agreement import assert_agrees, dtype_cases, require, shapes, twins, values
from hypothesis import given, settings, strategies as st

import pyocl as cl
import pyocl.array as xp

# Rows, depth and columns that reach each kernel, with partial tiles on every side. The first
# three are enough for the slow drivers.
SIZES = {
    "short": (3, 4, 5),
    "one tile": (13, 19, 17),
    "matrix-vector": (21, 70, 1),
    "vector-matrix": (1, 70, 21),
    "inner": (1, 300, 1),
    "thin": (3, 300, 2),
    "sliced": (9, 530, 10),
}
SIZE_CASES = [
    pytest.param(name, marks=() if at < 3 else pytest.mark.thorough)
    for at, name in enumerate(SIZES)
]


def whole(dtype, shape, seed=0):
    """Values whose sums of products are exact, whatever their order."""
    data = values(dtype, shape, seed)
    return data.round() if data.dtype.kind in "fc" else data


def check(name, *hosts, **options):
    got = getattr(xp, name)(*map(cl.asarray, hosts), **options)
    assert_agrees(got, getattr(np, name)(*hosts, **options))


def check_twins(name, first, second, **options):
    (a, x), (b, y) = first, second
    expected = getattr(np, name)(a, b, **options)
    scale = np.max(getattr(np, name)(abs(a), abs(b), **options), initial=0)
    assert_agrees(getattr(xp, name)(x, y, **options), expected, ulps=8, scale=float(scale))


@pytest.mark.parametrize("dtype", dtype_cases(["float32", "int8", "complex64"]))
def test_every_kernel_in_every_dtype(dtype, small):
    require(dtype)
    for rows, depth, columns in SIZES.values():
        if small and dtype != "float32":
            depth = min(depth, 35)
        a, b = whole(dtype, (rows, depth)), whole(dtype, (depth, columns), 1)
        if dtype == "bool":
            a &= np.random.default_rng(0).random(a.shape) < 2 / depth
        elif a.dtype.kind in "iu":
            a *= np.iinfo(dtype).max // 3
        check("matmul", a, b)


@pytest.mark.parametrize("size", SIZE_CASES)
@settings(max_examples=6)
@given(data=st.data())
def test_any_strides(size, data):
    rows, depth, columns = SIZES[size]
    operands = (data.draw(twins("float32", shape)) for shape in [(rows, depth), (depth, columns)])
    check_twins("matmul", *operands)


@given(data=st.data(), stack=shapes(max_dims=2, max_side=3), sides=shapes(3, 3, max_side=5))
def test_vectors_empty_axes_and_broadcast_stacks(data, stack, sides):
    def operand(matrix):
        ones = tuple(data.draw(st.sampled_from([n, 1])) for n in stack)
        shape = data.draw(st.sampled_from([stack + matrix, ones + matrix, matrix, sides[1:2]]))
        return data.draw(twins("float32", shape))

    check_twins("matmul", operand(sides[:2]), operand(sides[1:]))


@pytest.mark.parametrize("size", SIZE_CASES)
@pytest.mark.parametrize(
    "stacks",
    [
        ((2, 1), (2,)),
        ((2,), ()),
        ((), (2,)),
        pytest.param(((2, 1, 3, 1), (3, 1, 2)), marks=pytest.mark.thorough),
    ],
)
def test_stacks_in_every_kernel(size, stacks):
    rows, depth, columns = SIZES[size]
    a, b = (*stacks[0], rows, depth), (*stacks[1], depth, columns)
    check("matmul", whole("float32", a), whole("float32", b, 1))


@pytest.mark.parametrize("dtype", dtype_cases(["float32"], ["float32", "int16", "complex128"]))
def test_many_tiles(dtype, small):
    require(dtype)
    rows, depth, columns = (70, 9, 129) if small else (541, 301, 279)
    a, b = whole(dtype, (rows, depth)), whole(dtype, (depth, columns), 1)
    expected = a @ b
    assert_agrees(xp.matmul(cl.asarray(a), cl.asarray(b)), expected)
    assert_agrees(xp.matmul(cl.asarray(a.T.copy()).T, cl.asarray(b.T.copy()).T), expected)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("dtype", "sides"),
    [
        *((dtype, (1100, 70, 1030)) for dtype in ["bool", "uint8", "int64", "float32", "float64"]),
        *((dtype, (1500, 1300, 1)) for dtype in ["uint8", "float32", "complex64"]),
        ("float32", (2, 9000, 700)),
        ("float32", (40000, 3, 3)),
        ("complex64", (1, 1300, 1500)),
    ],
    ids=str,
)
def test_large_products(dtype, sides):
    require(dtype)
    a, b = whole(dtype, sides[:2]), whole(dtype, sides[1:], 1)
    wide = np.result_type(dtype, "float64")
    expected = a.astype(wide) @ b.astype(wide)
    expected = (expected.astype("int64") if dtype == "uint8" else expected).astype(dtype)
    assert_agrees(xp.matmul(cl.asarray(a), cl.asarray(b)), expected)
    assert_agrees(xp.matmul(cl.asarray(b).T, cl.asarray(a).T), expected.T)


@pytest.mark.parametrize(
    "dtype", dtype_cases(["float32"], ["float32", "float64", "complex64", "complex128"])
)
def test_a_large_matrix_and_a_vector(dtype, small):
    require(dtype)
    for shape in [(35, 35)] if small else [(135, 1102), (2001, 34), (19, 9001)]:
        host, numbers = whole(dtype, shape), whole(dtype, 2 * max(shape), 1)
        for key in (np.s_[:], np.s_[::-1, 1:]):
            a, x = host[key], cl.asarray(host)[key]
            for matrix, twin in ((a, x), (a.T, x.T)):
                part = np.s_[1 : 2 * len(matrix) : 2]
                v, y = numbers[part], cl.asarray(numbers)[part]
                assert_agrees(y @ twin, v @ matrix)
                frame = xp.ones(matrix.shape[1] + 2, dtype)
                xp.matmul(twin.T, y.copy(), out=frame[1:-1])
                assert_agrees(frame, np.pad(v @ matrix, 1, constant_values=1))


@pytest.mark.parametrize(
    ("dtype", "first", "second"),
    [
        ("float32", (60001, 3), (3, 3)),
        ("float32", (200003,), (200003, 3)),
        ("float32", (90001, 7), (7, 7)),
        ("float16", (17001, 16), (16, 17)),
        *(
            pytest.param(*each, marks=pytest.mark.thorough)
            for each in [
                ("int8", (4501, 32), (32, 31)),
                ("float32", (1001, 17, 12), (1001, 12, 23)),
                ("float32", (31, 6), (6, 23003)),
                ("float32", (140001, 32), (32,)),
                ("int16", (20011, 3, 3), (20011, 3, 3)),
                ("float32", (701, 1, 37, 5), (5, 5, 1)),
                ("float32", (2, 3), (3, 100003)),
                ("complex64", (110003,), (110003, 5)),
                ("complex64", (7, 7), (7, 90001)),
                ("bool", (2, 601, 16, 16), (601, 16, 16)),
            ]
        ),
    ],
    ids=str,
)
def test_large_products_with_short_sides(dtype, first, second, small, either_path):
    if small:
        pytest.skip("too slow")
    a, b = (np.random.default_rng(0).integers(-3, 4, s).astype(dtype) for s in (first, second))
    if a.dtype.kind == "c":
        a, b = a + 1j * a[::-1], b - 1j * b[::-1]
    np.testing.assert_array_equal((cl.asarray(a) @ cl.asarray(b)).get(), a @ b, strict=True)


def test_operands_with_steps_of_zero():
    row, b = whole("float32", 19), whole("float32", (19, 17), 1)
    repeated = xp.broadcast_to(cl.asarray(row), (13, 19))
    assert_agrees(xp.matmul(repeated, cl.asarray(b)), np.broadcast_to(row, (13, 19)) @ b)


@pytest.mark.parametrize("size", SIZE_CASES)
def test_infinities_and_nans_reach_only_their_own_results(size):
    rows, depth, columns = SIZES[size]
    a, b = whole("float32", (rows, depth)), whole("float32", (depth, columns), 1)
    a[-1, -1], b[0, 0] = np.inf, np.nan if columns > 1 else 1
    with np.errstate(invalid="ignore"):
        expected = (a[:, :, None] * b).sum(1)
    assert_agrees(xp.matmul(cl.asarray(a), cl.asarray(b)), expected)


@pytest.mark.thorough
@pytest.mark.parametrize("side", [1, 3, 12])
def test_long_sums_are_accurate_and_repeat(side):
    depth = 10**7 // side
    a = np.random.default_rng(0).random((side, depth), "float32")
    x = cl.asarray(a)
    got, exact = xp.matmul(x, x.T).get(), a.astype("float64") @ a.T.astype("float64")
    np.testing.assert_allclose(got, exact, rtol=1e-6)
    np.testing.assert_array_equal(xp.matmul(x, x.T).get(), got)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "dtypes",
    [
        ("int8", "uint8"),
        ("bool", "int16"),
        ("int32", "float32"),
        ("uint64", "int8"),
        ("float64", "complex64"),
        ("float16", "float16"),
        ("float16", "int8"),
    ],
)
def test_promotion(dtypes):
    require(np.result_type(*dtypes))
    for size in ["short", "one tile", "inner"]:
        rows, depth, columns = SIZES[size]
        check("matmul", whole(dtypes[0], (rows, depth)), whole(dtypes[1], (depth, columns), 1))


@pytest.mark.parametrize("size", SIZE_CASES)
def test_out(size):
    rows, depth, columns = SIZES[size]
    a, b = whole("float32", (rows, depth)), whole("float32", (depth, columns), 1)
    for shape, key in [((rows + 2, columns), np.s_[1:-1]), ((rows, 2 * columns), np.s_[:, ::-2])]:
        expected = np.full(shape, np.nan, "float32")
        frame = cl.asarray(expected)
        out, expected[key] = frame[key], a @ b
        assert xp.matmul(cl.asarray(a), cl.asarray(b), out=out) is out
        assert_agrees(frame, expected)


@pytest.mark.parametrize("side", [3, 20])
def test_out_may_overlap_the_operands(side):
    a = whole("float32", (side, side))
    x = cl.asarray(a)
    assert_agrees(xp.matmul(x, x.T, out=x), a @ a.T)
    x = cl.asarray(a)
    assert_agrees(xp.dot(x, x[0], out=x[0]), a @ a[0])


def test_a_refused_out_is_left_alone():
    x, out = cl.asarray(np.ones((2, 2), "float32")), cl.asarray(np.full((2, 2), 7, "int8"))
    with pytest.raises(cl.ArgumentError, match="float32, which does not fit"):
        xp.matmul(x, x, out=out)
    with pytest.raises(ValueError, match=r"shape \(2,\), but the result \(2, 2\)"):
        xp.matmul(x, x, out=x[0])
    assert_agrees(out, np.full((2, 2), 7, "int8"))


def test_the_operator_and_host_operands():
    a, b = whole("float32", (3, 4)), whole("float32", (4, 2), 1)
    for product in (cl.asarray(a) @ cl.asarray(b), cl.asarray(a) @ b, a @ cl.asarray(b)):
        assert_agrees(product, a @ b)


@given(data=st.data(), shape=shapes(max_side=4), extra=shapes(max_dims=2, max_side=3))
def test_tensordot(data, shape, extra):
    a_axes = data.draw(st.permutations(range(len(shape))))[: data.draw(st.integers(0, 3))]
    lengths = [*(shape[axis] for axis in a_axes), *extra]
    order = data.draw(st.permutations(range(len(lengths))))
    b_axes = [order.index(at) - len(order) for at in range(len(a_axes))]
    other = tuple(lengths[at] for at in order)
    operands = (data.draw(twins("float32", each)) for each in (shape, other))
    check_twins("tensordot", *operands, axes=(a_axes, b_axes))


@pytest.mark.parametrize("options", [{}, {"axes": 0}, {"axes": 1}, {"axes": (0, -1)}])
def test_tensordot_spellings(options):
    check("tensordot", whole("float32", (2, 3, 3)), whole("float32", (3, 3, 2), 1), **options)


@pytest.mark.parametrize(
    ("first", "second", "axis"),
    [
        ((5,), (5,), -1),
        ((2, 1, 70), (3, 70), -1),
        ((4, 3), (2, 4, 1), -2),
        ((70, 3), (70,), 0),
        ((2, 0), (0,), -1),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_vecdot_conjugates_the_first_operand(dtype, first, second, axis):
    check("vecdot", whole(dtype, first), whole(dtype, second, 1), axis=axis)


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("dot", (4,), (4,)),
        ("dot", (2, 3, 4), (4,)),
        ("dot", (4,), (2, 4, 3)),
        ("dot", (2, 3, 4), (5, 4, 2)),
        ("dot", (), (2, 3)),
        ("inner", (2, 4), (3, 2, 4)),
        ("inner", (2, 4), ()),
        ("vdot", (2, 6), (4, 3)),
        ("vdot", (), (1,)),
        ("outer", (2, 3), (4,)),
        ("outer", (0,), ()),
    ],
)
def test_numpys_products(name, first, second):
    check(name, whole("complex64", first), whole("complex64", second, 1))


@pytest.mark.thorough
def test_a_long_vdot_conjugates():
    check("vdot", whole("complex64", 5003), whole("complex64", 5003, 1))


def test_outer_keeps_the_sign_of_zero():
    a, b = np.array([-1, 1], "float32"), np.zeros(1, "float32")
    assert np.signbit(xp.outer(cl.asarray(a), b).get()).tolist() == [[True], [False]]


def test_matrix_transpose_is_a_view():
    a = whole("float32", (2, 3, 4))
    x = cl.asarray(a)
    turned = xp.matrix_transpose(x)
    x.set(-a)
    assert_agrees(turned, -a.mT)
    with pytest.raises(ValueError, match=r"shape \(4,\) has fewer than 2 axes"):
        xp.matrix_transpose(x[0, 0])


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        *((name, (9,), (4,)) for name in ["matmul", "dot", "vdot", "inner", "vecdot"]),
        ("vecdot", (2, 3), (2, 1)),
        ("vecdot", (2, 3), (4, 3)),
        ("matmul", (2, 3), (2, 3)),
        ("matmul", (2, 3, 3), (4, 3, 3)),
        ("matmul", (), (3,)),
        ("tensordot", (2, 3), (3, 2)),
        ("tensordot", (2,), (2, 2)),
    ],
)
def test_a_mismatch_names_both_shapes(name, first, second):
    with pytest.raises(ValueError, match=name) as caught:
        getattr(xp, name)(xp.empty(first, dtype="float32"), xp.empty(second, dtype="float32"))
    assert f"{first} and {second}" in str(caught.value)


@pytest.mark.parametrize(
    ("axes", "error", "message"),
    [
        (-1, ValueError, "allow 0 to 2"),
        (1.5, TypeError, "a count or two lists"),
        ([0, 1, 1], TypeError, "a count or two lists"),
        (([0, 1], [0]), ValueError, "do not pair up"),
        (([0, 0], [0, 1]), ValueError, "repeated axis"),
        ((2, 0), np.exceptions.AxisError, "out of bounds"),
    ],
)
def test_bad_axes(axes, error, message):
    x = xp.empty((2, 2), dtype="float32")
    with pytest.raises(error, match=message):
        xp.tensordot(x, x, axes=axes)


def test_structs_and_foreign_queues_are_refused(context):
    x = xp.empty(2, dtype="float32")
    with pytest.raises(cl.ArgumentError, match="takes numbers"):
        xp.matmul(x, xp.empty(2, dtype=[("mass", "float32")]))
    with pytest.raises(cl.ArgumentError, match="belongs to"):
        xp.matmul(x, xp.empty(2, dtype="float32", queue=cl.Queue(context)))


@pytest.mark.gpu_only
@pytest.mark.parametrize("depth", [1, 20])
def test_a_result_of_more_than_2_to_the_32_elements(depth):
    a, b = whole("uint8", (66000, depth)), whole("uint8", (depth, 66000), 1)
    product = xp.matmul(cl.asarray(a), cl.asarray(b))
    for rows in (np.s_[:2], np.s_[33000:33002], np.s_[-2:]):
        assert_agrees(product[rows], a[rows] @ b)


@pytest.mark.gpu_only
@pytest.mark.parametrize("side", [1, 8])
def test_an_operand_of_more_than_2_to_the_32_elements(side):
    x = xp.zeros((side, (1 << 32) // side + 5), dtype="uint8")
    x[:, 0], x[:, -1] = 2, 3
    assert_agrees(xp.matmul(x, x.T), np.full((side, side), 13, "uint8"))


@pytest.mark.parametrize("dtype", dtype_cases(["float32"], ["float32", "complex64"]))
def test_stacks_of_matrices_and_vectors(dtype):
    matrices, vectors = whole(dtype, (2, 1, 3, 3)), whole(dtype, (4, 3), 1)
    a, x = cl.asarray(matrices), cl.asarray(vectors)
    assert_agrees(xp.matvec(a[..., :2, :], x), (matrices[..., :2, :] @ vectors[..., None])[..., 0])
    assert_agrees(xp.vecmat(x, a[..., :2]), (vectors.conj()[:, None] @ matrices[..., :2])[:, :, 0])
    with pytest.raises(ValueError, match="at least 2 and 1 axes"):
        xp.matvec(x[0], x[0])
    with pytest.raises(ValueError, match="do not match"):
        xp.vecmat(x, a[..., :2, :])


def test_kron():
    for first, second in [
        ((2, 3), (3, 2)),
        ((3,), (2, 1, 2)),
        ((), (2,)),
        ((2, 0), (2,)),
        ((), ()),
    ]:
        check("kron", values("float32", first), values("float32", second, 1))

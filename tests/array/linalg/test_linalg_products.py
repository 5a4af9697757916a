"""The products of `xp.linalg` against NumPy's."""

import numpy as np
import pytest
from agreement import assert_agrees, dtype_cases, require, values

import pyocl as cl
import pyocl.array as xp


def whole(*shape, dtype="float32"):
    return (values("int8", shape, sum(shape)) % 3).astype(dtype)


@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        ("cross", [(3, 2), (3, 1)], {"axis": 0}),
        ("diagonal", [(2, 3, 4)], {"offset": 1}),
        ("trace", [(2, 3, 4)], {"offset": -1}),
        ("outer", [(2,), (3,)], {}),
        ("matmul", [(2, 3), (3,)], {}),
        ("matrix_transpose", [(2, 3, 4)], {}),
        ("tensordot", [(2, 3), (3, 4)], {"axes": 1}),
        ("vecdot", [(3, 2), (3, 2)], {"axis": 0}),
    ],
)
def test_the_array_api_forms(name, shapes, options):
    hosts = [whole(*shape) for shape in shapes]
    got = getattr(xp.linalg, name)(*map(cl.asarray, hosts), **options)
    assert_agrees(got, getattr(np.linalg, name)(*hosts, **options))


@pytest.mark.parametrize("dtype", dtype_cases(["float32"], ["float32", "int8", "bool"]))
def test_powers_are_new_arrays(dtype):
    for host in (whole(2, 3, 3, dtype=dtype), whole(0, 0, dtype=dtype)):
        x = cl.asarray(host)
        for n in range(8):
            power = xp.linalg.matrix_power(x, n)
            assert_agrees(power, np.linalg.matrix_power(host, n))
            power[...] = 1
        assert_agrees(x, host)


@pytest.mark.parametrize("dtype", dtype_cases(["float32"], ["float32", "int8"]))
def test_negative_powers(dtype):
    require(np.result_type(dtype, 1.0))
    host = np.array([[2, 1], [0, 1]], dtype)
    for n in (-1, -3):
        assert_agrees(xp.linalg.matrix_power(cl.asarray(host), n), np.linalg.matrix_power(host, n))
    with pytest.raises(xp.linalg.LinAlgError, match="singular"):
        xp.linalg.matrix_power(cl.asarray(0 * host), -1)


@pytest.mark.parametrize(
    "shapes",
    [
        [(2, 3), (3,)],
        [(3,), (3, 4), (4,)],
        [(3,), (3, 4), (4, 2)],
        [(4, 2), (2, 5), (5, 1), (1, 3), (3,)],
        [(2, 0), (0, 3), (3, 2)],
    ],
)
def test_chains(shapes):
    hosts = [whole(*shape) for shape in shapes]
    expected = np.linalg.multi_dot(hosts)
    out = xp.empty(np.shape(expected), "float32")
    assert xp.linalg.multi_dot(list(map(cl.asarray, hosts)), out=out) is out
    assert_agrees(out, expected)


def test_a_chain_takes_the_cheapest_order():
    column, pool = cl.asarray(whole(300, 1)), cl.memory_pool()
    pool.reset_peak()
    before = pool.in_use
    xp.linalg.multi_dot([column, column.T, column, column.T, column]).get()
    assert pool.peak - before < 300 * column.nbytes


def test_mistakes():
    square, wide = cl.asarray(whole(2, 2)), cl.asarray(whole(2, 3))
    with pytest.raises(np.linalg.LinAlgError, match="square"):
        xp.linalg.matrix_power(wide, 2)
    with pytest.raises(TypeError, match="integer"):
        xp.linalg.matrix_power(square, 2.0)
    with pytest.raises(ValueError, match="at least two"):
        xp.linalg.multi_dot([square])
    with pytest.raises(np.linalg.LinAlgError, match=r"arrays\[1\]"):
        xp.linalg.multi_dot([square, square[0], square])
    with pytest.raises(ValueError, match="has 3 columns"):
        xp.linalg.multi_dot([square, wide, square])
    with pytest.raises(ValueError, match="vectors"):
        xp.linalg.outer(square, square[0])

"""The expression graph, and the C that is written for it."""

import numpy as np
import pytest
from agreement import assert_agrees, require, values

import pyocl as cl
from pyocl._engines.base.codegen import graph_of
from pyocl._engines.base.expression import INDEX, Expression, converted, element, formula, scalar
from pyocl._engines.elementwise.kernel import evaluated
from pyocl.array._base.array import array_of, view_of

FLOAT, INT = np.dtype("float32"), np.dtype("int32")


def binary(operator, a, b):
    return formula(f"a {operator} b", a.dtype, is_vector=True, a=a, b=b)


def test_equal_graphs_are_one_object():
    first, second = (binary("+", element(0, FLOAT), scalar(1, FLOAT)) for _ in range(2))
    assert first is second and graph_of(first) is graph_of(second)
    assert first is not binary("+", element(0, FLOAT), element(1, FLOAT))


def test_a_shared_node_is_computed_once_in_a_chain_of_any_length():
    value = element(0, INT)
    for _ in range(3000):
        value = binary("^", value, value)
    assert graph_of(value).function("f").count("a ^ b") == 3000


def test_only_nodes_that_vary_decide_whether_packs_can_be_vectors():
    x = element(0, FLOAT)
    assert graph_of(binary("*", x, converted(scalar(1, INT), FLOAT))).is_vector
    assert not graph_of(binary("*", x, converted(element(1, INT), FLOAT))).is_vector
    assert not graph_of(binary("*", x, converted(INDEX, FLOAT))).is_vector


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_each_node_is_rounded_to_its_dtype(dtype):
    require(dtype)
    host = np.random.default_rng(0).uniform(1, 2, 2100).astype(dtype)
    x, view = element(0, host.dtype), view_of(cl.asarray(host))
    result = evaluated(Expression.of(view)._replace(node=binary("-", binary("*", x, x), x)))
    assert np.array_equal(array_of(result).get(), host * host - host)


def test_a_plan_serves_only_the_layouts_that_it_was_made_for():
    host = values("int32", (40, 40))
    x = cl.asarray(host)
    for pick in (lambda a: a[:39], lambda a: a[1:], lambda a: a[:, 1:].T, lambda a: a[:0:-1]) * 2:
        assert_agrees(pick(x) + x[1:], pick(host) + host[1:])
        assert_agrees(pick(x).ravel()[1:99] * 2, pick(host).ravel()[1:99] * 2)

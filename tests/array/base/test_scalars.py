"""0-d results act as NumPy's scalars do, and 0-d arrays as its arrays do."""

import operator

import numpy as np
import pytest

import pyocl.array as xp

SOURCES = [
    "v.sum()",
    "v[1]",
    "v @ v",
    "z + z",
    "v.sum().copy()",
    "v.sum().astype('int32')",
    "m.squeeze(v.sum())",
    "v.sum().T",
    "z",
    "z.copy()",
    "z.T",
    "z.view()",
    "z.astype('int32')",
    "m.array(v.sum())",
    "m.asarray(v.sum())",
    "v.sum().conj()",
    "m.ones((), 'int32')",
    "m.zeros_like(v.sum())",
    "v[1, ...]",
    "v[:1].reshape(())",
    "v[:1].squeeze()",
]


def operands(m):
    return {"m": m, "v": m.asarray([3, 1, 2], dtype="int32"), "z": m.asarray(5, dtype="int32")}


@pytest.mark.parametrize("source", SOURCES)
def test_other_names_see_an_augmented_assignment_only_if_they_do_in_numpy(source):
    def seen(m):
        names = operands(m)
        old = new = eval(source, names)
        new += 1
        return int(old), int(new), int(names["z"]), names["v"].tolist()

    assert seen(xp) == seen(np)


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift"]
)
def test_a_scalar_takes_the_shape_and_dtype_of_an_augmented_assignment(name):
    host, device = operands(np)["v"], operands(xp)["v"]
    change, element = getattr(operator, f"i{name}"), device[2]
    np.testing.assert_allclose(change(element, device).get(), change(host[2], host), rtol=1e-6)
    assert int(element) == 2


def test_a_computed_index_gives_a_view_and_a_0d_array_a_copy():
    def changed(m):
        grid = m.asarray([[1, 2], [7, 4]], dtype="int32")
        grid[grid[:, 0].argmax()][1] = 9
        grid[m.asarray(0)][1] = 9
        column = grid[:, grid[0].argmin()]
        column += 1
        return grid.tolist()

    assert changed(xp) == changed(np) == [[2, 2], [8, 9]]


def test_a_scalar_repeats_a_list():
    count = operands(xp)["v"].max()
    assert [0] * count == count * [0] == [0, 0, 0]
    assert ([1, 2] * operands(xp)["z"]).tolist() == [5, 10]


@pytest.mark.parametrize(
    "call",
    [
        "v.sum(initial=4).item()",
        "v.prod(initial=4).item()",
        "v.min(initial=0).item()",
        "v[:0].max(initial=4).item()",
        "v.compress([True, False, True]).tolist()",
        "v[::-1].tobytes()",
    ],
)
def test_methods_take_what_numpys_do(call):
    assert eval(call, operands(xp)) == eval(call, operands(np))


@pytest.mark.parametrize(
    "code",
    ["s.reshape(1)", "s.ravel()", "s[None]", "s[...]", "np.expand_dims(s, 0)", "np.atleast_2d(s)"],
)
def test_an_array_made_from_a_scalar_has_its_own_memory(code):
    x = xp.asarray([1, 2], "float32")
    for scalar, value in ((x[1], 2), (x.sum(), 3)):
        array = eval(code, {"np": np, "s": scalar})
        array[...] = 9
        assert (array.item(), scalar.item(), x.tolist()) == (9, value, [1, 2])

"""`einsum` against NumPy's."""

import numpy as np
import pytest
from agreement import assert_agrees, require, twins, values
from hypothesis import given, settings, strategies as st

import pyocl as cl
import pyocl.array as xp
from pyocl.array._math.einsum_notation import searched_path


def whole(shape, dtype="float32", seed=0):
    """Values whose sums of products are exact, whatever their order."""
    data = values(dtype, shape, seed)
    return (data / 3).round() if data.dtype.kind in "fc" else data


def operands_for(text, dtype="float32", **lengths):
    terms = text.partition("->")[0].split(",")
    shapes = [[lengths.get(each, 2 + ord(each) % 3) for each in term] for term in terms]
    return [whole(tuple(shape), dtype, seed) for seed, shape in enumerate(shapes)]


def check(text, *hosts, **options):
    got = xp.einsum(text, *map(cl.asarray, hosts), **options)
    assert_agrees(got, np.einsum(text, *hosts, **options))
    return got


@st.composite
def equations(draw):
    """Subscripts with ellipses and diagonals, and shapes that broadcast."""
    lengths = {label: draw(st.sampled_from([2, 3, 2, 3, 4, 1])) for label in "ijkAB"}
    lengths["B"] *= draw(st.integers(0, 7)) < 7
    stack, terms, shapes = (2, 3), [], []
    for _ in range(draw(st.sampled_from([2, 2, 3, 1, 4]))):
        own = {label: n if draw(st.integers(0, 7)) < 7 else 1 for label, n in lengths.items()}
        term = draw(st.lists(st.sampled_from("ijkAB"), max_size=3))
        shape = [own[label] for label in term]
        if draw(st.integers(0, 3)) == 3:
            at = draw(st.integers(0, len(term)))
            term.insert(at, "...")
            shape[at:at] = draw(st.sampled_from([(), stack, stack[1:], (2, 1)]))
        terms.append("".join(term))
        shapes.append(tuple(shape))
    text = ",".join(terms)
    if draw(st.booleans()):
        kept = [label for label in lengths if label in text and draw(st.booleans())]
        text += "->" + "".join(draw(st.permutations([*kept, "..."])))
    return text, shapes


@pytest.mark.thorough
@settings(max_examples=60)
@given(data=st.data(), equation=equations(), optimize=st.sampled_from([True, ("optimal", 0)]))
def test_any_subscripts_and_strides(data, equation, optimize):
    text, shapes = equation
    hosts, arrays = zip(*(data.draw(twins("int32", shape)) for shape in shapes), strict=True)
    assert_agrees(xp.einsum(text, *arrays, optimize=optimize), np.einsum(text, *hosts))


@pytest.mark.parametrize(
    "text",
    ["ij,jk", "ij,kj->ki", "nij,nj->ni", "ijk,jil->kl", "ij,jk,kl", "ij,ji", "ii", "ij,ij,j->i"],
)
def test_common_contractions(text):
    assert check(text, *operands_for(text)).flags.c_contiguous


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["bool", "int16", "uint64", "float16", "complex128"])
def test_each_kind_of_step_in_other_dtypes(dtype):
    require(dtype)
    for text in ("ijl,jk->ki", "ij,ij,j->i", "i,j"):
        check(text, *operands_for(text, dtype))


def test_large_sides_are_stacked_in_place_of_a_copy():
    text = "ij,bjk->bik"
    hosts = operands_for(text, k=64)
    arrays = list(map(cl.asarray, hosts))
    with cl.profile(show=False) as profile:
        got = xp.einsum(text, *arrays)
    assert [each.kind for each in profile.records if each.queue] == ["kernel"]
    assert_agrees(got, np.einsum(text, *hosts))


def test_a_repeated_call_reads_its_own_operands():
    for seed in range(6):
        check("ij,jk,kl", *(whole((3, 3), seed=seed + at) for at in range(3)))
        check("ij,kj", *(whole((3, 3), seed=seed + at) for at in range(2)))
        check("ij,jk", *(whole((3, 3), seed=seed + at) for at in range(2)))


def test_transposes_and_diagonals_are_views():
    host = whole((3, 3, 2))
    x = cl.asarray(host)
    for text in ("iij->ji", "kji", "i...->...i"):
        got, expected = xp.einsum(text, x), np.einsum(text, host)
        assert got.strides == expected.strides
    xp.einsum("iij->ji", x)[...] = 7
    np.einsum("iij->ji", host)[...] = 7
    xp.einsum("ijk->ij", x[..., :1])[...] = 8  # a sum, although of one term
    xp.einsum("", x[0, 0, 0, ...])[...] = 9
    assert_agrees(x, host)


def test_other_forms_of_the_call():
    a, b = whole((2, 3)), whole((3, 4), seed=1)
    x, y = cl.asarray(a), cl.asarray(b)
    assert_agrees(xp.einsum(x, [27, 1], y, (1, np.int8(2))), (a @ b).T)
    assert_agrees(xp.einsum(x, [..., 1], y, [1, 2], [..., 2]), a @ b)
    assert_agrees(xp.einsum(b" i j, jk -> ik ", x, b), a @ b)
    assert_agrees(np.einsum("ij,jk", a, y, optimize=False), a @ b)
    out = xp.zeros((2, 4), "float32")
    np.einsum("ij,jk", a, b, out=out)
    assert_agrees(out, a @ b)


def test_empty_axes():
    check("ij,jk", np.ones((2, 0), "float32"), np.ones((0, 3), "float32"))
    check("ij,i,j->i", np.ones((0, 2), "float32"), np.ones(1, "float32"), np.ones(2, "float32"))


def test_out_may_be_an_operand():
    host = whole((3, 3))
    x = cl.asarray(host)
    assert xp.einsum("ij,jk", x, x, out=x) is x
    assert xp.einsum("ij->ji", x, out=x) is x
    assert_agrees(x, (host @ host).T)


@pytest.mark.thorough
def test_dtype_and_out_choose_the_precision():
    host = np.full(3, 100, "int8")
    x, out = cl.asarray(host), xp.empty((), "int32")
    assert xp.einsum("i,i", x, x, out=out).item() == 30_000
    check("i,i", host, host, dtype="int32")
    check("i,i", host + np.float32(0.5), host, dtype="int32", casting="unsafe")
    assert_agrees(xp.einsum("i", x, dtype="int32"), host.astype("int32"))
    halves = xp.asarray([300, 300], dtype="float16")
    assert xp.einsum("i,i,", halves, halves, np.float16(2**-10)).item() == np.float16(175.78125)


def test_paths():
    text = "ij,jk,kl"
    hosts = operands_for(text)
    for optimize in ("greedy", "optimal", ("greedy", 100), ["einsum_path", (1, 2), (0, 1)]):
        found = xp.einsum_path(text, *map(cl.asarray, hosts), optimize=optimize)
        assert found == np.einsum_path(text, *hosts, optimize=optimize)
        check(text, *hosts, optimize=found[0])


@pytest.mark.thorough
def test_many_operands():
    check(",".join("i" * 20) + "->", *[np.array([1, -1, 2], "float32")] * 20)


def test_the_default_order_avoids_a_huge_intermediate_result():
    n = 10**6
    assert searched_path(
        (("i", "j"), ("j", "k"), ("k",)), ((n, 2), (2, n), (n,)), ("i",), "greedy", None
    )[0] == (1, 2)


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, "subscripts and operands", ["ij"]),
        (ValueError, "for 2 operands, but there are 1", ["ij,j", (2, 3)]),
        (ValueError, "each axis a letter", ["i", (2, 3)]),
        (ValueError, "each axis a letter", ["ijk...", (2, 3)]),
        (ValueError, "diagonal", ["ii", (1, 3)]),
        (ValueError, "j has length 3", ["ij,j", (2, 3), (2,)]),
        (ValueError, "axis -1 has length 3", ["...,...", (2, 3), (2,)]),
        (ValueError, "must remain", ["i...->i", (2, 3)]),
        (ValueError, "more than once", ["ij->ii", (2, 3)]),
        (ValueError, "no operand has", ["ij->k", (2, 3)]),
        *[
            (ValueError, "letters and at most one", [text, (2, 3)])
            for text in ("i1", "ié", "i..", "...i...", "ij-", "ij->i->", "ij->i,j", "ij\n")
        ],
        (ValueError, "characters", ["i" * 10**6, (2,)]),
        (ValueError, "at most 64", [",".join("i" * 70), *[(2,)] * 70]),
        (ValueError, "from 0 to 51", [(2,), [52]]),
        (ValueError, "from 0 to 51", [(2,), [-1]]),
        (ValueError, "a list has", [(2,), range(10**6)]),
        (TypeError, "no subscript", [(2,), [0.0]]),
        (TypeError, "cannot be a", [(2,), 0]),
    ],
)
def test_bad_subscripts_raise_what_numpy_does(error, message, arguments):
    hosts = [np.ones(each, "float32") if type(each) is tuple else each for each in arguments]
    with pytest.raises(error):
        np.einsum(*hosts)
    for function in (xp.einsum, xp.einsum_path):
        with pytest.raises(error, match=message) as caught:
            function(*hosts)
        assert isinstance(caught.value, cl.Error)
        assert len(str(caught.value)) < 200


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (TypeError, "does not convert float32 to int32", {"dtype": "int32"}),
        (TypeError, "structs", {"dtype": [("a", "f4")]}),
        (TypeError, "device array", {"out": np.ones((), "float32")}),
        (TypeError, "optimize is", {"optimize": "best"}),
        (TypeError, "optimize is", {"optimize": ("greedy", np.inf)}),
        (ValueError, "too long", {"optimize": "optimal"}),
        (ValueError, "leaves 7", {"optimize": ["einsum_path", (0, 1)]}),
        (ValueError, "different operands", {"optimize": ["einsum_path", (0, 0)]}),
        (ValueError, "different operands", {"optimize": ["einsum_path", (0, 8)]}),
        (ValueError, "order", {"order": "X"}),
    ],
)
def test_bad_options(error, message, options):
    with pytest.raises(error, match=message):
        xp.einsum(",".join("i" * 8), *[cl.asarray(whole(2))] * 8, **options)


def test_a_result_that_no_memory_holds_is_refused():
    x = xp.broadcast_to(cl.asarray(whole(1)), (2**22,))
    with pytest.raises(cl.OutOfMemory):
        xp.einsum("i,j,k", x, x, x)
    with pytest.raises(ValueError, match="63 bits"):
        xp.einsum("i,j,k,i,j,k", x, x, x, x, x, x, optimize=["einsum_path", range(6)])

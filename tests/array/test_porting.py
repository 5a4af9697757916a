"""What code ported from NumPy tends to call either agrees with NumPy or names the fix."""

import numpy as np
import pytest
from agreement import assert_agrees

import pyocl.array as xp


def names(m):
    v = m.asarray([1, 0, -2, 4], "float32")
    o, z = m.asarray([9, 9, 9, 9], "float32"), m.asarray(2, "float32")
    a = m.asarray(np.arange(12, dtype="float32").reshape(4, 3))
    return {"m": m, "np": np, "v": v, "o": o, "z": z, "a": a}


@pytest.mark.thorough
@pytest.mark.parametrize(
    "code",
    [
        "m.divide(1, v, out=o, where=v > 0)",
        "np.negative(v, out=v, where=[True, False, True, False])",
        "m.power(v, 2, out=o, where=False)",
        "m.divmod(v, 3, out=(v, o)) and m.stack([v, o])",
        "np.divmod(v, 3, out=(o, v), where=v > 0) and m.stack([v, o])",
        "np.add.reduce(v, initial=1)",
        "np.maximum.reduce(v, dtype='int32', initial=7)",
        "m.repeat(v, repeats=2)",
        "m.copyto(a, v[:3], where=a > 4) or a",
        "np.copyto(v, 3) or v",
        "m.fill_diagonal(a, 7) or a",
        "m.fill_diagonal(a.T, [7, 8]) or a",
        "m.stack(m.unravel_index(m.asarray([0, 7, 11]), (4, 3)))",
        "m.stack(m.unravel_index(m.argmax(-v), (2, 2), order='F'))",
        "m.indices((2, 3))",
        "m.indices((2, 3), sparse=True)[0]",
        "m.logspace(0, 3, 5, base=2)",
        "m.cross(a, v[:3])",
        "m.cross(a.T, a.T[::-1], axis=0)",
        "m.interp([-3, 0, 0.5, 1, 2.5, 3, 9, np.nan], m.asarray([0, 1, 2, 3]), v, right=5)",
        "m.interp(m.asarray([0, 0.5, 1.5, 2]), [0, 1, 2], [1, np.inf, np.inf])",
        "m.interp(v, [0], [3], left=1)",
        "m.interp(0.5, [0, 1, 2, 3], v)",
        "m.zeros((2, 3), 'float32', order='C')",
        "m.full_like(a, 2, order='K')",
        "m.eye(2, dtype='float32', order='C')",
        "m.stack([v == None, None != v, m.equal(None, v)])",
        "z == None",
        "m.round(v / 7, m.argmin(v))",
        "m.fft.fftfreq(m.argmax(v)).astype('float32')",
        "m.asarray([(v[0] / 2).is_integer(), v.sum().is_integer(), m.argmax(v).is_integer()])",
    ],
)
def test_agrees(code):
    assert_agrees(eval(code, names(xp)), eval(code, names(np)), ulps=4)


@pytest.mark.parametrize(
    ("code", "error", "fix"),
    [
        ("m.ma", AttributeError, r"no mask.*np\.ma.* x\.get\(\)"),
        ("m.nonsense", AttributeError, "'nonsense'$"),
        ("m.add(v, v, out=o, where=v)", TypeError, "must be bool"),
        ("m.divmod(v, 2, out=o)", TypeError, "first, second"),
        ("v.view([('re', 'f4'), ('im', 'f4')]) + 1", TypeError, r"field, such as x\['re'\]"),
        ("v.astype('int32', casting='safe')", TypeError, "drop that"),
        ("v.flags['ROW_MAJOR']", KeyError, "use C_CONTIGUOUS"),
        ("v.data", AttributeError, r"x\.buffer"),
        ("m.less(v, None)", TypeError, "is None"),
        ("v.view([('re', 'f4'), ('im', 'f4')]) == None", TypeError, "is None"),
        ("v.__array_interface__", AttributeError, r"x\.get\(\)"),
        ("m.errstate(divide='raise')", ValueError, "isfinite"),
        ("m.copyto(m.empty(4, 'int32'), 1.5)", TypeError, "astype"),
        ("m.cross(v, v)", ValueError, "3 elements"),
    ],
)
def test_names_the_fix(code, error, fix):
    with pytest.raises(error, match=fix):
        eval(code, names(xp))


def test_helpers_without_data():
    with xp.errstate(divide="ignore"):
        assert np.float32(1) / 0 == np.inf
    assert isinstance(xp.empty(1, "int8"), xp.ndarray)
    assert [xp.empty((2, 2), "int8").flags[name] for name in "CFW"] == [True, False, True]
    assert xp.issubdtype(xp.promote_types("int8", "float32"), xp.floating)


@pytest.mark.thorough
@pytest.mark.parametrize("code", ["m.astype(z, 'int32')", "m.where(True, z, z)"])
def test_0d_arrays_change_in_place(code):
    first = second = eval(code, names(xp))
    second += 1
    assert first is second


@pytest.mark.thorough
def test_copies():
    a = names(xp)["a"]
    assert xp.asarray(a.T, order="C").flags.c_contiguous
    assert_agrees(xp.fuse(lambda x: xp.copy(x) + 1)(a), a.get() + 1)
    with pytest.raises(ValueError, match="below 12"):
        xp.unravel_index(12, a.shape)


@pytest.mark.thorough
@pytest.mark.parametrize("method", ["random", "standard_normal"])
def test_random_out(method):
    out = xp.empty(4, "float32")
    first, second = (getattr(xp.random.default_rng(1), method) for _ in range(2))
    assert first(out=out) is out
    assert_agrees(out, second(4, "float32").get())
    with pytest.raises(ValueError, match="shape"):
        first(2, out=out)

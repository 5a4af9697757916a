"""The values of every elementwise function beside NumPy's, with many functions to a kernel."""

import itertools

import numpy as np
import pytest
from agreement import DTYPES, dtype_cases, require, special_values, values

import pyocl as cl
import pyocl.array as xp
from pyocl._engines.base.codegen import graph_of
from pyocl._engines.base.expression import element
from pyocl._engines.elementwise.kernel import ElementwiseKernel
from pyocl.array._math import functions as _elementwise
from pyocl.errors import ArgumentError

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NAMES = sorted({getattr(xp, name).__name__ for name in _elementwise.__all__})
NAMES = [name for name in NAMES if getattr(np, name).nout == 1]
# The most that OpenCL allows its own functions, in units in the last place, with some to spare.
ANGULAR = [f"{a}{name}{h}" for name in ("sin", "cos", "tan") for a in ("", "a") for h in ("", "h")]
EXPONENTIAL = ["exp", "exp2", "expm1", "log", "log10", "log1p", "log2", "logaddexp", "logaddexp2"]
ULPS = dict.fromkeys([*ANGULAR, *EXPONENTIAL, "atan2", "cbrt", "deg2rad", "hypot", "rad2deg"], 8)
ULPS["pow"] = ULPS["float_power"] = 16
COMPLEX_ULPS = ULPS | dict.fromkeys(
    ["abs", "divide", "multiply", "reciprocal", "sign", "sqrt", "square"], 8
)
DIVIDING = {"divide", "reciprocal", "sqrt"}
ANY_ZERO = {"maximum", "minimum", "fmax", "fmin"}
# By whether the code is vector code. Build times grow faster than kernels do.
OUTPUTS_PER_KERNEL = {False: 16, True: 8}


def evaluate(names, a, b):
    """Each function's result, or None if it refuses the dtype. Vector code runs as vectors."""
    inputs = [cl.asarray(a), cl.asarray(b)]
    results, groups = dict.fromkeys(names), {}
    for name in names:
        operation = getattr(getattr(xp, name), "_checked", getattr(xp, name))
        try:
            found = operation._resolve([a.dtype] * getattr(np, name).nin, inputs[0]._view.stream)
        except ArgumentError:
            continue
        node = found.node([element(0, a.dtype), element(1, a.dtype)])
        groups.setdefault(graph_of(node).is_vector, []).append((name, node))
    for is_vector, group in groups.items():
        count = OUTPUTS_PER_KERNEL[is_vector]
        for start in range(0, len(group), count):
            part = dict(group[start : start + count])
            outputs = {name: xp.empty(a.shape, node.dtype) for name, node in part.items()}
            engine = ElementwiseKernel(dict(enumerate(part.values(), 2)))
            # Reversed arrays take the engine's plainest loop, which is quickest to build.
            step = 1 if is_vector else -1
            engine(*(each[::step]._view for each in (*inputs, *outputs.values())))
            results |= {name: output.get() for name, output in outputs.items()}
    return results


def operands(dtype, count):
    """Every pair of special values, and pairs of ordinary ones."""
    special = special_values(dtype)
    if dtype.kind in "iu":
        special = np.append(special, np.array([7, 8, 31, 32, 63, 64], dtype))
    if dtype.kind == "c":
        a, b = np.tile(special, 2), np.append(special, np.roll(special, 37))
    else:
        a, b = np.array(list(itertools.product(special, repeat=2)), dtype).T
    return np.append(a, values(dtype, count, 1)), np.append(b, values(dtype, count, 2))


def is_subnormal(x):
    tiny = np.finfo(x.dtype).tiny
    return np.any([(part != 0) & (abs(part) < tiny) for part in (x.real, x.imag)], axis=0)


def flushes_subnormals():
    return cl.FloatConfig.DENORM not in cl.current_queue().device.single_fp_config


def differs(got, expected, ulps, *, any_zero=False, scale=None):
    """Where the values disagree, in NaN, in a zero's sign, or by more than ``ulps``."""
    if expected.dtype.kind == "c":
        pairs = ((got.real, expected.real), (got.imag, expected.imag))
        return np.any([differs(*p, ulps, any_zero=any_zero, scale=scale) for p in pairs], axis=0)
    if expected.dtype.kind != "f":
        return got != expected
    info = np.finfo(expected.dtype)
    size = abs(expected) if scale is None else np.where(np.isfinite(scale), scale, abs(expected))
    tolerance = ulps * (size * info.eps + info.smallest_subnormal)
    agrees = (got == expected) | (np.isfinite(expected) & (abs(got - expected) <= tolerance))
    if not any_zero:
        agrees &= (got != expected) | (np.signbit(got) == np.signbit(expected))
    if flushes_subnormals():
        agrees |= (abs(expected) < 4 * info.tiny) & (expected != 0) & (abs(got) < 4 * info.tiny)
    return ~(agrees | (np.isnan(got) & np.isnan(expected)))


def reference(name, a, b):
    """NumPy's result, worked out in extended precision where that only makes it more accurate."""
    ufunc = getattr(np, name)
    inputs = (a, b)[: ufunc.nin]
    expected = ufunc(*inputs)
    if expected.dtype.kind in "fc" and name in ULPS:
        wide = np.result_type(a, np.longdouble)
        exact = ufunc(*(each.astype(wide) for each in inputs))
        if name == "log1p" and a.dtype.kind == "c":
            # NumPy adds the 1 first.
            series = -sum((-a.astype(wide)) ** n / n for n in range(1, 8))
            exact = np.where(abs(a) < 1e-3, series, exact)
        return exact.astype(expected.dtype)
    return expected


def unspecified(name, a, b):
    """Where NumPy's result is an accident, or the standard's special case is another."""
    if a.dtype.kind in "biu":
        return {"reciprocal": a == 0, "pow": b < 0}.get(name, False)
    if a.dtype.kind != "c":
        return False
    is_extreme = ~(abs(a) < 1e30) | ((a != 0) & (abs(a) < 1e-30))
    if name in ("pow", "float_power"):
        return is_extreme | ~(abs(b) < 100)
    if name == "exp2":
        return ~(abs(a) < 100)
    if name in ("sign", "expm1", "log1p"):
        return is_extreme | (a == 0)
    # Whether NumPy fuses a product and a sum, and so overflows, depends on the processor.
    largest = np.finfo(a.dtype).max
    return name in ("multiply", "square") and (abs(a.real) == largest) | (abs(a.imag) == largest)


def mismatches(name, got, a, b):
    expected = reference(name, a, np.maximum(b, 0) if name == "pow" and b.dtype.kind == "i" else b)
    if got.dtype != expected.dtype:
        assert not cl.current_queue().device.has_fp64, name
        expected = reference(
            name, a.astype(got.dtype), b if name == "ldexp" else b.astype(got.dtype)
        ).astype(got.dtype)
    assert got.dtype == expected.dtype, name
    is_complex = a.dtype.kind == "c"
    ulps = (COMPLEX_ULPS if is_complex else ULPS).get(name, 0)
    config = cl.current_queue().device.single_fp_config
    if name in DIVIDING and cl.FloatConfig.CORRECTLY_ROUNDED_DIVIDE_SQRT not in config:
        ulps = max(ulps, 3)
    ulps = min(ulps, 1) if got.dtype == "float16" else ulps
    scale, any_zero = None, name in ANY_ZERO
    if name == "nextafter" and got.dtype == "float16":
        any_zero = True  # NumPy's versions differ
    if name.startswith("logaddexp"):
        scale = abs(expected) + 1
    if is_complex:
        if name in ("multiply", "square", "divide", "expm1", "log1p"):
            scale = abs(expected)
        if name in ("pow", "float_power", "exp2"):
            scale = abs(expected) * (1 + abs(a) + abs(b))
        any_zero = any_zero or name in ("pow", "float_power", "expm1", "log1p")
    wrong = differs(got, expected, ulps, any_zero=any_zero, scale=scale)
    if expected.dtype.kind == "c":
        # Annex G leaves signs open beside a NaN or an infinite argument.
        is_open = ~np.isfinite(a) & (np.isnan(expected) | (name in ("exp", "tan", "tanh")))
        loose = differs(abs(got.real), abs(expected.real), ulps)
        loose |= differs(abs(got.imag), abs(expected.imag), ulps)
        wrong = np.where(is_open, loose, wrong)
    wrong &= ~np.asarray(unspecified(name, a, b))
    return [f"{name}({a[i]}, {b[i]}) = {got[i]}, not {expected[i]}" for i in np.flatnonzero(wrong)]


@pytest.mark.parametrize("dtype", dtype_cases(["int32", "float32"], [*DTYPES, "e"]))
def test_every_function_agrees_with_numpy(dtype, small):
    require(dtype)
    a, b = operands(np.dtype(dtype), 20 if small else 3000)
    wrong = []
    names = NAMES
    if a.dtype.char not in "fd":
        # Integers and halves would only run the floats' code. Complex numbers are tested below.
        names = [name for name in NAMES if name == "pow" or name not in ULPS]
    for name, got in evaluate(names, a, b).items():
        if got is None:
            with pytest.raises(TypeError):
                reference(name, a, b)
        else:
            wrong += mismatches(name, got, a, b)[:4]
    assert not wrong, "\n".join(wrong)


INVERTING = """
import pyocl.array as xp
a, b = xp.asarray(np.int32([6, 9])), xp.asarray(np.int32([7, 2]))
print(xp.fuse(lambda a, b: xp.minimum(a, b) * ~a)(a, b).get())
"""
OTHERS_FIRST = """
from pyocl import raw
devices = [raw.ffi.cast("cl_device_id", cl.platforms()[0].devices()[0].int_ptr)]
assert raw.lib.clCreateContext(raw.ffi.NULL, 1, devices, *[raw.ffi.NULL] * 3)
"""
ON_AVX512 = "from pyocl._core.devices import quirks; quirks._compiles_for_avx512 = lambda: True\n"


def test_a_minimum_beside_an_inversion_is_compiled_right(run_python, tmp_path):
    settings = {"CL_CONFIG_LLVM_OPTIONS": None, "PYOCL_CACHE_DIR": str(tmp_path / "cache")}
    assert run_python(INVERTING, **settings) == "[-42 -20]\n"


def test_a_compiler_that_could_not_be_mended_is_refused_and_the_advice_works(run_python):
    if cl.current_queue().device != cl.devices()[0] or "Intel" not in cl.platforms()[0].name:
        pytest.skip("needs Intel's runtime")
    attempt = f"try: exec({INVERTING!r})\nexcept cl.UnsupportedError as error: print(error)"
    script = ON_AVX512 + OTHERS_FIRST + attempt
    advice = run_python(script, CL_CONFIG_LLVM_OPTIONS=None)
    assert "call pyocl.devices() before" in advice
    assert run_python("cl.devices()\n" + script, CL_CONFIG_LLVM_OPTIONS=None) == "[-42 -20]\n"
    variable, value = advice.split()[-1].split("=")
    assert run_python(script, **{variable: value}) == "[-42 -20]\n"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_angle_is_not_disturbed_by_its_neighbours(dtype, small):
    require(dtype)
    rng = np.random.default_rng(3)
    x = np.exp2(rng.uniform(-60, 70, 64 if small else 20000)).astype(dtype)
    x[::37] = np.inf
    assert not mismatches("sin", evaluate(["sin"], x, x)["sin"], x, x)


def test_complex_functions_build_on_every_driver(small):
    a, b = operands(np.dtype("complex64"), 20 if small else 3000)
    for name, got in evaluate(["abs", "divide", "log", "sqrt"], a, b).items():
        assert not mismatches(name, got, a, b)


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize(
    "names", [ANGULAR[:4], ANGULAR[4:8], ANGULAR[8:], [*EXPONENTIAL[:-2], "sqrt"]], ids=min
)
def test_complex_functions_are_accurate_in_each_part_at_every_scale(dtype, names):
    require(dtype)
    rng, info = np.random.default_rng(5), np.finfo(dtype)
    exponents = rng.uniform(info.minexp, info.maxexp - 0.01, (2, 4000))
    parts = np.exp2(exponents) * rng.choice([-1, 1], exponents.shape)
    near_one = np.exp(1j * rng.uniform(-3, 3, 500)) * (1 + rng.normal(0, 1e-4, 500))
    near_overflow = np.log(float(info.max)) + rng.uniform(-1, 2, 200) + 1j * rng.normal(0, 2, 200)
    z = np.concatenate([parts[0] + 1j * parts[1], near_one, near_overflow, 1j * near_overflow])
    z = np.append(z.astype(dtype), operands(np.dtype(dtype), 1000)[0])
    results = evaluate(names, z, z)
    wrong = [line for name in names for line in mismatches(name, results[name], z, z)[:4]]
    assert not wrong, "\n".join(wrong)


def of_every_size(dtype):
    limits, rng = np.finfo(dtype), np.random.default_rng(0)
    spread = np.ldexp(rng.uniform(1, 2, 30), rng.integers(limits.minexp, limits.maxexp - 1, 30))
    return np.array([*spread, -2.5, 3, 4, 0, -0.0, np.inf, -np.inf, np.nan], dtype)


def assert_within_ulps(got, exact, dtype):
    expected, limits = exact.astype(dtype), np.finfo(dtype)
    np.testing.assert_allclose(got, expected, rtol=4 * limits.eps, atol=limits.smallest_normal)
    is_number = ~np.isnan(expected)
    assert (np.signbit(got) == np.signbit(expected))[is_number].all()


def test_powers_that_have_their_own_code_keep_pows_special_values(real):
    host, exponents = of_every_size(real), (3, 4, -2, -3, 1.5, -0.5, -1.5)
    powers = xp.fuse(lambda x: [x**each for each in exponents])(xp.asarray(host))
    with np.errstate(all="ignore"):
        for got, exponent in zip(powers, exponents, strict=True):
            assert_within_ulps(got.get(), np.power(host.astype("longdouble"), exponent), real)


def test_whole_powers_of_complex_numbers_are_the_general_ones(real):
    host = np.array([0, 1j, -1, 1.1 - 0.3j, np.inf, complex(1, np.nan)], np.result_type(real, 1j))
    z = xp.asarray(host)
    for exponent in (0, 1, 3, 4.0, 7 + 0j, -2, 99, -99, 100):
        got = (z**exponent).get()
        np.testing.assert_array_equal(got, (z ** xp.asarray(np.full_like(host, exponent))).get())
        np.testing.assert_allclose(got[:4], host[:4] ** exponent, rtol=500 * np.finfo(real).eps)


def test_a_modulus_neither_overflows_nor_underflows(real):
    parts = of_every_size(real)
    host = np.empty((parts.size,) * 2, np.result_type(real, 1j))
    host.real, host.imag = parts, parts[:, None]
    with np.errstate(all="ignore"):
        assert_within_ulps(abs(xp.asarray(host)).get(), np.hypot(host.real, host.imag), real)


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_short_integers_divide_exactly(dtype):
    """They are divided as floats, where a multiple of the divisor could round down."""
    ends = np.iinfo(dtype).min, np.iinfo(dtype).max
    host = np.unique(np.r_[-40:41, ends, np.linspace(*ends, 52).astype(int)].astype(dtype))
    x = xp.asarray(host)
    np.testing.assert_array_equal((x // x[:, None]).get(), host // host[:, None], strict=True)

import base64
import copy
import hashlib
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from agreement import INTEGERS, dtype_cases
from scipy import stats

import pyocl as cl
import pyocl.array as xp
from pyocl._engines.random import philox
from pyocl.array.random import default_rng

# The known answers of Random123, by Philox's authors: counter, key and result.
PUBLISHED = [
    (
        "00000000 00000000 00000000 00000000",
        "00000000 00000000",
        "6627e8d5 e169c58d bc57ac4c 9b00dbd8",
    ),
    (
        "ffffffff ffffffff ffffffff ffffffff",
        "ffffffff ffffffff",
        "408f276d 41c83b0e a20bc7c6 6d5451fd",
    ),
    (
        "243f6a88 85a308d3 13198a2e 03707344",
        "a4093822 299f31d0",
        "d16cfe09 94fdcceb 5001e420 24126ea1",
    ),
]
# A seed's values are part of the interface: these hold on every device and in every release.
DIGESTS = {
    "float32": "f502fd38200b6633",
    "float64": "5dcc2c6b1e9912f1",
    "int64": "593fffdb52c9972b",
}


def words(text):
    return np.array([int(word, 16) for word in text.split()], "uint32")


def digest(*arrays):
    return hashlib.sha256(b"".join(each.get().tobytes() for each in arrays)).hexdigest()[:16]


@pytest.fixture
def count(small):
    return 2_000 if small else 200_000


def test_philox_gives_its_published_answers():
    probe = """#include <pyocl/random.h>
        kernel void probe(global const ulong *in, global pyocl_random_bits *out) {
        *out = pyocl_philox(in[0], in[1], in[2]); }"""
    kernel = cl.Program(probe).probe
    for counter, key, expected in PUBLISHED:
        out = xp.zeros(4, "uint32")
        kernel(cl.asarray(words(f"{key} {counter}").view("uint64")), out.buffer, global_size=1)
        assert out.get().tolist() == words(expected).tolist()


def test_reals_have_the_same_bits_on_every_device(real):
    rng = default_rng(2026)
    drawn = rng.random(1001, real), rng.uniform(-3, 0.7, 77, real), rng.normal(1, 0.3, 1003, real)
    assert digest(*drawn) == DIGESTS[real.name]


def test_integers_have_the_same_bits_on_every_device():
    rng = default_rng(2026)
    drawn = rng.integers(-5, 1000, 501), rng.integers(-(2**63), 2**62, 501)
    assert digest(*drawn) == DIGESTS["int64"]


def test_the_group_size_makes_no_difference(monkeypatch):
    expected = default_rng(1).standard_normal(999, "float32").get()
    for spec in philox.PHILOX.values():
        monkeypatch.setattr(spec, "on", partial(spec.on, group_size=8))
    np.testing.assert_array_equal(default_rng(1).standard_normal(999, "float32").get(), expected)


def test_normal_values_are_box_muller_of_the_raw_bits(real, count):
    bits, digits = 8 * real.itemsize, np.finfo(real).nmant + 1
    raw = default_rng(3).integers(2**64, size=count, dtype="uint64").get().view(f"uint{bits}")
    for_radius, for_angle = raw[::2], raw[1::2]
    used = 32 if bits == 32 else digits
    unit = ((for_radius >> (bits - used)).astype(float) + 1).astype(real).astype(float) / 2**used
    turns = (for_angle >> (bits - digits)) / 2**digits - 0.5
    quadrant = np.array([1, 1j, -1, -1j])[for_angle & 3]
    expected = np.sqrt(-2 * np.log(unit)) * np.exp(0.5j * np.pi * turns) * quadrant
    got = default_rng(3).standard_normal(raw.size, real).get()
    np.testing.assert_allclose(got, expected.view(float), rtol=12 * np.finfo(real).eps)


def test_the_distributions_are_right(real, count):
    rng = default_rng(4)
    uniform, normal = rng.uniform(2, 5, count, real).get(), rng.normal(-1, 2, count, real).get()
    assert 2 <= uniform.min() < uniform.max() < 5
    assert stats.kstest(uniform, stats.uniform(2, 3).cdf).pvalue > 1e-3
    assert stats.kstest(normal, stats.norm(-1, 2).cdf).pvalue > 1e-3
    assert abs(np.corrcoef(normal[::2], normal[1::2])[0, 1]) < 5 / count**0.5


def test_rounding_never_reaches_the_upper_bound():
    assert set(default_rng(0).uniform(2**24 - 2, 2**24, 200, "float32").get()) == {
        2**24 - 2,
        2**24 - 1,
    }


def test_a_span_near_the_word_size_has_no_bias(count):
    # Without rejection, every multiple of 3 would come twice as often as its neighbours.
    drawn = default_rng(5).integers(3 * 2**62, size=count, dtype="uint64").get()
    assert stats.chisquare(np.bincount((drawn % 3).astype(int))).pvalue > 1e-3


@pytest.mark.parametrize("dtype", dtype_cases({"int8"}, ["bool", *INTEGERS]))
def test_integers_reach_both_ends_of_their_dtype(dtype):
    least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for low in (least, most - 1):
        drawn = default_rng(6).integers(low, low + 1, (7, 9), dtype, endpoint=True)
        assert (drawn.dtype, drawn.shape) == (dtype, (7, 9))
        assert set(drawn.get().ravel().tolist()) == {low, low + 1}


def test_shapes_and_default_dtypes(device):
    rng = default_rng()
    assert rng.random().dtype == ("float64" if device.has_fp64 else "float32")
    assert (rng.random().shape, rng.normal(size=(2, 0)).shape, rng.integers(5).shape) == (
        (),
        (2, 0),
        (),
    )


@pytest.mark.thorough
def test_parameters_may_be_arrays():
    rng, means = default_rng(7), np.array([[0.0], [100.0]])
    np.testing.assert_allclose(
        rng.normal(means, [1, 2], (500, 2, 2)).get().std(0), [[1, 2]] * 2, 0.2
    )
    drawn = rng.uniform(cl.asarray(means), [101, 200]).get()
    assert drawn.shape == (2, 2) and (means <= drawn).all() and (drawn < [101, 200]).all()
    with pytest.raises(ValueError, match="negative"):
        rng.normal(0, [1, -1])
    with pytest.raises(ValueError, match="below"):
        rng.uniform([0, 2], 1)


@pytest.mark.thorough
def test_permutations_keep_every_element():
    rng, rows = default_rng(8), np.arange(200).reshape(100, 2)
    order = rng.permutation(100).get()
    assert sorted(order) == list(range(100)) != list(order)
    shuffled = cl.asarray(rows)
    rng.shuffle(shuffled)
    assert sorted(shuffled.get().tolist()) == rows.tolist() != shuffled.get().tolist()


@pytest.mark.thorough
@pytest.mark.parametrize("items", [["heads", "tails", "edge"], (len, None, {})])
def test_what_no_device_holds_is_chosen_as_its_indices_are(items):
    for draw in (
        lambda rng, a: rng.choice(a, 7, p=[0.5, 0.5, 0]),
        lambda rng, a: rng.choice(a, 3, replace=False),
        lambda rng, a: rng.permutation(a),
    ):
        indices = draw(default_rng(8), 3).tolist()
        assert draw(default_rng(8), items).tolist() == [items[at] for at in indices]
    assert default_rng(8).choice(items) == items[default_rng(8).choice(3)]


def test_calls_threads_and_children_never_repeat_each_other():
    rng = default_rng(9)
    generators = [rng] * 6 + rng.spawn(2)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda each: each.integers(2**63, size=11), generators))
    assert np.unique([part.get() for part in parts]).size == 88


def test_a_pickled_generator_carries_on():
    rng = default_rng(10)
    rng.integers(9, size=5)
    twin = pickle.loads(pickle.dumps(rng))
    assert digest(twin.integers(2**60, size=5)) == digest(rng.integers(2**60, size=5))


def test_arrays_are_made_on_the_generators_queue(context):
    other = cl.Queue(context)
    assert default_rng(queue=other).integers(3, size=2).queue == other


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_carries_on_on_the_same_queue(context, duplicate):
    rng = default_rng(10, queue=cl.Queue(context))
    rng.integers(9, size=5)
    first, second = (each.integers(2**60, size=5) for each in (duplicate(rng), rng))
    assert first.queue == second.queue
    assert digest(first) == digest(second)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda rng: default_rng(-1), ValueError, "from 0 up"),
        (lambda rng: default_rng(1.5), TypeError, "a seed is"),
        (lambda rng: rng.random(3, "int32"), TypeError, "float32 or float64"),
        (lambda rng: rng.random(-1), ValueError, "negative"),
        (lambda rng: rng.uniform(1, 0), ValueError, "upwards"),
        (lambda rng: rng.uniform(0, np.inf), ValueError, "finite"),
        (lambda rng: rng.normal(0, -1), ValueError, "negative"),
        (lambda rng: rng.normal([0, 1], 1, size=1), ValueError, "do not fit"),
        (lambda rng: rng.normal([0, 1], 1, size=3), ValueError, "do not fit"),
        (lambda rng: rng.normal(np.array([1j])), TypeError, "real parameters"),
        (lambda rng: rng.normal(None), TypeError, "real parameters"),
        (lambda rng: rng.shuffle((1, 2)), TypeError, "permutation"),
        (lambda rng: default_rng(rng, queue=cl.Queue()), ValueError, "cannot move"),
        (lambda rng: rng.integers(3, 3), ValueError, "empty"),
        (lambda rng: rng.integers(300, dtype="uint8"), ValueError, "0 to 255"),
        (lambda rng: rng.integers(2.5), TypeError, "integer bounds"),
        (lambda rng: rng.integers(2, dtype="float32"), TypeError, "uniform"),
    ],
)
def test_a_mistake_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call(default_rng(0))


def test_a_generator_pickled_in_format_1_carries_on():
    stored = base64.b64decode(
        "gASVSAEAAAAAAACMEnB5b2NsLmFycmF5LnJhbmRvbZSMCUdlbmVyYXRvcpSTlCmBlH2UKIwGZm9ybWF0lEsBjAVz"
        "ZWVkc5SMGm51bXB5LnJhbmRvbS5iaXRfZ2VuZXJhdG9ylIwbX19weXhfdW5waWNrbGVfU2VlZFNlcXVlbmNllJOU"
        "aAeMDFNlZWRTZXF1ZW5jZZSTlEoiouoDToeUUpQoSwpLAIwWbnVtcHkuX2NvcmUubXVsdGlhcnJheZSMDF9yZWNv"
        "bnN0cnVjdJSTlIwFbnVtcHmUjAduZGFycmF5lJOUSwCFlEMBYpSHlFKUKEsBSwSFlGgRjAVkdHlwZZSTlIwCdTSU"
        "iYiHlFKUKEsDjAE8lE5OTkr/////Sv////9LAHSUYolDEMNkObyMkdJ5+Dq+EOLYI6uUdJRiSwQpdJRijAdjb3Vu"
        "dGVylEsDdWIu"
    )
    rng = default_rng(10)
    rng.integers(9, size=5)
    assert digest(pickle.loads(stored).integers(99, size=5)) == digest(rng.integers(99, size=5))
    with pytest.raises(ValueError, match="later pyocl"):
        pickle.loads(stored.replace(b"format\x94K\x01", b"format\x94K\x02"))

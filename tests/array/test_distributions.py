"""Every distribution against SciPy's, and its corner cases and refusals against NumPy's."""

import math
import pickle
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import pyocl.array as xp
from pyocl.array.random import default_rng

thorough = pytest.mark.thorough
LEVEL = 1e-4


# These have kernels of their own, so every driver runs them, in float32 if it has no doubles.
SAMPLED = [
    *(("standard_gamma", [a], stats.gamma(a)) for a in (0.2, 1, 2.5, 1e4, 1e7)),
    *(("poisson", [lam], stats.poisson(lam)) for lam in (0.01, 3, 9.9, 10, 47.3, 1e5)),
    *(("poisson", [lam], stats.norm(lam, lam**0.5)) for lam in (2.0**40, 2.0**62)),
    *(
        ("binomial", given, stats.binom(*given))
        for given in [(1, 0.3), (19, 0.5), (21, 0.5), (70, 0.9), (1000, 0.37), (10**7, 0.75)]
    ),
    ("binomial", [10**18, 3e-18], stats.poisson(3)),
    ("binomial", [10**18, 3e-17], stats.poisson(30)),
    ("binomial", [10**18 + 10**10, 0.25], stats.norm((1e18 + 1e10) / 4, (3e18 / 16) ** 0.5)),
    *(
        ("hypergeometric", [good, bad, drawn], stats.hypergeom(good + bad, good, drawn))
        for good, bad, drawn in [(7, 5, 9), (32, 32, 32), (33, 40, 35), (900, 300, 800)]
    ),
    ("hypergeometric", [50, 10**8, 10**6], stats.binom(50, 1 / 100.00005)),
    ("hypergeometric", [2**29, 2**29, 2**29], stats.norm(2**28, 2**13)),
    *(("zipf", [a], stats.zipf(a)) for a in (1.5, 2, 6)),
    *(("vonmises", [0, kappa], stats.vonmises(kappa)) for kappa in (1e-9, 0.5, 30)),
    ("vonmises", [0, 1e20], stats.norm(0, 1e-10)),
]
DERIVED = [
    *(("beta", given, stats.beta(*given)) for given in [(2, 5), (0.3, 0.6), (0.15, 40)]),
    ("chisquare", [3.5], stats.chi2(3.5)),
    ("exponential", [2.5], stats.expon(0, 2.5)),
    ("f", [4, 9], stats.f(4, 9)),
    ("gamma", [0.7, 3], stats.gamma(0.7, 0, 3)),
    *(("geometric", [p], stats.geom(p)) for p in (0.9, 0.2, 1e-12)),
    ("gumbel", [1, 2], stats.gumbel_r(1, 2)),
    ("laplace", [1, 2], stats.laplace(1, 2)),
    ("logistic", [1, 2], stats.logistic(1, 2)),
    ("lognormal", [1, 0.5], stats.lognorm(0.5, 0, math.e)),
    *(("logseries", [p], stats.logser(p)) for p in (0.05, 0.6, 0.99)),
    *(("negative_binomial", given, stats.nbinom(*given)) for given in [(0.5, 0.1), (40, 0.6)]),
    *(("noncentral_chisquare", given, stats.ncx2(*given)) for given in [(0.4, 3), (5, 20)]),
    ("noncentral_f", [3, 8, 2], stats.ncf(3, 8, 2)),
    ("pareto", [1.5], stats.lomax(1.5)),
    ("power", [0.6], stats.powerlaw(0.6)),
    ("rayleigh", [2], stats.rayleigh(0, 2)),
    ("standard_cauchy", [], stats.cauchy()),
    ("standard_exponential", [], stats.expon()),
    ("standard_t", [2.5], stats.t(2.5)),
    ("triangular", [-1, 0, 3], stats.triang(0.25, -1, 4)),
    *(("wald", [m, s], stats.invgauss(m / s, 0, s)) for m, s in [(3, 2), (1e6, 1e-3)]),
    ("weibull", [1.7], stats.weibull_min(1.7)),
]


def p_value(drawn, reference):
    """Kolmogorov and Smirnov's, or the chi-square test's in bins of about equal weight."""
    if not hasattr(reference, "pmf"):
        return stats.kstest(drawn.astype(float), reference.cdf).pvalue
    least, most = reference.support()
    assert least <= drawn.min() and drawn.max() <= most
    shares = np.r_[0.002, np.linspace(0.02, 0.98, 25), 0.998]
    edges = np.unique(np.quantile(drawn, shares, method="lower"))
    edges = edges[edges < most]
    expected = np.diff([0, *map(reference.cdf, edges), 1]) * drawn.size
    found = np.bincount(np.searchsorted(edges, drawn), minlength=expected.size)
    return stats.chisquare(found, expected).pvalue


def cases(rows, *marks):
    return [pytest.param(*row, id=f"{row[0]}{list(row[1])}", marks=marks) for row in rows]


@pytest.mark.parametrize(("name", "given", "reference"), cases(SAMPLED) + cases(DERIVED, thorough))
def test_values_follow_their_distribution(name, given, reference, small):
    drawn = getattr(default_rng(1), name)(*given, size=150 if small else 50_000).get()
    assert drawn.dtype.kind == getattr(np.random.default_rng(), name)(*given, size=1).dtype.kind
    assert p_value(drawn, reference) > LEVEL


def test_huge_counts_reach_every_integer(small):
    drawn = default_rng(2).poisson(1e18, 150 if small else 50_000).get()
    assert stats.chisquare(np.bincount(drawn % 16)).pvalue > LEVEL


def test_each_element_has_its_own_parameters_and_counter():
    means = np.array([0, 3, 1000, 5, 40])
    drawn = default_rng(3).poisson(means, (4, 5)).get()
    for column, mean in enumerate(means):
        assert (default_rng(3).poisson(mean, 20).get()[column::5] == drawn[:, column]).all()


@thorough
@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("binomial", ([[5], [900]], [0.25, 0.5, 0.75])),
        ("hypergeometric", ([5, 90], 70, [[8], [60]])),
        ("integers", ([-5, 2], [[3], [2**63 - 1]])),
        ("gamma", ([0.5, 3], [[1], [2]])),
        ("multinomial", ([[9], [70]], [[0.25, 0.5, 0.25], [0.5, 0, 0.5]])),
    ],
)
def test_parameters_may_be_on_the_host_or_the_device(name, given):
    expected = getattr(default_rng(4), name)(*given).get()
    assert expected.shape == getattr(np.random.default_rng(), name)(*given).shape
    for mixed in ([*map(xp.asarray, given)], [*given[:-1], xp.asarray(given[-1])]):
        np.testing.assert_allclose(getattr(default_rng(4), name)(*mixed).get(), expected)


CERTAIN = """
    binomial(0,.5) binomial(7,0) binomial(7,1) poisson(0) geometric(1) geometric(1e-300) zipf(2000)
    logseries(0) negative_binomial(3,1) hypergeometric(0,0,0) hypergeometric(5,0,3) weibull(0)
    hypergeometric(5,7,12) gamma(0) gamma(nan) exponential(0) laplace(2,0) vonmises(0,nan)
    beta(nan,1) beta(1e-300,1) noncentral_chisquare(.5,nan) multinomial(5,[1])
    multinomial(5,[0,1,0]) multinomial(5,[0,0]) multivariate_hypergeometric([2,0,3],5) choice(1)
    multivariate_hypergeometric([],0) integers([3,4],[4,5]) choice(3,p=[0,1,0]) poisson([])
    integers([255],256,dtype="uint8") integers([4],[4],endpoint=True) choice([],0) choice(0,(0,2))
    choice([[1],[2]],(2,3),axis=1) choice([7],1,False) permuted([[1],[2]],axis=1) integers(0,0,0)
    multivariate_normal([1,2],[[0,0],[0,0]],3) dirichlet([],2) bytes(0)
"""
REFUSED = """
    beta(0,1) binomial(-1,.5) binomial(3,nan) binomial(3,[.5,2]) chisquare(0) exponential(-1) f(1,0)
    gamma(-1) geometric(0) gumbel(0,-1) hypergeometric(2,2,5) hypergeometric(10**9,1,1) zipf(1)
    logseries(1) negative_binomial(1,1e-300) noncentral_f(1,1,-1) pareto(0) poisson(1e19) power(0)
    poisson(nan) poisson([1,2],3) standard_t(0) triangular(1,1,1) triangular(0,2,1) vonmises(0,-1)
    wald(0,1) weibull(-1) dirichlet([-1,1]) dirichlet([[1]]) multinomial(3,[.7,.7,0]) choice(0)
    multinomial(3,[]) multivariate_hypergeometric([1,2],4) multivariate_normal([0],[1]) choice(2.5)
    multivariate_normal([0],[[-1]],check_valid="raise") choice(3,4,False) choice(2,p=[.5,.6])
    choice(2,p=[1]) choice(2,p=[-1,2]) choice(2,2,False,[0,1]) poisson(1j)
    integers([0,5],[3,4]) integers([0],300,dtype="uint8") shuffle((1,2))
"""


@thorough
@pytest.mark.parametrize("call", CERTAIN.split())
def test_certain_outcomes_are_numpys(call, device):
    got, expected = (
        eval(f"rng.{call}", {"rng": rng, "nan": math.nan})
        for rng in (default_rng(0), np.random.default_rng(0))
    )
    if np.asarray(expected).dtype.kind == "f" and not device.has_fp64:
        expected = np.float32(expected)
    np.testing.assert_array_equal(got.get() if hasattr(got, "get") else got, expected, strict=True)


@pytest.mark.parametrize("call", REFUSED.split())
def test_refusals_are_numpys(call):
    with pytest.raises((ValueError, TypeError)) as theirs:
        eval(f"rng.{call}", {"rng": np.random.default_rng(0), "nan": math.nan})
    with pytest.raises(theirs.type):
        eval(f"rng.{call}", {"rng": default_rng(0), "nan": math.nan})


@thorough
def test_vectors_have_the_right_margins_and_sums():
    rng, count = default_rng(5), 20_000
    chances, colors = np.array([0.1, 0.3, 0.05, 0.35, 0.2]), np.array([40, 3, 90, 67, 100])
    for drawn, total, margins in [
        (rng.multinomial(60, chances, count), 60, [stats.binom(60, p) for p in chances]),
        (
            rng.multivariate_hypergeometric(colors, 120, count),
            120,
            [stats.hypergeom(300, each, 120) for each in colors],
        ),
        (rng.dirichlet(colors, count), 1, [stats.beta(a, 300 - a) for a in colors]),
        (rng.dirichlet(3 * chances, count), 1, [stats.beta(a, 3 - a) for a in 3 * chances]),
    ]:
        np.testing.assert_allclose(drawn.get().sum(1), total, 1e-6)
        assert min(map(p_value, drawn.get().T, margins)) > LEVEL


@thorough
def test_tiny_shapes_give_a_corner_of_the_simplex():
    rng = default_rng(6)
    for drawn in (rng.beta(1e-310, 3e-310, 9000), rng.dirichlet([1e-310, 3e-310], 9000)[:, 0]):
        assert p_value(drawn.get().astype(int), stats.bernoulli(0.25)) > LEVEL


@thorough
@pytest.mark.parametrize("method", ["svd", "cholesky"])
def test_normal_vectors_have_their_covariance(method):
    mean, cov = [1, -2, 0], [[2, 1, -0.5], [1, 3, 0], [-0.5, 0, 1]]
    drawn = default_rng(7).multivariate_normal(mean, cov, 9000, method=method).get() - mean
    assert p_value((drawn @ np.linalg.inv(cov) * drawn).sum(1), stats.chi2(3)) > LEVEL


@thorough
def test_choices_follow_their_weights():
    rng, reference = default_rng(8), stats.binom(9, 0.3)
    assert p_value(rng.choice(10, 9000, p=reference.pmf(range(10))).get(), reference) > LEVEL
    assert p_value(rng.integers([[2]] * 9000, 9).get().ravel(), stats.randint(2, 9)) > LEVEL
    for count in (900, 5000):
        drawn = rng.choice(10_000, count, replace=False).get()
        assert len(set(drawn)) == count and p_value(drawn[:900], stats.randint(0, 10_000)) > LEVEL
    # The heavy item takes most draws, and then the second half is thrice as likely as the first.
    p = np.r_[0.9, np.repeat([0.025, 0.075], 50_000) / 50_000]
    drawn = rng.choice(p.size, 2000, replace=False, p=p).get()
    assert len(set(drawn)) == 2000 and 0 in drawn[:6]
    assert p_value((drawn > 50_000).astype(int), stats.bernoulli(0.75)) > LEVEL


def test_the_host_and_the_device_drop_the_same_repeats(monkeypatch):
    def choices():
        return [default_rng(8).choice(items, 60, replace=False).tolist() for items in (500, 10**9)]

    on_host = choices()
    monkeypatch.setattr("pyocl.array.random._sequences.MOST_ON_HOST", 0)
    assert choices() == on_host and all(len(set(each)) == 60 for each in on_host)


@thorough
def test_every_order_is_equally_likely():
    lines = xp.asarray(np.tile([0, 1, 2], (3000, 1)))
    assert default_rng(9).permuted(lines, axis=1, out=lines) is lines
    orders = Counter(map(tuple, lines.tolist()))
    assert len(orders) == 6 and stats.chisquare([*orders.values()]).pvalue > LEVEL
    names = list("abcdefghij")
    default_rng(9).shuffle(names)
    assert sorted(names) == list("abcdefghij") != names


def test_every_name_of_numpys_is_there():
    assert set(xp.random.__all__) >= set(np.random.__all__)
    for name in ("Generator", "RandomState"):
        theirs = {each for each in dir(getattr(np.random, name)) if each[0] != "_"}
        assert theirs <= set(dir(getattr(xp.random, name)))


def test_the_global_generator_can_be_seeded_saved_and_restored():
    xp.random.seed(11)
    assert xp.random.rand(2, 3).tolist() == default_rng(11).random((2, 3)).tolist()
    state = pickle.dumps(xp.random.get_state())
    expected = xp.random.randint(1e9, size=4).tolist()
    xp.random.seed()
    assert xp.random.randint(1e9, size=4).tolist() != expected
    xp.random.set_state(pickle.loads(state))
    assert xp.random.randint(1e9, size=4).tolist() == expected
    assert 1 <= float(xp.random.uniform(2, 1)) <= 2
    with pytest.raises(ValueError, match="start from a seed"):
        xp.random.set_state(np.random.RandomState(0).get_state())


def test_a_bit_generator_of_numpys_is_a_seed():
    first, same, jumped = (
        xp.random.Generator(bits).bytes(13)
        for bits in (xp.random.PCG64(1), xp.random.PCG64(1), xp.random.PCG64(1).jumped())
    )
    assert first == same != jumped and len(first) == 13


def test_a_fork_shares_the_global_stream_only_after_a_seed(run_python):
    run_python("""
        import os, sys
        import pyocl.array as xp
        assert "pyocl.array.random" not in sys.modules

        def child_has_the_same_state():
            state = xp.random.get_state()
            if not os.fork():
                os._exit(xp.random.get_state() == state)
            return os.waitstatus_to_exitcode(os.wait()[1]) == 1

        assert not child_has_the_same_state()
        xp.random.seed(1)
        assert child_has_the_same_state()
    """)

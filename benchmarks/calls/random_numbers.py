"""Random numbers."""

from typing import Any

CALLS: list[Any] = [
    lambda m, v: m.random.exponential(2, v.size),
    lambda m, v: m.random.gamma(3, 1, v.size),
    lambda m, v: m.random.gamma(0.3, 1, v.size),
    lambda m, w: m.random.gamma(w),
    lambda m, v: m.random.beta(2, 3, v.size),
    lambda m, v: m.random.beta(0.5, 0.5, v.size),
    lambda m, v: m.random.standard_t(5, v.size),
    lambda m, v: m.random.lognormal(0, 1, v.size),
    lambda m, v: m.random.weibull(2, v.size),
    lambda m, v: m.random.wald(1, 2, v.size),
    lambda m, v: m.random.vonmises(0, 2, v.size),
    lambda m, v: m.random.poisson(3, v.size),
    lambda m, v: m.random.poisson(100, v.size),
    lambda m, v: m.random.binomial(10, 0.3, v.size),
    lambda m, v: m.random.binomial(1000, 0.3, v.size),
    lambda m, v: m.random.hypergeometric(20, 30, 8, v.size),
    lambda m, v: m.random.hypergeometric(500, 700, 300, v.size),
    lambda m, v: m.random.geometric(0.4, v.size),
    lambda m, v: m.random.logseries(0.6, v.size),
    lambda m, v: m.random.zipf(2, v.size),
    lambda m, v: m.random.choice(v, v.size),
    lambda m, v, t: m.random.choice(1000, v.size, p=t / t.sum()),
    lambda m, v: m.random.choice(v.size, 1000, replace=False),
    lambda m, v: m.random.permutation(v),
    lambda m, v, t: m.random.dirichlet(t[-4:], v.size // 4),
    lambda m, v: m.random.multinomial(50, [0.25] * 4, v.size // 4),
]

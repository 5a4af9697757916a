"""Arrays, sparse matrices and preconditioners beside NumPy's and SciPy's, and steps on both.

Variables hold small whole numbers, so the steps that feed them are exact. Results are compared only
later, so that they are still pending while other steps write to their inputs or fail.
"""

import functools

import numpy as np
import scipy.sparse

import pyocl as cl
import pyocl.array as xp
from pyocl import solvers, sparse

SIDE = 24  # multigrid needs over 400 unknowns for a second level
SIZE = SIDE * SIDE
MOST_VARIABLES, MOST_RESULTS = 6, 12
_LINE = scipy.sparse.diags([-1.0, 2.5, -1.0], [-1, 0, 1], (SIDE, SIDE))
MATRIX = scipy.sparse.csr_array(scipy.sparse.kronsum(_LINE, _LINE, "csr"), dtype="float32")
DOMINANT = 400 * np.eye(SIDE, dtype="float32")


def square(a):
    return a.reshape(SIDE, SIDE)


def indices(a):
    return (a * 37).astype("int32") % SIZE


# Each takes a library, two variables and a number.
NEW_VARIABLES = [
    lambda xp, a, b, k: xp.clip(a - b + k, -9, 9),
    lambda xp, a, b, k: xp.where(a > b, a, k),
    lambda xp, a, b, k: a[::-1].copy(),
    lambda xp, a, b, k: a[indices(b)],
]
SUMS = [
    lambda xp, a, b, k: (a * b + k).sum(),
    lambda xp, a, b, k: a[b > k],
    lambda xp, a, b, k: xp.bincount(indices(a)),
    lambda xp, a, b, k: xp.cumsum(a),
    lambda xp, a, b, k: xp.sort(a),
]
DENSE = [
    lambda xp, a, b, k: square(a) @ square(b),
    lambda xp, a, b, k: xp.linalg.solve(square(a) + xp.asarray(DOMINANT), square(b)),
    lambda xp, a, b, k: xp.linalg.svd(square(a), compute_uv=False),
    lambda xp, a, b, k: xp.fft.rfft(a + k),
    lambda xp, a, b, k: xp.fft.irfft2(xp.fft.rfft2(square(a))),
]


def shift(xp, a, b, k):
    a[1:-1] = xp.clip(a[2:] - b[:-2], -9, 9)


def assign_part(xp, a, b, k):
    a[k : k + 100] = b[200:300]


def assign_masked(xp, a, b, k):
    a[b > k] = -k


def add_at(xp, a, b, k):
    xp.add.at(a, indices(b), 1)
    xp.clip(a, -9, 9, out=a)


def assert_close(found, expected):
    scale = 1 + np.abs(expected).max(initial=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * scale)


class Numerics:
    """One thread's variables. All threads share the queue, and read each other's ``results``."""

    def __init__(self, results):
        self.results, self.variables, self.checks = results, [], 0
        self.written = None
        """The variable that the running step changes."""
        self.scales, self.solvers, self.draws = {}, {}, {}

    def take(self, step, chance):
        self.written = None
        while len(self.variables) < 3:
            host = np.float32([chance.randint(-9, 9) for _ in range(SIZE)])
            self.variables.append((xp.asarray(host), host))
        step(self, chance)
        self.written = None

    def recover(self):
        """After a step has failed, only what it was changing may have other values."""
        self.variables = [each for each in self.variables if each is not self.written]
        if self.written:
            self.written[0].get()

    def operands(self, chance):
        """The second may be another thread's."""
        others = [each for each in self.results.copy() if each[2]]
        return chance.choice(self.variables), chance.choice(self.variables + others)

    def keep(self, found, expected, is_operand=False):
        self.results.append((found, expected, is_operand))
        del self.results[:-MOST_RESULTS]

    def compare(self, found, expected, *_):
        assert_close(found.get(), expected)
        self.checks += 1

    def check_all(self):
        for each in self.variables + self.results.copy():
            self.compare(*each)


def on_both(function, numerics, chance):
    (a, host_a), (b, host_b, *_) = numerics.operands(chance)
    k = chance.randint(0, 8)
    return function(xp, a, b, k), function(np, host_a, host_b, k)


def new_variable(function, numerics, chance):
    pair = on_both(function, numerics, chance)
    if chance.random() < 0.3:
        numerics.keep(*pair, is_operand=True)
    else:
        numerics.variables = [*numerics.variables[1 - MOST_VARIABLES :], pair]


def new_result(function, numerics, chance):
    numerics.keep(*on_both(function, numerics, chance))


def write(function, numerics, chance):
    numerics.written, (b, host_b, *_) = numerics.operands(chance)
    k = chance.randint(0, 8)
    function(xp, numerics.written[0], b, k)
    function(np, numerics.written[1], host_b.copy(), k)


def check(numerics, chance):
    numerics.compare(*chance.choice(numerics.variables + numerics.results.copy()))


def profiled(numerics, chance):
    """On a CPU, NumPy's routines then run on a driver's thread."""
    with cl.profile(show=False):
        new_result(chance.choice(DENSE), numerics, chance)


def draw(numerics, chance):
    """The numbers are not NumPy's, but a seed decides them."""
    seed = chance.randrange(4)
    generator = xp.random.default_rng(seed)
    found = generator.random(SIZE, dtype="float32") + generator.standard_normal(SIZE, "float32")
    if seed not in numerics.draws:
        first = found.get()
        assert abs(first.mean() - 0.5) < 0.2 and abs(first.var() - 13 / 12) < 0.3
        numerics.draws[seed] = first
    numerics.keep(found, numerics.draws[seed])


def sparse_algebra(numerics, chance):
    x, host = chance.choice(numerics.variables)
    A, scale = sparse.asmatrix(MATRIX, format="csr"), scipy.sparse.diags_array(host)
    if chance.random() < 0.5:
        numerics.keep((A @ A + 2 * A) @ x, (MATRIX @ MATRIX + 2 * MATRIX) @ host)
    else:
        numerics.keep((sparse.diags(x) @ A).T @ x, (scale @ MATRIX).T @ host)


def solve(kind, numerics, chance):
    """A refresh must also mend what an interrupted one has left."""
    if kind not in numerics.solvers or chance.random() < 0.1:
        numerics.scales.pop(kind, None)
        A = sparse.asmatrix(MATRIX)
        numerics.solvers[kind] = A, kind(A)
    A, M = numerics.solvers[kind]
    if kind not in numerics.scales or chance.random() < 0.5:
        numerics.scales.pop(kind, None)
        scale = 2 ** chance.randint(-3, 3)
        A.set_values(scale * MATRIX)
        M.refresh()
        numerics.scales[kind] = scale
    (b, host), matrix = chance.choice(numerics.variables), numerics.scales[kind] * MATRIX
    result = solvers.cg(A, b, rtol=1e-4, M=M)
    assert result.converged and result.iterations < 10, result
    assert np.linalg.norm(matrix @ result.x.get() - host) <= 2e-4 * np.linalg.norm(host)
    # A solve would converge with old values too, but these would be off by their scale.
    assert np.linalg.norm(matrix @ (M @ b).get() - host) <= 0.45 * np.linalg.norm(host)
    numerics.checks += 1


def steps(kind, *functions):
    return [functools.partial(kind, function) for function in functions]


FUSION = [*steps(new_variable, *NEW_VARIABLES[:2]), *steps(write, shift, assign_part), check]
ARRAYS = [
    *FUSION * 2,
    *steps(new_variable, *NEW_VARIABLES[2:]),
    *steps(write, assign_masked, add_at),
    *steps(new_result, *SUMS, *DENSE),
    *[profiled, draw, check, check],
]
STEPS = [*ARRAYS, sparse_algebra, *steps(solve, solvers.AMG, solvers.ILU)]

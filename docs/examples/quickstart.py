"""Run a kernel of your own on NumPy data, then solve a Poisson problem, and check both."""

import numpy as np

import pyocl as cl
from pyocl import solvers, sparse

device = cl.current_queue().device
real, rtol = ("float64", 1e-8) if device.has_fp64 else ("float32", 1e-4)
print(f"Device: {device.name}")

# 1. A kernel. Each call is checked against its signature, and 2.0 becomes a C float.
program = cl.Program("""
    kernel void axpy(float a, global const float *x, global float *y) {
        size_t i = get_global_id(0);
        y[i] += a * x[i];
    }""")
x = np.arange(1000, dtype="float32")
y = cl.asarray(np.ones_like(x))
program.axpy(2.0, cl.asarray(x), y, global_size=x.size)
np.testing.assert_array_equal(y.get(), 2 * x + 1)
print(f"Kernel: 2 * x + 1 = {y[:4].get()} ..., as in NumPy")

# 2. Poisson's equation on an n-by-n grid, zero on the boundary, as a five-point stencil in CSR
# form. asmatrix() also takes any SciPy sparse matrix.
n = 32
points = np.pad(np.arange(n * n).reshape(n, n), 1, constant_values=-1)
stencil = [
    points[1:-1, 1:-1],
    points[:-2, 1:-1],
    points[2:, 1:-1],
    points[1:-1, :-2],
    points[1:-1, 2:],
]
columns = np.stack(stencil, axis=-1).reshape(n * n, 5)
inside = columns >= 0
values = np.where(inside, [4, -1, -1, -1, -1], 0)
row_starts = np.append(0, inside.sum(axis=1).cumsum())
A = sparse.asmatrix((values[inside], columns[inside], row_starts), shape=(n * n, n * n), dtype=real)

exact = np.random.default_rng(0).random(n * n)
b = (values * exact[columns]).sum(axis=1)
result = solvers.cg(A, b, M="jacobi", rtol=rtol)
assert result.converged, result.reason
error = np.linalg.norm(result.x.get() - exact) / np.linalg.norm(exact)
assert error < 500 * rtol, error  # the condition number is about 440
print(
    f"Poisson: {n * n} unknowns in {result.iterations} iterations, "
    f"residual {result.residual:.1e}, error {error:.1e}"
)

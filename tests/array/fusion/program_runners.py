"""Runs a random program on NumPy and on a device, with fusion and without, and compares them.

A program is a function of ``xp`` and ``on``. The second does what the libraries spell differently.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

import numpy as np

import pyocl as cl
from pyocl import blas, solvers, sparse

# Halving is exact, so it does not matter whether the compiler contracts this.
SOURCE = """
kernel void mix(global float *x, global const float *y, float k) {
    size_t i = get_global_id(0);
    x[i] = (y[i] - 0.5f * x[i]) + k;
}"""


def data(seed, shape, dtype):
    """Floats have all their digits, so that a skipped rounding shows."""
    values = np.random.default_rng(seed).uniform(-4, 4, shape)
    if dtype == "bool":
        return values > 0
    with np.errstate(under="ignore"):
        return (abs(values) if dtype.startswith("u") else values).astype(dtype)


class Runner:
    def __init__(self):
        self.kept = []

    def run(self, program):
        """Return each result's label and value, and whether it must equal NumPy's exactly."""
        variables = program(self.xp, self)
        for name, value in variables.items():
            if name[0] in "vtf":
                self.keep(name, value)
        return [(label, np.array(value), is_exact) for label, value, is_exact in self.kept]

    def keep(self, label, x):
        """Hold ``x``, and read it only when the program has ended."""
        self.kept.append((label, x, True))

    def keep_rounded(self, label, x):
        self.kept.append((label, x, False))

    def read(self, label, x):
        self.keep(label, np.array(x))

    def data(self, seed, shape, dtype):
        return self.xp.asarray(data(seed, shape, dtype))

    def permutation(self, seed, n):
        return self.xp.asarray(np.random.default_rng(seed).permutation(n))


class Host(Runner):
    xp = np

    def share(self, seed, shape):
        self.shared = data(seed, shape, "float32")
        return self.shared

    def touch_shared(self, label, wait, k):
        self.read(label, self.shared)
        self.shared[::2] = k

    def wait(self, how):
        pass

    def kernel(self, x, y, k):
        x[...] = (y - np.float32(0.5) * x) + np.float32(k)

    kernel_on_other_queue = kernel

    def bind(self, x, y):
        return partial(self.kernel, x, y, 1)

    def record(self, x, y):
        return lambda: (self.kernel(x, y, 1), np.copyto(y, x), self.kernel(x, y, -1))

    def buffer_writer(self, x):
        return x.fill

    def through_other_queue(self, x):
        return x + x

    def in_thread(self, function):
        return function()

    def set(self, x, values):
        x[...] = np.array(values)

    def axpy(self, x, y):
        y += 0.5 * x

    def scale(self, x):
        x *= -0.5

    def solve(self, b):
        return b / 2


class Device(Runner):
    xp = cl.array

    def __init__(self, queue, other):
        super().__init__()
        self.queue, self.other = queue, other
        self.mix = cl.Program(SOURCE).mix

    def run(self, program):
        with cl.use(self.queue):
            return super().run(program)

    def share(self, seed, shape):
        self.host = data(seed, shape, "float32")
        try:
            self.shared, self.is_shared = cl.asarray(self.host, copy=False), True
        except ValueError:
            self.shared, self.is_shared = cl.asarray(self.host), False
        return self.shared

    def touch_shared(self, label, wait, k):
        """Read and write from the host, with nothing but a wait to tell pyocl."""
        self.wait(wait)
        memory = self.host if self.is_shared else self.shared
        self.read(label, memory)
        memory[::2] = k

    def wait(self, how):
        if how == "finish":
            self.queue.finish()
        elif how == "marker":
            self.queue.marker().wait()
        else:
            {"flush": self.queue.flush, "barrier": self.queue.barrier}[how]()

    def kernel(self, x, y, k):
        self.mix(x if x.flags.c_contiguous else cl.write_back(x), y, k, global_size=x.size)

    def kernel_on_other_queue(self, x, y, k):
        ready = self.queue.marker()
        self.queue.flush()
        done = self.mix(x, y, k, global_size=x.size, queue=self.other, wait_for=ready)
        self.other.flush()
        self.queue.barrier(wait_for=done)

    def bind(self, x, y):
        return self.mix.bind(x, y, 1, global_size=x.size)

    def record(self, x, y):
        recording = cl.Recording()
        recording.launch(self.mix, x, y, 1, global_size=x.size)
        recording.copy(x, y)
        recording.launch(self.mix, x, y, -1, global_size=x.size)
        return recording.replay

    def buffer_writer(self, x):
        buffer, shape, dtype, offset = x.buffer, x.shape, x.dtype, x.offset
        return lambda k: self.queue.write(buffer, np.full(shape, k, dtype), offset=offset)

    def through_other_queue(self, x):
        moved = x.to_device(self.other)
        return (moved + moved).to_device(self.queue)

    def in_thread(self, function):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function).result()

    def set(self, x, values):
        x.set(values)

    def axpy(self, x, y):
        blas.axpy(0.5, x, y)

    def scale(self, x):
        blas.scale(-0.5, x)

    def solve(self, b):
        n = b.size
        twos = np.full(n, 2, b.dtype), np.arange(n), np.arange(n + 1)
        return solvers.cg(sparse.asmatrix(twos, shape=(n, n)), b, rtol=1e-5).x


def new_queues(fuse):
    """The setting is read when a queue's first array is made."""
    with mock.patch.dict(os.environ, PYOCL_FUSE=str(int(fuse))):
        queues = cl.Queue(), cl.Queue()
        for queue in queues:
            cl.array.empty(1, "int32", queue=queue)
    return queues


def differences(results, expected, bitwise):
    for index, ((label, got, is_exact), (_, want, _)) in enumerate(
        zip(results, expected, strict=True)
    ):
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            agree = False
        elif bitwise:
            agree = got.tobytes() == want.tobytes()
        elif is_exact:
            agree = np.array_equal(got, want)
        else:
            agree = np.allclose(got, want, rtol=1e-4, atol=1e-4 * max(want.size, 100))
        if not agree:
            yield f"result {index}, {label!r}, is\n{got!r}\ninstead of\n{want!r}"


def check(program, with_numpy=True, threads=1):
    """Raise unless the fused runs have the bits of the unfused one, and that has NumPy's values."""
    unfused = Device(*new_queues(fuse=False)).run(program)
    if with_numpy:
        for difference in differences(unfused, Host().run(program), bitwise=False):
            raise AssertionError(f"without fusion, against NumPy: {difference}")
    queues = new_queues(fuse=True)
    with ThreadPoolExecutor(threads) as pool:
        # The later runs find the kernels and the plans of the earlier ones.
        runs = list(pool.map(lambda _: Device(*queues).run(program), range(2 * threads)))
    for index, fused in enumerate(runs):
        for difference in differences(fused, unfused, bitwise=True):
            raise AssertionError(f"fused run {index}, against the unfused one: {difference}")

"""What a user's type checker makes of pyocl. mypy checks this file; nothing runs it.

A line that ends in ``type: ignore`` is a mistake: mypy fails if it stops reporting one.
"""

from concurrent.futures import Future
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import assert_type

import pyocl as cl
import pyocl.array as xp
from pyocl import blas, distributed, solvers, sparse

Host = NDArray[Any]


def devices() -> None:
    assert_type(cl.devices("gpu"), list[cl.Device])
    device = cl.platforms()[0].devices()[0]
    assert_type(device.max_work_item_sizes, tuple[int, ...])
    with cl.use(device) as queue, cl.Context([device]) as context:
        assert_type(queue.device.platform.name, str)
        assert_type(context, cl.Context)
    cl.device()  # type: ignore[attr-defined]
    print(device.max_compute_unit)  # type: ignore[attr-defined]
    device.name = "mine"  # type: ignore[assignment]


async def kernels(x: cl.Array, host: Host) -> None:
    kernel = cl.Program("", defines={"N": 3}, include_dirs=["headers"]).step
    event = kernel(x, 2.0, tile=cl.local(64), global_size=host.shape, local_size=np.int64(8))
    assert_type(event, cl.Event)
    assert_type(kernel(x, global_size=[8, 8], wait_for=[event]).duration, float)
    assert_type(cl.Program.in_background(""), Future[cl.Program])
    repeat = kernel.bind(x, global_size=x.size)
    repeat()
    event.add_callback(lambda ended: assert_type(ended, cl.Event))
    await event
    kernel(x, global_size=x.size / 2)  # type: ignore[arg-type]
    kernel(x, global_size=8, wait_for=x)  # type: ignore[arg-type]
    repeat(x)  # type: ignore[call-arg]


def memory(queue: cl.Queue, host: Host) -> None:
    buffer, image, svm = cl.Buffer.from_host(host), cl.Image.from_host(host), cl.SVM(4, "int32")
    assert_type(queue.read(buffer.region("float32", (4, 5))[:, 0], host), cl.Event)
    assert_type(queue.copy(image, buffer), cl.Event)
    with buffer.map("int32", mode="read") as numbers, image.map() as pixels, svm[1:].map() as rest:
        assert_type((numbers, pixels, rest), tuple[Host, Host, Host])
    buffer.map("int32", mode="r")  # type: ignore[arg-type]
    cl.Buffer(host)  # type: ignore[arg-type]


def arrays(x: cl.Array, host: Host) -> None:
    assert_type(-(x[1:, None] ** 2) @ x.T + host, cl.Array)
    assert_type(1 - x[(x > 0) & (x != 2)] / np.float32(2), cl.Array)
    x[x < 0] = 0
    x *= 2
    assert_type(x.sum(axis=0).std(correction=1).get(), Host)
    assert_type(round(x.max()), int)
    assert_type(xp.zeros((np.int64(2), 3), xp.float32).reshape(np.int64(6)), cl.Array)
    assert_type(xp.where(x > 0, xp.sqrt(x), xp.add.reduce(x)), cl.Array)
    assert_type(xp.random.default_rng(1).normal(size=3), cl.Array)
    assert_type(xp.linspace(0, 1, 5), cl.Array)
    assert_type(xp.average(x, weights=host), cl.Array)
    assert_type(xp.average(x, returned=True), tuple[cl.Array, cl.Array])
    assert_type(xp.unique(x), cl.Array)
    assert_type(xp.unique(x, return_counts=True), tuple[cl.Array, cl.Array])
    assert_type(xp.atleast_2d(x), cl.Array)
    assert_type(xp.indices((2, 3)), cl.Array)
    xp.summ(x)  # type: ignore[attr-defined]
    xp.sum(x, axes=0)  # type: ignore[call-arg]
    x.sum(axes=0)  # type: ignore[call-arg]
    x.searchsorted(1, side="l")  # type: ignore[arg-type]


@xp.fuse
def step(position: cl.Array, speed: cl.Array, dt: float = 0.5) -> tuple[cl.Array, cl.Array]:
    return position + dt * speed, xp.clip(speed, -1, 1)


class Model:
    @xp.fuse
    def energy(self, speed: cl.Array) -> cl.Array:
        return (speed * speed).sum()


def custom_operations(x: cl.Array) -> None:
    assert_type(step(x, x, dt=0.1), tuple[cl.Array, cl.Array])
    assert_type(step(x, x, out=(x, None)), tuple[cl.Array, cl.Array])
    assert_type(Model().energy(x), cl.Array)
    assert_type(xp.elementwise("T x", "T", "-x")(x, out=x), cl.Array)
    step(x, x, td=0.1)  # type: ignore[call-overload]


def linear_algebra(x: cl.Array, host: Host, from_scipy: Any) -> None:
    A = sparse.asmatrix(from_scipy, format="sell")
    assert_type(A.T @ x, cl.Array)
    blas.axpy(blas.dot(x, x), x, x)
    result = solvers.cg(A, x, rtol=1e-6, M=solvers.Jacobi(A))
    assert_type((result.x, result.converged), tuple[cl.Array, bool])
    assert_type(solvers.gmres(A, host, restart=5).x, cl.Array)
    solvers.cg(A, x, tol=1e-6)  # type: ignore[call-overload]
    print(result.reason == "convergent")  # type: ignore[comparison-overlap]


def on_several_ranks(whole: NDArray[np.float32] | None, rows: Any) -> None:
    A, b = distributed.matrix(rows), distributed.scatter(whole)
    assert_type(b, distributed.Vector)
    x = solvers.cg(A, A @ b).x
    assert_type(x, distributed.Vector)
    assert_type(blas.nrm2(x), cl.Array)
    assert_type(distributed.gather(x), Host | Any)
    x + b  # type: ignore[operator]
    distributed.scatter(rows, fromat="csr")  # type: ignore[call-overload]

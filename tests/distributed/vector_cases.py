import copy
import gc
import pickle
import signal

import numpy as np
import pytest
from harness import thorough, uneven, widest_real
from mpi4py import MPI

import pyocl as cl
from pyocl import blas, distributed
from pyocl._engines.base.expression import element
from pyocl._engines.reduce.operations import extreme
from pyocl._engines.reduce.reduce import Reduction
from pyocl.distributed import Partition, gather, scatter, vector
from pyocl.distributed._base import ranks as _ranks
from pyocl.distributed._base.ranks import Ranks

SIZE = 301


def values(seed, dtype="float32"):
    real, imaginary = np.random.default_rng(seed).uniform(0.5, 1.5, (2, SIZE))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def spread(whole, comm):
    return vector(whole[uneven(len(whole), comm.size).rows(comm.rank)], comm)


def assert_holds(x, whole, rtol=0):
    np.testing.assert_allclose(x.local.get(), whole[x.partition.rows(x.comm.rank)], rtol=rtol)


def on_last(comm, bad, good):
    return bad if comm.rank == comm.size - 1 else good


def from_last(comm, pattern):
    return f"^rank {comm.size - 1}: .*{pattern}" if comm.size > 1 else pattern


def check_blas(comm, dtype):
    a, b = values(1, dtype), values(2, dtype)
    x, y, rtol = spread(a, comm), spread(b, comm), 100 * np.finfo(dtype).eps
    found = [blas.dot(x, y).get(), blas.vdot(x, y).get(), blas.nrm2(x).get()]
    np.testing.assert_allclose(found, [a @ b, np.vdot(a, b), np.linalg.norm(a)], rtol=rtol)
    assert len(set(comm.allgather(np.array(found).tobytes()))) == 1
    blas.scale(3, x)
    blas.axpy(blas.nrm2(y), x, y)
    blas.multiply(x, y)
    assert_holds(x, 3 * a * (b + np.linalg.norm(b) * 3 * a), rtol)


def case_blas_agrees_with_numpy(comm):
    """The first case, so the ranks build these kernels into one empty cache at once."""
    check_blas(comm, "float32")


@thorough
def case_blas_in_other_dtypes(comm):
    for dtype in ("complex64", widest_real(comm)):
        check_blas(comm, dtype)


def case_norms_neither_overflow_nor_underflow(comm):
    for scale in (1e30, 1e-30):
        whole = values(3) * np.float32(scale)
        expected = np.linalg.norm(whole.astype(float))
        assert float(blas.nrm2(spread(whole, comm))) == pytest.approx(expected, rel=1e-5, abs=0)
    # Each rank's sum of squares is finite, and only their total is not.
    found = float(blas.nrm2(vector(np.float32([1.5e19]), comm)))
    assert found == pytest.approx(1.5e19 * comm.size**0.5, rel=1e-5)
    assert float(blas.nrm2(vector(np.float32([]), comm))) == 0


def case_a_vector_describes_itself(comm):
    x = spread(values(1), comm)
    assert (x.shape, x.dtype, x.comm) == ((SIZE,), np.float32, comm)
    assert x.partition == uneven(SIZE, comm.size)
    assert x.queue == distributed.queue(comm)
    if comm.rank == 0:
        assert f"301 float32, rows 0:{x.local.size} on rank 0 of {comm.size}" in repr(x)
        for twin in (x.copy(), copy.deepcopy(x)):
            twin.local = np.zeros(x.local.size, "float32")
            assert not twin.local.get().any()
    assert_holds(x, values(1))
    for convert in (np.asarray, cl.asarray, pickle.dumps):
        with pytest.raises(cl.ArgumentError, match=r"x\.local.*gather\(x\)"):
            convert(x)


def case_operators_name_what_to_use(comm):
    x = spread(values(1), comm)
    with pytest.raises(cl.ArgumentError, match=r"x\.shape\[0\]"):
        len(x)
    with pytest.raises(AttributeError, match=r"x\.local.*gather"):
        x.get()
    for operate in (lambda: x + x, lambda: 2 * x, lambda: x == x, lambda: x @ x, lambda: x[0]):
        with pytest.raises(cl.ArgumentError, match=r"x\.local.*blas\.dot"):
            operate()


def case_astype(comm):
    x = spread(values(1), comm)
    assert_holds(x.astype("int32"), values(1).astype("int32"))
    assert x.astype("float32").local is not x.local
    if comm.size > 1:
        with pytest.raises(cl.ArgumentError, match="int32 on rank 0, but float32 on rank"):
            x.astype(on_last(comm, "float32", "int32"))


def case_an_empty_part_adopts_the_dtype(comm):
    with cl.use(distributed.queue(comm)):
        for nothing in ([], np.empty(0), cl.asarray(np.int8([]))):
            x = vector(on_last(comm, np.complex64([1j]), nothing), comm)
            assert (x.shape, x.dtype) == ((1,), np.complex64)


def case_the_users_queue_wins(comm):
    own = distributed.queue(comm)
    other, part = cl.Queue(own.context), np.ones(2, "float32")
    array = cl.asarray(part, queue=other)
    assert vector(array, comm).local is array
    assert vector(array, comm, queue=own).queue == own
    assert vector(part, comm, queue=other).queue == other
    with cl.use(other):
        assert vector(part, comm).queue == scatter(part, comm).queue == other
    with pytest.raises(cl.ArgumentError, match=r"cl.use\(distributed.queue\(comm\)\)"):
        blas.dot(vector(part, comm), vector(on_last(comm, array, part), comm))


def case_scatter_and_gather(comm):
    whole, root = values(4), comm.size - 1
    longest, _ranks.LONGEST_MESSAGE = _ranks.LONGEST_MESSAGE, 100
    for partition in (None, uneven(SIZE, comm.size)):
        x = scatter(on_last(comm, whole[::-1], None), comm, root=root, partition=partition)
        assert x.partition == (partition or Partition.even(SIZE, comm.size))
        assert_holds(x, whole[::-1])
        back = gather(x)
        assert back is None if comm.rank else np.array_equal(back, whole[::-1])
    _ranks.LONGEST_MESSAGE = longest


def case_bad_input_on_one_rank_raises_on_all(comm):
    good = np.ones(2, "float32")
    x, last = vector(good, comm), comm.size - 1
    huge = np.broadcast_to(np.float32(1), 1 << 50)
    for error, pattern, call, bad, fine in [
        (cl.InvalidValue, "must be 1-d", lambda v: vector(v, comm), np.ones((2, 2)), good),
        (cl.InvalidValue, "csr_array", lambda v: scatter(v, comm, root=last), np.eye(2), None),
        (cl.ArgumentError, r"passes \[\]", lambda v: vector(v, comm), None, good),
        (cl.ArgumentError, "must be a .*Queue", lambda v: vector(good, comm, queue=v), 3, None),
        (MemoryError, "allocate", lambda v: scatter(v, comm, root=last), huge, None),
        (cl.ArgumentError, "None on the root", lambda v: scatter(v, comm, root=last), None, good),
        (cl.InvalidValue, "'root' must be", lambda v: scatter(good, comm, root=v), -1, 0),
        (cl.InvalidValue, "'root' must be", lambda v: gather(x, v), comm.size, 0),
        (cl.ArgumentError, "'y' is ndarray", lambda v: blas.dot(x, v), good, x),
        (cl.ArgumentError, "'x' is Array", lambda v: blas.vdot(v, x), x.local, x),
    ]:
        with pytest.raises(error, match=from_last(comm, pattern)):
            call(on_last(comm, bad, fine))
    with pytest.raises(cl.InvalidValue, match="has 2 rows, but Partition"):
        scatter(good, comm, partition=Partition([3] * comm.size))
    if comm.size > 1:
        with pytest.raises(cl.ArgumentError, match=f"float32 on rank 0, but int8 on rank {last}"):
            vector(on_last(comm, np.int8([1]), good), comm)
        with pytest.raises(cl.InvalidValue, match=f"0 on rank 0, but 1 on rank {last}"):
            gather(x, on_last(comm, 1, 0))
        with pytest.raises(cl.InvalidValue, match="different objects"):
            gather(on_last(comm, spread(values(1), comm), x))
    assert float(blas.dot(x, x)) == 2 * comm.size


def case_any_exception_reaches_all_ranks(comm):
    class Unpicklable(LookupError):
        pass

    ranks = Ranks.of(comm)
    awkward = UnicodeDecodeError("ascii", b"\xff", 0, 1, "odd")
    for error, seen_as in ((Unpicklable("odd"), LookupError), (awkward, UnicodeError)):
        with pytest.raises(seen_as, match=from_last(comm, "odd")), ranks.collective():
            if on_last(comm, True, False):
                raise error
            with ranks.collective():
                ranks.allgather(None)
    assert ranks.allgather(comm.rank) == list(range(comm.size))


def case_vectors_must_be_spread_alike(comm):
    part, twin = np.ones(2, "float32"), comm.Dup()
    x, longer = vector(part, comm), vector(on_last(comm, np.ones(3, "float32"), part), comm)
    for y, pattern in ((longer, r"has Partition\(\["), (vector(part, twin), "communicators")):
        for call in (blas.dot, blas.multiply, lambda x, y: blas.axpy(2, x, y)):
            with pytest.raises(cl.InvalidValue, match=pattern):
                call(x, y)
    twin.Free()


def case_communicators(comm):
    own = distributed.queue(comm)  # before the halves, which then keep this choice
    half = comm.Split(comm.rank % 2)
    x = vector(np.ones(2, "float32"), half)
    assert float(blas.dot(x, x)) == 2 * half.size
    assert x.queue == own
    private = x._ranks.comm
    assert vector([1], half)._ranks.comm is private
    half.Free()
    assert private == MPI.COMM_NULL
    with pytest.raises(cl.ReleasedError, match="after the object's last use"):
        blas.dot(x, x)
    for bad in (half, "world"):
        with pytest.raises(cl.ArgumentError, match="'comm'"):
            vector([1], bad)


def case_the_users_messages_are_left_alone(comm):
    inbox = np.zeros(1, "int8")
    request = comm.Irecv(inbox, MPI.ANY_SOURCE, MPI.ANY_TAG)
    gather(scatter(values(1), comm))
    comm.Barrier()
    comm.Send(np.int8([7]), comm.rank)
    request.Wait()
    assert inbox[0] == 7


def case_sums_across_ranks(comm):
    sums = cl.asarray(np.complex64([5, 1j, comm.rank]), queue=distributed.queue(comm))
    Ranks.of(comm).all_reduce(sums[1:]._view)
    assert sums.get().tolist() == [5, comm.size * 1j, sum(range(comm.size))]


@thorough
def case_a_reduction_that_is_no_sum(comm):
    real = np.dtype("float32")
    most, terms = extreme(real, largest=True), {"most": element(0, real)}
    largest = Reduction(most, terms, {}, finish="*state = total.most", state_type="float")
    x = spread(values(5), comm)
    result = cl.asarray(np.float32(0), queue=x.queue)
    Ranks.of(comm).bind(largest, x.local._view, result._view)()
    assert float(result) == values(5).max()


def case_a_signal_interrupts_a_wait(comm):
    ranks, inbox = Ranks.of(comm), np.zeros(1, "int8")
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    requests = ranks.receive(inbox, comm.rank)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        ranks.wait(requests)
    ranks.wait(requests + ranks.send(np.int8([7]), comm.rank))
    assert inbox[0] == 7


KEPT_UNTIL_EXIT = []


def case_one_rank_may_drop_what_the_others_keep(comm):
    x, y = spread(values(1), comm), vector(np.ones(2, "float32"), comm.Dup())
    if comm.rank:
        KEPT_UNTIL_EXIT.extend([x, y])
    del y
    gc.collect()
    assert float(blas.nrm2(x)) == pytest.approx(np.linalg.norm(values(1)), rel=1e-5)
    blas.scale(2, x)  # still pending at the exit

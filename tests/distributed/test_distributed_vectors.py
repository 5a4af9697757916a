"""Partitions, the choice of devices, and vectors over several ranks."""

import sys
from types import SimpleNamespace

import pytest
from harness import mpiexec, run_cases

import pyocl as cl
from pyocl._core.devices import selection

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(scope="module")
def distributed():
    """The package, without starting MPI in the process that starts mpiexec."""
    import mpi4py

    mpi4py.rc.initialize = False
    return cl.distributed


def test_vectors_on_three_ranks_that_share_an_empty_cache(tmp_path):
    run_cases("vector_cases.py", 3, PYOCL_CACHE_DIR=tmp_path)


@pytest.mark.thorough
@pytest.mark.parametrize("ranks", [1, 2, 4])
def test_vectors(ranks):
    run_cases("vector_cases.py", ranks, thorough=True)


@linux_only
@pytest.mark.parametrize(
    ("ranks", "binding"),
    [
        (2, "none"),
        pytest.param(2, "core", marks=pytest.mark.thorough),
        pytest.param(3, "none", marks=pytest.mark.thorough),
    ],
)
def test_ranks_share_out_a_cpu(ranks, binding):
    run_cases("device_cases.py", ranks, options=["--bind-to", binding])


@pytest.mark.thorough
def test_the_harness_names_the_case_and_the_rank_that_failed(tmp_path):
    file = tmp_path / "cases.py"
    file.write_text("def case_odd(comm):\n    assert comm.rank == 0\n    comm.Barrier()\n")
    with pytest.raises(AssertionError, match="case_odd failed on rank 1 of 2"):
        run_cases(file, 2)


@pytest.mark.thorough
def test_the_harness_ends_ranks_that_hang():
    with pytest.raises(AssertionError, match="no end after 1 s"):
        mpiexec(2, "-c", "import time; time.sleep(60)", timeout=1)


def test_a_missing_extra_is_named(run_python):
    message = run_python("""
        import sys
        sys.modules["mpi4py"] = None
        try:
            cl.distributed
        except ImportError as error:
            print(error)
    """)
    assert '[mpi]"' in message


def test_a_missing_mpi_library_is_named(run_python, tmp_path):
    code = "try:\n    cl.distributed\nexcept ImportError as error:\n    print(error)"
    assert "pip install mpich" in run_python(code, MPI4PY_LIBMPI=tmp_path / "libmpi.so")


def test_a_vector_is_padded_for_numpys_generators_like_an_array(distributed):
    assert distributed.Vector.__basicsize__ >= cl.array.Array.__basicsize__


def test_partitions(distributed):
    partition = distributed.Partition([3, 0, 2])
    assert (partition.size, partition.offsets) == (5, (0, 3, 3, 5))
    assert [partition.rows(rank) for rank in (1, 2)] == [slice(3, 3), slice(3, 5)]
    assert repr(partition) == "Partition([3, 0, 2])"
    assert len({partition, distributed.Partition((3, 0, 2)), distributed.Partition([3, 2])}) == 2
    even = distributed.Partition.even
    assert even(2, 3).counts == (1, 1, 0)
    assert even(15, 3, block_size=3).counts == (6, 6, 3)
    assert len(repr(even(10**12, 10**4))) < 100


def test_bad_partitions(distributed):
    make = distributed.Partition
    for error, pattern, call in [
        (cl.InvalidValue, "0 or more rows", lambda: make([2, -1])),
        (cl.InvalidValue, "0 or more rows", lambda: make([])),
        (cl.ArgumentError, "integers", lambda: make([1.5])),
        (cl.InvalidValue, "over 0 ranks", lambda: make.even(4, 0)),
        (cl.InvalidValue, "blocks of 3", lambda: make.even(4, 2, block_size=3)),
        (cl.InvalidValue, "0 to 1, not -1", lambda: make([1, 1]).rows(-1)),
    ]:
        with pytest.raises(error, match=pattern):
            call()


@pytest.mark.parametrize(
    ("allowed", "total", "expected"),
    [
        ([range(8)] * 3, 8, [([0, 1, 2], 3), ([3, 4, 5], 3), ([6, 7], 2)]),
        ([range(4)] * 2, 2, [([0, 1], 1), ([2, 3], 1)]),
        ([range(2)] * 3, 2, [([0, 1], 2)] * 3),
        ([[0], [1]], 64, [([0], 1), ([1], 1)]),
        ([[0, 1], [2, 3]] * 2, 4, [([0], 1), ([2], 1), ([1], 1), ([3], 1)]),
        ([[0, 1], [0]], 2, [([1], 1), ([0], 1)]),
        ([[0], [1], [0]], 2, [([0], 1), ([1], 1), ([0], 1)]),
    ],
    ids=["unbound", "few units", "outnumbered", "cores", "sockets", "mixed", "bound twice"],
)
def test_shares_of_a_cpu(distributed, allowed, total, expected):
    shares = [distributed._devices.cpu_share(allowed, k, total) for k in range(len(allowed))]
    assert [(list(cores), units) for cores, _, units in shares] == expected
    assert all(0 <= first <= total - units for _, first, units in shares)


def test_ranks_take_turns_among_the_suitable_gpus(distributed, monkeypatch):
    """No test machine has several GPUs, so these are stand-ins."""
    common = {"is_gpu": True, "is_cpu": False, "available": True, "platform": "maker"}
    gpus = [
        SimpleNamespace(number=k, name=name, host_unified_memory=name == "Built-in", **common)
        for k, name in enumerate(["Large", "Built-in", "Small", "Large"])
    ]
    gpus.append(SimpleNamespace(**{**vars(gpus[0]), "number": 4, "platform": "rival"}))
    module = distributed._devices
    monkeypatch.setattr(selection, "devices", lambda kind=None: gpus)
    monkeypatch.setattr(selection, "_platform_names", lambda gpu: gpu.platform)
    monkeypatch.setattr(selection, "_rank", lambda gpu: -gpu.number)
    monkeypatch.setattr(module.current, "queue_of", lambda gpu: gpu.number)
    monkeypatch.setattr(module, "_queues", {})
    for wish, expected in {"gpu": [0, 2, 3, 0], "large": [0, 3, 0, 3], "0": [0] * 4}.items():
        assert [module._queue_at(module.NodeRank(wish, k, ())) for k in range(4)] == expected

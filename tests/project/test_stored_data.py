"""Pickles that users have stored keep loading. Never change a file in stored/: add one beside it.

Running this file writes each sample whose pickle names a path that no stored one does.
"""

import enum
import inspect
import io
import pickle
import subprocess
import sys
import typing

import numpy as np
import pytest
from paths import ROOT

import pyocl as cl
import pyocl.array as xp
from pyocl import solvers, types

FOLDER = ROOT / "tests" / "stored"
# Importing pyocl.distributed would start MPI, which unpickling does not need.
WITHOUT_MPI = (
    "import pickle, sys, unittest.mock; "
    "sys.modules['mpi4py'] = sys.modules['mpi4py.MPI'] = unittest.mock.MagicMock()"
)
FIELDS = np.dtype([("id", "i1"), ("mass", "f4")])


def array(*values, dtype="int32"):
    return cl.asarray(np.array(list(values), dtype))


def generator():
    rng = xp.random.default_rng(10).spawn(2)[1]
    rng.integers(9, size=5)
    return rng


def random_state():
    rng = xp.random.RandomState(10)
    rng.randint(9, size=5)
    return [rng]


def errors():
    failed, built = cl.InvalidValue("too large"), cl.BuildProgramFailure("no such name")
    failed.function, built.log = "clCreateBuffer", "line 1: error"
    return [failed, built, cl.MissingExtraError("needs scipy"), cl.BuildWarning("unused")]


def records():
    qualifiers = cl.AddressQualifier.GLOBAL, cl.AccessQualifier.NONE, cl.TypeQualifier.CONST
    return [
        types.ArgumentInfo("x", "float*", *qualifiers),
        types.ArrayFlags(True, False, True),
        types.DevicePartition(cl.PartitionScheme.BY_COUNTS, (1, 2)),
        types.PCIAddress(0, 1, 2, 3),
        types.ProfileRecord("axpy", "kernel", 1, 0.5, 0.25, 0),
        types.ProfileTotal("axpy", "kernel", 3, 0.75, 0, 1),
        types.UniqueAllResult(array(7), array(0), array(0, 0), array(2)),
        types.UniqueCountsResult(array(7), array(2)),
        types.UniqueInverseResult(array(7), array(0, 0)),
        types.Version(3, 0, 1),
        xp.finfo("float32"),
        xp.__array_namespace_info__(),
    ]


def linalg():
    values, vectors = array(2, dtype="float32"), array([1], dtype="float32")
    return [
        types.EigResult(values, vectors),
        types.EighResult(values, vectors),
        types.QRResult(vectors, vectors),
        types.SlogdetResult(values, values),
        types.SVDResult(vectors, values, vectors),
        xp.linalg.LinAlgError("the matrix is singular"),
    ]


SAMPLES = {
    "arrays": lambda: [
        array([1.5, -2], [0, np.inf], dtype="float32"),
        array(1 + 2j, dtype="complex64"),
        array(True, False, dtype="bool"),
        array(dtype="uint8"),
        array((1, 2.5), dtype=cl.Struct("body", FIELDS).dtype),
        array((1, 2, 3), dtype=cl.dtypes.float3),
        cl.asarray(np.int64(-5)),
    ],
    "arguments": lambda: [
        cl.NULL,
        cl.local(8),
        cl.Struct("body", FIELDS),
        cl.ImageFormat("RGBA", "FLOAT"),
        cl.DeviceType.CPU | cl.DeviceType.GPU,
    ],
    "eigenpairs": lambda: [
        solvers.EigenResult(
            array(2, dtype="float32"), array([1], dtype="float32"), "converged", 1, np.zeros(1)
        )
    ],
    "errors": errors,
    "generator": lambda: [generator()],
    "linalg": linalg,
    "operator": lambda: [solvers.operator(print, 2, "f4"), solvers.operator(print, 1, "f4", [3.0])],
    "polynomial": lambda: [xp.poly1d(array(3, dtype="float32"), variable="t")],
    "random_state": random_state,
    "records": records,
    "result": lambda: [
        solvers.Result(array(1, dtype="float32"), "converged", 1, 0.0, np.array([1.0, 0.0]))
    ],
    "ufuncs": lambda: [xp.add, xp.arcsin],
}
"""Each is compared with the files ``NAME.pickle`` and ``NAME.*.pickle``."""


def behaviour(thing):
    """All that an object shows, as plain values."""
    if isinstance(thing, cl.Array | np.ndarray):
        return type(thing), thing.dtype, thing.shape, thing.tolist()
    if isinstance(thing, xp.random.Generator):
        return [each.integers(99, size=5).tolist() for each in (thing, *thing.spawn(1))]
    if isinstance(thing, list | tuple):
        return type(thing), [behaviour(each) for each in thing]
    if isinstance(thing, enum.Enum) or not type(thing).__module__.startswith("pyocl"):
        return type(thing), thing
    public = {name: getattr(thing, name) for name in dir(thing) if name[0] != "_"}
    values = {name: behaviour(each) for name, each in public.items() if not callable(each)}
    if "diagonal" in public:
        values["diagonal"] = thing.diagonal()
    return type(thing), repr(thing).partition(" at 0x")[0], values


def paths_in(data):
    """The modules and names within pyocl that a pickle asks for."""
    paths = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            paths.add(f"{module}.{name}")
            return super().find_class(module, name)

    Watcher(io.BytesIO(data)).load()
    return {path for path in paths if path.startswith("pyocl.")}


def files_of(name):
    return [FOLDER / f"{name}.pickle", *FOLDER.glob(f"{name}.*.pickle")]


@pytest.mark.parametrize("name", SAMPLES)
def test_stored_pickles_load(name):
    for file in files_of(name):
        assert behaviour(pickle.loads(file.read_bytes())) == behaviour(SAMPLES[name]())


@pytest.mark.parametrize("name", [*SAMPLES, "names"])
def test_a_stored_pickle_loads_in_a_process_that_has_not_imported_pyocl(name):
    code = f"{WITHOUT_MPI}; pickle.load(sys.stdin.buffer)"
    stored = (FOLDER / f"{name}.pickle").read_bytes()
    subprocess.run([sys.executable, "-c", code], input=stored, cwd=ROOT, check=True, timeout=120)


def test_public_classes_and_functions_load_and_pickle_by_their_public_names(run_python):
    # The file maps each public path to its object.
    run_python(f"""
        {WITHOUT_MPI}
        import pathlib, pkgutil
        stored = pickle.loads(pathlib.Path({str(FOLDER / "names.pickle")!r}).read_bytes())
        assert len(stored) > 300
        for path, thing in stored.items():
            assert thing is pkgutil.resolve_name(path) or repr(thing) == "pyocl.NULL", path
            assert b"._" not in pickle.dumps(pkgutil.resolve_name(path), 0), path
    """)


@pytest.mark.parametrize("name", SAMPLES)
def test_new_pickles_load_and_name_public_paths_only(name):
    for protocol in range(2 if name == "arguments" else 0, pickle.HIGHEST_PROTOCOL + 1):
        data = pickle.dumps(SAMPLES[name](), protocol)
        assert behaviour(pickle.loads(data)) == behaviour(SAMPLES[name]())
        assert [path for path in paths_in(data) if "._" in path] == []


@pytest.mark.parametrize("thing", ["cl.local(8)", "xp.finfo('f4')", "xp.ones(1, 'i4').flags"])
def test_a_path_is_public_before_its_module_is_imported(thing, run_python):
    run_python(f"""
        import pickle, sys
        import pyocl.array as xp
        thing = {thing}
        assert "pyocl.types" not in sys.modules and b"pyocl.types" in pickle.dumps(thing)
    """)


def test_every_stored_pickle_has_a_sample():
    names = {file.name.partition(".")[0] for file in FOLDER.glob("*.pickle")}
    assert names == {*SAMPLES, "names", "partition"}


def test_a_stored_partition_loads(run_python):
    run_python(f"""
        {WITHOUT_MPI}
        import pathlib
        stored = pathlib.Path({str(FOLDER / "partition.pickle")!r}).read_bytes()
        partition = pickle.loads(stored)
        assert partition == cl.distributed.Partition([2, 0, 3])
        assert (partition.rows(2), partition.size) == (slice(2, 5), 5)
    """)


@pytest.mark.parametrize("name", SAMPLES)
def test_new_pickles_name_only_paths_that_stored_ones_hold(name):
    held = set().union(*(paths_in(file.read_bytes()) for file in files_of(name)))
    assert held and paths_in(pickle.dumps(SAMPLES[name]())) <= held


def test_every_public_class_is_stored_or_does_not_pickle():
    # These hold a driver's handle, which refuses.
    never = {cl.Region, cl.Tuned, types.BuildInfo, types.SubGroupInfo, types.WorkGroupInfo}
    never |= {solvers.BlockJacobi, solvers.Chebyshev, solvers.Jacobi}
    never.add(xp.ufunc)  # a base class; each ufunc pickles by its name
    stored = {type(each) for make in SAMPLES.values() for each in make()}
    for module in (cl, xp, xp.linalg, xp.random, cl.sparse, solvers, types):
        for cls in filter(inspect.isclass, (getattr(module, name) for name in module.__all__)):
            # Their pickles name `pyocl.errors` and `pyocl.constants`, which are public.
            if issubclass(cls, Exception | enum.Enum) or cls in stored | never:
                continue
            # An object that follows a protocol is the user's own.
            if cls.__module__.startswith("pyocl") and typing.Protocol not in cls.__bases__:
                with pytest.raises(cl.ArgumentError, match="pickled"):
                    cls.__reduce__(object.__new__(cls))


def test_a_scan_does_not_pickle_its_internals():
    with pytest.raises(cl.ArgumentError, match="xp.scan"):
        pickle.dumps(xp.scan("float x", "float", "x", combine="a + b", neutral="0"))


if __name__ == "__main__":
    for name, make in SAMPLES.items():
        stored, data = [each for each in files_of(name) if each.exists()], pickle.dumps(make(), 4)
        if paths_in(data).difference(*(paths_in(each.read_bytes()) for each in stored)):
            suffix = f".{len(stored) + 1}" if stored else ""
            (FOLDER / f"{name}{suffix}.pickle").write_bytes(data)

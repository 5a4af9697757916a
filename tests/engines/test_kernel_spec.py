"""`KernelSpec`, and the launcher that packs its kernels' arguments."""

import dataclasses

import numpy as np
import pytest

import pyocl as cl
from pyocl._core.queues.profiling import profiled_as
from pyocl._engines.base.kernel_spec import KernelSpec
from pyocl._runtime.stream import stream_for
from pyocl.array._base.array import view_of

SOURCE = """
kernel void shift(INPUT_VIEW(x), VIEW(y), const int count, const T step) {
    const size_t i = get_global_id(0);
    if (i < count) START(T, y)[i] = START(const T, x)[i] + step * SCALE;
}

KERNEL void report_sizes(global long *out, global int *unused, const char small, const int2 pair) {
    if (get_global_id(0)) return;
    out[0] = GROUP_SIZE, out[1] = get_num_groups(0), out[2] = !unused, out[3] = small + pair.y;
}
"""
INT = np.dtype("int32")
PAIR = np.int32([1, 10]).tobytes()


@pytest.fixture(scope="module")
def beside(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine")
    (folder / "shift.cl").write_text(SOURCE)
    return str(folder / "shift.py")


@pytest.fixture(scope="module")
def spec(beside):
    return KernelSpec(beside, "shift.cl", constants=("T", "SCALE"), main="shift")


@pytest.fixture
def stream(queue):
    return stream_for(queue)


@pytest.fixture
def kernels(spec, stream):
    return spec.on(stream, T=INT, SCALE=1)


def shifted(kernels, values, step):
    x = cl.asarray(values)
    y = cl.asarray(np.zeros_like(values))
    kernels["shift"](view_of(x), view_of(y), x.size, step, items=x.size)
    return y.get().tolist()


def test_constants_become_macros(spec, stream):
    floats = spec.on(stream, T=np.dtype("float32"), SCALE="(1 +\n1)")
    assert shifted(floats, np.float32([1, 2]), 0.25) == [1.5, 2.5]
    assert shifted(spec.on(stream, T=INT, SCALE=True), np.int32([1, 2]), -3) == [-2, -1]


def test_other_constants_go_to_the_generator_alone(beside, stream):
    def generate(traits, T, power):
        return f"#define SCALE {2**power}"

    spec = KernelSpec(beside, "shift.cl", constants=("T", "power"), generate=generate)
    assert shifted(spec.on(stream, T=INT, power=3), np.int32([1]), 1) == [9]
    assert "power" not in spec.source(stream, 1, {"T": INT, "power": 3})


@pytest.mark.parametrize("constants", [{"T": INT}, {"T": INT, "SCALE": 1, "OTHER": 2}])
def test_constants_must_be_the_declared_ones(spec, stream, constants):
    with pytest.raises(TypeError, match=r"shift takes \['SCALE', 'T'\]"):
        spec.on(stream, **constants)


def test_the_cache_is_bounded(spec):
    stream = stream_for(cl.Queue())
    stream.programs.capacity = 2
    built = [spec.on(stream, name=name, T=INT, SCALE=1) for name in "abc"]
    assert len(stream.programs) == 2
    assert spec.on(stream, name="c", T=INT, SCALE=1) is built[2]
    assert spec.on(stream, name="a", T=INT, SCALE=1) is not built[0]
    with cl.use(stream.queue):  # whoever holds it can still use it
        assert shifted(built[0], np.int32([1]), 1) == [2]


def test_the_group_size_is_within_the_kernels_limit(spec, monkeypatch):
    stream = stream_for(cl.Queue())
    stream.traits = dataclasses.replace(stream.traits, group_size=16)
    monkeypatch.setattr(cl.types.WorkGroupInfo, "size", 6)
    kernels, out = (
        spec.on(stream, T=INT, SCALE=1),
        cl.asarray(np.zeros(4, "int64"), queue=stream.queue),
    )
    kernels["report_sizes"](view_of(out), None, -3, PAIR, items=9)
    assert (kernels.group_size, out.get().tolist()) == (4, [4, 3, 1, 7])
    with pytest.raises(cl.OutOfResources, match=r"shift needs work-groups of 8, .* at most 6"):
        spec.on(stream, 8, T=INT, SCALE=1)


def test_views_bring_their_offsets(kernels):
    x, y = cl.asarray(np.arange(8, dtype=INT)), cl.asarray(np.zeros(6, INT))
    kernels["shift"](view_of(x[5:]), view_of(y[1:]), 3, 10, groups=2, group_size=2)
    assert y.get().tolist() == [0, 15, 16, 17, 0, 0]


def test_scratch_memory_is_taken_like_a_view(kernels):
    x, scratch = cl.asarray(np.int32([1, 2])), kernels.scratch(8)
    kernels["shift"](view_of(x), scratch, 2, 10, items=2)
    kernels["shift"](scratch, view_of(x), 2, 100, items=2)
    assert x.get().tolist() == [111, 112]


def test_wrong_arguments_launch_nothing(kernels):
    array = cl.asarray(np.zeros(5, "int64"))
    out, launch = view_of(array), kernels["report_sizes"]
    for arguments, error, message in [
        ((out, None, 1), TypeError, "3 is missing"),
        ((out, None, 1, PAIR, 0), TypeError, "4 does not exist"),
        ((view_of(array[1:]), None, 1, PAIR), TypeError, "0 takes no offset"),
        ((out, None, 128, PAIR), OverflowError, "2 is out of range"),
        ((out, None, -129, PAIR), OverflowError, "2 is out of range"),
        ((out, None, 1.5, PAIR), TypeError, "integer"),
        ((out, None, 1, PAIR[:4]), TypeError, "3 has another size"),
        ((7, None, 1, PAIR), TypeError, "0 takes a view"),
    ]:
        with pytest.raises(error, match=message):
            launch(*arguments, groups=1)
    for sizes in ({}, {"groups": 1, "items": 1}, {"groups": 1, "group_size": 0}, {"size": 1}):
        with pytest.raises(TypeError, match="groups= or items="):
            launch(out, None, 1, PAIR, **sizes)
    assert not array.get().any()


def test_a_mapped_buffer_is_refused(kernels, queue):
    x = cl.asarray(np.int32([1, 2]))
    view = view_of(x)
    with x.buffer.map():
        assert shifted(kernels, np.int32([5]), 1) == [6]
        with pytest.raises(cl.Error, match="mapped"):
            kernels["shift"](view, view, 2, 1, items=2)
    kernels["shift"](view, view, 2, 1, items=2)
    assert x.get().tolist() == [2, 3]


def test_names_in_a_profile(spec, stream, kernels):
    out = view_of(cl.asarray(np.zeros(4, "int64")))
    named = spec.on(stream, name="roll", role="rows", T=INT, SCALE=1)

    def launch(kernels):
        kernels["shift"](out, out, 0, 0, items=1)
        kernels["report_sizes"](out, None, 0, PAIR, groups=1)

    with cl.profile(show=False) as profile:
        launch(kernels)
        launch(named)
        profiled_as("outer")(profiled_as("inner")(launch))(named)
    assert {total.name for total in profile.totals if total.kind == "kernel"} == {
        *("shift", "shift: report sizes"),
        *("roll: rows", "roll: report sizes"),
        *("outer: rows", "outer: report sizes"),
    }

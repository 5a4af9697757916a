import pickle

import numpy as np
import pytest

import pyocl as cl
from pyocl._core.base import releases
from pyocl._core.base.handle import create, wrap_created
from pyocl._core.compiler.source import FILLER_ARGUMENT, with_filler_arguments
from pyocl._core.devices import quirks
from pyocl._core.devices.platform import has_version
from pyocl.raw import ffi, lib

SOURCE = """
kernel __attribute__((reqd_work_group_size(4, 1, 1)))
void first(global const float *restrict x, constant int *c, local uint *scratch, ulong n) {}
kernel void step(global volatile int *out) { *out = 1; }
"""


@pytest.fixture(scope="module")
def program():
    return cl.Program(SOURCE)


def value_of(expression, ctype="int", **keywords):
    out = cl.asarray(np.zeros(1, {"int": "int32", "float": "float32"}[ctype]))
    source = f"kernel void k(global {ctype} *out) {{ *out = {expression}; }}"
    cl.Program(source, **keywords).k(out, global_size=1)
    return out.get()[0]


def test_program_info(program, context, device):
    assert (program.context, program.devices, program.source) == (context, [device], SOURCE)
    assert program.num_kernels == 2
    assert [len(binary) for binary in program.binaries] == list(program.binary_sizes)
    assert all(program.binaries)
    info = program.build_info(device)
    assert (info.status, info.binary_type) == (cl.BuildStatus.SUCCESS, cl.BinaryType.EXECUTABLE)
    assert "-cl-kernel-arg-info" in info.options


def test_kernels_by_name(program):
    assert sorted(program.kernels) == ["first", "step"]
    assert program.step is program.kernels["step"]
    with pytest.raises(AttributeError, match="first, step"):
        _ = program.third


def test_pyopencl_habits_name_the_fix(program, context, queue):
    with pytest.raises(cl.ArgumentError, match=r"Program\(source, context=context\)"):
        cl.Program(context, SOURCE)
    with pytest.raises(AttributeError, match="builds it at once"):
        program.build()
    with pytest.raises(cl.ArgumentError, match="global_size= and local_size= by keyword"):
        program.step(queue, (1,), None, cl.Buffer(4))


def test_kernel_info(program, context, device):
    kernel = program.first
    assert (kernel.name, kernel.num_args, kernel.reference_count) == ("first", 4, 1)
    assert (kernel.context, kernel.program) == (context, program)
    if device.platform.name == "Oclgrind":
        assert kernel.attributes == ""
    else:
        assert "reqd_work_group_size(4,1,1" in kernel.attributes.replace(" ", "")
    info = kernel.work_group_info(device)
    assert info.compile_size == (4, 1, 1)
    assert info.size >= 4
    assert info.preferred_size_multiple >= 1


def test_argument_info(program):
    x, c, scratch, n = program.first.args
    assert (x.name, x.type_name) == ("x", "float*")
    assert x.type_qualifier == cl.TypeQualifier.CONST | cl.TypeQualifier.RESTRICT
    assert x.access_qualifier is cl.AccessQualifier.NONE
    spaces = [argument.address_qualifier.name for argument in (x, c, scratch, n)]
    assert spaces == ["GLOBAL", "CONSTANT", "LOCAL", "PRIVATE"]
    assert [str(x), str(n)] == ["global const float *x", "ulong n"]


@pytest.mark.parametrize("source", ["", "int helper(int x) { return x; }"])
def test_a_program_without_kernels(source):
    assert cl.Program(source).kernels == {}


def test_an_unbuilt_program_says_so(context):
    text = ffi.new("char[]", SOURCE.encode())
    unbuilt = wrap_created(
        cl.Program, create(lib.clCreateProgramWithSource, context, 1, [text], None)
    )
    with pytest.raises(cl.InvalidProgramExecutable, match="not built"):
        _ = unbuilt.kernels


@pytest.mark.parametrize("survivors", [0, 1])
def test_a_failure_part_way_leaks_no_kernel(monkeypatch, survivors, small):
    program = cl.Program(SOURCE)
    slot = next(s for s in range(lib.PYOCL_SLOTS) if name_of(s) == b"clReleaseKernel")
    made = []

    def fail_in_turn(kernel):
        made.append(None)
        if len(made) > survivors:
            raise MemoryError

    monkeypatch.setattr(cl.Kernel, "_prepare", fail_in_turn)
    releases.settle()
    before = lib.pyocl_slot_calls(slot)
    with pytest.raises(MemoryError):
        _ = program.kernels
    releases.settle()
    # The simulator's kernels are created one at a time.
    assert lib.pyocl_slot_calls(slot) - before == (survivors + 1 if small else 2)


def name_of(slot):
    name = lib.pyocl_slot_name(slot)
    return ffi.string(name) if name else None


def test_a_failed_build_has_each_status_and_log(device):
    with pytest.raises(cl.BuildError, match="misspelt") as caught:
        cl.Program("kernel void k(global int *a) {\n  *a = misspelt;\n}", defines={"N": 1})
    error = caught.value
    assert error.logs == {device: error.log}
    assert error.statuses == {device: cl.BuildStatus.ERROR}
    assert (error.code, error.function) == (lib.CL_BUILD_PROGRAM_FAILURE, "clBuildProgram")
    assert pickle.loads(pickle.dumps(error)).log == error.log


def test_defines_and_options():
    defines = {"A": np.int64(3), "B": "(1 + 1)", "TWICE(x)": "(2 * (x))", "C": True, "D": -1}
    assert value_of("TWICE(A) * B + C + E -D", defines=defines, options=["-DE=100"]) == 114
    assert value_of("F", "float", defines={"F": np.float32(0.1)}) == np.float32(0.1)


@pytest.mark.parametrize("defines", [{"A B": 1}, {"A": "1\n#error"}, {"A": "1 \\"}, {"A": "/*"}])
def test_defines_stay_on_their_line(defines):
    with pytest.raises(cl.InvalidValue, match="defines"):
        cl.Program("", defines=defines)


def test_from_file(tmp_path):
    (tmp_path / "value.h").write_text("#define VALUE 9\n")
    path = tmp_path / "main.cl"
    path.write_text('#include "value.h"\nkernel void k(global int *out) { *out = VALUE; }')
    out = cl.asarray(np.zeros(1, "int32"))
    cl.Program.from_file(path, include_dirs=[tmp_path]).k(out, global_size=1)
    assert out.get()[0] == 9


def test_a_released_kernel_is_created_again(program):
    with program.step as first:
        pass
    out = cl.asarray(np.zeros(1, "int32"))
    program.step(out, global_size=1)
    assert (first.released, out.get()[0]) == (True, 1)


def test_kernels_without_arguments(monkeypatch, device):
    source = """kernel void a() {} __kernel void b( void ) {}
        kernel __attribute__((reqd_work_group_size(1, 1, 1))) void c() {}
        int helper(void) { return 1; } kernel void d(global void *p) { helper(); }"""
    assert with_filler_arguments(source).count(FILLER_ARGUMENT) == 3
    workaround = quirks.of(device.platform)._replace(needs_an_argument=True)
    monkeypatch.setattr(quirks, "of", lambda platform: workaround)
    program = cl.Program(source)
    assert [program.kernels[name].num_args for name in "abcd"] == [0, 0, 0, 1]
    for name in "abc":
        program.kernels[name](global_size=1).wait()


def test_a_build_in_the_background():
    good = cl.Program.in_background(
        "kernel void k(global int *out) { *out = N; }", defines={"N": 5}
    )
    bad = cl.Program.in_background("kernel void k(global int *out) { *out = misspelt; }")
    assert "misspelt" in bad.exception(timeout=100).log
    out = cl.asarray(np.zeros(1, "int32"))
    good.result(timeout=100).k(out, global_size=1)
    assert out.get()[0] == 5


def test_exit_waits_for_a_build_in_the_background(run_python):
    output = run_python(f"""
        future = cl.Program.in_background({SOURCE!r})
        future.add_done_callback(lambda done: print(done.result().num_kernels))
    """)
    assert output == "2\n"


def test_a_program_from_source_has_no_module_or_constructors(program, device):
    if not has_version(device.platform, 2, 2):
        pytest.skip("needs OpenCL 2.2")
    assert program.il == b""
    assert (program.scope_global_ctors_present, program.scope_global_dtors_present) == (
        False,
        False,
    )


def test_a_clone_before_and_after_a_launch():
    kernel = cl.Program(SOURCE).step
    early = kernel.clone()
    with cl.Buffer(4) as freed:
        kernel(freed, global_size=1).wait()
    late = kernel.clone()
    assert len({kernel, early, late}) == 3
    kernel.release()
    for clone in (early, late):
        out = cl.asarray(np.zeros(1, "int32"))
        clone(out, global_size=1)
        assert (clone.name, clone.reference_count > 0, out.get()[0]) == ("step", True, 1)


def test_sub_group_info_agrees_with_the_kernel(program, device):
    if not has_version(device.platform, 2, 1) or not device.max_num_sub_groups:
        with pytest.raises(cl.UnsupportedError, match="sub-groups"):
            program.step.sub_group_info()
        return
    source = """kernel void k(global uint *out) {
        if (!get_global_id(0)) { out[0] = get_max_sub_group_size(); out[1] = get_num_sub_groups(); }
    }"""
    kernel, out = cl.Program(source, "-cl-std=CL3.0").k, cl.asarray(np.zeros(2, "uint32"))
    kernel(out, global_size=64, local_size=64)
    info = kernel.sub_group_info(device)
    assert [info.max_size(64), info.count((64,))] == list(out.get())
    assert (info.max_count >= 1, info.compile_count) == (True, 0)
    assert info.count(info.local_size_for(1, dimensions=2)) == 1
    assert info.local_size_for(2**70) is None
    with pytest.raises(cl.InvalidValue, match="local_size"):
        info.count((4, 0))


def test_a_typedef_of_sampler_t_is_a_sampler(device):
    if not device.image_support:
        pytest.skip("the device has no images")
    kernel = cl.Program("typedef sampler_t smp; kernel void k(smp s) {}").k
    with pytest.raises(cl.ArgumentError, match="Sampler"):
        kernel(0, global_size=1)


def test_a_build_after_the_compiler_was_unloaded(run_python):
    output = run_python(f"""
        cl.Program("")
        cl.current_queue().device.platform.unload_compiler()
        print(cl.Program({SOURCE!r}).num_kernels)
    """)
    assert output == "2\n"


def test_a_kernel_that_the_simulator_cannot_run_names_the_fix(small):
    source = "kernel void f(global uint *x) { uint a = x[0], b = x[1]; *x = a > b ? a - b : 0; }"
    if small:
        with pytest.raises(cl.UnsupportedError, match="build with -cl-opt-disable"):
            _ = cl.Program(source).f
    x = cl.asarray(np.uint32([9, 2]))
    cl.Program(source, "-cl-opt-disable" if small else "").f(x, global_size=1)
    assert x.get()[0] == 7

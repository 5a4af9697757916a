"""Programs that come without source, and the declarations that keep their launches checked."""

import numpy as np
import pytest

import pyocl as cl
from pyocl._core.arguments.declarations import with_empty_bodies
from pyocl.raw import ffi, lib

TYPES = "typedef float real;\n"
PROTOTYPE = "kernel void put(global real *out, real value)"
SOURCE = TYPES + PROTOTYPE + " { *out = value; }\nkernel void other(global int *out) { *out = 1; }"
DECLARATIONS = TYPES + PROTOTYPE + ";"


@pytest.fixture(scope="module")
def binaries():
    return cl.Program(SOURCE).binaries


def put(kernel, dtype="float32"):
    out = cl.asarray(np.zeros(1, dtype))
    kernel(out, value=3, global_size=1)
    return out.get()[0]


@pytest.mark.parametrize("declarations", [DECLARATIONS, SOURCE], ids=["prototype", "source"])
def test_declarations_restore_the_checks(binaries, declarations):
    kernel = cl.Program.from_binaries(binaries, declarations=declarations).put
    assert [argument.name for argument in kernel.args] == ["out", "value"]
    assert put(kernel) == put(kernel.clone()) == 3
    with pytest.raises(cl.ArgumentError, match="float32"):
        put(kernel, "int32")


def test_without_declarations_the_error_names_them(binaries):
    with pytest.raises((cl.KernelArgInfoNotAvailable, cl.ArgumentError), match="declarations="):
        put(cl.Program.from_binaries(binaries[0]).put)


def test_declarations_that_do_not_fit(binaries):
    with pytest.raises(cl.ArgumentError, match="takes 2 arguments, but is declared with 1"):
        cl.Program.from_binaries(binaries, declarations="kernel void put(global float *out);")
    with pytest.raises(cl.BuildError, match="real"):
        cl.Program.from_binaries(binaries, declarations=PROTOTYPE + ";")


@pytest.mark.parametrize("argument", ["long out", "global float *out", "local int *out"])
def test_declarations_cannot_contradict_the_driver(argument):
    program = cl.Program(SOURCE)
    with pytest.raises(cl.ArgumentError, match=r"driver reports `global int \*out`"):
        cl.Program.from_int_ptr(program.int_ptr, declarations=f"kernel void other({argument});")


def test_only_prototypes_get_bodies():
    kept = (
        "// a kernel;\n#define K kernel\nstruct s { int kernel_size; };\nkernel void a() { f(); }"
    )
    prototype = "\n__kernel void b(int x /* ; */)"
    assert with_empty_bodies(kept + prototype + ";") == kept + prototype + " {}"


def test_a_kernel_from_another_library(binaries, context, device):
    def handle(ctype, wrapper):
        return ffi.cast(ctype, wrapper.int_ptr)

    text = ffi.new("char[]", SOURCE.encode())
    program = lib.clCreateProgramWithSource(
        handle("cl_context", context), 1, [text], ffi.NULL, ffi.NULL
    )
    assert lib.clBuildProgram(program, 0, ffi.NULL, b"", ffi.NULL, ffi.NULL) == 0
    address = int(ffi.cast("uintptr_t", lib.clCreateKernel(program, b"put", ffi.NULL)))
    with pytest.raises(cl.ArgumentError, match="have no `kernel void put"):
        cl.Kernel.from_int_ptr(address, declarations=TYPES)
    kernel = cl.Kernel.from_int_ptr(address, declarations=DECLARATIONS)
    lib.clReleaseKernel(handle("cl_kernel", kernel))
    lib.clReleaseProgram(program)
    assert put(kernel) == put(kernel.clone()) == 3
    with pytest.raises(cl.InvalidOperation, match="has been called"):
        cl.Kernel.from_int_ptr(address, declarations=DECLARATIONS.replace("float", "int"))


def test_binaries_that_are_cut_short_or_foreign(run_python):
    output = run_python(f"""
        import struct
        [whole] = cl.Program({SOURCE!r}).binaries
        lengths = {{*range(100), *range(0, len(whole) - 8, len(whole) // 100), len(whole) - 9}}
        foreign = [
            b"not a binary" * 20,
            bytes(200),
            b"\\x7fELF\\x02\\x01" + bytes(200),
            b"poclbin\\0" + bytes(200),
            b"BC\\xc0\\xde" + struct.pack("<III", 23 << 2 | 1, 1, 0),
            struct.pack("<8I", 1, 20, 4, 0x07230203, 0x10000, 0, 1, 0)[:-1],
        ]
        for binary in [whole[:length] for length in sorted(lengths)] + foreign:
            try:
                cl.Program.from_binaries([binary])
                print("accepted", len(binary), binary[:8])
            except (cl.InvalidBinary, cl.BuildError):
                pass
        print(sorted(cl.Program.from_binaries([whole]).kernels))
    """)
    assert output == "['other', 'put']\n"


def test_one_binary_for_each_device(binaries):
    with pytest.raises(cl.InvalidValue, match="2 binaries for 1 devices"):
        cl.Program.from_binaries(binaries * 2)
    with pytest.raises(cl.ArgumentError, match="bytes-like"):
        cl.Program.from_binaries(["kernel.bin"])


def test_several_devices_in_one_context(run_python, device):
    if (
        cl.PartitionScheme.EQUALLY not in device.partition_properties
        or device.max_compute_units < 2
    ):
        pytest.skip("the device cannot be split")
    run_python(f"""
        parts = cl.current_queue().device.partition_equally(1)[:2]
        context = cl.Context(parts)
        built = cl.Program({SOURCE!r}, context=context)
        binaries, declared = built.binaries, dict(declarations={DECLARATIONS!r}, context=context)
        assert [len(each) for each in binaries] == list(built.binary_sizes)
        assert len(binaries) == len(built.devices) == built.num_devices == 2 and all(binaries)
        loaded = cl.Program.from_binaries(binaries, **declared)
        linked = cl.Program.link([cl.Program.compile({SOURCE!r}, context=context)])
        second = cl.Program.from_binaries(binaries[1:], devices=parts[1:], **declared)
        for program in (built, loaded, linked, second):
            for part in program.devices:
                with cl.use(cl.Queue(context, part)):
                    out = cl.asarray(np.zeros(1, "float32"))
                    program.put(out, 3, global_size=1)
                    assert out.get()[0] == 3
        try:
            second.put(cl.NULL, 3, global_size=1, queue=cl.Queue(context, parts[0]))
        except cl.ArgumentError as error:
            assert "was not built for" in str(error)
        else:
            raise AssertionError("launched on a device without a binary")
    """)


def test_a_missing_built_in_kernel():
    with pytest.raises(cl.UnsupportedError, match="no built-in kernel 'a;b'; it has: "):
        cl.Program.from_builtin_kernels(["a;b"])

import struct

import numpy as np
import pytest

import pyocl as cl
from pyocl._core.compiler.spirv import Module
from pyocl._core.devices.platform import has_version

DECLARATIONS = "kernel void report(global long *whole, global float *real, uint added);"


def instruction(opcode, *operands):
    parts = [
        each.encode() + bytes(4 - len(each) % 4)
        if isinstance(each, str)
        else struct.pack("<I", each)
        for each in operands
    ]
    body = b"".join(parts)
    return struct.pack("<HH", opcode, 1 + len(body) // 4) + body


def assemble(version=(1, 0), memory_model=2):
    """``*whole = flag ? big : small + added; *real = ratio;``, with constants 1 to 4."""
    void, boolean, int32, int64, float32, to_int64, to_float32, signature = range(1, 9)
    small, big, ratio, flag, function, whole, real, added = range(9, 17)
    label, total, widened, chosen, bound = range(17, 22)
    rows = [
        *[(17, capability) for capability in (4, 6, 11)],  # Addresses, Kernel, Int64
        (14, 2, memory_model),  # OpMemoryModel Physical64
        (15, 6, function, "report"),  # OpEntryPoint Kernel
        *[(71, each, 1, n) for n, each in enumerate((small, big, ratio, flag), 1)],  # SpecId
        (19, void),
        (20, boolean),
        (21, int32, 32, 0),
        (21, int64, 64, 0),
        (22, float32, 32),
        (32, to_int64, 5, int64),  # OpTypePointer CrossWorkgroup
        (32, to_float32, 5, float32),
        (33, signature, void, to_int64, to_float32, int32),
        (50, int32, small, 7),  # OpSpecConstant
        (50, int64, big, 0, 0),
        (50, float32, ratio, 0x3F800000),
        (49, boolean, flag),  # OpSpecConstantFalse
        (54, void, function, 0, signature),  # OpFunction
        (55, to_int64, whole),
        (55, to_float32, real),
        (55, int32, added),
        (248, label),
        (128, int32, total, small, added),  # OpIAdd
        (114, int64, widened, total),  # OpSConvert
        (169, int64, chosen, flag, big, widened),  # OpSelect
        (62, whole, chosen),  # OpStore
        (62, real, ratio),
        (253,),  # OpReturn
        (56,),  # OpFunctionEnd
    ]
    header = struct.pack("<5I", 0x07230203, version[0] << 16 | version[1] << 8, 0, bound, 0)
    return header + b"".join(instruction(*row) for row in rows)


@pytest.fixture
def module(device):
    if not has_version(device.platform, 2, 1) or "SPIR-V" not in device.il_version:
        pytest.skip("the device takes no SPIR-V")
    return assemble()


def report(program, added=1):
    whole, real = cl.asarray(np.zeros(1, "int64")), cl.asarray(np.zeros(1, "float32"))
    program.report(whole, real, added=added, global_size=1)
    return whole.get()[0], real.get()[0]


@pytest.mark.parametrize(
    ("constants", "expected"),
    [
        (None, (8, 1.0)),
        ({1: -5, 3: np.int8(2)}, (-4, 2.0)),
        ({2: 2**40, 3: 0.5, 4: True}, (2**40, 0.5)),
    ],
)
def test_constants_take_the_modules_types(module, constants, expected):
    program = cl.Program.from_il(module, constants=constants, declarations=DECLARATIONS)
    assert report(program) == expected


def test_either_byte_order_and_the_usual_checks(module):
    swapped = np.frombuffer(module, "<u4").byteswap()
    program = cl.Program.from_il(swapped, declarations=DECLARATIONS)
    assert (program.il, program.source, report(program)) == (module, "", (8, 1.0))
    with pytest.raises(cl.ArgumentError, match="'added' is `uint`"):
        report(program, added=-1)


def test_a_launch_needs_declarations(module):
    with pytest.raises(cl.KernelArgInfoNotAvailable, match='declarations="kernel void report'):
        report(cl.Program.from_il(module))


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({1: 2**32}, "fits in 32 bits"),
        ({1: -(2**31) - 1}, "fits in 32 bits"),
        ({2: 0.5}, "an integer"),
        ({3: 1e300}, "range of float32"),
        ({3: "1"}, "a real number"),
        ({4: 2}, "True or False"),
        ({5: 0}, "it has: 1, 2, 3, 4"),
        ([1], "must map"),
    ],
)
def test_a_constant_that_does_not_fit(constants, message):
    with pytest.raises((cl.ArgumentError, cl.InvalidSpecId), match=message):
        cl.Program.from_il(assemble(), constants=constants)


def test_what_is_not_a_whole_module():
    whole = assemble()
    for length in range(len(whole)):
        with pytest.raises(cl.InvalidValue, match=r"cut short|not binary SPIR-V"):
            cl.Program.from_il(whole[:length])
    with pytest.raises(cl.InvalidValue, match="shader"):
        cl.Program.from_il(assemble(memory_model=1))
    with pytest.raises(cl.ArgumentError, match="bytes-like"):
        cl.Program.from_il("kernel.spv")


def test_a_version_that_the_device_lacks(device):
    with pytest.raises(cl.UnsupportedError, match=r"does not support SPIR-V_1\.99"):
        cl.Program.from_il(assemble(version=(1, 99)))


@pytest.mark.parametrize(("kind", "bits"), [(21, 1), (21, 0), (21, 2**31), (22, 8)])
def test_a_constant_of_an_impossible_width(kind, bits):
    words = [0x07230203, 1 << 16, 0, 9, 0, 4 << 16 | 71, 2, 1, 0, 4 << 16 | kind, 1, bits, 0]
    words += [4 << 16 | 50, 1, 2, 0, 1 << 16 | 56]
    with pytest.raises(cl.InvalidValue, match=f"{bits} bits"):
        Module(np.array(words, "uint32").tobytes()).pack(0, 0)

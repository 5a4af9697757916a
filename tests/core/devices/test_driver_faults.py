"""Drivers that would compute wrongly or crash are avoided, or refused with a fix that works."""

import uuid

import pytest

import pyocl as cl
from pyocl._core.compiler import building
from pyocl._core.devices.selection import select_device

LARGE_PRIVATE_ARRAY = """
def run(length, shape, **sizes):
    kernel = cl.Program('''
        __attribute__((noinline)) int pick(int seed, int n) {
            int table[LENGTH];
            for (int i = 0; i < n; i++) table[i] = i + seed;
            return table[seed * 7 % n];
        }
        kernel void gather(global int *a, int n) {
            int at = get_global_id(1) * get_global_size(0) + get_global_id(0);
            a[at] = pick(at, n);
        }''', defines={"LENGTH": length}).gather
    at = np.arange(np.prod(shape), dtype="int32")
    out = cl.asarray(at * 0)
    kernel(out, 100, global_size=shape, **sizes)
    print((out.get() == at * 7 % 100 + at).all())
"""


@pytest.fixture
def on_a_stack(context):
    if not context._quirks.overflows_its_stack:
        pytest.skip("the driver measures private memory itself")


def test_the_chosen_local_size_leaves_room_for_private_arrays(run_python, on_a_stack, capsys):
    steps = "run(4096, 16384); run(4096, (96, 128))"
    assert run_python(LARGE_PRIVATE_ARRAY + steps) == "True\n" * 2
    assert "warning" not in capsys.readouterr().err


def test_private_arrays_that_cannot_fit_are_refused(run_python, on_a_stack):
    steps = """
try:
    run(1 << 28, 4)
except cl.OutOfResources as error:
    print("to global memory" in str(error))
try:
    run(1 << 16, 4096, local_size=4096)
except cl.OutOfResources as error:
    most = int(str(error).split("at most ")[1].split(",")[0])
    run(1 << 16, 2 * most, local_size=most)
"""
    assert run_python(LARGE_PRIVATE_ARRAY + steps) == "True\n" * 2


def test_llvmpipe_is_chosen_only_by_name(device):
    if "llvmpipe" not in device.name or len(cl.devices()) > 1:
        pytest.skip("needs llvmpipe alone")
    for wish in "", "cpu", "rusticl":
        with pytest.raises(cl.NoDeviceError, match=r"PYOCL_DEVICE=llvmpipe|matches no device"):
            select_device(wish)
    assert select_device("llvmpipe") == select_device("0") == device
    with pytest.raises(cl.NoDeviceError, match="platform="):
        cl.Context.from_type("cpu")
    assert cl.Context.from_type("cpu", device.platform).devices == [device]


def test_hiding_one_compilation_s_warnings_hides_no_later_ones(run_python, device):
    if device.platform.name == "rusticl":
        pytest.skip("its log is empty after a success")
    printed = run_python("""
        import os, warnings
        text = f"#warning hm\\nkernel void k(global int *a) {{}} // {os.urandom(8).hex()}"
        cl.Program.compile(text, "-w")
        with warnings.catch_warnings(record=True) as caught:
            cl.Program(text + "!")
        print(any("hm" in str(each.message) for each in caught))
    """)
    assert printed == "True\n"


@pytest.mark.parametrize(
    ("build", "failure"),
    [(cl.Program, cl.BuildProgramFailure), (cl.Program.compile, cl.CompileProgramFailure)],
    ids=["build", "compile"],
)
def test_werror_holds_for_its_own_build_alone(build, failure, context, device, monkeypatch):
    if device.platform.name == "rusticl":
        pytest.skip("its log is empty after a success")
    # Other drivers take NVIDIA's route too.
    quirks = context._quirks._replace(keeps_warning_options=True)
    monkeypatch.setattr(building, "quirks_of", lambda _: quirks)
    clean = f"kernel void k{uuid.uuid4().hex}(global int *a) {{}}"
    build(clean, "-Werror")
    text = f"#warning hm\n{clean}"
    for _ in range(2):  # by the second time, the driver has it in its cache
        with pytest.raises(failure, match=r"(?s)with -Werror.*<source>:1:2: warning: hm"):
            build(text, "-Werror")
    build(text, "-Werror -w")
    with pytest.warns(cl.BuildWarning, match="other"):
        build(f"#warning other\n{clean}")

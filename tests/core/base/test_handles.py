"""The ownership rules, for every class that has a handle."""

import copy
import gc
import pickle

import numpy as np
import pytest

import pyocl as cl
from pyocl import errors
from pyocl._core.base.handle import call
from pyocl.raw import lib

SOURCE = "kernel void k(global int *a) { a[get_global_id(0)] = 5; }"


def finished_marker():
    event = cl.current_queue().marker()
    event.wait()
    return event


def if_supported(create, *arguments):
    try:
        return create(*arguments)
    except cl.UnsupportedError as error:
        pytest.skip(str(error))


FACTORIES = {
    cl.Platform: lambda: cl.current_queue().device.platform,
    cl.Device: lambda: cl.current_queue().device,
    cl.Context: lambda: cl.Context(cl.current_queue().device),
    cl.Queue: lambda: cl.Queue(),
    cl.Buffer: lambda: cl.Buffer(64),
    cl.Image: lambda: if_supported(cl.Image, (2, 3, 4), "uint8"),
    cl.Sampler: lambda: if_supported(cl.Sampler),
    cl.Pipe: lambda: if_supported(cl.Pipe, "int32", 4),
    cl.DeviceQueue: lambda: if_supported(cl.DeviceQueue),
    cl.Event: finished_marker,
    cl.Program: lambda: cl.Program(SOURCE),
    cl.Kernel: lambda: cl.Program(SOURCE).k,
}
COUNTED = [cl.Context, cl.Queue, cl.Buffer, cl.Program, cl.Kernel]
COUNTED += [cl.Image, cl.Sampler, cl.Pipe, cl.DeviceQueue]


@pytest.mark.parametrize("cls", FACTORIES)
def test_life_cycle(cls):
    with FACTORIES[cls]() as first:
        assert type(first) is cls
        assert repr(first).startswith(f"<pyocl.{cls.__name__} ")
        second = cls.from_int_ptr(first.int_ptr)
        assert first == second
        assert len({first, second}) == 1
        known = {first: 1}
        for duplicate in (copy.copy, copy.deepcopy, pickle.dumps):
            with pytest.raises(TypeError, match="cannot be copied"):
                duplicate(first)
    first.release()
    assert first.released
    assert not second.released
    assert known[first] == 1
    assert first != second
    assert "released" in repr(first)
    for name in dir(cls):
        is_data = not name.startswith("_") and not callable(getattr(cls, name))
        if is_data and name != "released":
            with pytest.raises(cl.ReleasedError):
                getattr(first, name)
    with pytest.raises(ValueError, match="released"), first:
        pass
    assert second.int_ptr


@pytest.mark.parametrize("cls", COUNTED)
def test_counts_follow_del_release_and_with(cls):
    handle = FACTORIES[cls]()
    start = handle.reference_count
    others = [cls.from_int_ptr(handle.int_ptr) for _ in range(3)]
    assert handle.reference_count == start + 3
    del others[0]
    assert handle.reference_count == start + 2
    others[0].release()
    others[0].release()
    assert handle.reference_count == start + 1
    with others[1]:
        pass
    assert handle.reference_count == start
    call(cls._kind.retain, handle)
    adopted = cls.adopt_int_ptr(handle.int_ptr)
    assert handle.reference_count == start + 1
    del adopted
    assert handle.reference_count == start


def test_info_queries_retain(device):
    context = cl.Context(device)
    queue = cl.Queue(context)
    start = context.reference_count
    with queue.context as borrowed:
        assert borrowed == context
        assert context.reference_count == start + 1
    assert context.reference_count == start
    assert queue.context == context


def test_children_keep_their_parents(device):
    context = cl.Context(device)
    queue, program = cl.Queue(context), cl.Program(SOURCE, context=context)
    whole = cl.Buffer(8192, context=context)
    part, kernel = whole.sub_buffer(4096, 16), program.k
    for parent in (context, program, whole):
        parent.release()
    gc.collect()
    kernel(part, global_size=4, queue=queue)
    out = np.zeros(4, "int32")
    queue.read(part, out)
    assert out.tolist() == [5] * 4
    assert kernel.program.context == part.parent.context == queue.context


def test_use_from_a_finalizer_in_a_cycle(run_python):
    printed = run_python(f"""
        import gc
        class Owner:
            def __del__(self):
                for use in self.uses:
                    try:
                        use()
                        print("worked")
                    except cl.ReleasedError:
                        print("refused")
        def build():
            kernel, buffer = cl.Program({SOURCE!r}).k, cl.Buffer(4)
            event, bound = kernel(buffer, global_size=1), kernel.bind(buffer, global_size=1)
            owner = Owner()
            owner.uses = [event.wait, bound, lambda: kernel(buffer, global_size=1), lambda: owner]
        gc.disable()
        build()
        cl.current_queue().finish()
        gc.collect()
        cl.current_queue().finish()
    """)
    assert len(printed.split()) == 4


@pytest.mark.parametrize("pointer", [0, None, -1, "0x10", 1.5])
def test_from_int_ptr_refuses_what_is_no_pointer(pointer):
    with pytest.raises(cl.ArgumentError, match="cl_mem"):
        cl.Buffer.from_int_ptr(pointer)


def test_every_status_has_a_class():
    classes = [getattr(errors, name) for name in errors.__all__ if "Warning" not in name]
    codes = sorted(cls.code for cls in classes if cls.code is not None)
    statuses = [v for n in dir(lib) if n.startswith("CL_") and -100 < (v := getattr(lib, n)) < 0]
    assert codes == sorted(set(statuses))
    assert all(issubclass(cls, cl.Error) for cls in classes)
    assert issubclass(cl.MemObjectAllocationFailure, MemoryError)


def test_a_driver_error_carries_its_code_and_function(device):
    with pytest.raises(cl.InvalidValue, match="clGetDeviceInfo") as caught:
        call(lib.clGetDeviceInfo, device, 0x7777, 0, None, None)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.code, error.function) == (-30, "clGetDeviceInfo")

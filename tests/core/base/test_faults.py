"""Each OpenCL call of typical work fails in turn: see fake_driver/faults.py.

The sweep itself checks each exception's class, code and function, and that nothing is left held.
The fake driver ends the process on a use after free, or on one release too many.
"""

import json

import pytest
from paths import ROOT

# Each piece of work, and calls that it must reach.
REACHED = {
    "buffers": "CreateBuffer CreateSubBuffer EnqueueCopyBuffer RetainMemObject WaitForEvents",
    "host_memory": "SetMemObjectDestructorCallback EnqueueFillBuffer",
    "maps": "EnqueueMapBuffer EnqueueUnmapMemObject",
    "launches": "BuildProgram GetKernelArgInfo SetKernelArg EnqueueNDRangeKernel",
    "events": "CreateUserEvent SetUserEventStatus SetEventCallback GetEventProfilingInfo",
    "dropped_user_event": "CreateUserEvent EnqueueWriteBuffer",
    "recordings": "EnqueueNDRangeKernel EnqueueCopyBuffer",
    "images": "CreateImage CreateSamplerWithProperties EnqueueMapImage EnqueueWriteImage",
    "svm": "SVMAlloc SetKernelArgSVMPointer EnqueueSVMMap EnqueueSVMUnmap",
    "arrays": "CreateBuffer CreateSubBuffer EnqueueBarrierWithWaitList",
    "sub_devices": "CreateSubDevices RetainDevice SetContextDestructorCallback",
}
# Tried again after a shortage of memory, which works here because only one call fails.
RETRIED = {"clCreateBuffer", "clCreateImage"}
# The first has no status to tell a shortage by, and nobody could repeat the others afterwards.
ALWAYS_RETRIED = {"clSVMAlloc", "clEnqueueUnmapMemObject", "clEnqueueSVMUnmap"}
# These drain the queue behind a failed user event, whose own error is the one to raise.
DRAINING = {"clEnqueueMarkerWithWaitList", "clFlush", "clGetEventInfo", "clWaitForEvents"}
SEEING_OFF = {"clEnqueueMarkerWithWaitList", "clSetEventCallback"}


@pytest.fixture
def sweep(run_on_fake, monkeypatch):
    monkeypatch.setenv("PYOCL_CACHE_SIZE", "0")

    def run(*calls):
        printed = run_on_fake(f"""
            import json, sys
            sys.path.insert(0, {str(ROOT / "tests" / "fake_driver")!r})
            from faults import *
            sweep = Sweep(device)
            print(json.dumps([{", ".join(f"sweep.run({call})" for call in calls)}], default=list))
        """)
        return [{how: set(names) for how, names in each.items()} for each in json.loads(printed)]

    return run


@pytest.mark.parametrize("work", REACHED)
def test_each_call_fails_in_turn(sweep, work):
    short, invalid, elsewhere = sweep(
        f"{work}, cl.OutOfHostMemory",
        f"{work}, cl.InvalidContext",
        f"{work}, cl.OutOfHostMemory, elsewhere=True",
    )
    for outcomes in (short, invalid, elsewhere):
        assert outcomes.pop("counted busy", set()) <= SEEING_OFF
    excused = ALWAYS_RETRIED | (DRAINING if work == "dropped_user_event" else set())
    if work == "arrays":  # a small transfer that is refused goes by the queue's own route
        excused |= {"clEnqueueReadBuffer", "clEnqueueWriteBuffer"}
    assert short.get("absorbed", set()) <= excused | RETRIED
    assert invalid.get("absorbed", set()) <= excused
    for outcomes in (short, invalid):
        assert outcomes.keys() <= {"raised", "absorbed"}
        assert {f"cl{name}" for name in REACHED[work].split()} <= set().union(*outcomes.values())
    # On pyocl's own threads there is no caller, so an error goes to threading.excepthook.
    assert elsewhere.keys() <= {"reported", "kept SVM", "absorbed"}
    # Once SVM's free is in the queue, the flush behind it only makes that happen sooner.
    assert elsewhere.get("absorbed", set()) <= ({"clFlush"} if work == "svm" else excused)

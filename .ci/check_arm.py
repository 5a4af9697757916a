"""Exercise the native module on the fake driver, which ends the process on a misused handle."""

import platform

import faults

import pyocl as cl

assert platform.machine() == "aarch64", platform.machine()
sweep = faults.Sweep(*cl.devices("accelerator"))
for work in (
    *(faults.buffers, faults.host_memory, faults.maps, faults.events, faults.dropped_user_event),
    *(faults.recordings, faults.images, faults.svm, faults.arrays, faults.sub_devices),
):
    assert not (raised := sweep.attempt(work)), raised[-1]
    assert not (held := sweep.leftovers()), f"{work.__name__} left {held}"
failed = sweep.run(faults.launches, cl.OutOfHostMemory)["raised"]
assert {"clSetKernelArg", "clEnqueueNDRangeKernel"} <= failed, failed
print(f"{platform.machine()}: all work ran, and {len(failed)} functions failed cleanly")

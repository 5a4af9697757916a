"""The floor for call overhead: C that calls the driver through its dispatch table."""

from __future__ import annotations

import functools
import importlib.util
import tempfile
from pathlib import Path
from typing import Any

from cffi import FFI, VerificationError

HEADERS = Path(__file__).resolve().parents[2] / "cl_headers"

DECLARATIONS = """
int launch_many(uintptr_t queue, uintptr_t kernel,
                uintptr_t x, uintptr_t y, uintptr_t z, int count);
"""
SOURCE = """
#include <stdint.h>
#include "types.h"
#define PYOCL_FUNCTION(result, name, slot, version, object, if_null, failure, parameters, values) \\
    typedef result(*name##_pointer) parameters; enum { name##_slot = slot };
#include "dispatch.inc"
#define DRIVER(name) ((name##_pointer)(*(void ***)queue)[name##_slot])

int launch_many(uintptr_t queue, uintptr_t kernel,
                uintptr_t x, uintptr_t y, uintptr_t z, int count) {
    cl_kernel k = (cl_kernel)kernel;
    cl_command_queue q = (cl_command_queue)queue;
    size_t size = 64;
    cl_int n = 64, status = 0;
    for (int i = 0; i < count; i++) {
        float a = (float)i;
        status |= DRIVER(clSetKernelArg)(k, 0, sizeof x, &x);
        status |= DRIVER(clSetKernelArg)(k, 1, sizeof y, &y);
        status |= DRIVER(clSetKernelArg)(k, 2, sizeof z, &z);
        status |= DRIVER(clSetKernelArg)(k, 3, sizeof a, &a);
        status |= DRIVER(clSetKernelArg)(k, 4, sizeof n, &n);
        status |= DRIVER(clEnqueueNDRangeKernel)(q, k, 1, NULL, &size, NULL, 0, NULL, NULL);
    }
    return status | DRIVER(clFinish)(q);
}
"""


@functools.cache
def library() -> Any:
    """Compile the loop, or return None without a C compiler and setuptools."""
    if importlib.util.find_spec("setuptools") is None:
        return None
    builder = FFI()
    builder.cdef(DECLARATIONS)
    builder.set_source("_raw_c", SOURCE, include_dirs=[str(HEADERS)])
    with tempfile.TemporaryDirectory() as folder:
        try:
            path = builder.compile(tmpdir=folder)
        except VerificationError:
            return None
        spec = importlib.util.spec_from_file_location("_raw_c", path)
        assert spec
        return importlib.util.module_from_spec(spec).lib

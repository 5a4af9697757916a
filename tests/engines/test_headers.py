"""The OpenCL C headers in ``pyocl/include``."""

from pathlib import Path

import numpy as np
import pytest

import pyocl as cl
import pyocl.array as xp

COMPLEX = """
#include <pyocl/complex.h>
kernel void run(global const float2 *a, global const float2 *b, global float2 *out)
{
    out[0] = pyocl_cmul(a[0], b[0]);
    out[1] = pyocl_cdiv(a[0], b[0]);
    out[2] = pyocl_cdiv(a[1], b[1]);
    out[3] = pyocl_conj(a[0]);
    out[4] = pyocl_times_i(a[0]);
    out[5] = (float2)(pyocl_cabs(b[1]), 0);
    out[6] = pyocl_cmul((float4)(a[0], a[1]), (float4)(b[0], b[1])).hi;
}
"""


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_arithmetic_agrees_with_numpy(queue, dtype):
    if dtype == "complex128" and not queue.device.has_fp64:
        pytest.skip("the device has no float64")
    source = COMPLEX if dtype == "complex64" else COMPLEX.replace("float", "double")
    folder = Path(cl.__file__).parent / "include"
    program = cl.Program(source, include_dirs=[folder], context=queue.context)
    a, b = np.array([[1 + 2j, 3 - 1j], [4 - 3j, 1e30 + 2e30j]], dtype)
    out = xp.empty(7, dtype, queue=queue)
    inputs = (xp.asarray(each, queue=queue) for each in (a, b))
    program.run(*inputs, out, global_size=1, queue=queue)
    expected = [a[0] * b[0], *(a / b), a[0].conj(), a[0] * 1j, abs(b[1]), a[1] * b[1]]
    np.testing.assert_allclose(out.get(), expected, rtol=1e-6)

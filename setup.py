"""What pyproject.toml cannot say: the CFFI module, and one wheel for every Python from 3.10."""

import sys
import sysconfig

from setuptools import setup

if sysconfig.get_config_var("Py_GIL_DISABLED"):
    sys.exit(
        "pyocl does not support free-threaded Python: its native module relies on the GIL and on "
        "the stable ABI. Install it with the standard build of Python, whose name has no 't'."
    )

setup(
    cffi_modules=["build_ffi.py:ffibuilder"],
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)

"""What pyproject.toml cannot say: the CFFI module, and one wheel for every Python from 3.10."""

from setuptools import setup

setup(
    cffi_modules=["build_ffi.py:ffibuilder"],
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)

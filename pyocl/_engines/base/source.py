"""Assemble the source of the library's own kernels from ``.cl`` files and macros."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from pathlib import Path

_ENABLE_FP64 = "#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif"
# Even under -w, Oclgrind prints a count of the loops that it could not unroll as asked.
_NO_LOOP_REMARKS = '#ifdef __clang__\n#pragma clang diagnostic ignored "-Wpass-failed"\n#endif'


@cache
def read_beside(module_file: str, name: str) -> str:
    """Return the text of the kernel file ``name`` in the folder of ``module_file``."""
    return (Path(module_file).parent / name).read_text(encoding="utf-8")


def specialise(defines: Mapping[str, object], *parts: str) -> str:
    """Return ``parts`` joined, under a ``#define`` for each of ``defines``."""
    macros = (
        f"#define {name} " + str(value).replace("\n", " \\\n") for name, value in defines.items()
    )
    text = "\n".join([*macros, *parts])
    # A cast in any engine may call these, and an expression cannot define what it calls.
    helpers = [read_beside(__file__, "half.cl")] if "nearest_half_" in text else []
    return "\n".join([_ENABLE_FP64, _NO_LOOP_REMARKS, *helpers, text])

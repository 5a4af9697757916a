"""The host's side of ``scaling.cl``."""

from __future__ import annotations

import numpy as np

from pyocl._dtypes import DType, c_name
from pyocl._engines.base.arithmetic import real_part
from pyocl._engines.base.kernel_spec import with_macros


def scaling_source(dtype: DType, lanes: int = 1, suffix: str = "_") -> str:
    """Return the functions, with ``suffix`` on their names, for packs of reals or one complex."""
    part, width = real_part(dtype), str(lanes) if lanes > 1 else ""
    bits, info = c_name(f"i{part.itemsize}") + width, np.finfo(part)
    macros = {
        "NAMED(name)": f"name##{suffix}",
        "NUMBER": c_name(dtype) + width,
        "MAGNITUDE(z)": "fmax(fabs(z.x), fabs(z.y))" if dtype.kind == "c" else "z",
        "BITS": bits,
        "LONG": f"long{width}",
        "AS_BITS": f"as_{bits}",
        "TO_BITS": f"convert_{bits}",
        "AS_REAL": f"as_{c_name(part)}{width}",
        "FRACTION_BITS": info.nmant,
        "BIAS": info.maxexp - 1,
    }
    return with_macros(macros, '#include "scaling.cl"')

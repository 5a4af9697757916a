"""Special functions, beside SciPy's or CuPy's."""

import importlib
from typing import Any

MODULES = {"numpy": "scipy.special", "cupy": "cupyx.scipy.special"}


def special(m: Any) -> Any:
    return importlib.import_module(MODULES.get(m.__name__, "pyocl.array.special"))


CALLS: list[Any] = [
    lambda m, v: special(m).erf(v),
    lambda m, x: special(m).erfinv(x),
    lambda m, x: special(m).ndtri(x),
    lambda m, w: special(m).gamma(w),
    lambda m, w: special(m).gammaln(w),
    lambda m, w: special(m).digamma(w),
    lambda m, w, x: special(m).gammainc(w, x),
    lambda m, w: special(m).beta(w, 2.5),
    lambda m, v: special(m).expit(v),
    lambda m, M: special(m).logsumexp(M, axis=1),
    lambda m, M: special(m).softmax(M, axis=1),
    lambda m, v: special(m).j0(8 * v),
    lambda m, w: special(m).y1(w),
    lambda m, w: special(m).k0(w),
]

"""What to write in place of the names of ``scipy.sparse`` and its ``linalg``."""

import re

_FOR_SCIPY = {
    r"(bsr|coo|cs[cr]|dia)_(array|matrix)": "sparse.asmatrix, which picks a format",
    r"(dok|lil)_(array|matrix)": "sparse.asmatrix((values, (rows, columns)), shape=shape)",
    r"eye_array|identity": "sparse.eye",
    r"diags_array|spdiags": "sparse.diags(diagonals, offsets)",
    r"bmat": "sparse.block_array",
    r"kronsum": "sparse.kron(sparse.eye(B.shape[0]), A) + sparse.kron(B, sparse.eye(A.shape[0]))",
    r"issparse|isspmatrix": "isinstance(A, sparse.Matrix)",
    r"linalg": "pyocl.solvers",
    r"spsolve|splu|factorized": "solvers.solve(A, b).x, which iterates",
    r"spilu": "solvers.ILU",
    r"(as)?[lL]inear[oO]perator": "solvers.operator(function, size, dtype)",
    r"eigs|svds|expm_multiply|bicg|cgs|(tf)?qmr|lgmres|gcrotmk": "SciPy's own, on "
    "pyocl.interop.linear_operator(A)",
}


def missing_from(module: str, name: str) -> AttributeError:
    """The error for a name that `pyocl.sparse` or `pyocl.solvers` lacks."""
    fixes = (fix for names, fix in _FOR_SCIPY.items() if re.fullmatch(names, name))
    advice = next((f": that is SciPy's name; use {fix}" for fix in fixes), "")
    return AttributeError(f"module {module!r} has no attribute {name!r}{advice}")

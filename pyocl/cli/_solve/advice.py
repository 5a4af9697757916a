"""Which method suits a matrix, and what to try when it fails."""

from __future__ import annotations

import argparse
from typing import Any, NamedTuple

import numpy as np

# Files often hold the two triangles rounded apart.
_SYMMETRY_TOLERANCE = 1e-12


class Structure(NamedTuple):
    is_hermitian: bool
    has_positive_diagonal: bool
    has_full_diagonal: bool


def structure_of(host: Any) -> Structure:
    rows = host.astype(np.result_type(host.dtype, float)).tocsr()
    gap, largest = (abs(each.data).max(initial=0) for each in (rows - rows.conj().T, rows))
    diagonal = rows.diagonal()
    is_hermitian = bool(gap <= _SYMMETRY_TOLERANCE * largest)
    return Structure(is_hermitian, bool((diagonal.real > 0).all()), bool(diagonal.all()))


def choices(options: argparse.Namespace, structure: Structure) -> tuple[str, str]:
    """Return the method and the preconditioner: those asked for, or else those that suit."""
    is_positive = structure.has_positive_diagonal
    method = options.method or (
        "bicgstab" if not structure.is_hermitian else "cg" if is_positive else "minres"
    )
    suits = is_positive if method in ("cg", "minres") else structure.has_full_diagonal
    return method, options.preconditioner or ("jacobi" if suits and method != "jacobi" else "none")


def advice(method: str, reason: str, structure: Structure) -> str:
    if method in ("cg", "minres") and not structure.is_hermitian:
        return f"{method} needs a symmetric matrix, so try --method bicgstab or gmres"
    if reason == "iteration limit":
        return "raise --maxiter, or try another --preconditioner or --method"
    if reason == "stagnation" and method == "gmres":
        return "restarts can stall gmres, so try --method bicgstab, or else raise --rtol"
    if reason == "stagnation":
        return "rounding may allow no better, so raise --rtol or try another --preconditioner"
    others = {"cg": "minres", "gmres": "bicgstab"}
    return f"try --method {others.get(method, 'gmres')}, or another --preconditioner"

"""Factorisations and solves for large stacks of small matrices, each in one kernel."""

from pyocl._engines.batched.operations import (
    CHOLESKY as CHOLESKY,
    DETERMINANT as DETERMINANT,
    EIGH as EIGH,
    INVERSE as INVERSE,
    LU as LU,
    QR as QR,
    SOLVE as SOLVE,
    SOLVE_LU as SOLVE_LU,
    SOLVE_TRIANGULAR as SOLVE_TRIANGULAR,
    SVD as SVD,
    cholesky as cholesky,
    determinant as determinant,
    eigh as eigh,
    inverse as inverse,
    lu as lu,
    qr as qr,
    solve as solve,
    solve_lu as solve_lu,
    solve_triangular as solve_triangular,
    svd as svd,
)

"""Factorisations and solves for large stacks of small matrices, each in one kernel."""

from pyocl._engines.batched.operations import (
    CHOLESKY as CHOLESKY,
    DETERMINANT as DETERMINANT,
    EIGH as EIGH,
    INVERSE as INVERSE,
    LU as LU,
    QR as QR,
    SOLVE as SOLVE,
    SVD as SVD,
    SOLVE_TRIANGULAR as SOLVE_TRIANGULAR,
    cholesky as cholesky,
    determinant as determinant,
    eigh as eigh,
    inverse as inverse,
    lu as lu,
    qr as qr,
    solve as solve,
    svd as svd,
    solve_triangular as solve_triangular,
)

"""Blocked factorisations of matrices of any size, and solving with their factors."""

from pyocl._engines.factorization.blocks import transposed as transposed
from pyocl._engines.factorization.cholesky import factor_cholesky as factor_cholesky
from pyocl._engines.factorization.lu import factor_lu as factor_lu, solve_lu as solve_lu
from pyocl._engines.factorization.qr import factor_qr as factor_qr, form_q as form_q
from pyocl._engines.factorization.triangular import (
    INT32 as INT32,
    first_zeros as first_zeros,
    substitute as substitute,
)

"""Factorizations of dense matrices."""

from pyocl._engines.factorization.qr import factor_qr as factor_qr, form_q as form_q

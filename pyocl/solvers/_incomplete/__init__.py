"""Incomplete LU factorisation: its pattern, the order of its rows, and its factors."""

from pyocl.solvers._incomplete.factors import Factorizer as Factorizer, Factors as Factors
from pyocl.solvers._incomplete.pattern import (
    Structure as Structure,
    filled as filled,
    structure_of as structure_of,
)
